package claims

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/stats"
	"github.com/millrace/millrace/bench/summary"
	"github.com/millrace/millrace/bench/units"
)

// This file reads the cells of experiments.

// cellTooFew is the summary of a finding whose rule needs intervals, when the runs give none.
const cellTooFew = "There were too few runs to tell an effect from noise."

// cellRuns returns a cell's runs on a target, counted or not, or nil.
func cellRuns(s *summary.Summary, cell, target string) *summary.Group {
	if found := s.Cell(cell); found != nil {
		return found.On(target)
	}
	return nil
}

// cellOn is cellRuns, but nil unless a run counts.
func cellOn(s *summary.Summary, cell, target string) *summary.Group {
	if group := cellRuns(s, cell, target); group != nil && group.Counted > 0 {
		return group
	}
	return nil
}

// cellBrokersWith returns the brokers that have a counted run in each of the cells.
// If none has, the error wraps ErrNotMeasured.
func cellBrokersWith(s *summary.Summary, cells ...string) (contestants, error) {
	brokers := slices.DeleteFunc(slices.Clone(both), func(broker contestant) bool {
		return slices.ContainsFunc(cells, func(cell string) bool { return cellOn(s, cell, broker.id) == nil })
	})
	if len(brokers) == 0 {
		return nil, fmt.Errorf("%s was %w: no broker has a counted run in each of %s", s.Experiment, ErrNotMeasured, strings.Join(cells, ", "))
	}
	return brokers, nil
}

// cellValues returns a figure of each counted run.
func cellValues(group *summary.Group, figure func(*result.Result) float64) (values []float64) {
	for _, run := range group.Runs {
		if run.Counted {
			values = append(values, figure(run.Result))
		}
	}
	return values
}

// cellMedian is the median of cellValues. A run must count.
func cellMedian(group *summary.Group, figure func(*result.Result) float64) float64 {
	return stats.MedianOf(cellValues(group, figure)).Median
}

// cellRatio compares two groups whose runs were interleaved. It is nil if they
// cannot be compared, as when no round counts in both.
func cellRatio(figure summary.Figure, over, under *summary.Group) *stats.Ratio {
	return summary.Compare(figure, over, under, true).Ratio
}

// cellBounded reports whether every ratio has an interval.
func cellBounded(ratios ...*stats.Ratio) bool {
	return !slices.ContainsFunc(ratios, func(ratio *stats.Ratio) bool { return ratio == nil || ratio.Low == nil })
}

// cellVerdict is Reproduced if every part of a claim held, and NotReproduced if none did.
func cellVerdict(held ...bool) Verdict {
	switch {
	case !slices.Contains(held, true):
		return NotReproduced
	case slices.Contains(held, false):
		return Conditional
	}
	return Reproduced
}

// cellWarming qualifies Kafka's figures in an experiment whose warming left it unsteady.
func cellWarming(s *summary.Summary) string {
	for _, warmup := range s.Manifest.Warmups {
		if warmup.Target != "kafka" || warmup.ColdStartSeconds == 0 {
			continue
		}
		unsteady := warmup.ColdStartUnsteady
		for _, cell := range s.Unsteady {
			unsteady = unsteady || cell.Target == warmup.Target
		}
		if unsteady {
			return fmt.Sprintf("Kafka's rate was not steady after %s s of warming, which may understate it.", Count(warmup.ColdStartSeconds))
		}
	}
	return ""
}

// cellCaveats says what qualifies the figures of some cells, or of all if none is named:
// a broker that is not among those judged, runs that do not count, and records that were not audited.
func cellCaveats(s *summary.Summary, judged contestants, cells ...string) string {
	var sentences []string
	for _, broker := range both {
		if !slices.Contains(judged, broker) {
			sentences = append(sentences, broker.name+" lacks the runs to be judged.")
		}
	}
	outcomes, runs, unaudited := map[summary.Outcome]float64{}, 0.0, 0.0
	for _, cell := range s.Cells {
		if len(cells) > 0 && !slices.Contains(cells, cell.ID) {
			continue
		}
		for _, group := range cell.Groups {
			for _, run := range group.Runs {
				outcomes[run.Outcome]++
				runs++
				if run.Counted && run.Result.Audit.Unaudited > 0 {
					unaudited++
				}
			}
		}
	}
	var lacks []string
	for _, lack := range []struct {
		runs float64
		what string
	}{
		{outcomes[summary.Failed], "failed"}, {outcomes[summary.Unclean], "failed the audit"}, {outcomes[summary.NotRun], "did not run"},
		{outcomes[summary.Saturated], "missed the rate"}, {unaudited, "had unaudited records"},
	} {
		if lack.runs > 0 {
			lacks = append(lacks, Count(lack.runs)+" "+lack.what)
		}
	}
	if len(lacks) > 0 {
		sentences = append(sentences, fmt.Sprintf("Of %s runs, %s.", Count(runs), units.List(lacks)))
	}
	return Sentences(sentences...)
}
