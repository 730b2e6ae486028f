package study

import (
	"fmt"
	"testing"

	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/workload"
)

func TestNoiseAndEmptyRunsAreNotSteady(t *testing.T) {
	for _, test := range []struct {
		rates []float64
		span  int
		want  bool
	}{
		{[]float64{1640, 1458}, 2, false},
		{[]float64{100, 130, 150, 140}, 2, false},
		{[]float64{100, 130, 150, 140, 145, 150}, 2, true},
		{[]float64{0, 97337, 0, 42197}, 1, false},
		{[]float64{0, 97337, 0, 90000}, 2, false},
		{[]float64{0, 0}, 1, false},
		{[]float64{100, 100, 60, 60}, 2, false},
		{[]float64{100}, 0, false},
	} {
		same(t, fmt.Sprint(test.rates, test.span), steady(test.rates, test.span), test.want)
	}
}

// The rates are those of three JVMs on two cores, which went on to double.
func TestAPauseInASlowRiseIsNoPlateau(t *testing.T) {
	rates := []float64{130, 368, 459, 540, 696, 653, 677, 689, 686, 738, 800, 741, 791, 785, 1000, 1092, 1030, 988, 1327, 1159}
	for _, rounds := range []int{12, 13, 16, 18, 20} {
		same(t, fmt.Sprint(rounds, " rounds"), plateau(rates[:rounds]), false)
	}
}

func TestAColdStartGoesOnUntilAPlateauOrItsBound(t *testing.T) {
	for top, want := range map[int]string{1: "128 false", 7: "160 false", 99: "192 true"} {
		rounds := 0
		lab := &fakeLab{measuring: func(_ *fakeTarget, load workload.Workload, r *result.Result) error {
			if load.Producers == 1 {
				rounds++
			}
			r.Produce.RecordsPerSecond = float64(100 * min(rounds, top))
			return nil
		}}
		m, _ := lab.complete(t, "workload: {producers: 2}\ntargets: {k: {kind: kafka, cold-start: 128s}}", Choices{})
		same(t, fmt.Sprint("rising for ", top), fmt.Sprint(m.Warmups[0].ColdStartSeconds, m.Warmups[0].ColdStartUnsteady), want)
	}
}
