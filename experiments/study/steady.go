package study

import "slices"

// A span of runs is steady if its mean is at most steadyRise above that of the
// best span before it, and at most steadyFall below that of the one just before.
const steadyRise, steadyFall = 0.05, 0.15

// steady judges the last span of rates. It needs two whole spans, and no run in
// them that measured nothing.
func steady(rates []float64, span int) bool {
	last := len(rates) - span
	if span < 1 || last < span || slices.Min(rates[last-span:]) <= 0 {
		return false
	}
	total := func(from int) (sum float64) {
		for _, rate := range rates[from : from+span] {
			sum += rate
		}
		return sum
	}
	var best float64
	for from := range last - span + 1 {
		best = max(best, total(from))
	}
	return total(last) <= best*(1+steadyRise) && total(last) >= total(last-span)*(1-steadyFall)
}

// plateau judges the rounds of a cold start. The longer a JVM has been compiling
// the more slowly its rate rises, so the span is a quarter of them, and two if there is room.
func plateau(rates []float64) bool {
	return steady(rates, max(len(rates)/4, min(2, len(rates)/2)))
}
