package runner

import (
	"context"
	"fmt"
	"iter"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/bench/machine"
	"github.com/millrace/millrace/bench/result"
)

const (
	// A run is sampled every minTick, or less often if that keeps it to about maxTicks samples.
	minTick  = 250 * time.Millisecond
	maxTicks = 600

	// recordOverhead estimates the bytes that a batch adds to each value.
	recordOverhead = 10
)

// observations is what was seen of a run from outside its producers and
// consumers. Each field has one writer, and is read once that has stopped.
type observations struct {
	before, after brokerReading // the whole run lies between them
	stoppedAt     time.Duration // the window's end, or when the run was cut short

	// Written by watchClients.
	succeeded, consumed series
	windowStart         *cpuReading
	windowEnd           *cpuReading
	metricsAtEnd        clusterMetrics

	// Written by watchFollowers.
	followerLags     []int64
	followerLagAtEnd *int64

	// Written by watchTopic.
	stored                  series
	storedFirst, storedLast storedReading // in the measured window
	peakDataBytes           int64
	storedRate              atomic.Int64 // lately, for the progress line

	// Written by awaitStored.
	finalEnds []int64
	// Written by awaitRead.
	finalStarts []int64
}

// brokerReading holds the brokers' counters at one time. Any part may be nil.
type brokerReading struct {
	usage   []Usage
	metrics clusterMetrics
	epochs  *int64
}

type cpuReading struct {
	at      time.Duration
	client  time.Duration
	brokers []Usage
}

// storedReading is the sum of the end offsets at some time between asked and answered.
type storedReading struct {
	asked, answered time.Duration
	records         int64
}

// series turns readings of a counter into rates.
type series struct {
	points []result.Point
	at     time.Duration
	count  int64
}

// add returns the rate since the last reading.
func (s *series) add(at time.Duration, count int64) float64 {
	rate := float64(count-s.count) / (at - s.at).Seconds()
	s.points = append(s.points, result.Point{Seconds: at.Round(time.Millisecond).Seconds(), RecordsPerSecond: float64(int64(rate + 0.5))})
	s.at, s.count = at, count
	return rate
}

// ticks yields the times of the run's samples as they come, until the window
// or ctx ends. The window's two edges are always among them; another that is
// already past is skipped.
func (r *run) ticks(ctx context.Context) iter.Seq[time.Duration] {
	step := max(minTick, r.plan.To/maxTicks)
	var times []time.Duration
	if r.plan.From == 0 {
		times = append(times, 0)
	}
	for _, phase := range [][2]time.Duration{{0, r.plan.From}, {r.plan.From, r.plan.To}} {
		length := phase[1] - phase[0]
		steps := (length + step - 1) / step
		for left := steps - 1; left >= 0; left-- {
			times = append(times, phase[1]-length/steps*left)
		}
	}
	return func(yield func(time.Duration) bool) {
		for _, tick := range times {
			wait := tick - r.plan.Now()
			if wait < 0 && tick != r.plan.From && tick != r.plan.To {
				continue
			}
			if !sleep(ctx, wait) || !yield(tick) {
				return
			}
		}
	}
}

// watchClients samples this process. It waits for the broker only after the
// window, so a stalled broker shows in the timeline.
func (r *run) watchClients(ctx context.Context) {
	seen := &r.observed
	for tick := range r.ticks(ctx) {
		switch tick {
		case r.plan.From:
			seen.windowStart = r.readCPU()
		case r.plan.To:
			seen.windowEnd = r.readCPU()
		}
		if tick == 0 {
			continue
		}
		succeeded, _ := r.outcomes()
		now := r.plan.Now()
		progress := Progress{Phase: "measuring", ProduceRate: seen.succeeded.add(now, succeeded)}
		if r.load.Consumers > 0 {
			progress.ConsumeRate = seen.consumed.add(now, r.consumed())
		}
		if r.basis() == result.Stored {
			progress.ProduceRate = float64(seen.storedRate.Load())
			if len(seen.succeeded.points) == 1 {
				progress.ConsumeRate = 0 // The first offsets are still on their way, so show no rates yet.
			}
		}
		if tick <= r.plan.From {
			progress.Phase = "warming up"
		}
		r.report(progress)
	}
	seen.metricsAtEnd, _ = scrapeAll(ctx, r.MetricsURLs) // Figures that cannot be read are reported as absent.
}

// watchTopic samples the end offsets, and aborts a run whose broker has
// stopped answering or whose data has outgrown its limit.
func (r *run) watchTopic(ctx context.Context) {
	seen := &r.observed
	for tick := range r.ticks(ctx) {
		if tick == 0 {
			continue // The topic was empty at the start, as storedFirst already says.
		}
		asked := r.plan.Now()
		ends, err := r.topic.offsets(ctx, logEnd, r.Patience)
		if err != nil {
			r.abort(err)
			return
		}
		reading := storedReading{asked, r.plan.Now(), sum(ends)}
		seen.storedRate.Store(int64(seen.stored.add(reading.answered, reading.records)))
		if tick == r.plan.From {
			seen.storedFirst = reading
		}
		if tick >= r.plan.From {
			seen.storedLast = reading
		}
		if err := r.checkFootprint(ctx, reading.records); err != nil {
			r.abort(err)
			return
		}
	}
}

func (r *run) checkFootprint(ctx context.Context, stored int64) error {
	var size int64
	if r.Processes != nil {
		size = r.Processes.DataBytes()
	} else {
		starts, err := r.topic.offsets(ctx, logStart, r.Patience)
		if err != nil {
			return err
		}
		size = (stored - sum(starts)) * int64(r.load.RecordSize+recordOverhead) * int64(r.load.Replicas)
	}
	r.observed.peakDataBytes = max(r.observed.peakDataBytes, size)
	if size > r.MaxDataBytes {
		return fmt.Errorf("the stored data reached %.0f MB, past the limit of %.0f MB; retention is not keeping up (is the broker's log.retention.check.interval.ms 1000?)",
			float64(size)/1e6, float64(r.MaxDataBytes)/1e6)
	}
	return nil
}

func (r *run) readCPU() *cpuReading {
	return &cpuReading{at: r.plan.Now(), client: machine.OwnCPU(), brokers: r.readUsage()}
}

func (r *run) readUsage() []Usage {
	if r.Processes == nil {
		return nil
	}
	return r.Processes.Usage()
}

func (r *run) readBroker(ctx context.Context) brokerReading {
	reading := brokerReading{usage: r.readUsage(), epochs: r.topic.epochs(ctx)}
	reading.metrics, _ = scrapeAll(ctx, r.MetricsURLs) // Figures that cannot be read are reported as absent.
	return reading
}
