package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/plots"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/stats"
	"github.com/millrace/millrace/bench/summary"
	"github.com/millrace/millrace/bench/units"
)

// maxOfEachPlot keeps a page under a megabyte. The tables and CSV files have the rest.
const maxOfEachPlot = 3

// figures returns an experiment's plots, the one for the first screen first.
func (e experiment) figures() (figures []namedFigure) {
	add := func(name string, drawn ...*plots.Figure) {
		for i, figure := range drawn[:min(len(drawn), maxOfEachPlot)] {
			if i > 0 {
				figures = append(figures, namedFigure{fmt.Sprintf("%s-%d", name, i+1), figure})
			} else {
				figures = append(figures, namedFigure{name, figure})
			}
		}
	}
	add("rate-latency", e.curves()...)
	if e.Kind == manifest.Acks {
		add("decisions", e.draw(e.decisionChart())...)
	}
	add("throughput-ratios", e.draw(e.ratioChart(true))...)
	add("latency-ratios", e.draw(e.ratioChart(false))...)
	add("rate-sweep", e.sweepFigures(summary.Throughput)...)
	add("cpu-sweep", e.sweepFigures(summary.BrokerCPU)...)
	add("throughput", e.draw(e.valueChart(true))...)
	add("latency", e.draw(e.valueChart(false))...)
	if e.Kind != manifest.Acks {
		add("latency-percentiles", e.percentiles()...)
	}
	return figures
}

// captions go on every plot, because a picture gets copied without its page.
func (e experiment) captions() []string {
	var text string
	if e.Quick {
		text = "QUICK RUN: not to be quoted. "
	}
	if e.Partial {
		text += "PARTIAL: some runs are missing or not counted. "
	}
	if e.Pairing != "" {
		text += e.Pairing + " "
	}
	return []string{text + e.caveats()[0]}
}

// draw returns as many figures as a chart's rows need, and none if it has nothing to show.
func (e experiment) draw(chart plots.Chart) (figures []*plots.Figure) {
	if !slices.ContainsFunc(chart.Rows, func(row plots.Row) bool { return len(row.Marks) > 0 || row.Alarm }) {
		return nil
	}
	chart.Captions = append(chart.Captions, e.captions()...)
	parts, title := slices.Collect(slices.Chunk(chart.Rows, plots.MaxRows)), chart.Title
	for i, rows := range parts[:min(len(parts), maxOfEachPlot)] {
		if chart.Rows = rows; len(parts) > 1 {
			chart.Title = fmt.Sprintf("%s (part %d of %d)", title, i+1, len(parts))
		}
		figures = append(figures, plots.Rows(chart))
	}
	return figures
}

// byBrokers builds a chart's rows, under a heading for each number of brokers if there are several.
func (e experiment) byBrokers(rowsOf func(cell *summary.Cell, name string) []plots.Row) (rows []plots.Row) {
	counts := e.brokerCounts()
	for _, brokers := range counts {
		var part []plots.Row
		cells := e.cellsOn(brokers)
		for _, cell := range cells {
			part = append(part, rowsOf(cell, e.rowName(cell, cells))...)
		}
		if len(part) > 0 && len(counts) > 1 {
			rows = append(rows, plots.Row{Name: onBrokers(brokers), Heading: true})
		}
		rows = append(rows, part...)
	}
	return rows
}

func ratioMark(series int, ratio *stats.Ratio) plots.Mark {
	mark := plots.Mark{Series: series, Value: ratio.Value}
	if ratio.Low != nil {
		mark.Low, mark.High = *ratio.Low, *ratio.High
	}
	return mark
}

func (e experiment) ratioChart(rates bool) plots.Chart {
	subject, baseline, _ := e.Sides()
	what, side := "Throughput", "right"
	if !rates {
		what, side = "Latency", "left"
	}
	chart := plots.Chart{
		Title: fmt.Sprintf("%s: %s over %s", what, subject.Name(), baseline.Name()), Scale: plots.Ratios,
		Axis: fmt.Sprintf("Ratio and 95%% interval; %s of 1× is better", side),
	}
	chart.Rows = e.byBrokers(func(cell *summary.Cell, name string) (rows []plots.Row) {
		for _, figure := range cell.Figures() {
			if figure.IsRate() != rates || !e.hasOwnRow(cell) {
				continue
			}
			c, row := cell.Comparison(figure), plots.Row{Name: name, Note: "no ratio"}
			if !rates {
				row.Name = figure.Name() + ": " + name
			}
			if c.Ratio != nil {
				row.Marks, row.Alarm = []plots.Mark{ratioMark(0, c.Ratio)}, c.Behind() && c.Verdict != summary.WithinNoise
				row.Note = summary.Times(c.Value) + " (" + cmp.Or(shortVerdicts[c.Verdict], "not tested") + ")"
			}
			if other := e.beside(cell); other != nil && other.Comparison(figure) != nil && other.Comparison(figure).Ratio != nil {
				row.Marks, chart.Series = append(row.Marks, ratioMark(1, other.Comparison(figure).Ratio)), []string{"raw driver (the headline)", "client driver"}
			}
			rows = append(rows, row)
		}
		return rows
	})
	return chart
}

