package claims

import (
	"github.com/millrace/millrace/bench/observation"
	"github.com/millrace/millrace/bench/stats"
)

// medianOf is 0 if no run has the quantity.
func medianOf(runs observation.Runs, quantity string) float64 {
	if median := runs.Median(quantity); median != nil {
		return median.Median
	}
	return 0
}

// sumOf adds up some counts over runs.
func sumOf(runs observation.Runs, quantities ...string) (total float64) {
	for _, quantity := range quantities {
		sum, _ := runs.Sum(quantity)
		total += sum
	}
	return total
}

// aboveOne reports whether a ratio, which may be nil, is above 1 beyond the noise.
func aboveOne(ratio *stats.Ratio) bool { return ratio != nil && ratio.Low != nil && *ratio.Low > 1 }
