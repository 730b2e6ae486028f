package stats

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// resolution is the least scatter assumed of a logarithm. Histograms keep
// three digits, so repeats that agree exactly are not free of noise.
const resolution = 0.001

// Ratio is one source over another. The noise of a rate or a time is
// proportional to it, so the work is done on logarithms, with Student's t, and
// Value is a ratio of geometric means.
type Ratio struct {
	Value float64 `json:"ratio"`
	// Low and High bound it with Confidence, and P is the two-sided p-value of
	// a true ratio of 1. They are null if either side has only one sample.
	Low  *float64 `json:"low"`
	High *float64 `json:"high"`
	P    *float64 `json:"p"`
	// Samples is the number of pairs, or that of the side with fewer.
	Samples int  `json:"samples"`
	Paired  bool `json:"paired"`

	rounds map[int]float64 // the logarithm of each pair's ratio
}

// Paired returns over divided by under, for samples that were interleaved.
// The keys are rounds, and drift that both runs of a round share cancels. Only
// rounds on both sides are used, and with none it returns nil. Samples must be positive.
func Paired(over, under map[int]float64) *Ratio {
	rounds := map[int]float64{}
	for round, value := range over {
		if other, both := under[round]; both {
			rounds[round] = math.Log(value / other)
		}
	}
	return fromRounds(rounds)
}

func fromRounds(rounds map[int]float64) *Ratio {
	if len(rounds) == 0 {
		return nil
	}
	var logs []float64
	for _, round := range slices.Sorted(maps.Keys(rounds)) {
		logs = append(logs, rounds[round])
	}
	mean, variance := meanAndItsVariance(logs)
	ratio := estimate(mean, variance, float64(len(logs)-1))
	ratio.Samples, ratio.Paired, ratio.rounds = len(logs), true, rounds
	return ratio
}

// Unpaired returns over divided by under for independent samples, by Welch's
// method, or nil if a side has none. Samples must be positive.
func Unpaired(over, under []float64) *Ratio {
	fewer := min(len(over), len(under))
	if fewer == 0 {
		return nil
	}
	top, topVariance := meanAndItsVariance(logarithms(over))
	bottom, bottomVariance := meanAndItsVariance(logarithms(under))
	variance, freedom := topVariance+bottomVariance, 0.0
	if fewer > 1 {
		freedom = variance * variance / (topVariance*topVariance/float64(len(over)-1) + bottomVariance*bottomVariance/float64(len(under)-1))
		// Welch's figure is too large when a side with few samples happens to agree with itself.
		freedom = min(freedom, 2*float64(fewer-1))
	}
	ratio := estimate(top-bottom, variance, freedom)
	ratio.Samples = fewer
	return ratio
}

// Pool returns the geometric mean of ratios, or nil if there are none. Its
// interval holds however the ratios' errors are correlated: if all are paired
// over the same rounds it comes from each round's mean, and otherwise it is as
// wide as theirs are on average, and has no P.
func Pool(ratios []*Ratio) *Ratio {
	if len(ratios) == 0 {
		return nil
	}
	count := float64(len(ratios))
	rounds, sameRounds, bounded := map[int]float64{}, true, true
	pooled := &Ratio{Samples: math.MaxInt}
	var mean, halfWidth float64
	for _, ratio := range ratios {
		for round, value := range ratio.rounds {
			rounds[round] += value / count
		}
		mean += math.Log(ratio.Value) / count
		pooled.Samples = min(pooled.Samples, ratio.Samples)
		if bounded = bounded && ratio.Low != nil; bounded {
			halfWidth += math.Log(*ratio.High/ratio.Value) / count
		}
	}
	for _, ratio := range ratios {
		sameRounds = sameRounds && ratio.Paired && len(ratio.rounds) == len(rounds)
	}
	if sameRounds {
		return fromRounds(rounds)
	}
	pooled.Value = exp(mean)
	if bounded {
		pooled.Low, pooled.High = new(exp(mean-halfWidth)), new(exp(mean+halfWidth))
	}
	return pooled
}

// ExcludesOne reports whether the ratio's own interval lies to one side of 1.
func (r *Ratio) ExcludesOne() bool { return r.Low != nil && (*r.Low > 1 || *r.High < 1) }

// Different says which of the ratios differ from 1, by Holm's method: if none
// truly does, the chance of naming any is at most 1-Confidence, however many
// there are. A ratio that is nil or has no P is not named and does not count.
func Different(ratios []*Ratio) []bool {
	var tested []int
	for i, ratio := range ratios {
		if ratio != nil && ratio.P != nil {
			tested = append(tested, i)
		}
	}
	slices.SortStableFunc(tested, func(a, b int) int { return cmp.Compare(*ratios[a].P, *ratios[b].P) })
	different := make([]bool, len(ratios))
	for rank, i := range tested {
		if *ratios[i].P*float64(len(tested)-rank) > 1-Confidence {
			break
		}
		different[i] = true
	}
	return different
}

func estimate(mean, variance, freedom float64) *Ratio {
	ratio := &Ratio{Value: exp(mean)}
	if freedom > 0 {
		t, standardError := distuv.StudentsT{Sigma: 1, Nu: freedom}, math.Sqrt(variance)
		halfWidth := t.Quantile((1+Confidence)/2) * standardError
		ratio.Low, ratio.High = new(exp(mean-halfWidth)), new(exp(mean+halfWidth))
		ratio.P = new(tidy(2 * t.Survival(math.Abs(mean)/standardError)))
	}
	return ratio
}

func meanAndItsVariance(logs []float64) (mean, variance float64) {
	if len(logs) == 1 {
		return logs[0], 0
	}
	mean, variance = stat.MeanVariance(logs, nil)
	return mean, max(variance, resolution*resolution) / float64(len(logs))
}

func logarithms(samples []float64) []float64 {
	logs := make([]float64, len(samples))
	for i, sample := range samples {
		logs[i] = math.Log(sample)
	}
	return logs
}

// exp stays finite and positive, so that the widest interval can still be stored as JSON.
func exp(x float64) float64 { return tidy(math.Exp(min(max(x, -700), 700))) }

// tidy keeps nine digits. The last bits of a logarithm differ between
// processors, and a report that is rebuilt on another should not.
func tidy(x float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 9, 64), 64)
	return rounded
}
