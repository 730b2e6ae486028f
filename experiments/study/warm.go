package study

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/units"
	"github.com/millrace/millrace/bench/workload"
	"github.com/millrace/millrace/bench/yamlfile"
)

const (
	// A rate is steady once a run is at most steadyRise above the best before
	// it, and at most steadyFall below the one before it.
	steadyRise, steadyFall = 0.05, 0.15

	// coldRun is the longest single run of a cold start.
	coldRun       = 8 * time.Second
	coldProducers = 16
)

// warm loads a target that is up with runs that are thrown away, until its rate
// is steady or the cell allows no more. A run that fails ends it.
func (s *session) warm(ctx context.Context, cell *Cell, v *Variant) manifest.Warmup {
	warmup := manifest.Warmup{Cell: cell.ID, Target: v.Target, Rates: []float64{}}
	var err error
	if up := s.up[v.Target]; up.cold && v.ColdStart > 0 {
		s.say("  loading %s for %v after its cold start", v.Target, v.ColdStart)
		up.cold, warmup.ColdStartSeconds = false, v.ColdStart.Seconds()
		for _, load := range coldLoads(v) {
			if _, err = s.measure(ctx, v, load, nil, "cold start"); err != nil {
				break
			}
		}
	}
	var shown []string
	for err == nil && len(warmup.Rates) < cell.Warming.Most && !warmup.Steady {
		measured, failure := s.measure(ctx, v, cell.warmLoad(v.Load), nil, "warming")
		if err = failure; err == nil {
			warmup.Rates, shown = append(warmup.Rates, rateOf(measured)), append(shown, units.Short(rateOf(measured)))
			warmup.Steady = steady(warmup.Rates)
		}
	}
	switch {
	case ctx.Err() != nil:
	case err != nil:
		warmup.Error = anonymous(err, v)
		s.say("  %s, warming: FAILED: %v", v.Target, err)
	case warmup.Steady:
		s.say("  %s, warming: %s (steady)", v.Target, strings.Join(shown, ", "))
	case len(shown) > 1:
		s.say("  %s, warming: %s (not steady)", v.Target, strings.Join(shown, ", "))
	}
	return warmup
}

func steady(rates []float64) bool {
	last := len(rates) - 1
	return last > 0 && rates[last] > 0 && rates[last] <= slices.Max(rates[:last])*(1+steadyRise) && rates[last] >= rates[last-1]*(1-steadyFall)
}

// warmLoad returns a short run of load. For a search it is flat out.
func (c *Cell) warmLoad(load workload.Workload) workload.Workload {
	load = lasting(load.AtRate(load.Rate), min(max(c.Warming.Run, untilFirstRecord(&load)), load.Duration))
	load.Warmup = min(load.Warmup, load.Duration/4)
	return load
}

// coldLoads returns the runs of a cold start. A JVM compiles a method once it
// has been called often, and large batches make few requests. So the variant's
// load, flat out, takes turns with sync producers that make very many.
func coldLoads(v *Variant) (loads []workload.Workload) {
	own := v.Load.AtRate(0)
	own.Backlog, own.Warmup, own.RetainBytes = 0, 0, cmp.Or(own.RetainBytes, workload.Default().RetainBytes)
	busy := own
	busy.Producers = coldProducers
	word := func(text string) yamlfile.Node { return yamlfile.Scalar("cold start", text) }
	err := errors.Join(busy.Set("producer", word("sync")), busy.Set("acks", word("all")), busy.SetProperty("linger.ms", word("0")), busy.Validate())
	if err != nil {
		busy = own
	}
	// The sync producers get three quarters of the time.
	rounds := (v.ColdStart + coldRun - 1) / coldRun
	quarter := max(v.ColdStart/rounds/4, workload.MinDuration)
	busy.Duration, own.Duration = 3*quarter, quarter
	return slices.Repeat([]workload.Workload{busy, own}, int(rounds))
}
