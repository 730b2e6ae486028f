package main

import (
	"context"
	"testing"
	"time"

	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/runner"
	"github.com/millrace/millrace/experiments/target"
)

// The window is twice the pause. The 1% of its records that were due first in
// the pause therefore waited at least 0.98 s, and 10% at least 0.8 s, however
// fast the machine is. A tool that timed sync producers from their sends would
// see only eight slow records in 200, and nothing at p90.
func TestABrokerPausedForASecondShowsInP99(t *testing.T) {
	const (
		pause = time.Second
		// The margins are for a signal's delivery, and for a pause that begins late.
		leastP99, leastP90 = 900_000, 700_000
		// A machine that stalls by itself spoils a control, but not all of them.
		controls = 5
	)
	t.Parallel()
	for _, driver := range drivers {
		for _, producer := range []string{"sync", "async"} {
			t.Run(driver+"/"+producer, func(t *testing.T) {
				t.Parallel()
				broker, err := target.Open(t.Context(), target.Spec{Kind: target.Millrace, Parent: t.TempDir()})
				if err != nil {
					t.Fatal(err)
				}
				defer func() {
					if err := broker.Stop(); err != nil {
						t.Error(err)
					}
				}()
				load := smallLoad(driver, "producer.type="+producer)
				load.Producers, load.Rate, load.Duration = 8, 100, 2*pause
				measure := func(events ...runner.Event) result.Latency {
					measured, err := target.MeasureOn(t.Context(), broker, load, runner.Options{Events: events})
					mustBeWhole(t, measured, err)
					return measured.Latency
				}

				paused := measure(runner.Event{At: pause / 5, Name: "pause", Do: func(_ context.Context, leader int32) error {
					if err := broker.Pause(leader); err != nil {
						return err
					}
					time.Sleep(pause)
					return broker.Resume(leader)
				}})
				if min(paused.Produce.P99, paused.EndToEnd.P99) < leastP99 || min(paused.Produce.P90, paused.EndToEnd.P90) < leastP90 {
					t.Fatalf("the pause is hidden: produce %+v, end to end %+v", paused.Produce, paused.EndToEnd)
				}
				for range controls {
					control := measure()
					t.Logf("p99 is %v µs with the pause, and %v µs without", paused.Produce.P99, control.Produce.P99)
					if 2*control.Produce.P99 < paused.Produce.P99 && 2*control.EndToEnd.P99 < paused.EndToEnd.P99 {
						return
					}
				}
				t.Error("no run without a pause can be told from the one with it")
			})
		}
	}
}
