package plots

import (
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
)

// SweepLine is a value at each level of a factor. A 0 is left out.
type SweepLine struct {
	Name   string
	Values []float64
}

// Sweep draws lines over levels that are evenly spaced, whatever their sizes.
func Sweep(title string, captions []string, factor string, levels []string, axis string, label func(float64) string, lines ...SweepLine) *Figure {
	figure := newFigure(title, captions, clip(factor, maxNameRunes), axis)
	figure.addGrid()
	most := 0.0
	for n, line := range lines {
		var points plotter.XYs
		for level, value := range line.Values {
			if value > 0 {
				points, most = append(points, plotter.XY{X: float64(level), Y: value}), max(most, value)
			}
		}
		figure.addLine(n, line.Name, points)
		figure.plot.Add(&plotter.Scatter{XYs: points, GlyphStyle: glyph(n)})
	}
	var ticks plot.ConstantTicks
	for i, level := range levels {
		ticks = append(ticks, plot.Tick{Value: float64(i), Label: clip(level, maxNameRunes)})
	}
	const margin = 0.15
	figure.plot.X.Min, figure.plot.X.Max, figure.plot.X.Tick.Marker = -margin, float64(len(levels)-1)+margin, ticks
	linearAxis(&figure.plot.Y, most*1.02, label)
	return figure
}
