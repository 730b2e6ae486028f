package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/stats"
	"github.com/millrace/millrace/bench/summary"
	"github.com/millrace/millrace/bench/units"
	"github.com/millrace/millrace/experiments/claims"
)

const notMeasured = string(claims.NotMeasured)

func were(n int) string {
	if n == 1 {
		return "was"
	}
	return "were"
}

func filled(texts ...string) []string {
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

// sentence puts a phrase in the format, and is empty if the phrase is.
func sentence(format, phrase string) string {
	if phrase == "" {
		return ""
	}
	return fmt.Sprintf(format, phrase)
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

// bounded writes a ratio and its interval, to the digits of the experiments' own reports.
func bounded(ratio *stats.Ratio) string {
	if ratio.Low == nil {
		return summary.Times(ratio.Value)
	}
	return fmt.Sprintf("%s (%s)", summary.Times(ratio.Value), strings.Replace(summary.Interval(ratio), " to ", "–", 1))
}

// times is bounded, and says so if the ratio shows no difference.
func times(ratio *stats.Ratio) string {
	switch {
	case ratio == nil:
		return notMeasured
	case ratio.Low == nil:
		return bounded(ratio) + " (no interval)"
	case !ratio.ExcludesOne():
		return strings.TrimSuffix(bounded(ratio), ")") + ", within the noise)"
	}
	return bounded(ratio)
}

func onBrokers(n int) string { return "on " + units.Plural(n, "broker") }

func brokerCounts(s *summary.Summary) []int {
	if s.Ratios == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(s.Ratios.ByBrokers))
}

// byBrokers writes a pooled ratio for each number of brokers that has one.
func byBrokers(s *summary.Summary, pick func(summary.RatioSet) summary.Pooled) string {
	var parts []string
	for _, brokers := range brokerCounts(s) {
		if ratio := pick(s.Ratios.ByBrokers[brokers]).Ratio; ratio != nil {
			parts = append(parts, times(ratio)+" "+onBrokers(brokers))
		}
	}
	return units.List(parts)
}

// audits says what the audits of an experiment without faults found, and how many runs gave nothing.
func audits(s *summary.Summary) string {
	var unclean, incomplete int
	var mostUnaudited float64
	results := resultsOf(s)
	for _, r := range results {
		if !r.Audit.Clean {
			unclean++
		}
		if r.Audit.Unaudited > 0 {
			incomplete++
			mostUnaudited = max(mostUnaudited, float64(r.Audit.Unaudited)/float64(max(r.Audit.Sent, 1)))
		}
	}
	parts := []string{fmt.Sprintf("No audit of its %s found a fault.", units.Plural(len(results), "run"))}
	if unclean > 0 {
		parts[0] = fmt.Sprintf("The audit found faults in %d of its %s.", unclean, units.Plural(len(results), "run"))
	}
	if incomplete > 0 {
		parts = append(parts, fmt.Sprintf("In %d, up to %s%% of the records were deleted or still unread before they could be audited.", incomplete, claims.Number(100*mostUnaudited)))
	}
	if n := s.Outcomes[summary.Failed] + s.Outcomes[summary.NotRun]; n > 0 {
		parts = append(parts, fmt.Sprintf("Of the runs planned, %d failed or could not be made.", n))
	}
	return claims.Sentences(parts...)
}
