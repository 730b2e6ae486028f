package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/plots"
	"github.com/millrace/millrace/bench/stats"
	"github.com/millrace/millrace/bench/summary"
	"github.com/millrace/millrace/bench/units"
	"github.com/millrace/millrace/experiments/claims"
)

const mainPairing = "Both answer once every replica has written the batch, and neither waits for a flush."

// ratioOf returns nil if the cell is, or has no such ratio.
func ratioOf(cell *summary.Cell, figure summary.Figure) *stats.Ratio {
	if cell == nil || cell.Comparison(figure) == nil {
		return nil
	}
	return cell.Comparison(figure).Ratio
}

// rateCells returns the headline cells that are run for a rate, by brokers and then by name.
func rateCells(s *summary.Summary) (cells []*summary.Cell) {
	for _, cell := range s.Cells {
		if cell.Role == manifest.Headline && (cell.Metric == manifest.Throughput || cell.Metric == manifest.Drain) {
			cells = append(cells, cell)
		}
	}
	slices.SortStableFunc(cells, func(a, b *summary.Cell) int {
		if a.Brokers != b.Brokers {
			return a.Brokers - b.Brokers
		}
		return strings.Compare(a.Name(), b.Name())
	})
	return cells
}

// clientCell returns the cell with the client driver that stands beside a headline one, or nil.
func clientCell(s *summary.Summary, headline *summary.Cell) *summary.Cell {
	if i := slices.IndexFunc(s.Cells, func(c *summary.Cell) bool { return c.Beside == headline.ID }); i >= 0 {
		return s.Cells[i]
	}
	return nil
}

// letter returns the "(a)" that a load's title begins with.
func letter(cell *summary.Cell) string {
	first, _, _ := strings.Cut(cell.Name(), " ")
	return first
}

func versusThroughput(s *summary.Summary) passage {
	raw := byBrokers(s, func(set summary.RatioSet) summary.Pooled { return set.Throughput })
	if raw == "" {
		return passage{text: []string{"No load was measured on both brokers, so there is no ratio.", audits(s)}}
	}
	client := byBrokers(s, func(set summary.RatioSet) summary.Pooled { return set.Beside })
	goalTable, goalCount := judgeGoals(s)
	rates := claims.Sentences(
		"With neither broker waiting for a flush, and a load generator that sends ready-made batches, Millrace's throughput over Apache Kafka's is "+raw+
			" (geometric means over the loads, with 95% intervals).",
		sentence("Through an ordinary client it is %s.", client),
		sentence("Without the load that suits Millrace best, that client gives %s.", clientRatios(s, withoutBest)))
	return passage{
		headline: filled(rates, unsteady(s), goalCount),
		text: filled(rates, loadByLoad(s), claims.Sentences(
			sentence("With the raw driver, Millrace's CPU for each record, over Kafka's, is %s.", byBrokers(s, func(set summary.RatioSet) summary.Pooled { return set.BrokerCPU })),
			sentence("With the client driver it is %s.", clientRatios(s, brokerCPU)),
			memory(s), goalCount, audits(s))),
		limits: filled(unsteady(s)),
		tables: []claims.Table{goalTable, rateTable(s)},
		figures: []claims.Figure{{
			Name: "versus-throughput", Plot: ratioPlot(s),
			Caption: "Throughput of Millrace over Apache Kafka in each load, with 95% intervals. " + mainPairing +
				" The notes are of the raw driver. Unsettled means that the interval leaves out 1×, by too little for so many comparisons.",
		}},
	}
}

// clientRatios pools, for each number of brokers, the ratios that pick takes from the client driver's cells.
func clientRatios(s *summary.Summary, pick func([]*summary.Cell) []*stats.Ratio) string {
	cells := map[int][]*summary.Cell{}
	for _, headline := range rateCells(s) {
		if cell := clientCell(s, headline); ratioOf(cell, headline.Figures()[0]) != nil {
			cells[cell.Brokers] = append(cells[cell.Brokers], cell)
		}
	}
	var parts []string
	for _, brokers := range slices.Sorted(maps.Keys(cells)) {
		if ratio := stats.Pool(pick(cells[brokers])); ratio != nil {
			parts = append(parts, times(ratio)+" "+onBrokers(brokers))
		}
	}
	return units.List(parts)
}

// withoutBest gives the ratios of throughput but the highest, which alone can carry their mean.
func withoutBest(cells []*summary.Cell) (ratios []*stats.Ratio) {
	for _, cell := range cells {
		ratios = append(ratios, ratioOf(cell, cell.Figures()[0]))
	}
	slices.SortFunc(ratios, func(a, b *stats.Ratio) int { return cmp.Compare(b.Value, a.Value) })
	return ratios[1:]
}

func brokerCPU(cells []*summary.Cell) (ratios []*stats.Ratio) {
	for _, cell := range cells {
		if ratio := ratioOf(cell, summary.BrokerCPU); ratio != nil {
			ratios = append(ratios, ratio)
		}
	}
	return ratios
}

