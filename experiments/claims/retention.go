package claims

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/stats"
	"github.com/millrace/millrace/bench/summary"
	"github.com/millrace/millrace/bench/units"
)

var retentionClaim = Claim{
	ID:   "retention",
	Text: "Deleting old segments has no bearing on performance.",
	Rule: "Runs that delete must have peaked at under three quarters of what they wrote, and the others at over that. The flat-out rate, and p99 at a " +
		"fixed rate, are compared on each broker (paired rounds, Holm's method at 95%). Not reproduced if one of them differs on every broker. " +
		"Reproduced if none differs, and the intervals rule out a fifth less throughput and twice the p99. Otherwise conditional.",
	Judge: retentionJudge,
}

const retentionMostKept, retentionLeastRate, retentionMostP99 = 0.75, 0.8, 2

var retentionLoads = []struct {
	cell, name string
	figure     summary.Figure
}{{"peak", "rate", summary.Throughput}, {"tail", "p99", summary.P99}}

func retentionJudge(results *Results) (Finding, error) {
	s, err := results.Experiment("retention")
	if err != nil {
		return Finding{}, err
	}
	brokers, err := cellBrokersWith(s, "peak-keeping", "peak-deleting", "tail-keeping", "tail-deleting")
	if err != nil {
		return Finding{}, err
	}
	var ratios []*stats.Ratio // for each broker, one of each load
	var kept, deleting []float64
	var sentences []string
	for _, broker := range brokers {
		var changes []string
		for _, load := range retentionLoads {
			over, under := cellOn(s, load.cell+"-deleting", broker.id), cellOn(s, load.cell+"-keeping", broker.id)
			deleting, kept = append(deleting, cellValues(over, retentionKept)...), append(kept, cellValues(under, retentionKept)...)
			write, ratio := Number, cellRatio(load.figure, over, under)
			if load.figure.IsLatency() {
				write = units.Microseconds
			}
			ratios = append(ratios, ratio)
			changes = append(changes, fmt.Sprintf("%s by %s from %s", load.name, timesIfKnown(ratio), write(under.Value(load.figure))))
		}
		sentences = append(sentences, fmt.Sprintf("Round by round, deleting multiplied %s's %s, and its %s.", broker.name, changes[0], changes[1]))
	}
	load := cellOn(s, "tail-keeping", brokers[0].id).Sample().Workload
	finding := Finding{Evidence: []string{"results/retention"}, Text: []string{Sentences(slices.Concat([]string{
		fmt.Sprintf("One broker took %s-byte records, unflushed: flat out for the rate, and at %s a second for p99.", Count(float64(load.RecordSize)), Number(load.Rate)),
		fmt.Sprintf("With a tight limit its data never passed %.0f%% of what it wrote; without, it reached at least %.0f%%.", 100*slices.Max(deleting), 100*slices.Min(kept)),
	}, sentences, []string{"Deleting also frees memory for the page cache.", cellWarming(s), cellCaveats(s, brokers)})...)}}

	switch {
	case !cellBounded(ratios...):
		finding.Verdict, finding.Summary = NotMeasured, cellTooFew
	case slices.Max(deleting) >= retentionMostKept || slices.Min(kept) <= retentionMostKept:
		finding.Verdict, finding.Summary = NotMeasured, "The sizes of the data do not show that one set of runs deleted it and the other kept it."
	default:
		finding.Verdict, finding.Summary = retentionVerdict(brokers, ratios)
	}
	return finding, nil
}

// retentionKept is the most that a run's data took on disk, as a share of what it wrote.
func retentionKept(r *result.Result) float64 {
	return float64(r.Broker.PeakDataBytes) / float64(max(r.Produce.BatchBytes, 1))
}

func retentionVerdict(brokers contestants, ratios []*stats.Ratio) (Verdict, string) {
	var changes []string
	affected, leastRate, mostP99 := map[contestant]bool{}, 1.0, 1.0
	for i, different := range stats.Different(ratios) {
		broker, load := brokers[i/len(retentionLoads)], retentionLoads[i%len(retentionLoads)]
		if different {
			affected[broker], changes = true, append(changes, fmt.Sprintf("%s's %s by %s×", broker.name, load.name, Number(ratios[i].Value)))
		}
		if load.figure.IsRate() {
			leastRate = min(leastRate, *ratios[i].Low)
		} else {
			mostP99 = max(mostP99, *ratios[i].High)
		}
	}
	unmoved := fmt.Sprintf("Constant deletion showed no effect, by Holm's test. The noise could hide a rate as low as %s× and a p99 as high as %s×.", Number(leastRate), Number(mostP99))
	switch moved := "Constant deletion multiplied " + units.List(changes) + "."; {
	case len(affected) == len(brokers):
		return NotReproduced, moved
	case len(affected) > 0:
		return Conditional, fmt.Sprintf("It failed on %s. %s On %s no effect passed Holm's test.",
			brokers.where(func(b contestant) bool { return affected[b] }), moved, brokers.where(func(b contestant) bool { return !affected[b] }))
	case leastRate < retentionLeastRate || mostP99 > retentionMostP99:
		return Conditional, unmoved
	}
	return Reproduced, unmoved
}
