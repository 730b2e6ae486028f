//go:build interop

package interop

import (
	"fmt"
	"slices"
	"sync"
	"testing"
)

const (
	sharedTopic      = "shared"
	sharedPartitions = 6
)

// scenario takes every client through the same steps on one topic. A client
// that fails a step is left out of the later ones, and the others go on.
type scenario struct {
	*cluster
	t       *testing.T
	groups  []*group
	copiers []copier
	wave    int
	log     topicLog
}

func TestClients(t *testing.T) {
	t.Parallel()
	s := &scenario{cluster: startCluster(t, 3, nil), t: t}
	s.createTopic(t, sharedTopic, sharedPartitions)
	s.nameGroups()
	s.startCopiers()

	s.write("produce with every codec", codecs)
	s.step("read what all wrote", func(t *testing.T, g *group) {
		s.join(t, g)
		g.checkReads(t, s.cluster, s.log)
	})

	s.step("a second member joins", s.join)
	s.write("produce for two members", nil)
	s.step("both members read", func(t *testing.T, g *group) {
		if readers := g.checkReads(t, s.cluster, s.log); readers != 2 {
			t.Errorf("%d of the members read records", readers)
		}
	})

	s.checkCopies("copy in transactions")

	victim := s.surviveEveryCoordinator()
	s.step("the first member leaves", func(t *testing.T, g *group) {
		g.stopOldest(t)
		g.checkSomeoneLeft(t, s.cluster)
		g.awaitStable(t, s.cluster)
	})

	s.revive(victim)
	s.write("produce with the broker back", nil)
	s.step("the last member reads all and leaves", func(t *testing.T, g *group) {
		g.checkReads(t, s.cluster, s.log)
		g.stopOldest(t)
		g.awaitStable(t, s.cluster)
	})
	s.checkCopies("copy through a broker's death")
	t.Run("describe the copiers", s.describeCopiers)
}

// nameGroups gives the clients groups with one coordinator, so that one death tests them all.
func (s *scenario) nameGroups() {
	const attempts = 100
	wanted := s.coordinator(s.t, "first")
	for _, c := range clients {
		g := &group{client: c, committed: make(offsets, sharedPartitions)}
		for i := range attempts {
			if g.id = fmt.Sprintf("%s-%d", c.name, i); s.coordinator(s.t, g.id) == wanted {
				break
			}
		}
		s.groups = append(s.groups, g)
	}
}

// step does one thing with every client at once.
func (s *scenario) step(name string, do func(*testing.T, *group)) {
	passed := make([]*group, len(s.groups))
	s.t.Run(name, func(t *testing.T) {
		// t.Parallel would let only as many wait together as there are processors.
		var running sync.WaitGroup
		for i, g := range s.groups {
			running.Go(func() {
				if t.Run(g.name, func(t *testing.T) { do(t, g) }) {
					passed[i] = g
				}
			})
		}
		running.Wait()
	})
	if s.groups = slices.DeleteFunc(passed, func(g *group) bool { return g == nil }); len(s.groups) == 0 {
		s.t.FailNow()
	}
}

// write has every client produce with each of some codecs, or with one that
// changes from wave to wave if they are nil, and checks what was stored.
func (s *scenario) write(name string, with []codec) {
	if s.wave++; with == nil {
		with = []codec{codecs[s.wave%len(codecs)]}
	}
	s.step(name, func(t *testing.T, g *group) {
		if g.newProtocol {
			return
		}
		var shipments []shipment
		for _, compression := range with {
			shipment := newShipment(g.name, s.wave, compression, g.idempotent)
			args, input := g.producer(s.bootstrap(), sharedTopic, shipment)
			_, err := run(t.Context(), input, args)
			must(t, err)
			shipments = append(shipments, shipment)
		}
		log := s.readLog(t, sharedTopic)
		for _, shipment := range shipments {
			must(t, checkShipment(log, shipment))
		}
	})
	s.log = s.readLog(s.t, sharedTopic)
}

// join adds a member to a group, and waits for the end of the rebalance.
func (s *scenario) join(t *testing.T, g *group) {
	args := g.consumer(s.bootstrap(), sharedTopic, g.id)
	if g.newProtocol {
		args = append(args, "consumer")
	}
	m := startMember(s.t.Context(), t, args)
	s.t.Cleanup(func() { <-m.exited })
	g.members = append(g.members, m)
	g.awaitStable(t, s.cluster)
}

// surviveEveryCoordinator kills brokers in turn until every group has lost its
// coordinator, and returns the last, which is still dead. One is enough unless a
// coordinator has moved since nameGroups.
func (s *scenario) surviveEveryCoordinator() int32 {
	for spared := slices.Clone(s.groups); ; {
		victim := s.coordinator(s.t, spared[0].id)
		others := slices.DeleteFunc(spared[1:], func(g *group) bool { return s.coordinator(s.t, g.id) == victim })
		s.surviveDeathOf(victim)
		if spared = others; len(spared) == 0 {
			return victim
		}
		s.revive(victim)
	}
}

func (s *scenario) revive(victim int32) {
	s.restart(s.t, victim)
	s.awaitPartitions(s.t, sharedTopic, s.settled)
}

// surviveDeathOf kills a broker, and has all produce and consume without it.
func (s *scenario) surviveDeathOf(victim int32) {
	s.brokers[victim-1].Kill()
	// At their default settings, some producers give up sooner than any cluster can elect a leader.
	s.awaitPartitions(s.t, sharedTopic, func(p partitionState) bool { return p.Leader >= 0 && p.Leader != victim })
	s.write("produce with the coordinator dead", nil)
	s.step("read with the coordinator dead", func(t *testing.T, g *group) {
		before := g.memberIDs
		g.checkReads(t, s.cluster, s.log)
		g.awaitStable(t, s.cluster)
		if g.staysInGroup && !slices.Equal(g.memberIDs, before) {
			t.Errorf("the members were %v, and are now %v", before, g.memberIDs)
		}
	})
}
