// Package classic is the state machine of Kafka's classic group protocol:
// JoinGroup, SyncGroup, Heartbeat and LeaveGroup. It does no I/O and reads no
// clock. Each call takes the time, and answers leave through callbacks.
//
// It is internal to Millrace and not offered as API.
package classic

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/groups/records"
)

// State is where a group is in the protocol. The names are Kafka's.
//
//	Empty ──join──▶ Preparing ──all joined──▶ Completing ──leader synced──▶ Stable
//	  ▲                │  ▲                       │                           │
//	  └──none is left──┘  └───a member joins, changes, leaves or times out────┘
type State string

// The states.
const (
	Empty      State = "Empty"
	Preparing  State = "PreparingRebalance"
	Completing State = "CompletingRebalance"
	Stable     State = "Stable"
)

// Environment is what a group needs from its coordinator.
type Environment struct {
	// InitialDelay lets the members of a new group arrive before its first rebalance.
	InitialDelay time.Duration
	MaxSize      int
	// NewID returns something unique.
	NewID func() string
	// Store makes a generation durable, after all that was stored before, and
	// then calls done as one more call to the group.
	Store func(generation records.Generation, done func(error, time.Time))
}

// Group is not safe for concurrent use.
type Group struct {
	environment Environment

	state State
	// since is when the group entered its state.
	since                          time.Time
	generation                     int32
	protocolType, protocol, leader string
	// assigned is the last generation whose leader has sent its assignment.
	assigned int32
	// members is in the order of joining.
	members []*member
	byID    map[string]*member
	// promised holds the ids that were given out and have yet to join, with their deadlines.
	promised map[string]time.Time

	// deadline ends the wait for joins, or for syncs.
	deadline time.Time
	// gathering is when a new group stops waiting for more members, or zero.
	gathering time.Time
	arrived   bool
}

type member struct {
	records.Member
	expires time.Time
	// joining and syncing answer the request that the member has waiting.
	joining func(JoinResult)
	syncing func(SyncResult)
	// unsynced is set from the end of a join until the member's sync.
	unsynced bool
}

// Identity is who a request says that it comes from.
type Identity struct {
	Member   string
	Instance *string
}

// Restore returns a group as of a stored generation, or a new one for the zero
// Generation. Every member's session starts afresh.
func Restore(stored records.Generation, environment Environment, now time.Time) *Group {
	g := &Group{
		environment: environment, state: Empty, since: time.UnixMilli(int64(stored.Since)), generation: stored.Number,
		protocolType: stored.ProtocolType, protocol: stored.Protocol, leader: stored.Leader,
		byID: map[string]*member{}, promised: map[string]time.Time{},
	}
	for _, m := range stored.Members {
		g.add(m).renew(now)
		g.state = Stable
	}
	if stored.Unbalanced {
		g.prepare(now)
	}
	return g
}

// State is where the group is in the protocol.
func (g *Group) State() State { return g.state }

// Idle tells whether nothing in the group can time out.
func (g *Group) Idle() bool { return g.state == Empty && len(g.promised) == 0 }

// Describe returns the group as it is now. The caller must not change the slices within it.
func (g *Group) Describe() records.Generation {
	described := records.Generation{
		Number: g.generation, ProtocolType: g.protocolType, Protocol: g.protocol, Leader: g.leader, Since: batch.Timestamp(g.since.UnixMilli()),
	}
	for _, m := range g.members {
		described.Members = append(described.Members, m.Member)
	}
	return described
}

func (g *Group) enter(state State, now time.Time) { g.state, g.since = state, now }

func (g *Group) add(stored records.Member) *member {
	m := &member{Member: stored}
	g.members, g.byID[m.ID] = append(g.members, m), m
	return m
}

func (m *member) renew(now time.Time) {
	m.expires = now.Add(time.Duration(m.SessionMillis) * time.Millisecond)
}

func (g *Group) static(instance string) *member {
	for _, m := range g.members {
		if m.Instance != nil && *m.Instance == instance {
			return m
		}
	}
	return nil
}

