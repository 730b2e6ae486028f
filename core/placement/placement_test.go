package placement

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/millrace/millrace/core/ident"
)

func brokersIn(count, racks int) []Broker {
	brokers := make([]Broker, count)
	for i := range brokers {
		if brokers[i].ID = ident.Broker(i + 1); racks > 0 {
			brokers[i].Rack = fmt.Sprint("rack", i%racks)
		}
	}
	return brokers
}

func wantEven(t *testing.T, name string, brokers []Broker, racks int, partitions []Replicas) {
	t.Helper()
	p, l := newPlanner(brokers), loadOf(partitions)
	var replicas, leaders []int
	for _, broker := range brokers {
		replicas, leaders = append(replicas, l.replicas[broker.ID]), append(leaders, l.leaders[broker.ID])
	}
	if slices.Max(replicas)-slices.Min(replicas) > 1 || slices.Max(leaders)-slices.Min(leaders) > 1 || len(l.replicas) > len(brokers) {
		t.Fatalf("%s: replicas %v and leaders %v are uneven", name, replicas, leaders)
	}
	for _, held := range partitions {
		used := map[string]bool{}
		for _, broker := range held {
			used[p.racks[broker]] = true
		}
		if len(slices.Compact(slices.Sorted(slices.Values(held)))) != len(held) || racks > 0 && len(used) != min(racks, len(held)) {
			t.Fatalf("%s: %v repeats a broker or wastes a rack", name, held)
		}
	}
}

func TestPlansAreEven(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	for range 400 {
		racks, count := rng.IntN(4), 1+rng.IntN(7)
		if racks > 0 {
			count = racks * (1 + rng.IntN(3))
		}
		brokers, partitions, replicas := brokersIn(count, racks), 1+rng.IntN(50), 1+rng.IntN(count)
		name := fmt.Sprintf("%d x %d on %d brokers in %d racks", partitions, replicas, count, racks)
		placed, err := Place(brokers, nil, nil, partitions, replicas)
		if err != nil {
			t.Fatal(err)
		}
		wantEven(t, name, brokers, racks, placed)

		grown := brokersIn(count+max(racks, 1), racks)
		spread, _ := Rebalance(grown, placed)
		wantEven(t, name+", grown", grown, racks, spread)
		again, _ := Rebalance(grown, spread)
		if !slices.EqualFunc(again, spread, slices.Equal) {
			t.Fatalf("%s: a second rebalance changes the plan", name)
		}
	}
}

func TestSmallTopicsSpreadOverTheCluster(t *testing.T) {
	brokers := brokersIn(4, 0)
	var all []Replicas
	for range 12 {
		placed, _ := Place(brokers, all, nil, 1, 2)
		all = append(all, placed...)
	}
	wantEven(t, "twelve topics of one partition", brokers, 0, all)
}

func TestEvacuateMovesOnlyWhatItMust(t *testing.T) {
	brokers := brokersIn(4, 0)
	placed, _ := Place(brokers, nil, nil, 12, 3)
	planned, err := Evacuate(brokers[1:], placed)
	if err != nil {
		t.Fatal(err)
	}
	wantEven(t, "without the first", brokers[1:], 0, planned)
	for i, old := range placed {
		for _, broker := range old {
			if slices.Contains(planned[i], broker) == (broker == 1) {
				t.Errorf("%v became %v", old, planned[i])
			}
		}
	}
	if _, err := Evacuate(brokers[2:], placed); err == nil {
		t.Error("three replicas were put on two brokers")
	}
}
