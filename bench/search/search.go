// Package search finds the highest rate at which a broker holds a p99 target,
// and keeps the whole rate-latency curve.
//
// A search first runs flat out, to learn the peak. It then climbs a ladder of
// shares of that peak, all of it whatever the outcomes, so that the curve has
// points on both sides of its knee. Last, it halves the gap between the highest
// rate that held and the next one above.
//
// It is internal to Millrace and not offered as API.
package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/millrace/millrace/bench/result"
)

// Defaults and limits of a Goal.
const (
	DefaultTolerance = 0.05
	DefaultMaxRuns   = 12
	MinRuns          = 1 + len(ladder)
	MaxRuns          = 100

	// minRate is where a search stops going down.
	minRate = 10
	// climb and descent multiply the rate while every rate has held, or none.
	climb, descent = 1.25, 0.25
)

// ladder holds the shares of the peak that every search measures.
var ladder = [...]float64{0.1, 0.25, 0.5, 0.75, 1}

// Latency names the latency whose p99 a search judges.
type Latency string

// The latencies that a search can judge.
const (
	EndToEnd Latency = "end-to-end"
	Produce  Latency = "produce"
)

// Goal says what a search looks for. The zero Goal is the highest rate that is sustained.
type Goal struct {
	P99     time.Duration // 0 for no target
	Latency Latency       // EndToEnd if empty, which needs a consumer
	// MaxRate, if not 0, is the top of the ladder in place of a flat-out run's
	// rate. No higher rate is tried.
	MaxRate float64
	// Tolerance is the gap, as a share of the rate that held, at which the search ends.
	Tolerance float64
	// MaxRuns bounds the runs, the flat-out one included.
	MaxRuns int
}

// Validate reports the first thing that makes g impossible to search for.
func (g Goal) Validate() error {
	switch {
	case g.P99 != 0 && g.P99 < time.Microsecond:
		return errors.New("the p99 target must be a time of 1µs or more, such as 10ms")
	case g.Latency != "" && g.Latency != EndToEnd && g.Latency != Produce:
		return fmt.Errorf("the latency must be %s or %s, not %q", EndToEnd, Produce, g.Latency)
	case g.MaxRate != 0 && (!(g.MaxRate >= minRate) || math.IsInf(g.MaxRate, 0)):
		return fmt.Errorf("the highest rate must be %d or more, not %v", minRate, g.MaxRate)
	case !(g.Tolerance >= 0 && g.Tolerance < 1):
		return fmt.Errorf("the tolerance must be a share from 0 to 1, such as 0.05, not %v", g.Tolerance)
	case g.MaxRuns != 0 && (g.MaxRuns < MinRuns || g.MaxRuns > MaxRuns):
		return fmt.Errorf("a search takes from %d to %d runs, not %d", MinRuns, MaxRuns, g.MaxRuns)
	}
	return nil
}

// Runs returns the most runs that a search for g takes.
func (g Goal) Runs() int { return cmp.Or(g.MaxRuns, DefaultMaxRuns) }

// Measure runs the workload once at rate, or flat out at 0, and stores the run
// if it is to be kept. folder is the caller's name for it, for Point.Folder. A
// result that is not nil counts as a point even beside an error, since an
// overloaded run may fail. An error without a result ends the search.
type Measure func(ctx context.Context, rate float64) (measured *result.Result, folder string, err error)

// Run carries out a whole search. If it is cut short, it returns the curve so
// far beside the error.
func Run(ctx context.Context, goal Goal, measure Measure) (Curve, error) {
	s, err := New(goal)
	if err != nil {
		return Curve{}, err
	}
	for rate, more := s.Next(); more; rate, more = s.Next() {
		measured, folder, err := measure(ctx, rate)
		if ctx.Err() != nil {
			return s.Curve(), context.Cause(ctx)
		}
		if measured == nil {
			return s.Curve(), cmp.Or(err, errors.New("a run of the search gave no result"))
		}
		s.Record(measured, folder)
		if rate == 0 && err != nil {
			return s.Curve(), fmt.Errorf("the flat-out run that a search begins with: %w", err)
		}
	}
	return s.Curve(), nil
}

