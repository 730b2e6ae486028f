package main

import (
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/runner"
)

// faults is how many records are to meet each fate.
type faults struct{ drop, repeat, reorder, damage int64 }

// saboteur spends its faults one to a batch, so that none hides another.
type saboteur struct {
	left   faults
	random *rand.Rand
	seen   atomic.Int64 // records, as they came
}

func (s *saboteur) change(records []kmsg.Record) []kmsg.Record {
	s.seen.Add(int64(len(records)))
	if len(records) < 2 {
		return records
	}
	at := s.random.IntN(len(records) - 1)
	victim, later := records[at], at+1+s.random.IntN(len(records)-1-at)
	switch {
	case s.left.drop > 0:
		s.left.drop--
		return slices.Delete(records, at+later%2, at+later%2+1)
	case s.left.repeat > 0:
		s.left.repeat--
		return slices.Insert(records, later, victim)
	case s.left.reorder > 0:
		s.left.reorder--
		return slices.Insert(slices.Delete(records, at, at+1), later, victim)
	case s.left.damage > 0:
		s.left.damage--
		victim.Value[s.random.IntN(len(victim.Value))] ^= 1 << s.random.IntN(8)
	}
	return records
}

func TestAProxysFaultsAreCountedExactly(t *testing.T) {
	t.Parallel()
	for _, driver := range drivers {
		for name, planted := range map[string]faults{
			"none": {}, "drop": {drop: 7}, "repeat": {repeat: 11}, "reorder": {reorder: 5}, "damage": {damage: 13},
			// As many come as were sent, so only their identities can tell.
			"all": {drop: 6, repeat: 6, reorder: 4, damage: 9},
		} {
			t.Run(driver+"/"+name, func(t *testing.T) {
				t.Parallel()
				s := &saboteur{left: planted, random: rand.New(rand.NewPCG(1, 2))}
				// A batch holds at most 18 records, so there are over a hundred.
				load := smallLoad(driver, "batch.size=2048", "linger.ms=20")
				load.Producers, load.Consumers, load.Rate, load.Duration = 2, 2, 10_000, 200*time.Millisecond
				options := runner.Options{Bootstrap: []string{startProxy(t, s.change)}}
				if planted.drop > planted.repeat {
					options.Patience = 4 * time.Second // The run waits that long for the missing records.
				}
				measured, err := runner.Run(t.Context(), load, options)
				if err != nil {
					t.Fatal(err)
				}
				sent := s.seen.Load()
				want := audit.Report{
					Sent: sent, Acknowledged: sent, Consumed: sent - planted.drop + planted.repeat,
					Lost: planted.drop, Duplicated: planted.repeat, Reordered: planted.reorder, Corrupt: planted.damage,
					Clean: planted == faults{}, Complete: true,
				}
				if measured.Audit != want || sent+measured.Produce.Unsent != 2000 {
					t.Errorf("with %d unsent,\n got %+v\nwant %+v", measured.Produce.Unsent, measured.Audit, want)
				}
			})
		}
	}
}
