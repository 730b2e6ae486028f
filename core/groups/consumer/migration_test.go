package consumer

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/groups/classic"
	"github.com/millrace/millrace/core/groups/records"
)

// classicGroup has a member that joined with both partitions, and was assigned the first.
func (w *world) classicGroup() (records.Generation, *client) {
	old, id := newClient("a"), w.catalog.byName["t"].ID
	old.learn(7, []records.Partition{{Topic: id}, {Topic: id, Index: 1}})
	m := old.join(w.catalog).Member
	m.Assignment = (&kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "t", Partitions: []int32{0}}}}).AppendTo(nil)
	return records.Generation{Number: 7, ProtocolType: ProtocolType, Protocol: m.Protocols[0].Name, Members: []records.Member{m}}, old
}

func (w *world) rejoin(c *client) {
	w.Helper()
	joined := w.Join(c.join(w.catalog), w.now)
	synced := w.Sync(classic.Sync{Identity: c.Identity, Generation: joined.Generation}, w.now)
	if w.save(); joined.Err != nil || synced.Err != nil {
		w.Fatal(joined.Err, synced.Err)
	}
	c.learn(joined.Generation, w.read(synced.Assignment))
}

func upgraded(t *testing.T) (w *world, old, fresh *client) {
	w, fresh = newWorld(t), newClient("b")
	generation, old := w.classicGroup()
	var err error
	if w.Group, err = Upgrade(generation, w.environment, w.now); err != nil {
		t.Fatal(err)
	}
	w.beat(fresh)
	return w, old, fresh
}

func TestAGroupMovesUpAndDownWithItsMembers(t *testing.T) {
	w, old, fresh := upgraded(t)
	w.wantUse("Reconciling a@7:t[0 1] b@8", old, fresh) // Nobody is assigned partition 1, but it is still being read.
	w.want("the classic member's heartbeat", w.ClassicHeartbeat(old.Identity, 7, w.now), kerr.RebalanceInProgress)
	w.rejoin(old)
	w.beat(fresh)
	w.wantUse("Reconciling a@7:t[0 1] b@8", old, fresh)
	old.revoke()
	w.rejoin(old)
	w.beat(fresh)
	w.wantUse("Stable a@8:t[0] b@8:t[1]", old, fresh)
	w.want("the classic member's heartbeat", w.ClassicHeartbeat(old.Identity, 8, w.now), nil)
	if _, possible := w.Downgrade(10, w.now); possible {
		t.Error("it can go back with a member that cannot")
	}

	fresh.epoch = Leaving
	w.beat(fresh)
	if _, possible := w.Downgrade(0, w.now); possible {
		t.Error("it can go back with too many members")
	}
	generation, possible := w.Downgrade(10, w.now)
	if back := classic.Restore(generation, classic.Environment{}, w.now); !possible || back.State() != classic.Preparing || back.CheckCommit(old.Identity, 8, w.now) != nil {
		t.Errorf("it must go back to a rebalance in generation 8, and went to %+v", generation)
	}
}

func TestAGroupGoesBackOnlyOnceNoMemberWouldBeInAnOldGeneration(t *testing.T) {
	w, old, fresh := upgraded(t)
	fresh.epoch = Leaving
	w.beat(fresh)
	if generation, possible := w.Downgrade(10, w.now); possible {
		t.Errorf("it went to generation %d with a member in %d", generation.Number, old.epoch)
	}
	w.rejoin(old)
	old.revoke()
	w.rejoin(old)
	if generation, possible := w.Downgrade(10, w.now); !possible || generation.Number != old.epoch || !generation.Unbalanced {
		t.Errorf("with its member in generation %d, it went to %+v", old.epoch, generation)
	}
}

func TestAClassicMemberThatNeverJoinsAgainIsRemoved(t *testing.T) {
	w, old, fresh := upgraded(t)
	for range rebalance / (session / 2) {
		w.want("heartbeat", w.ClassicHeartbeat(old.Identity, 7, w.now), kerr.RebalanceInProgress)
		w.pass(session / 2)
		w.beat(fresh)
	}
	w.pass(time.Second)
	w.beat(fresh)
	w.wantUse("Stable b@9:t[0 1]", fresh)
}

func TestWhatCannotMoveIsRefused(t *testing.T) {
	for name, spoil := range map[string]func(*records.Generation){
		"another type":   func(g *records.Generation) { g.ProtocolType = "connect" },
		"a subscription": func(g *records.Generation) { g.Members[0].Protocols[0].Metadata = []byte("x") },
		"an assignment":  func(g *records.Generation) { g.Members[0].Assignment = []byte("x") },
		"an assignor's own": func(g *records.Generation) {
			g.Members[0].Assignment = (&kmsg.ConsumerMemberAssignment{UserData: []byte("x")}).AppendTo(nil)
		},
	} {
		w := newWorld(t)
		generation, _ := w.classicGroup()
		spoil(&generation)
		_, err := Upgrade(generation, w.environment, w.now)
		w.want(name, err, kerr.GroupIDNotFound)
	}
	w, _, _ := upgraded(t)
	join := newClient("").join(w.catalog)
	join.Protocols[0].Name = "range"
	w.want("a classic member with no protocol in common", w.Join(join, w.now).Err, kerr.InconsistentGroupProtocol)
}

// INCONSISTENT_GROUP_PROTOCOL is fatal to a client.
func TestAMoveBetweenAJoinAndItsSyncOnlyMakesTheMemberJoinAgain(t *testing.T) {
	preferRange := func(m *records.Member) {
		m.Protocols = append([]records.Protocol{{Name: "range", Metadata: m.Protocols[0].Metadata}}, m.Protocols...)
	}
	w := newWorld(t)
	generation, old := w.classicGroup()
	preferRange(&generation.Members[0])
	generation.Members[0].Assignment = nil
	generation.Members[0].Protocols[1].Metadata = newClient("a").join(w.catalog).Protocols[0].Metadata
	var err error
	if w.Group, err = Upgrade(generation, w.environment, w.now); err != nil {
		t.Fatal(err)
	}
	fresh := newClient("b")
	w.beat(fresh)
	sync := classic.Sync{Identity: old.Identity, Generation: generation.Number, Protocol: &generation.Protocol}
	w.want("a sync after the move up", w.Sync(sync, w.now).Err, kerr.RebalanceInProgress)
	sync.Protocol = new("other")
	w.want("a sync with a protocol that it does not offer", w.Sync(sync, w.now).Err, kerr.InconsistentGroupProtocol)

	fresh.epoch = Leaving
	w.beat(fresh)
	joins := []classic.Join{newClient("c").join(w.catalog), newClient("a").join(w.catalog)}
	preferRange(&joins[1].Member)
	joined := []classic.JoinResult{w.Join(joins[0], w.now), w.Join(joins[1], w.now)}
	generation, possible := w.Downgrade(10, w.now)
	if !possible {
		t.Fatalf("it cannot go back after %+v", joined)
	}
	back := classic.Restore(generation, classic.Environment{}, w.now)
	for _, j := range joined {
		var synced classic.SyncResult
		back.Sync(classic.Sync{Identity: classic.Identity{Member: j.Member}, Generation: j.Generation, Protocol: &j.Protocol}, func(r classic.SyncResult) { synced = r }, w.now)
		w.want("a sync after the move back, with "+j.Protocol, synced.Err, kerr.RebalanceInProgress)
	}
}