// loadByLoad names every load in which Millrace is behind, and those in which its lead is settled.
func loadByLoad(s *summary.Summary) string {
	var ahead, loses, behind []string
	cells := rateCells(s)
	for _, headline := range cells {
		for _, cell := range []*summary.Cell{headline, clientCell(s, headline)} {
			figure := headline.Figures()[0]
			if ratioOf(cell, figure) == nil {
				continue
			}
			c, name := cell.Comparison(figure), letter(cell)+" "+onBrokers(cell.Brokers)
			if cell != headline {
				name += " with the client driver"
			}
			name += " (" + summary.Times(c.Value) + ")"
			switch {
			case c.Verdict == summary.Better:
				ahead = append(ahead, name)
			case c.Behind() && c.ExcludesOne():
				loses = append(loses, name)
			case c.Behind():
				behind = append(behind, name)
			}
		}
	}
	lead := "Taken one by one, no load with the raw driver shows a lead beyond the noise."
	if len(ahead) > 0 {
		lead = fmt.Sprintf("Taken one by one, the lead is beyond the noise in %d of the %d loads with the raw driver: %s.", len(ahead), len(cells), units.List(ahead))
	}
	return claims.Sentences(lead, sentence("Millrace loses in %s.", units.List(loses)), sentence("Kafka is ahead, though not shown to be beyond the noise, in %s.", units.List(behind)))
}

func memory(s *summary.Summary) string {
	var parts []string
	for _, heap := range s.Heaps {
		if s.MemoryRatio(heap) != nil {
			cell := s.Cell(heap.Cell)
			parts = append(parts, fmt.Sprintf("In %s %s its peak memory was %s, against Kafka's %s at the smallest heap that kept its rate, without the page cache.",
				letter(cell), onBrokers(cell.Brokers), summary.Memory.Format(cell.On(s.Ratios.Subject).Value(summary.Memory)), summary.Memory.Format(float64(*heap.PeakRSSBytes))))
		}
	}
	return claims.Sentences(parts...)
}

func unsteady(s *summary.Summary) string {
	cells := map[string]int{}
	for _, one := range s.Unsteady {
		cells[one.Target]++
	}
	own, kafka := cells[s.Ratios.Subject], cells[s.Ratios.Baseline]
	if own+kafka == 0 {
		return ""
	}
	text := fmt.Sprintf("Of the %s compared, Kafka's rate was not steady in %s and Millrace's in %s.", units.Plural(len(s.Cells), "set-up"), orNone(kafka), orNone(own))
	if kafka > own {
		text += " So the ratios may flatter Millrace beside a Kafka that has run for hours."
	}
	return text
}

func rateTable(s *summary.Summary) claims.Table {
	table := claims.Table{Caption: "Median records a second in the same runs, on each number of brokers.", Header: []string{"Load", "Driver"}}
	for _, brokers := range brokerCounts(s) {
		table.Header = append(table.Header, fmt.Sprintf("Millrace, %d", brokers), fmt.Sprintf("Kafka, %d", brokers))
	}
	for _, headline := range rateCells(s) {
		for _, cell := range []*summary.Cell{headline, clientCell(s, headline)} {
			if cell == nil || cell.Driver() == "" {
				continue
			}
			at := slices.IndexFunc(table.Rows, func(row []string) bool { return row[0] == letter(cell) && row[1] == cell.Driver() })
			if at < 0 {
				at, table.Rows = len(table.Rows), append(table.Rows, append([]string{letter(cell), cell.Driver()}, slices.Repeat([]string{"–"}, len(table.Header)-2)...))
			}
			for side, target := range []string{s.Ratios.Subject, s.Ratios.Baseline} {
				if group := cell.On(target); group != nil && group.Counted > 0 {
					table.Rows[at][2+2*slices.Index(brokerCounts(s), cell.Brokers)+side] = units.Short(group.Value(cell.Figures()[0]))
				}
			}
		}
	}
	return table
}

func ratioPlot(s *summary.Summary) *plots.Figure {
	chart := plots.Chart{
		Title: "Throughput: Millrace over Apache Kafka", Scale: plots.Ratios, Series: []string{"raw driver (ready-made batches)", "client driver (franz-go)"},
		Axis:     "Ratio of records a second (log scale); right of 1×, Millrace is ahead",
		Captions: []string{mainPairing + " Brokers and clients share one machine. Bars are 95% intervals, and the notes are of the raw driver."},
	}
	brokers := 0
	for _, headline := range rateCells(s) {
		if headline.Brokers != brokers {
			brokers = headline.Brokers
			chart.Rows = append(chart.Rows, plots.Row{Name: "On " + units.Plural(brokers, "broker"), Heading: true})
		}
		row, figure := plots.Row{Name: headline.Name(), Note: "no ratio"}, headline.Figures()[0]
		for series, cell := range []*summary.Cell{headline, clientCell(s, headline)} {
			ratio := ratioOf(cell, figure)
			if ratio == nil {
				continue
			}
			mark := plots.Mark{Series: series, Value: ratio.Value}
			if ratio.Low != nil {
				mark.Low, mark.High = *ratio.Low, *ratio.High
			}
			if row.Marks = append(row.Marks, mark); cell == headline {
				row.Note = fmt.Sprintf("%s, %s", summary.Times(ratio.Value), cell.Comparison(figure).Verdict)
			}
		}
		chart.Rows = append(chart.Rows, row)
	}
	return plots.Rows(chart)
}
