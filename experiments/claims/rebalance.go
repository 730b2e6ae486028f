package claims

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/plots"
	"github.com/millrace/millrace/bench/stats"
	"github.com/millrace/millrace/experiments/survey/semantics"
)

var rebalanceClaim = Claim{
	ID:   "rebalance",
	Text: "A rebalance stops the whole group for a moment.",
	Rule: "One member is slow to give up partitions. A protocol stops the whole group if, in the median round, a join or a leave brings a time in which no member reads anything, " +
		"of at least half that member's delay. Reproduced if all three protocols do on each broker, not reproduced if none does on any, and otherwise conditional. " +
		"Not measured if a steady group has gaps as long.",
	Judge: rebalanceJudge,
}

var (
	rebalanceStop = float64(semantics.SlowHandover.Microseconds()) / 2

	rebalanceKept    = []string{semantics.JoinKept, semantics.LeaveKept}
	rebalanceMoved   = []string{semantics.JoinMoved, semantics.LeaveMoved}
	rebalanceSilence = []string{semantics.JoinSilence, semantics.LeaveSilence}
	rebalanceSteady  = []string{semantics.SteadyGap}
)

// rebalanceGap is the median, over the runs of some cases, of the longest of some gaps in each.
func rebalanceGap(b surveyed, quantities []string, cases ...string) *stats.Median {
	var samples []float64
	for _, name := range cases {
		for _, run := range b.of(name) {
			longest := 0.0
			for _, quantity := range quantities {
				longest = max(longest, run.Values[quantity])
			}
			samples = append(samples, longest)
		}
	}
	return stats.MedianOf(samples)
}

func rebalanceCases() (cases []string) {
	for _, protocol := range semantics.Protocols {
		cases = append(cases, semantics.RebalanceCase(protocol, false), semantics.RebalanceCase(protocol, true))
	}
	return cases
}

func rebalanceJudge(results *Results) (Finding, error) {
	cases := rebalanceCases()
	e, err := semanticsOpen(results, "rebalance", cases...)
	if err != nil {
		return Finding{}, err
	}
	if slices.ContainsFunc(e.brokers, func(b surveyed) bool {
		return rebalanceGap(b, rebalanceSteady, cases...).Median >= rebalanceStop
	}) {
		return Finding{}, fmt.Errorf("steady groups had gaps as long as a stop, so rebalances were %w", ErrNotMeasured)
	}
	var protocols []semanticsPart
	for _, protocol := range semantics.Protocols {
		protocols = append(protocols, semanticsPart{string(protocol), func(b surveyed) bool {
			return rebalanceGap(b, rebalanceSilence, semantics.RebalanceCase(protocol, true)).Median >= rebalanceStop
		}})
	}
	gap := func(quantities []string, cases ...string) string {
		return e.each(func(b surveyed) string { return Number(rebalanceGap(b, quantities, cases...).Median / 1000) })
	}
	slow := func(protocol semantics.Protocol) string { return semantics.RebalanceCase(protocol, true) }
	finding := e.judge(nil, nil, fmt.Sprintf(
		"A fourth member joined and left; heartbeats were %d ms apart, and one member took %d ms to release partitions. In median milliseconds, "+
			"unmoved partitions waited up to %s under eager rebalancing, %s under cooperative and %s under KIP-848, against %s under none. "+
			"Moved ones waited %s, %s and %s. The whole eager group read nothing for %s, or %s with every member prompt. Records lost: %s; repeated: %s.",
		semantics.Heartbeat.Milliseconds(), semantics.SlowHandover.Milliseconds(),
		gap(rebalanceKept, slow(semantics.Eager)), gap(rebalanceKept, slow(semantics.Cooperative)), gap(rebalanceKept, slow(semantics.KIP848)), gap(rebalanceSteady, cases...),
		gap(rebalanceMoved, slow(semantics.Eager)), gap(rebalanceMoved, slow(semantics.Cooperative)), gap(rebalanceMoved, slow(semantics.KIP848)),
		gap(rebalanceSilence, slow(semantics.Eager)), gap(rebalanceSilence, semantics.RebalanceCase(semantics.Eager, false)),
		e.count(semantics.Absent, cases...), e.count(semantics.Duplicated, cases...)))

	switch stopping, flowing := e.where(protocols, true), e.where(protocols, false); {
	case len(flowing) == 0:
		finding.Verdict, finding.Summary = Reproduced, "Under all three protocols the whole group waited for its slowest member."
	case len(stopping) == 0:
		finding.Verdict, finding.Summary = NotReproduced, "Under none of the three protocols did the whole group wait for its slowest member."
	default:
		finding.Verdict = Conditional
		finding.Summary = fmt.Sprintf("The whole group waited for its slowest member under %s rebalancing, but not under %s.", strings.Join(stopping, " and "), strings.Join(flowing, " or "))
	}
	finding.Figures = []Figure{rebalanceFigure(e)}
	return finding, nil
}

func rebalanceFigure(e semanticsEvidence) Figure {
	chart := plots.Chart{Title: "What a rebalance holds up", Axis: "longest time between two reads of a partition", Scale: plots.Microseconds}
	for _, b := range e.brokers {
		chart.Series = append(chart.Series, b.name)
	}
	add := func(name string, quantities []string, cases ...string) {
		row := plots.Row{Name: name}
		for series, b := range e.brokers {
			gap := rebalanceGap(b, quantities, cases...)
			row.Marks = append(row.Marks, plots.Mark{Series: series, Value: gap.Median, Low: slices.Min(gap.Samples), High: slices.Max(gap.Samples)})
		}
		chart.Rows = append(chart.Rows, row)
	}
	add("no rebalance", rebalanceSteady, rebalanceCases()...)
	for _, part := range []struct {
		heading string
		gaps    []string
	}{{"Partitions that did not move", rebalanceKept}, {"Partitions that moved", rebalanceMoved}} {
		chart.Rows = append(chart.Rows, plots.Row{Name: part.heading, Heading: true})
		for _, protocol := range semantics.Protocols {
			add(string(protocol)+", all prompt", part.gaps, semantics.RebalanceCase(protocol, false))
			add(string(protocol)+", one slow member", part.gaps, semantics.RebalanceCase(protocol, true))
		}
	}
	return Figure{Name: "rebalance", Plot: plots.Rows(chart), Caption: fmt.Sprintf(
		"The longest gap while a member joins and leaves: the median and range of the runs. Each partition gets a record every %d ms, heartbeats are %d ms apart, "+
			"and the slow member takes %d ms to give up partitions. Records are not flushed; Millrace flushes offset commits and Kafka does not.",
		semantics.RebalanceTick.Milliseconds(), semantics.Heartbeat.Milliseconds(), semantics.SlowHandover.Milliseconds())}
}