// identify finds a request's member. A static member's old ids are fenced.
func (g *Group) identify(who Identity) (*member, error) {
	m := g.byID[who.Member]
	if who.Instance != nil && (m == nil || m.Instance == nil || *m.Instance != *who.Instance) {
		if m = nil; g.static(*who.Instance) != nil {
			return nil, kerr.FencedInstanceID
		}
	}
	if m == nil {
		return nil, kerr.UnknownMemberID
	}
	return m, nil
}

func (g *Group) identifyIn(generation int32, who Identity) (*member, error) {
	m, err := g.identify(who)
	if err == nil && generation != g.generation {
		return nil, kerr.IllegalGeneration
	}
	return m, err
}

// Heartbeat renews a member's session, and tells it of a rebalance.
func (g *Group) Heartbeat(who Identity, generation int32, now time.Time) error {
	m, err := g.identifyIn(generation, who)
	if err != nil {
		return err
	}
	if m.renew(now); g.state == Preparing {
		return kerr.RebalanceInProgress
	}
	return nil
}

// CheckCommit refuses a commit of offsets from anyone but a member of the current
// generation. An empty group takes one from a client that is no member.
func (g *Group) CheckCommit(who Identity, generation int32, now time.Time) error {
	if generation < 0 && g.state == Empty {
		return nil
	}
	m, err := g.identifyIn(generation, who)
	if err != nil {
		return err
	}
	if g.state == Completing {
		return kerr.RebalanceInProgress
	}
	m.renew(now)
	return nil
}

// CheckTransactionalCommit is like CheckCommit, in any state. Producers that do not
// say which member they work for are let through, as the older ones cannot.
func (g *Group) CheckTransactionalCommit(who Identity, generation int32) error {
	if generation < 0 && (g.state == Empty || who == Identity{}) {
		return nil
	}
	_, err := g.identifyIn(generation, who)
	return err
}

// Leave takes members out, and returns each one's error. An operator names a
// static member by its instance alone.
func (g *Group) Leave(leaving []Identity, now time.Time) []error {
	errs, left := make([]error, len(leaving)), false
	for i, who := range leaving {
		if _, pending := g.promised[who.Member]; pending {
			delete(g.promised, who.Member)
			continue
		}
		if who.Member == "" && who.Instance != nil && g.static(*who.Instance) != nil {
			who.Member = g.static(*who.Instance).ID
		}
		var m *member
		if m, errs[i] = g.identify(who); m != nil {
			g.remove(m)
			left = true
		}
	}
	g.afterChange(left, now)
	return errs
}

// Tick applies the timeouts.
func (g *Group) Tick(now time.Time) {
	for id, deadline := range g.promised {
		if now.After(deadline) {
			delete(g.promised, id)
		}
	}
	overdue, left := g.state != Preparing && !now.Before(g.deadline), false
	for i := len(g.members) - 1; i >= 0; i-- {
		// A member that waits for the group cannot send heartbeats.
		if m := g.members[i]; m.joining == nil && m.syncing == nil && (now.After(m.expires) || overdue && m.unsynced) {
			g.remove(m)
			left = true
		}
	}
	g.afterChange(left, now)
}

func (g *Group) afterChange(membersLeft bool, now time.Time) {
	if membersLeft {
		g.prepare(now)
	}
	g.tryCompleteJoin(now)
}

func (g *Group) remove(m *member) {
	if m.joining != nil {
		// Its id is of no more use, and so is not given back.
		m.joining(JoinResult{Err: kerr.UnknownMemberID})
		m.joining = nil
	}
	m.interrupt(kerr.UnknownMemberID)
	delete(g.byID, m.ID)
	g.members = slices.DeleteFunc(g.members, func(other *member) bool { return other == m })
}

// interrupt ends the requests that a member has waiting.
func (m *member) interrupt(cause error) {
	if m.joining != nil {
		m.joining(JoinResult{Err: cause, Member: m.ID})
	}
	if m.syncing != nil {
		m.syncing(SyncResult{Err: cause})
	}
	m.joining, m.syncing = nil, nil
}

// Abandon ends every request that is waiting.
func (g *Group) Abandon(cause error) {
	for _, m := range g.members {
		m.interrupt(cause)
	}
}
