package stats

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

const trials = 4000

// within allows for the simulation's own noise: three standard errors.
func within(rate float64) float64 { return 3 * math.Sqrt(rate*(1-rate)/trials) }

func share(trial func() bool) float64 {
	var hits float64
	for range trials {
		if trial() {
			hits++
		}
	}
	return hits / trials
}

// noises are factors whose median is 1.
var noises = map[string]func(*rand.Rand) float64{
	"log-normal": func(r *rand.Rand) float64 { return math.Exp(0.1 * r.NormFloat64()) },
	"normal":     func(r *rand.Rand) float64 { return 1 + 0.1*r.NormFloat64() },
	"stalls":     func(r *rand.Rand) float64 { return math.Exp(0.1 * (math.Ln2 - r.ExpFloat64())) },
}

func draw(r *rand.Rand, noise func(*rand.Rand) float64, n int, level float64) []float64 {
	samples := make([]float64, n)
	for i := range samples {
		samples[i] = level * noise(r)
	}
	return samples
}

// interleaved draws pairs on a machine whose speed drifts from round to round.
func interleaved(r *rand.Rand, noise func(*rand.Rand) float64, n int, truth float64) *Ratio {
	over, under := map[int]float64{}, map[int]float64{}
	for round := range n {
		drift := math.Exp(0.5 * r.NormFloat64())
		over[round], under[round] = truth*drift*noise(r), drift*noise(r)
	}
	return Paired(over, under)
}

func TestAMediansIntervalCoversWhatItStates(t *testing.T) {
	for n, want := range map[int]float64{1: 0, 2: 0.5, 3: 0.75, 4: 0.875, 6: 0.96875, 10: 0.978515625} {
		r := rand.New(rand.NewPCG(1, uint64(n)))
		var stated float64
		covered := share(func() bool {
			median := MedianOf(draw(r, noises["stalls"], n, 1))
			stated = median.Coverage
			return median.Low < 1 && 1 < median.High
		})
		if math.Abs(stated-want) > 1e-9 || math.Abs(covered-want) > within(want) {
			t.Errorf("%d repeats: stated %v and covered %v, want %v", n, stated, covered, want)
		}
	}
	if got := MedianOf([]float64{9, 1, 4, 2}); got.Median != 3 || got.Low != 1 || got.High != 9 || MedianOf(nil) != nil {
		t.Errorf("got %+v", got)
	}
}

func TestAWorkedExample(t *testing.T) {
	// The logarithms are 1, 2 and 3 times ln 2, and t is 4.302653 at two degrees of freedom.
	got := Paired(map[int]float64{1: 2, 2: 8, 3: 24, 4: 99}, map[int]float64{1: 1, 2: 2, 3: 3})
	factor := math.Pow(2, 4.302653/math.Sqrt(3))
	if got.Value != 4 || got.Samples != 3 || math.Abs(*got.High-4*factor) > 1e-4 || math.Abs(*got.Low-4/factor) > 1e-4 || math.Abs(*got.P-0.07418) > 1e-5 {
		t.Errorf("got %v from %v to %v, p %v", got.Value, *got.Low, *got.High, *got.P)
	}
}

func TestEqualSourcesAreRarelyCalledDifferent(t *testing.T) {
	for name, noise := range noises {
		for _, sizes := range [][2]int{{2, 2}, {3, 3}, {4, 4}, {2, 8}, {3, 10}} {
			r := rand.New(rand.NewPCG(2, uint64(sizes[1])))
			unpaired := share(func() bool { return Unpaired(draw(r, noise, sizes[0], 5), draw(r, noise, sizes[1], 5)).ExcludesOne() })
			paired := share(func() bool { return interleaved(r, noise, sizes[0], 1).ExcludesOne() })
			if limit := 0.05 + within(0.05); unpaired > limit || paired > limit {
				t.Errorf("%s, %v repeats: called different in %.3f unpaired and %.3f paired", name, sizes, unpaired, paired)
			}
		}
	}
}

func TestManyEqualCellsAreRarelyCalledDifferent(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 0))
	var uncorrected float64
	corrected := share(func() bool {
		cells := make([]*Ratio, 14)
		for i := range cells {
			cells[i] = interleaved(r, noises["log-normal"], 3, 1)
		}
		if slices.ContainsFunc(cells, (*Ratio).ExcludesOne) {
			uncorrected += 1.0 / trials
		}
		return slices.Contains(Different(cells), true)
	})
	if corrected > 0.05+within(0.05) || uncorrected < 0.4 {
		t.Errorf("some cell was called different in %.3f of experiments, and %.3f by the intervals alone", corrected, uncorrected)
	}
}

func TestARealLossIsCaught(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 0))
	quiet := func(r *rand.Rand) float64 { return math.Exp(0.02 * r.NormFloat64()) }
	alone := share(func() bool { return *Unpaired(draw(r, quiet, 3, 0.85), draw(r, quiet, 3, 1)).High < 1 })
	amongMany := share(func() bool {
		cells := []*Ratio{interleaved(r, quiet, 4, 0.8), nil}
		for range 9 {
			cells = append(cells, interleaved(r, quiet, 4, 1))
		}
		return Different(cells)[0]
	})
	if alone < 0.95 || amongMany < 0.95 {
		t.Errorf("caught in %.3f alone and %.3f among ten cells", alone, amongMany)
	}
}

func TestAPooledIntervalCoversWhenCellsShareTheirLuck(t *testing.T) {
	for _, missing := range []bool{false, true} {
		r := rand.New(rand.NewPCG(5, 0))
		covered := share(func() bool {
			luck := draw(r, noises["log-normal"], 4, 1)
			var cells []*Ratio
			for _, truth := range []float64{0.5, 2, 8} {
				over, under := map[int]float64{}, map[int]float64{}
				for round, shared := range luck {
					over[round], under[round] = truth*shared, math.Exp(0.02*r.NormFloat64())
				}
				if missing && truth == 2 {
					delete(under, 1)
				}
				cells = append(cells, Paired(over, under))
			}
			pooled := Pool(cells)
			return *pooled.Low < 2 && 2 < *pooled.High
		})
		if covered < Confidence-within(Confidence) {
			t.Errorf("with a run missing %v: covered %.3f", missing, covered)
		}
	}
}

func TestScantSamplesClaimNothing(t *testing.T) {
	single := Unpaired([]float64{10}, []float64{1, 1.1, 0.9})
	if single.Low != nil || Different([]*Ratio{single})[0] || Pool([]*Ratio{single}).Low != nil {
		t.Errorf("one sample has an interval: %+v", single)
	}
	if Unpaired(nil, []float64{1}) != nil || Paired(map[int]float64{1: 1}, map[int]float64{2: 1}) != nil || Pool(nil) != nil {
		t.Error("a ratio of nothing")
	}
	if Unpaired([]float64{1001, 1001, 1001}, []float64{1000, 1000, 1000}).ExcludesOne() {
		t.Error("one step of a histogram was called a difference")
	}
}
