package study

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/workload"
	"github.com/millrace/millrace/bench/yamlfile"
)

const (
	coldRound     = 16 * time.Second // the longest round of a cold start
	coldProducers = 16
)

// loadCold loads a target that has just started for its cold-start time, and
// for up to half as long again while its rate has not reached a plateau.
func (s *session) loadCold(ctx context.Context, v *Variant, warmup *manifest.Warmup) error {
	s.say("  loading %s for %v or more after its cold start", v.Target, v.ColdStart)
	loads, least, most := coldLoads(v)
	for round := 0; round < least || round < most && !plateau(warmup.ColdStartRates); round++ {
		for i, load := range loads {
			measured, err := s.measure(ctx, v, load, nil, "cold start")
			if err != nil {
				return err
			}
			if warmup.ColdStartSeconds += load.Duration.Seconds(); i == 0 {
				warmup.ColdStartRates = append(warmup.ColdStartRates, rateOf(measured))
			}
		}
	}
	warmup.ColdStartUnsteady = least > 1 && !plateau(warmup.ColdStartRates)
	s.say("  %s, cold start: %s%s", v.Target, shortly(warmup.ColdStartRates), verdict(least > 1, !warmup.ColdStartUnsteady))
	return nil
}

// coldLoads returns the runs of one round, of which the first is judged, and the
// bounds on the rounds. A JVM compiles a method once it has been called often, and
// large batches make few requests. Its compilers need CPU too, and a saturating
// load leaves them a sixth of a small machine. So most of the time goes to one sync producer.
func coldLoads(v *Variant) (loads []workload.Workload, least, most int) {
	own := v.Load.AtRate(0)
	own.Backlog, own.Warmup, own.RetainBytes = 0, 0, cmp.Or(own.RetainBytes, workload.Default().RetainBytes)
	light, busy := syncLoad(own, 1), syncLoad(own, coldProducers)
	least = int((v.ColdStart + coldRound - 1) / coldRound)
	eighth := max(v.ColdStart/time.Duration(8*max(least, 1)), workload.MinDuration)
	light.Duration, busy.Duration, own.Duration = 5*eighth, 2*eighth, eighth
	return []workload.Workload{light, busy, own}, least, least + least/2
}

// syncLoad returns load with sync producers at acks=all, or as it is if it cannot have them.
func syncLoad(load workload.Workload, producers int) workload.Workload {
	changed := load
	changed.Producers = producers
	word := func(text string) yamlfile.Node { return yamlfile.Scalar("cold start", text) }
	if errors.Join(changed.Set("producer", word("sync")), changed.Set("acks", word("all")), changed.SetProperty("linger.ms", word("0")), changed.Validate()) != nil {
		return load
	}
	return changed
}
