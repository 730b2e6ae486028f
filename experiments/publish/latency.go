package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/plots"
	"github.com/millrace/millrace/bench/summary"
	"github.com/millrace/millrace/bench/units"
	"github.com/millrace/millrace/experiments/claims"
)

// versusLatency leaves out saturated runs, as the summary does, and says whose they were.
func versusLatency(s *summary.Summary) (p passage) {
	var parts []string
	for _, cell := range s.Cells {
		if cell.Role != manifest.Headline || cell.Metric != manifest.Latency || ratioOf(cell, summary.P99) == nil {
			continue
		}
		var series []plots.Latencies
		var values, dropped []string
		for _, group := range cell.Groups {
			name := s.TargetName(group.Target)
			series = append(series, plots.Latencies{Name: name + ", " + units.Plural(group.Latency.Runs, "run"), Histogram: group.Latency.Merged.EndToEnd})
			values = append(values, fmt.Sprintf("%s and %s on %s", units.Microseconds(group.Value(summary.P50)), units.Microseconds(group.Value(summary.P99)), name))
			if saturated := slices.DeleteFunc(slices.Clone(group.Runs), func(run *summary.Run) bool { return run.Outcome != summary.Saturated }); len(saturated) > 0 {
				dropped = append(dropped, fmt.Sprintf("%s did not hold the rate in %d of its %d runs. Such runs are left out, which flatters it.",
					name, len(saturated), len(group.Runs)))
			}
		}
		where := fmt.Sprintf("%s records a second %s", claims.Number(cell.Groups[0].Sample().Workload.Rate), onBrokers(cell.Brokers))
		parts = append(parts, fmt.Sprintf("At %s, end-to-end p50 and p99 were %s. Run by run, Millrace over Kafka is %s at p50 and %s at p99, from %s.",
			where, strings.Join(values, ", against "), times(ratioOf(cell, summary.P50)), times(ratioOf(cell, summary.P99)), units.Plural(ratioOf(cell, summary.P99).Samples, "pair")))
		parts[len(parts)-1] += sentence(" %s", claims.Sentences(dropped...))
		p.figures = append(p.figures, claims.Figure{
			Name: fmt.Sprintf("versus-latency-%d", cell.Brokers), Plot: plots.Percentiles(nil, series...),
			Caption: "End-to-end latency at " + where + ", from the merged histograms of the runs that held that rate. Neither broker waits for a flush.",
		})
	}
	if p.text = parts; len(parts) == 0 {
		p.text = []string{"No latency was measured at a rate that both brokers held."}
	}
	return p
}
