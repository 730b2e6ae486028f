package compare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/report"
	"github.com/millrace/millrace/bench/summary"
	"github.com/millrace/millrace/bench/units"
)

// Gate is what a candidate must satisfy. Losses are shares of the baseline: a
// rate that much lower, or a time or cost that much higher.
type Gate struct {
	// Threshold fails a figure that is worse beyond the noise, and by more than this.
	Threshold float64 `json:"threshold"`
	// RuleOut, if not nil, fails a figure unless its interval excludes a loss this
	// large. Noise then fails the gate, where it would pass the threshold.
	RuleOut *float64 `json:"rule_out"`
	// Strict fails a gate that cannot be decided: a figure with no interval, or a missing load.
	Strict bool `json:"strict"`
}

// Outcome is a gate's decision.
type Outcome struct {
	Gate
	Passed   bool     `json:"passed"`
	Failures []string `json:"failures"`
	// Undecided is what could not be tested. In a strict gate it is among the Failures instead.
	Undecided []string `json:"undecided,omitempty"`
}

func percent(share float64) string { return units.Short(share*100) + "%" }

// Apply decides the gate, and records the outcome in the report. A candidate
// with a failed or unclean run never passes, nor one that is saturated or
// loses records where the baseline does not.
func (r *Report) Apply(gate Gate) *Outcome {
	o := &Outcome{Gate: gate, Failures: []string{}}
	fail := func(when bool, format string, args ...any) {
		if when {
			o.Failures = append(o.Failures, fmt.Sprintf(format, args...))
		}
	}
	var tested int
	var undecided reasons
	for _, load := range r.Loads {
		for _, run := range load.Candidate.Runs {
			fail(run.Outcome == summary.Failed, "%s: the candidate's run failed", describe(load, run))
			fail(run.Outcome == summary.Unclean, "%s: the candidate's run is unclean", describe(load, run))
		}
		fail(saturated(load.Candidate) && !saturated(load.Baseline), "%s: the candidate did not hold the rate", load.Name)
		if old, changed := load.Baseline.Loss, load.Candidate.Loss; old != nil && changed != nil {
			tested++
			fail(old.Runs > 0 && old.Lost == 0 && changed.Lost > 0, "%s: the candidate lost %s records, and the baseline none", load.Name, changed)
			if old.Runs == 0 || changed.Runs == 0 {
				undecided.add("loss was not tested on both sides", load.Name)
			}
		}
		for _, c := range load.Comparisons {
			if c.Verdict == "" {
				continue
			}
			tested++
			switch name := load.Name + ", " + c.Figure.Name(); {
			case c.Ratio == nil:
				undecided.add(c.Why, name)
			case c.Low == nil:
				undecided.add("one run does not show the noise, so repeat each side, 3 times or more", name)
			case c.Verdict == summary.Worse && c.Loss() > gate.Threshold:
				fail(true, "%s: worse by %s, beyond the noise and the threshold of %s", name, percent(c.Loss()), percent(gate.Threshold))
			case gate.RuleOut != nil && c.WorstLoss() >= *gate.RuleOut:
				fail(true, "%s: a loss of %s is not ruled out, as the interval reaches one of %s", name, percent(*gate.RuleOut), percent(c.WorstLoss()))
			case c.Verdict == summary.Unsettled && c.Loss() > gate.Threshold:
				undecided.add("it looks worse by more than the threshold, and among so many figures only more repeats can settle that", name)
			}
		}
	}
	for _, name := range r.Missing {
		undecided.add("the candidate lacks this load", name)
	}
	if o.Undecided = undecided.lines(); tested == 0 {
		o.Undecided = append(o.Undecided, "no load has a figure to test")
	}
	if gate.Strict {
		o.Failures, o.Undecided = append(o.Failures, o.Undecided...), nil
	}
	o.Passed, r.Gate = len(o.Failures) == 0, o
	return o
}

func saturated(group *summary.Group) bool {
	return slices.ContainsFunc(group.Runs, func(run *summary.Run) bool { return run.Outcome == summary.Saturated })
}

// Text returns the report for a terminal.
func (r *Report) Text() string {
	var out strings.Builder
	line := func(format string, args ...any) { out.WriteString(report.Plain(fmt.Sprintf(format, args...)) + "\n") }
	line("Baseline   %s", r.Baseline)
	line("Candidate  %s", r.Candidate)
	table := report.Table{Header: []string{"Load", "Figure", "Runs", "Baseline", "Candidate", "Ratio", "95% interval", "Verdict"}, TextColumns: 2}
	for _, load := range r.Loads {
		runs := fmt.Sprintf("%d, %d", load.Baseline.Counted, load.Candidate.Counted)
		for _, c := range load.Comparisons {
			row := []string{load.Name, c.Figure.Name(), runs, report.Quote(load.Baseline, c.Figure), report.Quote(load.Candidate, c.Figure)}
			table.Rows = append(table.Rows, append(row, report.RatioCells(c)...))
		}
		if old, changed := load.Baseline.Loss, load.Candidate.Loss; old != nil && changed != nil {
			table.Rows = append(table.Rows, []string{load.Name, "records lost", runs, old.String(), changed.String(), "", "", ""})
		}
	}
	fmt.Fprintf(&out, "\n%s\nRatios are the candidate over the baseline. %s\n", table, report.RatioNote)
	if !r.Interleaved {
		line("The intervals allow for the scatter within each side, and not for a machine that changed between them.")
	}
	for _, warning := range r.Warnings {
		line("Warning: %s", warning)
	}
	if r.Gate == nil {
		return out.String()
	}
	line("")
	for _, failure := range r.Gate.Failures {
		line("FAIL: %s.", failure)
	}
	for _, undecided := range r.Gate.Undecided {
		line("Undecided: %s.", undecided)
	}
	switch {
	case !r.Gate.Passed || len(r.Gate.Undecided) > 0:
	case r.Gate.RuleOut != nil:
		line("PASS: a loss of %s is ruled out in every figure tested.", percent(*r.Gate.RuleOut))
	default:
		line("PASS: no loss of more than %s was shown. That does not rule one out; --rule-out does.", percent(r.Gate.Threshold))
	}
	return out.String()
}
