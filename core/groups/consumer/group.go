// Package consumer is the state machine of Kafka 4's consumer protocol (KIP-848).
// It does no I/O and reads no clock.
//
// The coordinator assigns. Any change of members, subscriptions or topics raises
// the group's epoch, and gives each member a target. Members then move to their
// targets one by one, through their heartbeats, while the others go on reading:
//
//	at its target ──▶ revoking ──acknowledged──▶ waiting ──the others let go──▶ at its target
//	  (old epoch)    (old epoch)               (new epoch)                      (new epoch)
//
// A partition goes to a member only when no other has it. That holds across
// coordinators because of the one duty that the caller has: to make Changes
// durable before it passes on an answer.
//
// It is internal to Millrace and not offered as API.
package consumer

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/groups/classic"
	"github.com/millrace/millrace/core/groups/records"
	"github.com/millrace/millrace/core/refusal"
)

// State is where a group is in the protocol. The names are Kafka's.
type State string

// The states.
const (
	Empty State = "Empty"
	// Assigning lasts from a change until the heartbeat that makes new targets.
	Assigning State = "Assigning"
	// Reconciling lasts until every member is at its target.
	Reconciling State = "Reconciling"
	Stable      State = "Stable"
)

const (
	// firstEpoch is that of a group that has never had a member. A member's 0 means "joining".
	firstEpoch = 1
	// maxProfileBytes bounds what a group's members bring, since all of it may go
	// into one Raft entry and one response.
	maxProfileBytes = 32 << 20
)

// Timing is the settings that a group can have of its own.
type Timing struct {
	Session, Heartbeat time.Duration
	// Assignment is the least time between two assignments.
	Assignment time.Duration
}

// Environment is what a group needs from its coordinator.
type Environment struct {
	MaxSize int
	// Assignors lists those of assign.ByName that may be used, the default first.
	Assignors []string
	Timing    func() Timing
	// Catalog returns the topics, and the version of the metadata image that they are from.
	Catalog func() (*Catalog, uint64)
	// Full tells whether the store has no room for more.
	Full func() bool
	// NewID returns something unique.
	NewID func() string
}

// Group is not safe for concurrent use. A request that it refuses changes nothing.
type Group struct {
	environment Environment
	epochs      records.Epochs

	members    map[string]*member
	byInstance map[string]*member
	// owners counts the members that have a partition assigned or are revoking it.
	// Only what a classic leader assigned can have more than one.
	owners       map[records.Partition]int
	profileBytes int
	subscriptions

	// loaded is when this coordinator took the group on, and assignedAt when it last assigned.
	loaded, assignedAt time.Time
	// stored is the epochs, and changed the members, as Changes has yet to report them.
	stored  records.Epochs
	changed map[string]*records.Consumer
	rewrite bool
	// swapped is set if the last classic member to join took the seat of one that was not classic.
	swapped bool
}

type member struct {
	id string
	// These two are replaced, and never changed.
	*records.Profile
	*records.Progress
	subscription *subscription
	expires      time.Time
	// deadline, unless zero, is when it must have revoked, or if it is classic, joined or synced.
	deadline time.Time
}

func (m *member) isClassic() bool { return len(m.Protocols) > 0 }

// New returns an empty group, whose first Changes replace whatever is stored.
func New(environment Environment, now time.Time) *Group {
	g := Restore(&records.Roster{Epochs: records.Epochs{Epoch: firstEpoch, Assigned: firstEpoch}}, environment, now)
	g.Rewrite()
	return g
}

// Restore returns a group as it was stored. Every member's timeouts start afresh.
func Restore(stored *records.Roster, environment Environment, now time.Time) *Group {
	g := &Group{
		environment: environment, epochs: stored.Epochs, stored: stored.Epochs, loaded: now,
		members: map[string]*member{}, byInstance: map[string]*member{}, owners: map[records.Partition]int{},
		subscriptions: newSubscriptions(), changed: map[string]*records.Consumer{},
	}
	for id, c := range stored.Members {
		m := g.add(id, c.Profile, c.Progress)
		if g.renew(m, now); len(m.Revoking) > 0 {
			m.hurry(now)
		}
	}
	clear(g.changed)
	return g
}

// Changes returns what must be stored since the last call, or nil.
func (g *Group) Changes() *records.Roster {
	if !g.rewrite && len(g.changed) == 0 && g.epochs == g.stored {
		return nil
	}
	if g.rewrite {
		clear(g.changed)
		for id, m := range g.members {
			g.changed[id] = &records.Consumer{Profile: m.Profile, Progress: m.Progress}
		}
	}
	change := &records.Roster{Epochs: g.epochs, Whole: g.rewrite, Members: g.changed}
	g.stored, g.changed, g.rewrite = g.epochs, map[string]*records.Consumer{}, false
	return change
}

// Rewrite makes the next Changes the whole group. It is for when some were not stored.
func (g *Group) Rewrite() { g.rewrite = true }

// State is where the group is in the protocol.
func (g *Group) State() State {
	if len(g.members) == 0 {
		return Empty
	}
	if g.epochs.Epoch > g.epochs.Assigned {
		return Assigning
	}
	for _, m := range g.members {
		if !g.atTarget(m) {
			return Reconciling
		}
	}
	return Stable
}

// Idle tells whether nothing in the group can time out.
func (g *Group) Idle() bool { return len(g.members) == 0 }

// Emptied is when the last member left.
func (g *Group) Emptied() batch.Timestamp { return g.epochs.Emptied }

// Tick applies the timeouts.
func (g *Group) Tick(now time.Time) {
	for _, m := range g.members {
		if now.After(m.expires) || !m.deadline.IsZero() && now.After(m.deadline) {
			g.expel(m, now)
		}
	}
}

func (g *Group) renew(m *member, now time.Time) {
	if m.isClassic() {
		m.expires = now.Add(time.Duration(m.SessionMillis) * time.Millisecond)
	} else {
		m.expires = now.Add(g.environment.Timing().Session)
	}
}

// hurry gives a member its rebalance timeout for its next step, unless that is running.
func (m *member) hurry(now time.Time) {
	if m.deadline.IsZero() {
		m.deadline = now.Add(time.Duration(m.RebalanceMillis) * time.Millisecond)
	}
}

func (g *Group) sortedMembers() []*member {
	members := make([]*member, 0, len(g.members))
	for _, id := range slices.Sorted(maps.Keys(g.members)) {
		members = append(members, g.members[id])
	}
	return members
}

// identify finds a request's member. A static member's old ids are fenced.
func (g *Group) identify(who classic.Identity) (*member, error) {
	m := g.members[who.Member]
	if who.Instance != nil {
		if m = g.byInstance[*who.Instance]; m != nil && m.id != who.Member {
			return nil, refusal.New(kerr.FencedInstanceID, "instance %q now belongs to member %q", *who.Instance, m.id)
		}
	}
	if m == nil {
		return nil, refusal.New(kerr.UnknownMemberID, "%q is not a member of the group", who.Member)
	}
	return m, nil
}
