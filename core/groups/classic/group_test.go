package classic

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/groups/records"
)

const (
	session, rebalance, initialDelay = 10 * time.Second, 60 * time.Second, 3 * time.Second
)

var errWaits = errors.New("no answer yet")

// world is a group with a clock, and a store that completes when it is told to.
type world struct {
	*testing.T
	*Group
	now     time.Time
	ids     int
	stored  records.Generation
	storing []func(error)
}

func newWorld(t *testing.T, from records.Generation) *world {
	w := &world{T: t, now: time.Unix(1e9, 0)}
	w.Group = Restore(from, Environment{
		InitialDelay: initialDelay, MaxSize: 3,
		NewID: func() string { w.ids++; return fmt.Sprint(w.ids) },
		Store: func(generation records.Generation, done func(error, time.Time)) {
			w.storing = append(w.storing, func(err error) {
				if err == nil {
					w.stored = generation
				}
				done(err, w.now)
			})
		},
	}, w.now)
	return w
}

func (w *world) pass(d time.Duration) {
	w.now = w.now.Add(d)
	w.Tick(w.now)
}

func (w *world) flush(err error) {
	for ; len(w.storing) > 0; w.storing = w.storing[1:] {
		w.storing[0](err)
	}
}

func (w *world) join(who Identity, protocols ...string) *JoinResult {
	join := Join{ProtocolType: "consumer", MaySkipAssignment: true, Member: records.Member{
		ID: who.Member, Instance: who.Instance, ClientID: "c", SessionMillis: int32(session.Milliseconds()), RebalanceMillis: int32(rebalance.Milliseconds()),
	}}
	for _, name := range append(protocols, "range") {
		join.Protocols = append(join.Protocols, records.Protocol{Name: name})
	}
	result := &JoinResult{Err: errWaits}
	w.Join(join, func(r JoinResult) { *result = r }, w.now)
	return result
}

func (w *world) sync(who Identity) *SyncResult {
	result, assignments := &SyncResult{Err: errWaits}, map[string][]byte{}
	for _, m := range w.members {
		assignments[m.ID] = []byte("for " + m.ID)
	}
	w.Sync(Sync{Identity: who, Generation: w.generation, Assignments: assignments}, func(r SyncResult) { *result = r }, w.now)
	return result
}

