package storage

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/bench/latency"
	"github.com/millrace/millrace/bench/observation"
	"github.com/millrace/millrace/bench/schedule"
)

// leadIn is the traffic that comes before any is timed, while a new topic and new connections settle.
const leadIn = 250 * time.Millisecond

// traffic is a producer on a timetable and a consumer that follows it, on a new log.
type traffic struct {
	// rate is the records a second at a time after the lead-in, during which that time is negative.
	rate     func(at time.Duration) float64
	batching batching
	// pace, unless 0, limits the consumer. Its latency is then queueing, and is not recorded.
	pace float64
	// slowPace, unless 0, is that of a second consumer.
	slowPace float64
	// meanwhile starts after the lead-in, and the traffic ends when it returns. It may add to the run's values.
	meanwhile func(ctx context.Context, into values) error
}

// run fills in the values and latencies of a run, and leaves the log flushed.
func (t traffic) run(ctx context.Context, l *log, run *observation.Run) error {
	acknowledge, endToEnd := latency.New(), latency.New()
	start, over, growing := time.Now(), make(chan struct{}), make(chan struct{})
	timeInto := func(times *latency.Histogram) func(due time.Duration) {
		return func(due time.Duration) {
			if due >= leadIn {
				times.Record(time.Since(start) - due)
			}
		}
	}
	consumers := []*consumer{{log: l, growing: growing, pace: t.pace, handled: timeInto(endToEnd)}}
	if t.slowPace > 0 {
		consumers = append(consumers, &consumer{log: l, growing: growing, pace: t.slowPace})
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, r := range consumers {
		group.Go(func() error { return r.read(ctx) })
	}
	var due, end time.Duration
	group.Go(func() error {
		defer close(growing)
		// A producer that is late still sends all that was due before the end.
		return l.produce(ctx, start, t.batching, func() (time.Duration, bool) {
			due += time.Duration(batchRecords / t.rate(due-leadIn) * float64(time.Second))
			return due, !isClosed(over) || due < end
		}, timeInto(acknowledge))
	})
	group.Go(func() error {
		defer func() {
			end = time.Since(start)
			close(over)
		}()
		if !schedule.Pause(ctx, leadIn) {
			return context.Cause(ctx)
		}
		return t.meanwhile(ctx, run.Values)
	})
	if err := group.Wait(); err != nil {
		return err
	}
	for _, r := range consumers {
		r.audit(run.Values)
	}
	run.Latencies = map[string]*latency.Histogram{"acknowledge": acknowledge}
	if t.pace == 0 {
		run.Latencies["end_to_end"] = endToEnd
	}
	for name, times := range run.Latencies {
		run.Values[name] = float64(times.Percentile(99))
	}
	slowest := consumers[len(consumers)-1]
	run.Values["most_behind"], run.Values["behind_at_end"] = float64(slowest.mostBehind), float64(l.records-slowest.reached)
	run.Values["live_rate"] = t.rate(-leadIn)
	if slowest.pace > 0 {
		run.Values["pace"] = slowest.pace
	}
	return l.chill()
}
