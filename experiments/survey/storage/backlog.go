package storage

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/millrace/millrace/bench/observation"
	"github.com/millrace/millrace/bench/schedule"
	"github.com/millrace/millrace/experiments/survey"
	"github.com/millrace/millrace/experiments/target"
)

// Rates in records a second.
const (
	liveRate, slowPace = 16_000, 4_000
	peakRate, peakPace = 48_000, 32_000
)

// backlogLogs is a multiple of Kafka's three network threads, to which it deals connections in turn.
const backlogLogs = 6

var backlogSurvey = survey.Survey{
	Name:     "backlog",
	Question: "Can a consumer lag, or drain a cold backlog, without harm to live traffic, and is a peak absorbed?",
	Method: []string{
		logMethod,
		"Live traffic is a batch every millisecond, 16,000 records a second, to a new log that one consumer follows. Each batch is timed " +
			"from when it was due, after a lead-in of 250 ms. In the case alone that is all, for 2 s. In slow, a second consumer of the same " +
			"log handles 4,000 records a second, and reads the rest afterwards.",
		"In drain, the traffic lasts while another consumer reads a cold backlog of 3 GB flat out. The backlog is six logs, each read on a new " +
			"connection, so that it meets each of Kafka's network threads. That consumer is in the same process as the live clients, and " +
			"takes CPU from them and from the broker: the live latency includes this, and is not the broker's alone.",
		"The producer has at most 5 requests in flight. When late, it can catch up only as far as its batch.size lets it. In every case but one its batches stay at 16 records, which is all that " +
			"Java's default of 16 KiB holds. The case drain-growing is drain with batches that take whatever is due, up to 1 MB.",
		"In peak, the one consumer handles at most 32,000 records a second. The producer sends 48,000 a second for 1 s, and then goes on " +
			"at the usual rate for 2 s. The consumer's latency is queueing, and is not recorded.",
		"Filling the backlog, 30,000 small fetches and, for Kafka, a round that is not recorded warm the JVM.",
		coldMethod,
	},
	Quantities: slices.Concat([]observation.Quantity{
		{Name: "live_rate", Unit: "records/s", Meaning: "the producer's timetable, outside a peak"},
		{Name: "peak_rate", Unit: "records/s", Meaning: "the same during a peak"},
		{Name: "peak_seconds", Unit: "s", Meaning: "the length of the peak"},
		{Name: "pace", Unit: "records/s", Meaning: "the most that the slower consumer handles"},
		{Name: "acknowledge", Unit: "µs", Meaning: "from when a live batch was due to its acknowledgement; as a value, the run's p99"},
		{Name: "end_to_end", Unit: "µs", Meaning: "from when it was due until the live consumer had checked it; as a value, the run's p99"},
		{Name: "most_behind", Unit: "records", Meaning: "the most that a fetch of the live log's slower consumer left on the broker"},
		{Name: "behind_at_end", Unit: "records", Meaning: "what that consumer had yet to read when the producer finished"},
	}, readQuantities, auditQuantities),
	Full:    survey.Cost{Time: 6 * time.Minute, DiskBytes: 10e9},
	Quick:   survey.Cost{Time: 30 * time.Second, DiskBytes: 600e6},
	Measure: onLinux(measureBacklog),
}

func measureBacklog(ctx context.Context, lab *survey.Lab) (err error) {
	brokers, err := startBrokers(ctx, lab)
	defer func() { err = errors.Join(err, stopBrokers(brokers)) }()
	if err != nil {
		return err
	}
	backlogs := map[*broker][]*log{}
	for _, b := range brokers {
		for range backlogLogs {
			l, err := b.filledLog(ctx, lab.Seed, survey.Pick[int64](lab, 3e9, 90e6)/backlogLogs)
			if err != nil {
				return err
			}
			backlogs[b] = append(backlogs[b], l)
		}
		if err := backlogs[b][0].warmUp(ctx, lab); err != nil {
			return err
		}
	}
	window := survey.Pick(lab, 2*time.Second, 300*time.Millisecond)
	for round := 0; round <= survey.Pick(lab, 6, 2); round++ {
		for _, b := range survey.InTurn(round, brokers) {
			if round == 0 && b.Kind() != target.Kafka {
				continue
			}
			for _, c := range survey.InTurn(round, backlogCases(backlogs[b], window)) {
				run := observation.Run{System: b.system(), Case: c.name, Round: round, Values: values{}}
				live, err := b.newLog(ctx, lab.Seed)
				if err == nil {
					err = c.run(ctx, live, &run)
				}
				for _, l := range backlogs[b] {
					err = errors.Join(err, l.chill())
				}
				if round > 0 || err != nil {
					lab.Record(run, err)
				}
				if ctx.Err() != nil {
					return nil
				}
			}
		}
	}
	return nil
}

type backlogCase struct {
	name string
	traffic
}

func backlogCases(backlog []*log, window time.Duration) []backlogCase {
	steady := func(time.Duration) float64 { return liveRate }
	wait := func(ctx context.Context, _ values) error {
		schedule.Pause(ctx, window)
		return context.Cause(ctx)
	}
	peakLength := window / 2
	drain := func(ctx context.Context, into values) error { return readAll(ctx, into, backlog...) }
	return []backlogCase{
		{"slow", traffic{rate: steady, batching: fixedBatches, slowPace: slowPace, meanwhile: wait}},
		{"alone", traffic{rate: steady, batching: fixedBatches, meanwhile: wait}},
		{"drain", traffic{rate: steady, batching: fixedBatches, meanwhile: drain}},
		{"drain-growing", traffic{rate: steady, batching: growingBatches, meanwhile: drain}},
		{"peak", traffic{
			batching: fixedBatches,
			rate: func(at time.Duration) float64 {
				if at >= 0 && at < peakLength {
					return peakRate
				}
				return liveRate
			},
			pace: peakPace,
			meanwhile: func(ctx context.Context, into values) error {
				into["peak_rate"], into["peak_seconds"] = peakRate, peakLength.Seconds()
				schedule.Pause(ctx, peakLength+window)
				return context.Cause(ctx)
			},
		}},
	}
}
