package plots

import (
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"

	"github.com/millrace/millrace/bench/latency"
	"github.com/millrace/millrace/bench/units"
)

// Latencies is one named histogram. Empty ones are left out of a figure.
type Latencies struct {
	Name      string
	Histogram *latency.Histogram
}

// extent returns log10 of the least and the greatest time of any series.
func extent(series []Latencies) (least, most float64) {
	least, most = math.Inf(1), math.Inf(-1)
	for _, one := range series {
		if buckets := one.Histogram.Buckets(); len(buckets) > 0 {
			least = min(least, math.Log10(float64(buckets[0].From)))
			most = max(most, math.Log10(float64(buckets[len(buckets)-1].To)))
		}
	}
	if least > most {
		return 0, 3
	}
	return least, most
}

// Histogram draws the share of records in each of equal logarithmic bins.
func Histogram(captions []string, series ...Latencies) *Figure {
	least, most := extent(series)
	const wantedBins = 80
	perDecade := math.Ceil(wantedBins/max(most-least, 1)/10) * 10
	figure := newFigure("Latency histogram", captions, "Latency (log scale; "+strconv.Itoa(int(perDecade))+" bins a decade)", "Share of records")
	figure.addGrid()

	var tallest float64
	for n, one := range series {
		if one.Histogram.Count() == 0 {
			continue
		}
		first, shares := bins(one.Histogram, perDecade)
		outline := plotter.XYs{{X: float64(first) / perDecade}}
		for i, share := range shares {
			outline = append(outline, plotter.XY{X: float64(first+i) / perDecade, Y: share}, plotter.XY{X: float64(first+i+1) / perDecade, Y: share})
		}
		outline = append(outline, plotter.XY{X: float64(first+len(shares)) / perDecade})
		line, fill := figure.addLine(n, one.Name, outline), palette[n%len(palette)]
		fill.A = 0x30
		line.FillColor, line.Width = fill, 1
		tallest = max(tallest, slices.Max(shares))
	}
	latencyAxis(&figure.plot.X, least-0.05, most+1/perDecade)
	linearAxis(&figure.plot.Y, tallest*1.02, func(percent float64) string { return units.Short(percent) + "%" })
	return figure
}

// bins returns the percentage of records in each bin from the first that has
// any, where bin i starts at 10^(i/perDecade) µs. Times are rounded up to whole
// microseconds, and below about 50 µs a bin is narrower than that, so each
// bucket is spread over the times that it stands for.
func bins(histogram *latency.Histogram, perDecade float64) (first int, shares []float64) {
	for i, bucket := range histogram.Buckets() {
		low := math.Log10(float64(max(bucket.From-1, 1))) * perDecade
		high := max(math.Log10(float64(bucket.To))*perDecade, low+1e-6)
		if i == 0 {
			first = int(low)
		}
		share := 100 * float64(bucket.Count) / float64(histogram.Count())
		for bin := int(low); float64(bin) < high; bin++ {
			for len(shares) <= bin-first {
				shares = append(shares, 0)
			}
			shares[bin-first] += share * (min(high, float64(bin+1)) - max(low, float64(bin))) / (high - low)
		}
	}
	return first, shares
}

// maxNines is the furthest that the percentile axis goes: 99.9999%.
const maxNines = 6

// Percentiles draws latency against percentile, on an axis that gives each
// further nine the same room. A curve ends where its records run out.
func Percentiles(captions []string, series ...Latencies) *Figure {
	figure := newFigure("Latency by percentile", captions, "Percentile", "Latency (log scale)")
	figure.addGrid()

	const stepsPerNine = 40
	furthest := 1.0
	for n, one := range series {
		if one.Histogram.Count() == 0 {
			continue
		}
		nines := min(math.Log10(float64(one.Histogram.Count())), maxNines)
		steps := max(math.Ceil(nines*stepsPerNine), 1)
		var curve plotter.XYs
		for step := 0.0; step <= steps; step++ {
			x := nines * step / steps
			microseconds := max(one.Histogram.Percentile(100-100*math.Pow(10, -x)), 1)
			curve = append(curve, plotter.XY{X: x, Y: math.Log10(float64(microseconds))})
		}
		figure.addLine(n, one.Name, curve)
		furthest = max(furthest, math.Ceil(nines))
	}

	ticks := plot.ConstantTicks{{Value: math.Log10(2), Label: "50%"}}
	for nines := range int(furthest) + 1 {
		percent := strconv.FormatFloat(100-100*math.Pow10(-nines), 'f', max(nines-2, 0), 64)
		ticks = append(ticks, plot.Tick{Value: float64(nines), Label: percent + "%"})
	}
	figure.plot.X.Min, figure.plot.X.Max, figure.plot.X.Tick.Marker = 0, furthest, ticks
	least, most := extent(series)
	latencyAxis(&figure.plot.Y, least, most)
	return figure
}
