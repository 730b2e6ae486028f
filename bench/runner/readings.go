package runner

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/driver"
	"github.com/millrace/millrace/bench/result"
)

// observations is what was seen of a run. Each field that is not atomic has one
// writer at a time, and is read once that has stopped. Any pointer may be nil in a run that failed.
type observations struct {
	before, after brokerReading // all the load lies between them
	dataBefore    int64         // what the brokers stored before the topics were created
	markers       int64         // the records in the log before the load
	atStart       *reading
	stoppedAt     time.Duration // the window's end, or when the run was cut short
	peakClientRSS atomic.Int64
	peakDataBytes int64
	events        []result.Event

	// Written by fill.
	backlog  *extent
	fillTime time.Duration

	// Written by watchClients.
	succeeded, consumed    series
	windowStart, windowEnd *reading

	// Written by watchMetrics.
	metricsAtStart, metricsAtEnd metricsReading
	followerLags                 []int64

	// Written by watchTopics.
	stored                  series
	storedFirst, storedLast storedReading // of the measured window
	storedAtEnd             bool          // storedLast is of the window's end
	storedRate              atomic.Int64  // lately, for the progress line

	// Written after the window.
	final        *extent
	finalLeaders []string
	live         *accounts
	finalAudit   *audit.Report
}

// brokerReading holds the brokers' counters at one time. Any part may be nil.
type brokerReading struct {
	usage   []Usage
	metrics clusterMetrics
	epochs  *int64  // the sum of the leader epochs
	leaders []int32 // by lane
}

// reading is the clients' counters at one time, and at the window's edges the brokers' too.
type reading struct {
	at time.Duration
	driver.Sample
	brokers []Usage
}

type metricsReading struct {
	at time.Duration
	clusterMetrics
}

// storedReading is the sum of the end offsets at some time between asked and answered.
type storedReading struct {
	asked, answered time.Duration
	records         int64
}

// rateSince takes each reading to be from the middle of its wait, so that a busy
// broker's slow answers do not lengthen the window.
func (last storedReading) rateSince(first storedReading) float64 {
	between := (last.asked + last.answered - first.asked - first.answered) / 2
	return ratio(float64(max(last.records-first.records, 0)), between.Seconds())
}

// series turns readings of a counter into rates.
type series struct {
	points []result.Point
	at     time.Duration
	count  int64
}

// add returns the rate since the last reading. A log that a new leader has shortened grew by 0.
func (s *series) add(at time.Duration, count int64) float64 {
	rate := ratio(float64(max(count-s.count, 0)), (at - s.at).Seconds())
	s.points = append(s.points, result.Point{Seconds: at.Round(time.Millisecond).Seconds(), RecordsPerSecond: float64(int64(rate + 0.5))})
	s.at, s.count = at, count
	return rate
}

// readClients returns nil if it has failed the run. Before the schedule is fixed, the time is 0.
func (r *run) readClients(ctx context.Context) *reading {
	asked := time.Now()
	sample, ok := r.sample(ctx)
	if !ok {
		return nil
	}
	now := &reading{Sample: sample}
	if !r.plan.Start.IsZero() {
		now.at = r.plan.Now() - time.Since(asked)/2
	}
	return now
}

// read is readClients with the brokers' usage.
func (r *run) read(ctx context.Context) *reading {
	now := r.readClients(ctx)
	if now != nil {
		now.brokers = r.readUsage()
	}
	return now
}

func (r *run) readUsage() []Usage {
	if r.Processes == nil {
		return nil
	}
	return r.Processes.Usage()
}

// readBroker leaves out what it cannot read. So it does the metrics of a run
// with events, in which a restart may set counters back unnoticed.
func (r *run) readBroker(ctx context.Context) brokerReading {
	reading := brokerReading{usage: r.readUsage()}
	if !r.eventful() {
		reading.metrics, _ = r.scrapeAll(ctx)
	}
	lanes, err := r.topics.describe(ctx, connectTimeout)
	if err != nil {
		return reading
	}
	reading.epochs = new(int64)
	for _, lane := range lanes {
		reading.leaders = append(reading.leaders, lane.Leader)
		if lane.LeaderEpoch < 0 {
			reading.epochs = nil
		} else if reading.epochs != nil {
			*reading.epochs += int64(lane.LeaderEpoch)
		}
	}
	return reading
}
