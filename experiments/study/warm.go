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
		warmup.ColdStartRates, err = s.loadCold(ctx, v)
	}
	for err == nil && len(warmup.Rates) < cell.Warming.Most && !warmup.Steady {
		measured, failure := s.measure(ctx, v, cell.warmLoad(v.Load), nil, "warming")
		if err = failure; err == nil {
			warmup.Rates = append(warmup.Rates, rateOf(measured))
			warmup.Steady = steady(warmup.Rates)
		}
	}
	switch {
	case ctx.Err() != nil:
	case err != nil:
		warmup.Error = anonymous(err, v)
		s.say("  %s, warming: FAILED: %v", v.Target, err)
	case warmup.Steady:
		s.say("  %s, warming: %s (steady)", v.Target, shortly(warmup.Rates))
	case len(warmup.Rates) > 1:
		s.say("  %s, warming: %s (not steady)", v.Target, shortly(warmup.Rates))
	}
	return warmup
}

// loadCold loads a target that has just started, and returns the rate of the sync producers in each round.
func (s *session) loadCold(ctx context.Context, v *Variant) (rates []float64, err error) {
	busy, own, rounds := coldLoads(v)
	for range rounds {
		measured, err := s.measure(ctx, v, busy, nil, "cold start")
		if err == nil {
			rates = append(rates, rateOf(measured))
			_, err = s.measure(ctx, v, own, nil, "cold start")
		}
		if err != nil {
			return rates, err
		}
	}
	s.say("  %s, cold start: %s", v.Target, shortly(rates))
	return rates, nil
}

func shortly(rates []float64) string {
	var texts []string
	for _, rate := range rates {
		texts = append(texts, units.Short(rate))
	}
	return strings.Join(texts, ", ") + " records/s"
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
func coldLoads(v *Variant) (busy, own workload.Workload, rounds int) {
	own = v.Load.AtRate(0)
	own.Backlog, own.Warmup, own.RetainBytes = 0, 0, cmp.Or(own.RetainBytes, workload.Default().RetainBytes)
	busy = own
	busy.Producers = coldProducers
	word := func(text string) yamlfile.Node { return yamlfile.Scalar("cold start", text) }
	err := errors.Join(busy.Set("producer", word("sync")), busy.Set("acks", word("all")), busy.SetProperty("linger.ms", word("0")), busy.Validate())
	if err != nil {
		busy = own
	}
	// The sync producers get three quarters of the time.
	rounds = int((v.ColdStart + coldRun - 1) / coldRun)
	quarter := max(v.ColdStart/time.Duration(4*rounds), workload.MinDuration)
	busy.Duration, own.Duration = 3*quarter, quarter
	return busy, own, rounds
}