var shortVerdicts = map[summary.Verdict]string{
	summary.Better: "better", summary.Worse: "worse", summary.Unsettled: "unsettled", summary.WithinNoise: "in the noise", summary.Unknown: "one run",
}

// valueChart shows each target's rates, or its p99 in the cells that are run for latency.
func (e experiment) valueChart(rates bool) plots.Chart {
	chart := plots.Chart{Title: "Throughput", Axis: "Records a second: the median and its interval"}
	if !rates {
		chart = plots.Chart{Title: "Latency", Axis: "p99 of the merged runs, and the range of the runs' own (log scale)", Scale: plots.Microseconds}
	}
	for _, target := range e.Manifest.Targets {
		chart.Series = append(chart.Series, target.Name())
	}
	coverage, least, most := map[int]float64{}, math.Inf(1), 0.0
	chart.Rows = e.byBrokers(func(cell *summary.Cell, name string) []plots.Row {
		figures := cell.Figures()
		if len(figures) == 0 || figures[0].IsRate() != rates {
			return nil
		}
		figure, row := figures[len(figures)-1], plots.Row{Name: name}
		if !rates {
			row.Note = figure.Name()
		}
		for series, target := range e.Manifest.Targets {
			group := cell.On(target.ID)
			if group == nil || group.Figures[figure] == nil {
				continue
			}
			median, mark := group.Figures[figure], plots.Mark{Series: series, Value: group.Value(figure)}
			if len(median.Samples) > 1 && rates {
				mark.Low, mark.High, coverage[len(median.Samples)] = median.Low, median.High, median.Coverage
			} else if len(median.Samples) > 1 {
				mark.Low, mark.High = slices.Min(median.Samples), slices.Max(median.Samples)
			}
			row.Marks, least, most = append(row.Marks, mark), min(least, mark.Value), max(most, mark.Value)
		}
		if len(row.Marks) == 0 {
			return nil
		}
		return []plots.Row{row}
	})
	if rates {
		chart.Captions = []string{coverageNote(coverage)}
	}
	const widestLinear = 50 // times the least value, which would then be lost at zero
	if rates && most > least*widestLinear {
		chart.Scale, chart.Axis = plots.Logarithmic, "Records a second and interval (log scale)"
	}
	return chart
}

func (e experiment) percentiles() (figures []*plots.Figure) {
	for _, cell := range e.Cells {
		if cell.Metric != manifest.Latency || len(figures) == maxOfEachPlot {
			continue
		}
		var series []plots.Latencies
		var sample *result.Result
		kind := endToEndName
		for _, group := range cell.Groups {
			histogram := group.Latency.Merged.EndToEnd
			if cell.Figures()[0] == summary.ProduceP50 {
				histogram, kind = group.Latency.Merged.Produce, "produce"
			}
			if histogram.Count() > 0 {
				name := fmt.Sprintf("%s, %s merged", e.TargetName(group.Target), units.Plural(group.Latency.Runs, "run"))
				series, sample = append(series, plots.Latencies{Name: name, Histogram: histogram}), group.Sample()
			}
		}
		if sample != nil {
			figure := plots.Percentiles(append([]string{Load(sample) + ".", Regime(sample.Latency.Regime)}, e.captions()...), series...)
			figure.Title = fmt.Sprintf("Latency, %s: %s", kind, e.Label(cell))
			figures = append(figures, figure)
		}
	}
	return figures
}

// curves draws the searches of each cell together.
func (e experiment) curves() (figures []*plots.Figure) {
	for _, cell := range e.Cells {
		var curves []plots.Curve
		var last summary.Search
		var sample *result.Result
		var promises []string
		for _, search := range e.Searches {
			curve := plots.Curve{Name: e.TargetName(search.Target)}
			for _, step := range search.Steps {
				if search.Cell == cell.ID && step.Rate > 0 && step.Latency != nil {
					sample = step.Result
					curve.Points = append(curve.Points, plots.CurvePoint{Rate: step.Rate, P50: float64(step.Latency.P50), P99: float64(step.Latency.P99), Saturated: step.Saturated})
				}
			}
			if len(curve.Points) > 0 {
				if promise := curve.Name + ": " + sample.Durability + "."; !slices.Contains(promises, promise) {
					promises = append(promises, promise)
				}
				curves, last = append(curves, curve), search
			}
		}
		if len(curves) > 0 {
			title := fmt.Sprintf("Latency (%s) against rate: %s", last.LatencyName(), e.Label(cell))
			captions := append([]string{loadAtAnyRate(sample) + ". " + strings.Join(promises, " ")}, e.captions()...)
			figures = append(figures, plots.RateLatency(title, captions, float64(last.P99Microseconds), curves...))
		}
	}
	return figures
}
