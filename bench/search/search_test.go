package search

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/millrace/millrace/bench/latency"
	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/result"
)

// broker sustains rates up to peak, with a p99 of 1 ms up to knee and of 100 ms above.
func broker(knee, peak float64, change func(rate float64, r *result.Result)) Measure {
	return func(_ context.Context, rate float64) (*result.Result, string, error) {
		r := &result.Result{Status: result.Completed}
		r.Audit.Clean, r.Produce.RecordsPerSecond = true, rate
		r.Latency = result.Latency{Regime: result.FixedRate, EndToEnd: &latency.Summary{P99: 1000}, Produce: &latency.Summary{P99: 500}}
		if rate > knee {
			r.Latency.EndToEnd.P99 = 100_000
		}
		if rate == 0 || rate > peak {
			r.Produce.RecordsPerSecond, r.Latency.Regime = peak, result.Saturated
		}
		if change != nil {
			change(rate, r)
		}
		return r, fmt.Sprint(rate), nil
	}
}

func TestFindsTheKneeWithinItsTolerance(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		peak := math.Pow(10, 5+2*random.Float64())
		knee := peak * math.Pow(10, -2*random.Float64())
		curve, err := Run(t.Context(), Goal{P99: 10 * time.Millisecond, MaxRuns: 20}, broker(knee, peak, nil))
		if err != nil || curve.BestRate == nil || !curve.Converged || !curve.Finished || curve.MissedBelow {
			t.Fatalf("knee %.0f of %.0f: %+v, %v", knee, peak, curve, err)
		}
		if best := *curve.BestRate; best > knee || best*(1+DefaultTolerance) < knee {
			t.Fatalf("found %.0f for a knee at %.0f", best, knee)
		}
		rising := slices.IsSortedFunc(curve.Points, func(a, b Point) int { return int(a.Rate - b.Rate) })
		if !rising || len(curve.Points) != curve.Runs-1 || curve.Points[len(curve.Points)-1].Rate != math.Floor(peak) {
			t.Fatalf("the curve is not whole: %+v", curve.Points)
		}
	}
}

func TestWhatCountsAsHeld(t *testing.T) {
	const target = 10 * time.Millisecond
	above := func(limit float64, change func(*result.Result)) func(float64, *result.Result) {
		return func(rate float64, r *result.Result) {
			if rate > limit {
				change(r)
			}
		}
	}
	for name, test := range map[string]struct {
		goal    Goal
		measure Measure
		best    float64 // 0 for none
	}{
		"produce latency":  {Goal{P99: target, Latency: Produce}, broker(100, 8000, nil), 8000},
		"no target":        {Goal{}, broker(100, 8000, nil), 8000},
		"a highest rate":   {Goal{P99: target, MaxRate: 3000}, broker(4000, 8000, nil), 3000},
		"nothing holds":    {Goal{P99: time.Microsecond}, broker(4000, 8000, nil), 0},
		"lost records":     {Goal{P99: target}, broker(8000, 8000, above(4000, func(r *result.Result) { r.Audit.Clean = false })), 4000},
		"failed runs":      {Goal{P99: target}, broker(8000, 8000, above(2000, func(r *result.Result) { r.Status = result.Failed })), 2000},
		"nothing is timed": {Goal{P99: target}, broker(8000, 8000, above(1, func(r *result.Result) { r.Latency.EndToEnd = nil })), 0},
	} {
		curve, err := Run(t.Context(), test.goal, test.measure)
		if err != nil || (curve.BestRate == nil) != (test.best == 0) || test.best != 0 && *curve.BestRate != test.best || curve.Runs > DefaultMaxRuns {
			t.Errorf("%s: want %v, got %+v, %v", name, test.best, curve, err)
		}
	}
}

func TestSaysWhenALowerRateMissed(t *testing.T) {
	curve, _ := Run(t.Context(), Goal{P99: 10 * time.Millisecond}, broker(4000, 8000, func(rate float64, r *result.Result) {
		if rate == 2000 {
			r.Latency.EndToEnd.P99 = 10_001
		}
	}))
	if *curve.BestRate != 4000 || !curve.MissedBelow {
		t.Errorf("%+v", curve)
	}
}

func TestKeepsTheCurveOfASearchThatIsCutShort(t *testing.T) {
	gone, runs := errors.New("gone"), 0
	curve, err := Run(t.Context(), Goal{P99: time.Second}, func(ctx context.Context, rate float64) (*result.Result, string, error) {
		if runs++; runs > 3 {
			return nil, "", gone
		}
		return broker(8000, 8000, nil)(ctx, rate)
	})
	var record manifest.Search
	curve.Fill(&record)
	want := []manifest.Step{{Folder: "0"}, {Rate: 800, Folder: "800", Held: true}, {Rate: 2000, Folder: "2000", Held: true}}
	if !errors.Is(err, gone) || record.Finished || record.Converged || !slices.Equal(record.Steps, want) {
		t.Errorf("%+v, %v", record, err)
	}
}

func TestRefusesAnImpossibleGoal(t *testing.T) {
	for _, goal := range []Goal{{P99: -1}, {Latency: "fetch"}, {MaxRate: math.NaN()}, {Tolerance: 1}, {MaxRuns: 2}} {
		if _, err := New(goal); err == nil {
			t.Errorf("%+v was taken", goal)
		}
	}
}
