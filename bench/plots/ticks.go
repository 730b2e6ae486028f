package plots

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"

	"github.com/millrace/millrace/bench/units"
)

// linearAxis spans 0 to at least most, with at most seven round steps.
func linearAxis(axis *plot.Axis, most float64, label func(float64) string) {
	if most <= 0 {
		most = 1
	}
	const maxSteps = 7
	step := math.Pow(10, math.Floor(math.Log10(most/maxSteps)))
	for _, factor := range []float64{1, 2, 5, 10} {
		if most <= step*factor*maxSteps {
			step *= factor
			break
		}
	}
	var ticks plot.ConstantTicks
	for i := range int(math.Ceil(most/step-1e-9)) + 1 {
		ticks = append(ticks, plot.Tick{Value: float64(i) * step, Label: label(float64(i) * step)})
	}
	axis.Min, axis.Max, axis.Tick.Marker = 0, ticks[len(ticks)-1].Value, ticks
}

// latencyAxis is logarithmic: its values are log10 of microseconds, and it
// spans least to most of them.
func latencyAxis(axis *plot.Axis, least, most float64) {
	logAxis(axis, max(least, 0), most, units.Microseconds)
}

// logAxis has values that are log10 of numbers, and spans least to most of them.
func logAxis(axis *plot.Axis, least, most float64, label func(float64) string) {
	var marks []float64 // 1, 2, 5, 10, 20, ...
	for decade := math.Pow(10, min(math.Floor(least), 0)); decade < 1e13; decade *= 10 {
		marks = append(marks, math.Log10(decade), math.Log10(2*decade), math.Log10(5*decade))
	}
	axis.Min, axis.Max = marks[0], marks[len(marks)-1]
	for _, mark := range marks {
		if mark <= least {
			axis.Min = mark
		} else if mark > most {
			axis.Max = mark
			break
		}
	}

	const slack, maxFineDecades = 1e-9, 3
	fine := axis.Max-axis.Min <= maxFineDecades
	var ticks plot.ConstantTicks
	for decade := math.Floor(axis.Min); decade <= axis.Max+slack; decade++ {
		for digit := 1.0; digit < 10; digit++ {
			value := decade + math.Log10(digit)
			if value < axis.Min-slack || value > axis.Max+slack {
				continue
			}
			tick := plot.Tick{Value: min(max(value, axis.Min), axis.Max)}
			if digit == 1 || fine && (digit == 2 || digit == 5) {
				tick.Label = label(math.Pow(10, value))
			}
			ticks = append(ticks, tick)
		}
	}
	axis.Tick.Marker = ticks
}

// sayLogarithmic adds to an axis's label that it is, unless that already says so.
func sayLogarithmic(axis *plot.Axis) {
	if !strings.Contains(axis.Label.Text, "log scale") {
		axis.Label.Text += " (log scale)"
	}
}

// ratioAxis is logarithmic: its values are log10 of a ratio, and it spans at
// least least to most of them, with a tick at 1.
func ratioAxis(axis *plot.Axis, least, most float64) {
	least, most = min(least, -0.04), max(most, 0.04)
	pad := (most - least) * 0.04
	axis.Min, axis.Max = least-pad, most+pad
	marks := []float64{0.7, 0.8, 0.9, 1, 1.1, 1.25, 1.5}
	switch span := most - least; {
	case span > 2.2:
		marks = []float64{1e-4, 1e-3, 0.01, 0.1, 1, 10, 100, 1e3, 1e4}
	case span > 1:
		marks = []float64{0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100}
	case span > 0.25:
		marks = []float64{0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 3, 5, 7}
	}
	var ticks plot.ConstantTicks
	for _, mark := range marks {
		if value := math.Log10(mark); value >= axis.Min && value <= axis.Max {
			ticks = append(ticks, plot.Tick{Value: value, Label: units.Short(mark) + "×"})
		}
	}
	axis.Tick.Marker = ticks
}

// labelGap is wider than a space, so that two labels never read as one.
const labelGap = 4

// thinned returns an axis's ticks without the labels that, at this length, would run into the next.
func thinned(axis *plot.Axis, length vg.Length) plot.ConstantTicks {
	ticks := slices.Clone(axis.Tick.Marker.Ticks(axis.Min, axis.Max))
	slices.SortStableFunc(ticks, func(a, b plot.Tick) int { return cmp.Compare(a.Value, b.Value) })
	taken := vg.Length(math.Inf(1))
	for i, tick := range slices.Backward(ticks) {
		middle, half := length*vg.Length((tick.Value-axis.Min)/(axis.Max-axis.Min)), axis.Tick.Label.Width(tick.Label)/2
		if middle+half > taken {
			ticks[i].Label = ""
		} else if !tick.IsMinor() {
			taken = middle - half - labelGap
		}
	}
	return ticks
}