// Search is a search taken one run at a time, so that a caller can interleave
// several. Its choices depend only on the results so far, so recording stored
// results again resumes it.
type Search struct {
	goal    Goal
	runs    int
	peak    *float64
	flatOut string  // the folder of the run that found the peak
	points  []Point // in the order of their runs
}

// New returns a search that has measured nothing.
func New(goal Goal) (*Search, error) {
	if err := goal.Validate(); err != nil {
		return nil, err
	}
	goal.Latency, goal.Tolerance = cmp.Or(goal.Latency, EndToEnd), cmp.Or(goal.Tolerance, DefaultTolerance)
	return &Search{goal: goal}, nil
}

// Next returns the rate to measure, with 0 for flat out, or false when the search is over.
func (s *Search) Next() (rate float64, more bool) {
	top := s.goal.MaxRate
	switch {
	case s.runs >= s.goal.Runs():
		return 0, false
	case top == 0 && s.runs == 0:
		return 0, true
	case top == 0 && s.peak == nil:
		return 0, false
	case top == 0:
		top = *s.peak
	}
	for _, share := range ladder {
		if rate = max(math.Floor(top*share), minRate); !s.tried(rate) {
			return rate, true
		}
	}

	held, missed := s.bracket()
	switch {
	case s.converged():
		return 0, false
	case held == 0:
		rate = missed * descent
	case missed == 0 && s.goal.MaxRate == 0:
		rate = held * climb // A flat-out run is one sample of the peak, and may be low.
	default:
		rate = (held + missed) / 2
	}
	rate = math.Floor(rate)
	return rate, rate >= minRate && !s.tried(rate)
}

// Record takes the result of a run at the rate that Next returned. nil stands
// for a run that could not start.
func (s *Search) Record(measured *result.Result, folder string) {
	rate, _ := s.Next()
	s.runs++
	if rate != 0 {
		s.points = append(s.points, judge(s.goal, rate, measured, folder, s.runs))
		return
	}
	if s.flatOut = folder; measured != nil && measured.Status == result.Completed && measured.Produce.RecordsPerSecond > 0 {
		s.peak = new(measured.Produce.RecordsPerSecond)
	}
}

// Curve returns what has been found so far.
func (s *Search) Curve() Curve {
	curve := Curve{
		TargetP99Microseconds: s.goal.P99.Microseconds(), Latency: s.goal.Latency,
		PeakRate: s.peak, Converged: s.converged(), Points: append([]Point{}, s.points...),
	}
	_, more := s.Next()
	curve.Runs, curve.Finished, curve.PeakFolder = s.runs, !more, s.flatOut
	slices.SortFunc(curve.Points, func(a, b Point) int { return cmp.Compare(a.Rate, b.Rate) })
	if held, _ := s.bracket(); held > 0 {
		curve.BestRate = &held
		curve.MissedBelow = slices.ContainsFunc(s.points, func(p Point) bool { return !p.Held && p.Rate < held })
	}
	return curve
}

func (s *Search) tried(rate float64) bool {
	return slices.ContainsFunc(s.points, func(p Point) bool { return p.Rate == rate })
}

// bracket returns the highest rate that held and the lowest above it that did not, or 0 for none.
func (s *Search) bracket() (held, missed float64) {
	for _, point := range s.points {
		if point.Held {
			held = max(held, point.Rate)
		}
	}
	for _, point := range s.points {
		if point.Rate > held && (missed == 0 || point.Rate < missed) {
			missed = point.Rate
		}
	}
	return held, missed
}

func (s *Search) converged() bool {
	held, missed := s.bracket()
	if missed == 0 {
		return held > 0 && held == math.Floor(s.goal.MaxRate)
	}
	return missed-held <= held*s.goal.Tolerance
}
