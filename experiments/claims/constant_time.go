package claims

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/plots"
	"github.com/millrace/millrace/bench/stats"
	"github.com/millrace/millrace/bench/units"
)

// A time is constant if it grows by less than constantTimeFlat, and plainly is not if by more than constantTimeSteep.
const constantTimeFlat, constantTimeSteep = 1.5, 3

var constantTimeClaim = Claim{
	ID:   "constant-time",
	Text: "Appending, and reading at any offset, take constant time however much is stored, even terabytes.",
	Rule: "Compare the median times of an append, a warm fetch and a cold fetch on the largest log with those on the smallest, " +
		"about a hundredth of it, on each broker. Reproduced, as far as was measured, if every 95% interval lies below 1.5×. " +
		"Not reproduced if any lies above 3×, or the audit finds a fault. Otherwise it holds only for the operations whose intervals lie below 1.5×, " +
		"if there are any. Nine in ten cold fetches must reach the disk.",
	Judge: constantTimeJudge,
}

var (
	constantTimeSizes      = []string{"small", "medium", "large"}
	constantTimeOperations = []struct{ quantity, name string }{{"append", "appends"}, {"warm", "warm fetches"}, {"cold", "cold fetches"}}
)

func constantTimeJudge(results *Results) (Finding, error) {
	set, err := results.Survey("constant-time")
	if err != nil {
		return Finding{}, err
	}
	brokers, err := storageBrokers(set, constantTimeSizes...)
	if err != nil {
		return Finding{}, err
	}
	small, large := medianOf(brokers[0].of("small"), "stored"), medianOf(brokers[0].of("large"), "stored")
	text := fmt.Sprintf("Logs of %s to %s were probed in turn, with one 16 kB batch at a time, acknowledged before any flush. "+
		"Times are for the largest, with their ratio to the smallest.", storageSize(small), storageSize(large))
	var ratios []*stats.Ratio
	var doubtful, slowed, models, controls []string
	for _, b := range brokers {
		for _, size := range constantTimeSizes {
			if err := storageCheckCache(b, medianOf(b.of(size), "cold_missed"), medianOf(b.of(size), "warm_missed")); err != nil {
				return Finding{}, err
			}
		}
		var parts []string
		for _, operation := range constantTimeOperations {
			ratio, err := storageRatio(b.of("large"), b.of("small"), operation.quantity)
			if err != nil {
				return Finding{}, err
			}
			if ratios = append(ratios, ratio); *ratio.High >= constantTimeFlat {
				doubtful = append(doubtful, b.name+"'s "+operation.name)
			} else if *ratio.Low > 1 {
				slowed = append(slowed, b.name+"'s "+operation.name)
			}
			parts = append(parts, fmt.Sprintf("%s %s, %s", operation.name, units.Microseconds(medianOf(b.of("large"), operation.quantity)), Times(ratio)))
		}
		if unindexed := b.of("large").Over(b.of("small"), "cold_index"); unindexed != nil && b.contestant != kafka {
			parts = append(parts, "with the index cold too, "+Times(unindexed))
		}
		text += fmt.Sprintf(" %s: %s.", b.name, strings.Join(parts, "; "))
		if disk := b.of("large").Over(b.of("small"), "disk"); disk != nil {
			controls = append(controls, Times(disk))
		}
		from, to := medianOf(b.of("small"), "cold"), medianOf(b.of("large"), "cold")
		const terabyte = 1e6 // MB
		models = append(models, units.Microseconds(to+max(to-from, 0)*math.Log(terabyte/large)/math.Log(large/small))+" on "+b.name)
	}
	if len(controls) > 0 {
		text += fmt.Sprintf(" Reading the same files without a broker gave %s.", units.List(controls))
	}
	text += " Cold fetches reached the virtual disk, which its host may cache." + storageCaveats(set, brokers)

	finding := Finding{
		Text: []string{text}, Evidence: []string{"results/constant-time"}, Figures: []Figure{constantTimeFigure(brokers)},
		Model: fmt.Sprintf("If each further tenfold adds what one added here, or nothing where the time fell, a cold fetch from 1 TB takes %s. "+
			"This assumes the same disk, segments of 1 GiB, and indexes that stay in memory.", units.List(models)),
	}
	span := fmt.Sprintf("From %s to %s", storageSize(small), storageSize(large))
	steepest := slices.MaxFunc(ratios, func(a, b *stats.Ratio) int { return cmp.Compare(*a.Low, *b.Low) })
	switch {
	case storageFaults(set) > 0:
		finding.Verdict, finding.Summary = NotReproduced, "The audit found that the logs did not hold what was written."
	case *steepest.Low > constantTimeSteep:
		finding.Verdict, finding.Summary = NotReproduced, fmt.Sprintf("%s, the time of an operation grew by as much as %s.", span, Times(steepest))
	case len(doubtful) == 0:
		finding.Verdict = Reproduced
		finding.Summary = fmt.Sprintf("%s, append and fetch times stayed under %v×", span, constantTimeFlat)
		if len(slowed) > 0 {
			finding.Summary += ", but " + units.List(slowed) + " did slow"
		}
		finding.Summary += ". Terabytes are only modelled."
	case len(doubtful) < len(ratios):
		finding.Verdict = Conditional
		finding.Summary = fmt.Sprintf("%s, times stayed under %v×, but that was not shown for %s.", span, constantTimeFlat, units.List(doubtful))
	case *steepest.Low > constantTimeFlat:
		finding.Verdict, finding.Summary = NotReproduced, fmt.Sprintf("%s, no time was shown to be constant, and one grew by %s.", span, Times(steepest))
	default:
		finding.Verdict, finding.Summary = NotMeasured, "The rounds were too noisy to tell whether any time grows with the log."
	}
	return finding, nil
}

func constantTimeFigure(brokers []surveyed) Figure {
	chart := plots.Chart{Title: "One operation, by the size of the log", Axis: "Median time", Scale: plots.Microseconds}
	for _, size := range constantTimeSizes {
		chart.Series = append(chart.Series, storageSize(medianOf(brokers[0].of(size), "stored")))
	}
	for _, operation := range []struct{ quantity, name string }{
		{"append", "append"}, {"warm", "warm fetch"}, {"cold", "cold fetch"}, {"cold_index", "cold fetch, cold index"},
	} {
		for _, b := range brokers {
			if operation.quantity == "cold_index" && b.contestant == kafka {
				continue
			}
			row := plots.Row{Name: b.name + ": " + operation.name}
			for series, size := range constantTimeSizes {
				row.Marks = append(row.Marks, storageMark(series, b.of(size), operation.quantity)...)
			}
			chart.Rows = append(chart.Rows, row)
		}
	}
	return Figure{
		Name: "constant-time", Plot: plots.Rows(chart),
		Caption: "Time of an append of one batch, and of a fetch at a random offset, on logs of three sizes: medians of the rounds, with their intervals. " +
			"Kafka maps its indexes into memory, so they could not be made cold.",
	}
}
