package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/summary"
	"github.com/millrace/millrace/bench/units"
)

// RatioNote explains the ratios and verdicts of a table.
const RatioNote = "A ratio is of geometric means over the repeats, so it can differ from that of the medians or merged percentiles beside it. " +
	"If the two sides were equal, the chance of any verdict of better or worse is at most 5%; " +
	"unsettled is an interval that leaves out 1 by too little for so many comparisons."

// cellsOn returns the cells with a number of brokers.
func (e experiment) cellsOn(brokers int) []*summary.Cell {
	return slices.DeleteFunc(slices.Clone(e.Cells), func(cell *summary.Cell) bool { return cell.Brokers != brokers })
}

func (e experiment) brokerCounts() []int {
	counts := map[int]bool{}
	for _, cell := range e.Cells {
		counts[cell.Brokers] = true
	}
	return slices.Sorted(maps.Keys(counts))
}

func onBrokers(brokers int) string {
	if brokers == 0 {
		return "Other cells"
	}
	return "On " + units.Plural(brokers, "broker")
}

// beside returns the cell of the client driver that stands beside one of the raw driver, or nil.
func (e experiment) beside(cell *summary.Cell) *summary.Cell {
	for _, other := range e.Cells {
		if other.Role == manifest.Beside && other.Beside == cell.ID && other.Driver() != "raw" && cell.Driver() != "client" && other.Metric == cell.Metric {
			return other
		}
	}
	return nil
}

// hasOwnRow is false of a cell that is shown in the row of another.
func (e experiment) hasOwnRow(cell *summary.Cell) bool {
	host := e.Cell(cell.Beside)
	return len(cell.Comparisons) > 0 && (host == nil || host.Role == manifest.Beside || len(host.Comparisons) == 0 || e.beside(host) != cell)
}

// rowName names a cell among others, without the brokers if they all have as many.
func (e experiment) rowName(cell *summary.Cell, among []*summary.Cell) string {
	if slices.ContainsFunc(among, func(other *summary.Cell) bool { return other.Brokers != cell.Brokers }) {
		return e.Label(cell)
	}
	return strings.Replace(e.Label(cell), cell.Name()+", "+units.Plural(cell.Brokers, "broker"), cell.Name(), 1)
}

func (e experiment) versusSections() []Section {
	subject, baseline, _ := e.Sides()
	pooled := Table{Header: []string{"Figure", "Better is", "All"}, TextColumns: 2}
	sets := []summary.RatioSet{e.Ratios.RatioSet}
	if len(e.Ratios.ByBrokers) > 1 {
		for _, brokers := range slices.Sorted(maps.Keys(e.Ratios.ByBrokers)) {
			pooled.Header, sets = append(pooled.Header, onBrokers(brokers)), append(sets, e.Ratios.ByBrokers[brokers])
		}
	}
	add := func(name, better string, write func(summary.RatioSet) string) {
		row := []string{name, better}
		for _, set := range sets {
			row = append(row, write(set))
		}
		if row[2] != none {
			pooled.add(false, row...)
		}
	}
	add("Throughput, geometric mean", "higher", func(set summary.RatioSet) string { return pooledText(set.Throughput) })
	add("Throughput, worst cell", "higher", func(set summary.RatioSet) string {
		if set.Throughput.Min == nil {
			return none
		}
		return fmt.Sprintf("%s (%s)", summary.Times(*set.Throughput.Min), set.Throughput.MinCell)
	})
	add("Throughput with the client driver", "higher", func(set summary.RatioSet) string { return pooledText(set.Beside) })
	add("End-to-end p50 at the same rate", "lower", func(set summary.RatioSet) string { return pooledText(set.P50) })
	add("End-to-end p99 at the same rate", "lower", func(set summary.RatioSet) string { return pooledText(set.P99) })
	add("Broker CPU a record", "lower", func(set summary.RatioSet) string { return pooledText(set.BrokerCPU) })
	add("Peak memory, against the smallest good heap", "lower", func(set summary.RatioSet) string { return pooledText(set.Memory) })

	sections := withRows(Section{
		Heading: subject.Name() + " over " + baseline.Name(), Table: pooled,
		Notes: []string{"Geometric means over the headline cells, with 95% intervals. Memory leaves out the page cache, and has no interval: each heap is run once."},
	})
	for _, brokers := range e.brokerCounts() {
		sections = append(sections, e.ratioSections(onBrokers(brokers), e.cellsOn(brokers))...)
	}
	return sections
}

func pooledText(pooled summary.Pooled) string {
	if pooled.Ratio == nil {
		return none
	}
	text := summary.Times(*pooled.Geomean)
	if pooled.Low != nil {
		text += " (" + summary.Interval(pooled.Ratio) + ")"
	}
	if len(pooled.Missing) > 0 {
		text += fmt.Sprintf(", %d of %d cells", pooled.Cells, pooled.Cells+len(pooled.Missing))
	}
	return text
}

