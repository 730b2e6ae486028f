package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/observation"
	"github.com/millrace/millrace/bench/report"
	"github.com/millrace/millrace/bench/units"
	"github.com/millrace/millrace/experiments/claims"
)

func surveyPage(f folder) []byte {
	s := f.survey
	var page report.Document
	page.Heading(1, cmp.Or(s.Question, f.name))
	if s.Quick {
		page.Markup("> Quick run: it shows that the survey works, and its figures are not to be quoted.")
	}
	if !s.Complete {
		page.Markup("> Incomplete: the survey failed or was interrupted. The figures come from the runs that it made.")
	}
	page.Paragraphs(s.Method...)

	page.Heading(2, "Conditions")
	page.List(
		fmt.Sprintf("Runs: %d, of which %s failed, in %s with seed %d", len(s.Runs), orNone(len(s.Failed())), seconds(s.Seconds), s.Seed),
		"Machine: "+units.List(f.machines), "Commit: "+units.List(f.commits), "Date: "+units.List(f.dates), "Command: "+f.command)
	systems := report.Table{Header: []string{"System", "Version", "Durability", "Settings"}, TextColumns: 4}
	for _, system := range s.Systems {
		systems.Rows = append(systems.Rows, []string{system.Title, system.Version, system.Durability, settings(system.Settings)})
	}
	page.Table(systems)

	var skipped, failed []string
	for _, skip := range s.Skipped {
		skipped = append(skipped, skip.What+": "+skip.Why)
	}
	for _, run := range s.Failed() {
		failed = append(failed, fmt.Sprintf("%s on %s, round %d: %s", run.Case, systemTitle(s, run.System), run.Round, run.Error))
	}
	if len(skipped) > 0 {
		page.Heading(2, "Skipped")
		page.List(skipped...)
	}
	if len(failed) > 0 {
		page.Heading(2, "Failed runs")
		page.List(failed...)
	}

	page.Heading(2, "Figures")
	page.Paragraphs("A figure is the median of the runs that did not fail. In brackets are their range and their number. A latency that is given as p50, p99 and max is of the runs' merged histograms.")
	for _, quantity := range quantities(s) {
		if table := quantityTable(s, quantity.Name); len(table.Rows) > 0 {
			page.Heading(3, quantity.Name+sentence(" (%s)", quantity.Unit))
			page.Paragraphs(quantity.Meaning)
			page.Table(table)
		}
	}
	if table := caseSettings(s); len(table.Rows) > 0 {
		page.Heading(2, "Settings of the cases")
		page.Table(table)
	}
	page.Markup(generatedNote + " [" + observation.File + "](" + observation.File + ") has every run.")
	return page.Bytes()
}

func settings(values map[string]string) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, name+"="+values[name])
	}
	return strings.Join(pairs, ", ")
}

func systemTitle(s *observation.Set, id string) string {
	if i := slices.IndexFunc(s.Systems, func(system observation.System) bool { return system.ID == id }); i >= 0 {
		return cmp.Or(s.Systems[i].Title, id)
	}
	return id
}

// quantities returns those that the survey explains, and then any others that its runs have.
func quantities(s *observation.Set) []observation.Quantity {
	all := slices.Clone(s.Quantities)
	for _, run := range s.Runs {
		for _, name := range slices.Concat(slices.Sorted(maps.Keys(run.Values)), slices.Sorted(maps.Keys(run.Latencies))) {
			if !slices.ContainsFunc(all, func(q observation.Quantity) bool { return q.Name == name }) {
				all = append(all, observation.Quantity{Name: name})
			}
		}
	}
	return all
}

// quantityTable has a row for each case, and a column for each system, that measured the quantity.
func quantityTable(s *observation.Set, quantity string) report.Table {
	table := report.Table{Header: []string{"Case"}, TextColumns: 1}
	var systems []string
	for _, run := range s.Runs {
		if _, has := run.Values[quantity]; (has || run.Latencies[quantity] != nil) && !slices.Contains(systems, run.System) {
			systems, table.Header = append(systems, run.System), append(table.Header, systemTitle(s, run.System))
		}
	}
	for _, name := range s.Cases() {
		row, measured := []string{name}, false
		for _, system := range systems {
			cell := spread(s.Of(system, name), quantity)
			row, measured = append(row, cmp.Or(cell, "–")), measured || cell != ""
		}
		if measured {
			table.Rows = append(table.Rows, row)
		}
	}
	return table
}

// spread is empty if no run measured the quantity.
func spread(runs observation.Runs, quantity string) string {
	if median := runs.Median(quantity); median != nil {
		least, most := slices.Min(median.Samples), slices.Max(median.Samples)
		if least == most {
			return fmt.Sprintf("%s (%s)", value(least), units.Plural(len(median.Samples), "run"))
		}
		return fmt.Sprintf("%s (%s to %s, %d runs)", value(median.Median), value(least), value(most), len(median.Samples))
	}
	if merged := runs.Merged(quantity).Summary(); merged != nil {
		return fmt.Sprintf("p50 %s, p99 %s, max %s (of %s)",
			units.Microseconds(float64(merged.P50)), units.Microseconds(float64(merged.P99)), units.Microseconds(float64(merged.Max)), units.Count(merged.Count))
	}
	return ""
}

// value writes a count exactly.
func value(v float64) string {
	if v == math.Trunc(v) || math.Abs(v) >= 1000 {
		return claims.Count(v)
	}
	return claims.Number(v)
}

// caseSettings gives those of the first run of each case on each system.
func caseSettings(s *observation.Set) report.Table {
	table := report.Table{Header: []string{"Case", "System", "Settings of its first run"}, TextColumns: 3}
	for _, run := range s.Runs {
		row := []string{run.Case, systemTitle(s, run.System), settings(run.Settings)}
		if row[2] != "" && !slices.ContainsFunc(table.Rows, func(other []string) bool { return slices.Equal(other[:2], row[:2]) }) {
			table.Rows = append(table.Rows, row)
		}
	}
	return table
}
