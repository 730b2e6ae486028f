package plots

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/millrace/millrace/bench/units"
)

// Curve is latency against the rate asked for, on one target.
type Curve struct {
	Name   string
	Points []CurvePoint
}

// CurvePoint is one run. Its latencies are in microseconds.
type CurvePoint struct {
	Rate, P50, P99 float64
	// Saturated says that the rate was not held, so the latencies are queueing.
	Saturated bool
}

// RateLatency draws each curve's p99 and p50, and a line at the p99 target unless that is 0.
// Saturated runs are crosses that no line joins.
func RateLatency(title string, captions []string, targetMicroseconds float64, curves ...Curve) *Figure {
	figure := newFigure(title, captions, "Records a second asked for", "Latency (log scale)")
	figure.addGrid()
	level := func(microseconds float64) float64 { return math.Log10(max(microseconds, 1)) }
	least, most, fastest := math.Inf(1), math.Inf(-1), 0.0
	cross := draw.GlyphStyle{Color: muted, Radius: 3, Shape: draw.CrossGlyph{}}
	var anySaturated bool
	for n, curve := range curves {
		var p50, p99, saturated plotter.XYs
		for _, point := range slices.SortedStableFunc(slices.Values(curve.Points), func(a, b CurvePoint) int { return cmp.Compare(a.Rate, b.Rate) }) {
			fastest, most = max(fastest, point.Rate), max(most, level(point.P99))
			if point.Saturated {
				saturated, least = append(saturated, plotter.XY{X: point.Rate, Y: level(point.P99)}), min(least, level(point.P99))
				continue
			}
			least = min(least, level(point.P50))
			p50, p99 = append(p50, plotter.XY{X: point.Rate, Y: level(point.P50)}), append(p99, plotter.XY{X: point.Rate, Y: level(point.P99)})
		}
		colour := palette[n%len(palette)]
		upper := &plotter.Line{XYs: p99, LineStyle: draw.LineStyle{Color: colour, Width: 1.3}}
		lower := &plotter.Line{XYs: p50, LineStyle: draw.LineStyle{Color: colour, Width: 0.9, Dashes: []vg.Length{1.5, 1.5}}}
		tinted := cross
		tinted.Color = colour
		figure.plot.Add(upper, lower, &plotter.Scatter{XYs: p99, GlyphStyle: glyph(n)}, &plotter.Scatter{XYs: saturated, GlyphStyle: tinted})
		figure.legend = append(figure.legend, legendEntry{curve.Name + ", p99", glyphSample(glyph(n))}, legendEntry{"p50", lower})
		anySaturated = anySaturated || len(saturated) > 0
	}
	if anySaturated {
		figure.legend = append(figure.legend, legendEntry{"rate not held: queueing", glyphSample(cross)})
	}
	x := figure.plot.X
	linearAxis(&x, fastest*1.02, units.Short)
	if targetMicroseconds > 0 {
		target := &plotter.Line{
			XYs:       plotter.XYs{{Y: level(targetMicroseconds)}, {X: x.Max, Y: level(targetMicroseconds)}},
			LineStyle: draw.LineStyle{Color: ink, Width: 0.8, Dashes: []vg.Length{4, 2}},
		}
		figure.plot.Add(target)
		figure.legend = append(figure.legend, legendEntry{"p99 target, " + units.Microseconds(targetMicroseconds), target})
		least, most = min(least, level(targetMicroseconds)), max(most, level(targetMicroseconds))
	}
	if least > most {
		least, most = 0, 3
	}
	figure.plot.X = x
	latencyAxis(&figure.plot.Y, least-0.02, most)
	return figure
}
