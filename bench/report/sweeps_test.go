package report

import (
	"testing"
	"time"

	"github.com/millrace/millrace/bench/ceilings"
	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/stored/storedtest"
)

func TestAQuantityThatIsVariedGetsItsCurveAndRatios(t *testing.T) {
	t.Parallel()
	e := storedtest.NewExperiment(t, manifest.Plain)
	e.Targets = e.Targets[:1]
	for round, rates := range [][]float64{{1000, 800, 400}, {2000, 1000, 1400}, {500, 450, 300}} {
		for level, partitions := range []string{"1", "10", "100"} {
			name := string(rune('a' + round))
			cell := manifest.Cell{ID: name + partitions, Title: "writes", Metric: manifest.Throughput, Factors: []manifest.Factor{{Name: "round", Value: name}, {Name: "partitions", Value: partitions}}}
			e.Add(cell, 1, func(bool, int) *result.Result {
				r := storedtest.Run(rates[level], time.Millisecond)
				r.Limit = &ceilings.Verdict{Shares: []ceilings.Share{{Resource: ceilings.DiskAndLoopback, Share: rates[level] / 2500}}}
				return r
			})
		}
	}
	files := rebuilt(t, e.Save())
	holds(t, files, ReadmeFile, "0.80× at 10 (the median of 3, from 0.50× to 0.90×); 0.60× at 100 (the median of 3, from 0.40× to 0.70×)", "| 1,400 | 56% |")
	holds(t, files, "rate-sweep.svg", "writes, by partitions", "Millrace, round c")
}
