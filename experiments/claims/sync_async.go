package claims

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/bench/stats"
	"github.com/millrace/millrace/bench/summary"
	"github.com/millrace/millrace/experiments/survey/semantics"
)

var syncAsyncClaim = Claim{
	ID: "sync-async",
	Text: "A sync producer has low latency and throughput and loses nothing; an async one has high latency and throughput, " +
		"and may drop messages when its buffer fills. Fire-and-forget promises nothing.",
	Rule: "Not reproduced unless, on each broker, nothing is missing while it runs, and while it is paused sync loses nothing, async that does not block drops records and reports each, " +
		"and fire-and-forget loses some unreported; or if async is clearly slower flat out, or with a linger clearly sooner at the same rate. Conditional if async is not, outside the noise, " +
		"faster flat out and later both with a linger and without, or if it drops nothing when allowed to block. Otherwise reproduced.",
	Judge: syncAsyncJudge,
}

// syncAsyncRates are one broker's flat-out rates in the experiment acks. forget may be nil.
type syncAsyncRates struct{ sync, async, forget *stats.Median }

func (r syncAsyncRates) gain() *stats.Ratio { return stats.Unpaired(r.async.Samples, r.sync.Samples) }

// syncAsyncSpeeds returns the rates by broker, at the fewest replicas that all were run with, or nil. A quick experiment has only three.
func syncAsyncSpeeds(acks *summary.Summary, brokers []surveyed) (speeds map[string]syncAsyncRates, replicas int) {
	for _, replicas := range []int{1, 3} {
		speeds := map[string]syncAsyncRates{}
		for _, b := range brokers {
			rate := func(producer string) *stats.Median {
				cell := acks.Cell(fmt.Sprintf("matrix-%s-acks-all-replicas-%d-cached", producer, replicas))
				if cell == nil || cell.On(b.id) == nil {
					return nil
				}
				return cell.On(b.id).Figures[summary.Throughput]
			}
			if rates := (syncAsyncRates{rate("sync1"), rate("async"), rate("forget")}); rates.sync != nil && rates.async != nil {
				speeds[b.id] = rates
			}
		}
		if len(speeds) == len(brokers) {
			return speeds, replicas
		}
	}
	return nil, 0
}

func syncAsyncParts(speeds map[string]syncAsyncRates, running []string) (required, limits []semanticsPart) {
	paused := func(mode semantics.Mode) string { return semantics.BufferCase(mode, true) }
	gain := func(b surveyed) *stats.Ratio {
		if speeds == nil {
			return nil
		}
		return speeds[b.id].gain()
	}
	later := func(b surveyed, name string) *stats.Ratio {
		return b.over(name, semantics.PacedSync, semantics.P50)
	}
	below := func(ratio *stats.Ratio) bool { return ratio != nil && ratio.High != nil && *ratio.High < 1 }
	return []semanticsPart{
			{"a running broker gets every record", func(b surveyed) bool { return b.once(running...) }},
			{"sync loses nothing", func(b surveyed) bool { return b.once(paused(semantics.Sync)) }},
			{"async drops records, and reports each", func(b surveyed) bool {
				return b.sum(semantics.Absent, paused(semantics.Dropping)) > 0 && b.sum(semantics.Lost, paused(semantics.Dropping), paused(semantics.Blocking)) == 0
			}},
			{"fire-and-forget loses records", func(b surveyed) bool { return b.sum(semantics.Lost, paused(semantics.Forget)) > 0 }},
			{"async has the higher throughput", func(b surveyed) bool { return !below(gain(b)) }},
			{"sync has the lower latency", func(b surveyed) bool { return !below(later(b, semantics.PacedAsync)) }},
		}, []semanticsPart{
			{"async drops records only if it may not block", func(b surveyed) bool { return b.sum(semantics.Absent, paused(semantics.Blocking)) == 0 }},
			{"without a linger its latency was not clearly higher", func(b surveyed) bool { return !aboveOne(later(b, semantics.PacedNoLinger)) }},
			{"async with a linger was not clearly later", func(b surveyed) bool { return !aboveOne(later(b, semantics.PacedAsync)) }},
			{"higher throughput was not shown", func(b surveyed) bool { return !aboveOne(gain(b)) }},
		}
}

func syncAsyncJudge(results *Results) (Finding, error) {
	var running, paused []string
	for _, mode := range semantics.Modes {
		running, paused = append(running, semantics.BufferCase(mode, false)), append(paused, semantics.BufferCase(mode, true))
	}
	e, err := semanticsOpen(results, "sync-async", slices.Concat(running, paused, []string{semantics.PacedSync, semantics.PacedAsync, semantics.PacedNoLinger})...)
	if err != nil {
		return Finding{}, err
	}
	var speeds map[string]syncAsyncRates
	var replicas int
	if acks, err := results.Experiment("acks"); err == nil {
		speeds, replicas = syncAsyncSpeeds(acks, e.brokers)
	} else if !errors.Is(err, ErrNotMeasured) {
		return Finding{}, err
	}

	median := func(name string) string {
		return e.each(func(b surveyed) string {
			return Number(float64(b.of(name).Merged(semantics.EndToEnd).Percentile(50)) / 1000)
		})
	}
	count := func(quantity string, modes ...semantics.Mode) string {
		var cases []string
		for _, mode := range modes {
			cases = append(cases, semantics.BufferCase(mode, true))
		}
		return e.count(quantity, cases...)
	}
	required, limits := syncAsyncParts(speeds, running)
	finding := e.judge(required, limits, fmt.Sprintf(
		"%s At %s a second, median end-to-end milliseconds were %s sync, %s async with a %d ms linger, and %s without. "+
			"While the broker was paused, sync and blocking async lost %s records; non-blocking async dropped %s and reported %s; fire-and-forget lost %s silently. No process died.",
		syncAsyncThroughput(e, speeds, replicas), Count(semantics.PacedRate), median(semantics.PacedSync), median(semantics.PacedAsync), semantics.Linger.Milliseconds(), median(semantics.PacedNoLinger),
		count(semantics.Absent, semantics.Sync, semantics.Blocking), count(semantics.Absent, semantics.Dropping), count(semantics.Reported, semantics.Dropping), count(semantics.Lost, semantics.Forget)))
	if speeds != nil {
		finding.Evidence = append(finding.Evidence, "results/acks")
	}
	return finding, nil
}

func syncAsyncThroughput(e semanticsEvidence, speeds map[string]syncAsyncRates, replicas int) string {
	if speeds == nil {
		return "Throughput was not measured."
	}
	rate := func(of func(syncAsyncRates) *stats.Median) string {
		return e.each(func(b surveyed) string {
			if median := of(speeds[b.id]); median != nil {
				return Number(median.Median)
			}
			return "unmeasured"
		})
	}
	where := ""
	if replicas > 1 {
		where = fmt.Sprintf(" on %d brokers", replicas)
	}
	return fmt.Sprintf("Flat out%s, in runs too short to rank brokers, one producer's records a second were %s sync, %s async and %s fire-and-forget.", where,
		rate(func(r syncAsyncRates) *stats.Median { return r.sync }), rate(func(r syncAsyncRates) *stats.Median { return r.async }),
		rate(func(r syncAsyncRates) *stats.Median { return r.forget }))
}
