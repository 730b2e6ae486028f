// Package stats turns a few repeats of a measurement into medians, ratios and
// intervals, and says when a difference is outside the noise.
//
// It is internal to Millrace and not offered as API.
package stats

import (
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// Confidence is the coverage of a ratio's interval, and the most that a
// median's aims for. One minus it is the rate at which equal sources may be
// called different.
const Confidence = 0.95

// Median is the middle of some repeats, and an interval for the median of
// their source that assumes nothing about its shape.
type Median struct {
	Median float64 `json:"median"`
	Low    float64 `json:"low"`
	High   float64 `json:"high"`
	// Coverage is the probability that such an interval holds the true median.
	// Fewer than six repeats cannot reach Confidence: the interval is then their
	// whole range, which covers 0 with one, 0.75 with three and 0.875 with four.
	Coverage float64   `json:"coverage"`
	Samples  []float64 `json:"samples"` // in the order given
}

// MedianOf returns nil if there are no samples.
func MedianOf(samples []float64) *Median {
	if len(samples) == 0 {
		return nil
	}
	sorted := slices.Sorted(slices.Values(samples))
	last := len(sorted) - 1
	// The number of samples below the true median is binomial.
	below := distuv.Binomial{N: float64(len(sorted)), P: 0.5}
	coverage := func(trimmed int) float64 { return 1 - 2*below.CDF(float64(trimmed)) }
	trimmed := 0
	for coverage(trimmed+1) >= Confidence {
		trimmed++
	}
	return &Median{
		Median: (sorted[last/2] + sorted[(last+1)/2]) / 2, Low: sorted[trimmed], High: sorted[last-trimmed],
		Coverage: tidy(coverage(trimmed)), Samples: slices.Clone(samples),
	}
}
