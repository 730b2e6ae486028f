package plots

import (
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/units"
)

// Rates is one named timeline. Empty ones are left out of a figure.
type Rates struct {
	Name   string
	Points []result.Point
}

// Event is a moment on a timeline.
type Event struct {
	Name    string
	Seconds float64
}

// Throughput draws rates against time, from zero, with the warm-up shaded and a line at each event.
// Each point is a mean over an interval, and is drawn as that step.
func Throughput(captions []string, warmupSeconds float64, events []Event, series ...Rates) *Figure {
	figure := newFigure("Throughput over time", captions, "Time (s)", "Records a second")
	end, highest := warmupSeconds, 0.0
	for _, one := range series {
		for _, point := range one.Points {
			end, highest = max(end, point.Seconds), max(highest, point.RecordsPerSecond)
		}
	}
	for _, event := range events {
		end = max(end, event.Seconds)
	}
	if len(events) > 0 {
		highest *= 1.15 // room for their names
	}
	x, y := figure.plot.X, figure.plot.Y
	linearAxis(&x, end, units.Short)
	linearAxis(&y, highest*1.05, units.Short)
	if end > 0 {
		x.Max = end
	}

	warmup := &plotter.Polygon{XYs: []plotter.XYs{{{}, {X: warmupSeconds}, {X: warmupSeconds, Y: y.Max}, {Y: y.Max}}}, Color: shade}
	warmup.LineStyle = draw.LineStyle{Color: shade}
	figure.plot.Add(warmup)
	figure.addGrid()
	for n, one := range series {
		var steps plotter.XYs
		var from float64
		for _, point := range one.Points {
			steps = append(steps, plotter.XY{X: from, Y: point.RecordsPerSecond}, plotter.XY{X: point.Seconds, Y: point.RecordsPerSecond})
			from = point.Seconds
		}
		if len(steps) > 0 {
			figure.addLine(n, one.Name, steps).Width = 1
		}
	}
	for i, event := range events {
		const levels = 3 // so that the names of close events do not overlap
		lettering := style(8, ink)
		name := &plotter.Labels{XYs: plotter.XYs{{X: event.Seconds, Y: y.Max}}, Labels: []string{clip(event.Name, maxNoteRunes)}}
		if name.Offset = (vg.Point{X: 3, Y: -9 * vg.Length(1+i%levels)}); event.Seconds > x.Max*0.7 {
			lettering.XAlign, name.Offset.X = draw.XRight, -3
		}
		name.TextStyle = []draw.TextStyle{lettering}
		figure.plot.Add(&plotter.Line{
			XYs: plotter.XYs{{X: event.Seconds}, {X: event.Seconds, Y: y.Max}}, LineStyle: draw.LineStyle{Color: ink, Width: 0.7, Dashes: dashes[2]},
		}, name)
	}
	if warmupSeconds > 0 {
		figure.legend = append(figure.legend, legendEntry{"warm-up, not measured", warmup})
	}
	figure.plot.X, figure.plot.Y = x, y // Adding a plotter widens the axes.
	return figure
}

// Bar is one rate in a comparison.
type Bar struct {
	Name             string
	RecordsPerSecond float64
}

// Compare draws one labelled bar for each rate, from the top down, and a line at mark.
func Compare(title string, captions []string, mark Bar, bars ...Bar) *Figure {
	figure := newFigure(title, captions, "Records a second", "")
	highest := mark.RecordsPerSecond
	var names plot.ConstantTicks
	labels := &plotter.Labels{}
	labels.Offset.X, labels.Offset.Y = 4, 1
	const half = 0.32 // of a bar's thickness
	for i, bar := range bars {
		row, length := float64(len(bars)-i), bar.RecordsPerSecond
		highest = max(highest, length)
		names = append(names, plot.Tick{Value: row, Label: bar.Name})
		figure.plot.Add(&plotter.Polygon{
			XYs:   []plotter.XYs{{{Y: row - half}, {X: length, Y: row - half}, {X: length, Y: row + half}, {Y: row + half}}},
			Color: palette[0], LineStyle: draw.LineStyle{Color: palette[0]},
		})
		lettering := style(8.5, ink)
		lettering.YAlign = draw.YCenter
		labels.XYs = append(labels.XYs, plotter.XY{X: length, Y: row})
		labels.Labels, labels.TextStyle = append(labels.Labels, units.Rate(length)), append(labels.TextStyle, lettering)
	}
	bottom, top := 0.4, float64(len(bars))+0.6
	figure.addLine(1, mark.Name, plotter.XYs{{X: mark.RecordsPerSecond, Y: bottom}, {X: mark.RecordsPerSecond, Y: top}}).Width = 1
	figure.plot.Add(labels)

	linearAxis(&figure.plot.X, highest*1.12, units.Short)
	y := &figure.plot.Y
	y.Min, y.Max, y.Tick.Marker = bottom, top, names
	return figure
}
