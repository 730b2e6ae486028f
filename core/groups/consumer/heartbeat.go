package consumer

import (
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/groups/classic"
	"github.com/millrace/millrace/core/groups/records"
	"github.com/millrace/millrace/core/refusal"
)

// The epochs with which a member does something other than stay.
const (
	Joining = 0
	Leaving = -1
	// Pausing is a static member's way of leaving. Its partitions wait for it until its session ends.
	Pausing = -2
)

// unchanged is the rebalance timeout of a heartbeat that gives none.
const unchanged = -1

// Heartbeat is a ConsumerGroupHeartbeat request. What is nil is as it was.
type Heartbeat struct {
	classic.Identity
	Epoch                   int32
	ClientID, ClientHost    string
	Rack, Pattern, Assignor *string
	RebalanceMillis         int32
	Topics                  []string
	// Owned is the partitions that the member is using.
	Owned []records.Partition
	// NeedsID says that the client expects to be given an id when it joins.
	NeedsID bool
	// Principal is empty if no ACL can hide a topic from the client.
	Principal string
}

// Answer answers a Heartbeat.
type Answer struct {
	Member   string
	Epoch    int32
	Interval time.Duration
	// Assigned is sorted, or nil if the member knows it already.
	Assigned []records.Partition
}

// Check refuses a heartbeat that no group could take.
func (h *Heartbeat) Check(assignors []string) error {
	invalid := func(cause string) error { return refusal.New(kerr.InvalidRequest, "%s", cause) }
	switch {
	case unfit(&h.Member) && (!h.NeedsID || h.Epoch != Joining || h.Member != ""), unfit(h.Instance), unfit(h.Rack):
		return invalid("a member's id, instance and rack must each be from 1 to 32767 bytes of UTF-8")
	case h.Epoch < Pausing:
		return invalid("the member epoch is below -2")
	case h.Epoch == Pausing && h.Instance == nil:
		return invalid("only a static member can leave with epoch -2")
	case h.Epoch == Joining && h.RebalanceMillis == unchanged:
		return invalid("a member that joins must give its rebalance timeout")
	case h.Epoch == Joining && (h.Owned == nil || len(h.Owned) > 0):
		return invalid("a member that joins must give an empty list of partitions")
	case h.Epoch == Joining && h.Topics == nil && h.Pattern == nil:
		return invalid("a member that joins must give topics or a pattern")
	case h.Assignor != nil && !slices.Contains(assignors, *h.Assignor):
		return refusal.New(kerr.UnsupportedAssignor, "there is no assignor %.100q, only %s", *h.Assignor, strings.Join(assignors, " and "))
	}
	return nil
}

// unfit tells whether a name is given that is blank, or that storage or an old response could not hold.
func unfit(name *string) bool {
	return name != nil && (strings.TrimSpace(*name) == "" || len(*name) > math.MaxInt16 || !utf8.ValidString(*name))
}

// Heartbeat takes one that has passed Check.
func (g *Group) Heartbeat(h Heartbeat, now time.Time) (Answer, error) {
	if h.Epoch < Joining {
		return Answer{Member: h.Member, Epoch: h.Epoch}, g.depart(h, now)
	}
	if h.Member == "" {
		h.Member = g.environment.NewID()
	}
	seat, err := g.seatFor(h)
	if err != nil {
		return Answer{}, err
	}
	profile, revoted := h.profile(seat), ""
	if seat == nil || seat.Assignor != profile.Assignor {
		revoted = g.assignor()
	}
	m, err := g.admit(seat, h.Member, profile)
	if err != nil {
		return Answer{}, err
	}
	if revoted != "" && revoted != g.assignor() {
		g.outdate()
	}
	g.retarget(now)
	moved := g.reconcile(m, h.Epoch, h.Owned)
	if g.renew(m, now); len(m.Revoking) == 0 || moved {
		m.deadline = time.Time{}
	}
	if len(m.Revoking) > 0 {
		m.hurry(now)
	}
	answer := Answer{Member: m.id, Epoch: m.Epoch, Interval: g.environment.Timing().Heartbeat}
	// A member that may have missed an answer says everything again, and is told everything.
	if moved || h.RebalanceMillis != unchanged && (h.Topics != nil || h.Pattern != nil) && h.Owned != nil {
		answer.Assigned = sorted(m.Assigned)
	}
	return answer, nil
}

// seatFor returns the member that a heartbeat is from, or replaces, or nil for a newcomer.
func (g *Group) seatFor(h Heartbeat) (*member, error) {
	if h.Epoch == Joining {
		seat, err := g.seatOf(h.Identity)
		// Under the same id it is the same process, which missed its answer or was fenced.
		if seat != nil && seat.id != h.Member && seat.Epoch != Pausing && !seat.isClassic() {
			return nil, refusal.New(kerr.UnreleasedInstanceID, "instance %q belongs to member %q, which has not left", *h.Instance, seat.id)
		}
		return seat, err
	}
	m, err := g.identify(h.Identity)
	if err != nil || h.Epoch == m.Epoch {
		return m, err
	}
	isAnothers := func(p records.Partition) bool { _, has := m.since(p); return !has }
	if missedAnswer := h.Epoch == m.Previous && h.Epoch < m.Epoch && h.Owned != nil && !slices.ContainsFunc(h.Owned, isAnothers); !missedAnswer {
		return nil, refusal.New(kerr.FencedMemberEpoch, "the member is in epoch %d and not %d, so it must give up its partitions and join again", m.Epoch, h.Epoch)
	}
	return m, nil
}

// profile lays what the heartbeat says over what the seat's member, if any, has said.
func (h *Heartbeat) profile(seat *member) *records.Profile {
	var p records.Profile
	if seat != nil {
		p = *seat.Profile
	}
	p.ClientID, p.ClientHost, p.Protocols, p.SessionMillis = h.ClientID, h.ClientHost, nil, 0
	if h.Instance != nil {
		p.Instance = h.Instance
	}
	if h.Rack != nil {
		p.Rack = h.Rack
	}
	if h.RebalanceMillis != unchanged {
		p.RebalanceMillis = h.RebalanceMillis
	}
	// A joiner says all that it subscribes to, and keeps nothing of its earlier self's.
	if h.Topics != nil || h.Epoch == Joining {
		p.Topics = distinct(h.Topics)
	}
	if h.Epoch == Joining {
		p.Pattern = ""
	}
	if h.Pattern != nil {
		p.Pattern = *h.Pattern
	}
	if p.Principal = ""; p.Pattern != "" {
		p.Principal = h.Principal
	}
	if h.Assignor != nil {
		p.Assignor = *h.Assignor
	}
	return &p
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

func (g *Group) depart(h Heartbeat, now time.Time) error {
	m, err := g.identify(h.Identity)
	switch {
	case err != nil:
	case h.Epoch == Leaving:
		g.expel(m, now)
	default:
		m.deadline = time.Time{}
		g.setProgress(m, &records.Progress{Epoch: Pausing, Previous: m.Previous, Assigned: ownedSince(m.Assigned, 0), Target: m.Target})
	}
	return err
}
