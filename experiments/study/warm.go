package study

import (
	"context"
	"strings"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/units"
	"github.com/millrace/millrace/bench/workload"
	"github.com/millrace/millrace/experiments/target"
)

// warm loads a target that is up with runs that are thrown away, until its rate
// is steady or the cell allows no more. A run that fails ends it.
func (s *session) warm(ctx context.Context, cell *Cell, v *Variant) manifest.Warmup {
	warmup := manifest.Warmup{Cell: cell.ID, Target: v.Target, Rates: []float64{}}
	var err error
	if up := s.up[v.Target]; up.cold && v.ColdStart > 0 {
		up.cold = false
		err = s.loadCold(ctx, v, &warmup)
	}
	for err == nil && len(warmup.Rates) < cell.Warming.Most && !warmup.Steady {
		measured, failure := s.measure(ctx, v, cell.warmLoad(v.Load), nil, "warming")
		if err = failure; err == nil {
			warmup.Rates = append(warmup.Rates, rateOf(measured))
			warmup.Steady = steady(warmup.Rates, cell.warmSpan(v))
		}
	}
	switch {
	case ctx.Err() != nil:
	case err != nil:
		warmup.Error = anonymous(err, v)
		s.say("  %s, warming: FAILED: %v", v.Target, err)
	case len(warmup.Rates) > 1:
		s.say("  %s, warming: %s%s", v.Target, shortly(warmup.Rates), verdict(true, warmup.Steady))
	}
	return warmup
}

// warmSpan is how many warming runs are judged together. Millrace compiles
// nothing as it runs, so it has no slow rise that the noise of one run could hide.
func (c *Cell) warmSpan(v *Variant) int {
	if v.Spec.Kind == target.Millrace {
		return 1
	}
	return min(2, c.Warming.Most/2)
}

// warmLoad returns a short run of load. For a search it is flat out. It keeps most
// of its warm-up, without which a load that is slow to begin would measure nothing.
func (c *Cell) warmLoad(load workload.Workload) workload.Workload {
	load = lasting(load.AtRate(load.Rate), min(max(c.Warming.Run, untilFirstRecord(&load)), load.Duration))
	load.Warmup = min(load.Warmup, load.Duration/2)
	return load
}

func shortly(rates []float64) string {
	var texts []string
	for _, rate := range rates {
		texts = append(texts, units.Short(rate))
	}
	return strings.Join(texts, ", ") + " records/s"
}

func verdict(judged, steady bool) string {
	switch {
	case !judged:
		return ""
	case steady:
		return " (steady)"
	}
	return " (not steady)"
}