func (w *world) want(what string, got, want error) {
	w.Helper()
	if !errors.Is(got, want) {
		w.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (w *world) wantState(state State, generation int32, members int) {
	w.Helper()
	if w.state != state || w.generation != generation || len(w.members) != members {
		w.Fatalf("the group is %s in generation %d with %d members, and should be %s, %d, %d", w.state, w.generation, len(w.members), state, generation, members)
	}
}

var (
	leader   = Identity{Member: "c-1"}
	follower = Identity{Member: "static-2", Instance: new("static")}
)

// in returns a group of leader and follower in a state, in generation 1. For
// Empty, they have left.
func in(t *testing.T, state State) *world {
	w := newWorld(t, records.Generation{})
	w.join(Identity{})
	w.join(Identity{Instance: follower.Instance})
	w.pass(initialDelay)
	w.wantState(Preparing, 0, 2) // The second member extended the wait.
	if w.pass(initialDelay); state != Completing {
		w.sync(follower)
		w.sync(leader)
		w.flush(nil)
	}
	switch state {
	case Preparing:
		w.join(Identity{})
	case Empty:
		w.Leave([]Identity{leader, follower}, w.now)
	default:
	}
	return w
}

func TestEveryRequestInEveryState(t *testing.T) {
	const stale = 0
	unknown, rebalancing := kerr.UnknownMemberID, kerr.RebalanceInProgress
	states := [...]State{Empty, Preparing, Completing, Stable}
	for name, c := range map[string]struct {
		request func(*world) error
		want    [len(states)]error
	}{
		"a newcomer joins":     {func(w *world) error { return w.join(Identity{}).Err }, [...]error{errWaits, kerr.GroupMaxSizeReached, errWaits, errWaits}},
		"the leader rejoins":   {func(w *world) error { return w.join(leader).Err }, [...]error{unknown, errWaits, nil, errWaits}},
		"a follower rejoins":   {func(w *world) error { return w.join(follower).Err }, [...]error{unknown, errWaits, nil, nil}},
		"a follower changes":   {func(w *world) error { return w.join(follower, "sticky").Err }, [...]error{unknown, errWaits, errWaits, errWaits}},
		"a follower syncs":     {func(w *world) error { return w.sync(follower).Err }, [...]error{unknown, rebalancing, errWaits, nil}},
		"a heartbeat":          {func(w *world) error { return w.Heartbeat(leader, 1, w.now) }, [...]error{unknown, rebalancing, nil, nil}},
		"a commit":             {func(w *world) error { return w.CheckCommit(leader, 1, w.now) }, [...]error{unknown, nil, rebalancing, nil}},
		"an outsider's commit": {func(w *world) error { return w.CheckCommit(Identity{}, -1, w.now) }, [...]error{nil, unknown, unknown, unknown}},
		"a stale commit": {func(w *world) error { return w.CheckCommit(leader, stale, w.now) },
			[...]error{unknown, kerr.IllegalGeneration, kerr.IllegalGeneration, kerr.IllegalGeneration}},
		"an impostor's heartbeat": {func(w *world) error { return w.Heartbeat(Identity{leader.Member, follower.Instance}, 1, w.now) },
			[...]error{unknown, kerr.FencedInstanceID, kerr.FencedInstanceID, kerr.FencedInstanceID}},
		"an instance is removed": {func(w *world) error { return w.Leave([]Identity{{Instance: follower.Instance}}, w.now)[0] }, [...]error{unknown, nil, nil, nil}},
	} {
		for i, state := range states {
			w := in(t, state)
			if w.State() != state {
				t.Fatalf("the group is %s, not %s", w.State(), state)
			}
			w.want(fmt.Sprintf("%s while %s", name, state), c.request(w), c.want[i])
		}
	}
}

func TestNoAssignmentLeavesBeforeItIsStored(t *testing.T) {
	w := in(t, Completing)
	waiting, own := w.sync(follower), w.sync(leader)
	w.want("before the store", errors.Join(waiting.Err, own.Err), errWaits)
	w.flush(kerr.NotCoordinator)
	w.want("after the store failed", waiting.Err, kerr.NotCoordinator)
	w.wantState(Preparing, 1, 2)

	w.join(leader)
	w.join(follower)
	waiting, _ = w.sync(follower), w.sync(leader)
	if w.flush(nil); string(waiting.Assignment) != "for static-2" {
		t.Errorf("the follower got %+v", waiting)
	}
	next := newWorld(t, w.stored)
	next.wantState(Stable, 2, 2)
	if resumed := next.sync(follower); string(resumed.Assignment) != "for static-2" {
		t.Errorf("from the next coordinator the follower got %+v", resumed)
	}
}

func TestAStaticMemberReturnsWithoutARebalanceAndFencesItsOldSelf(t *testing.T) {
	w := in(t, Stable)
	returned := w.join(Identity{Instance: follower.Instance})
	w.want("before the store", returned.Err, errWaits)
	w.flush(nil)
	w.wantState(Stable, 1, 2)
	w.want("the old self", w.CheckCommit(follower, 1, w.now), kerr.FencedInstanceID)
	if got := w.sync(Identity{returned.Member, follower.Instance}); string(got.Assignment) != "for static-2" || w.stored.Members[1].ID != returned.Member {
		t.Errorf("the new self got %+v, and %+v is stored", got, w.stored.Members[1])
	}
}

func TestTimeouts(t *testing.T) {
	w := in(t, Stable)
	w.pass(session - time.Second)
	w.want("heartbeat", w.Heartbeat(leader, 1, w.now), nil)
	w.pass(2 * time.Second)
	w.wantState(Preparing, 1, 1) // The follower's session has ended.

	w = in(t, Preparing)
	for range rebalance / (session / 2) {
		w.want("heartbeats", errors.Join(w.Heartbeat(leader, 1, w.now), w.Heartbeat(follower, 1, w.now)), kerr.RebalanceInProgress)
		w.pass(session / 2)
	}
	w.wantState(Completing, 2, 2) // Of the two that did not rejoin, the static one stays.
	if w.leader != "c-3" {
		t.Errorf("%s leads, and only the newcomer joined", w.leader)
	}

	w = in(t, Completing)
	waiting := w.sync(follower)
	for range rebalance / (session / 2) {
		w.want("heartbeat", w.Heartbeat(leader, 1, w.now), nil)
		w.pass(session / 2)
	}
	w.wantState(Preparing, 1, 1) // The leader never assigned.
	w.want("the follower's sync", waiting.Err, kerr.RebalanceInProgress)
}

func TestMembersVoteForAProtocolThatAllShare(t *testing.T) {
	w := newWorld(t, records.Generation{})
	first := w.join(Identity{}, "only-mine", "sticky")
	w.join(Identity{}, "sticky")
	w.join(Identity{}, "range", "sticky")
	w.pass(initialDelay)
	if w.pass(initialDelay); first.Protocol != "sticky" || len(first.Members) != 3 {
		t.Errorf("the leader got %+v", first)
	}
}