// Quote writes a group's figure, marked if runs are left out of it, or says why it has none.
func Quote(group *summary.Group, figure summary.Figure) string {
	value := group.Value(figure)
	switch {
	case group.Counted == 0:
		return string(group.Runs[0].Outcome)
	case value <= 0:
		return none
	}
	text := figure.Format(value)
	if figure.IsLatency() && group.Latency.Regime == result.Saturated {
		text += " (queueing)"
	}
	if used := len(group.Figures[figure].Samples); used < len(group.Runs) {
		text += fmt.Sprintf(" (%d of %d runs)", used, len(group.Runs))
	}
	return text
}

// RatioCells writes a comparison's ratio, interval and verdict.
func RatioCells(c *summary.Comparison) []string {
	if c.Ratio == nil {
		return []string{none, none, c.Why}
	}
	return []string{summary.Times(c.Value), summary.Interval(c.Ratio), string(c.Verdict)}
}

func (e experiment) ratioSections(heading string, cells []*summary.Cell) []Section {
	subject, baseline, _ := e.Sides()
	table := Table{Header: []string{"Load", "Figure", subject.Name(), baseline.Name(), "Ratio", "95% interval", "Verdict"}, TextColumns: 2}
	var notes []string
	for _, cell := range cells {
		if !e.hasOwnRow(cell) {
			continue
		}
		add := func(name string, of *summary.Cell) {
			if sample := of.On(baseline.ID).Sample(); of.Metric == manifest.Latency && sample != nil && sample.Workload.Rate > 0 {
				notes = append(notes, strings.TrimSuffix(fmt.Sprintf("%s: at %s records/s, %s", e.rowName(of, cells), units.Rate(sample.Workload.Rate), of.RateFrom), ", ")+".")
			}
			for _, figure := range of.Figures() {
				if c := of.Comparison(figure); c != nil {
					row := []string{name, figure.Name(), Quote(of.On(subject.ID), figure), Quote(of.On(baseline.ID), figure)}
					table.add(c.Verdict == summary.Worse, append(row, RatioCells(c)...)...)
				}
			}
		}
		add(e.rowName(cell, cells), cell)
		if other := e.beside(cell); other != nil && len(other.Comparisons) > 0 {
			add("… with the client driver", other)
		}
	}
	const maxNotes = 6
	notes = append(notes[:min(len(notes), maxNotes)], e.promises(cells))
	if counts := e.brokerCounts(); len(cells) == len(e.Cells) || cells[0].Brokers == counts[len(counts)-1] {
		notes = append(notes, RatioNote)
	}
	return withRows(Section{Heading: heading, Table: capped(table, ratiosFile), Notes: notes})
}

// promises says what an acknowledgement meant on each target in some cells.
func (e experiment) promises(cells []*summary.Cell) string {
	var parts []string
	for _, target := range e.Manifest.Targets {
		promises := distinct(cells, func(cell *summary.Cell) string {
			if group := cell.On(target.ID); group != nil {
				return group.Durability
			}
			return ""
		})
		if len(promises) > 0 {
			parts = append(parts, target.Name()+": "+summary.List(promises)+".")
		}
	}
	return strings.TrimSuffix("Durability. "+strings.Join(parts, " "), "Durability. ")
}

func (e experiment) heapSection() Section {
	subject, _, _ := e.Sides()
	section := Section{
		Heading: "Memory", Table: Table{Header: []string{"Load", "Target", "Heap", "Outcome", "Records/s", "Peak memory"}, TextColumns: 4},
		Notes: []string{"Peak resident memory of the largest broker, without the page cache. The first heap is the control: a new JVM, warmed as the others are. A heap is good if it keeps 95% of its rate."},
	}
	for _, heap := range e.Heaps {
		cell := e.Cell(heap.Cell)
		if group := cell.On(subject.ID); group != nil && heap.Target != subject.ID {
			section.Table.add(false, e.Label(cell), subject.Name(), none, "", Quote(group, summary.Throughput), Quote(group, summary.Memory))
		}
		for _, step := range heap.Steps {
			outcome, rate, memory := strings.TrimSuffix("not good: "+step.Reason, ": "), none, none
			if step.Good && heap.SmallestBytes != nil && step.HeapBytes == *heap.SmallestBytes {
				outcome = "the smallest good heap"
			} else if step.Good {
				outcome = "good"
			}
			if step.Achieved != nil {
				rate = units.Rate(*step.Achieved)
			}
			if step.PeakRSSBytes != nil {
				memory = summary.Memory.Format(float64(*step.PeakRSSBytes))
			}
			section.Table.add(false, e.Label(cell), e.TargetName(heap.Target), summary.Memory.Format(float64(step.HeapBytes)), outcome, rate, memory)
		}
	}
	return section
}
