package summary

import (
	"slices"

	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/stats"
)

// Verdict is what a comparison shows of the subject.
type Verdict string

// The verdicts. Only Better and Worse call a difference.
const (
	Better Verdict = "better"
	Worse  Verdict = "worse"
	// Unsettled is an interval that leaves out 1, but by no more than chance
	// may bring about in one of so many comparisons.
	Unsettled   Verdict = "unsettled"
	WithinNoise Verdict = "within the noise"
	// Unknown is no ratio, or one from a single run, whose noise is not known.
	Unknown Verdict = "unknown"
)

// Comparison is one figure of the subject over the same of the baseline.
type Comparison struct {
	Figure Figure `json:"figure"`
	// Ratio is nil if there is none, and Why then gives the reason.
	*stats.Ratio
	Why string `json:"why,omitempty"`
	// Verdict is empty for a figure that is only shown, and was not put to the test.
	Verdict Verdict `json:"verdict,omitempty"`
}

// Compare returns subject over baseline, without a verdict. If interleaved,
// runs with the same repeat are taken as pairs.
func Compare(figure Figure, subject, baseline *Group, interleaved bool) *Comparison {
	c := &Comparison{Figure: figure}
	over, overByRepeat := subject.samples(figure)
	under, underByRepeat := baseline.samples(figure)
	switch {
	case len(over) == 0 || len(under) == 0:
		c.Why = "no counted run on a side"
	case figure.IsLatency() && (subject.Latency.Regime == result.Saturated || baseline.Latency.Regime == result.Saturated):
		c.Why = "a side was saturated, so its latency is queueing"
	case figure.IsLatency() && !sameRate(slices.Concat(subject.counted(), baseline.counted())):
		c.Why = "the runs were not at one rate"
	case interleaved && len(overByRepeat) == len(over) && len(underByRepeat) == len(under):
		if c.Ratio = stats.Paired(overByRepeat, underByRepeat); c.Ratio == nil {
			c.Why = "no repeat counts on both sides"
		}
	default:
		c.Ratio = stats.Unpaired(over, under)
	}
	return c
}

func sameRate(runs []*Run) bool {
	return !slices.ContainsFunc(runs, func(run *Run) bool { return run.Result.Workload.Rate != runs[0].Result.Workload.Rate })
}

// Judge gives each comparison its verdict. If the two sides are truly equal,
// the chance that any of them is called Better or Worse is at most 5%.
func Judge(comparisons []*Comparison) {
	ratios := make([]*stats.Ratio, len(comparisons))
	for i, c := range comparisons {
		ratios[i] = c.Ratio
	}
	for i, different := range stats.Different(ratios) {
		switch c := comparisons[i]; {
		case c.Ratio == nil || c.Low == nil:
			c.Verdict = Unknown
		case different && c.Behind():
			c.Verdict = Worse
		case different:
			c.Verdict = Better
		case c.ExcludesOne():
			c.Verdict = Unsettled
		default:
			c.Verdict = WithinNoise
		}
	}
}

// Behind reports whether the ratio is on the subject's bad side of 1, whatever the noise.
func (c *Comparison) Behind() bool { return c.Ratio != nil && c.Loss() > 0 }

// Loss is the share by which the subject is worse: a lower rate, or a higher
// time or cost. It is negative if the subject is ahead. There must be a ratio.
func (c *Comparison) Loss() float64 {
	if c.Figure.IsRate() {
		return 1 - c.Value
	}
	return c.Value - 1
}

// WorstLoss is the largest Loss inside the interval, of which there must be one.
func (c *Comparison) WorstLoss() float64 {
	if c.Figure.IsRate() {
		return 1 - *c.Low
	}
	return *c.High - 1
}
