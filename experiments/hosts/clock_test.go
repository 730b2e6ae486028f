package hosts

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/millrace/millrace/bench/latency"
	"github.com/millrace/millrace/bench/result"
)

// simulated is a remote clock at the end of a path whose two directions differ.
type simulated struct {
	random          *rand.Rand
	now             *time.Duration
	skew, out, back time.Duration
	drift           float64
}

func (s *simulated) offset() time.Duration { return s.skew + time.Duration(float64(*s.now)*s.drift) }

func (s *simulated) measure() offset {
	measured, _ := measureOffset(context.Background(), func() time.Duration { return *s.now }, func(context.Context) (time.Duration, error) {
		*s.now += s.out + time.Duration(s.random.ExpFloat64()*float64(s.out))
		read := *s.now + s.offset()
		*s.now += s.back + time.Duration(s.random.ExpFloat64()*float64(s.back))
		return read, nil
	})
	return measured
}

func TestErrorBoundHoldsOnUnevenPathsAndDriftingClocks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var tightest float64
	for trial := range 500 {
		var now time.Duration
		var clocks [2]*simulated
		shares := []*share{{producers: 1}, {consumers: 1}}
		for i := range clocks {
			delay := func() time.Duration { return 20*time.Microsecond + time.Duration(random.Int64N(2e6)) }
			clocks[i] = &simulated{random, &now, time.Duration(random.Int64N(2e13) - 1e13), delay(), delay(), (random.Float64() - 0.5) * 1e-4 * float64(trial%2)}
			shares[i].before = new(clocks[i].measure())
		}
		var worst time.Duration
		for range 10 {
			now += 6 * time.Second
			worst = max(worst, (clocks[1].offset() - shares[1].before.middle() - (clocks[0].offset() - shares[0].before.middle())).Abs())
		}
		for i, clock := range clocks {
			shares[i].after = new(clock.measure())
		}
		bound := *errorBound(shares)
		if worst > bound {
			t.Fatalf("trial %d: times were wrong by %v, past the bound of %v", trial, worst, bound)
		}
		tightest = max(tightest, float64(worst)/float64(bound))
	}
	if tightest < 0.8 {
		t.Errorf("no error came nearer than %.2f of its bound, so the bound is loose", tightest)
	}
}

func TestFiguresThatTheBoundSwampsAreFlaggedOrWithheld(t *testing.T) {
	for _, test := range []struct {
		bound *time.Duration
		want  result.ClockVerdict
	}{
		{new(time.Duration(0)), result.ClockSingle}, {new(100 * time.Microsecond), result.ClockBounded},
		{new(101 * time.Microsecond), result.ClockFlagged}, {new(500 * time.Microsecond), result.ClockWithheld}, {nil, result.ClockWithheld},
	} {
		times := latency.New()
		times.Record(time.Millisecond)
		measured := &result.Result{Groups: []result.Group{{EndToEnd: times.Summary()}}}
		measured.Latency.EndToEnd, measured.Histograms.EndToEnd = times.Summary(), times
		judgeClocks(measured, test.bound)

		clock, withheld := measured.Latency.Clock, test.want == result.ClockWithheld
		if clock.Verdict != test.want || (clock.Warning() != "") != (withheld || test.want == result.ClockFlagged) {
			t.Errorf("got %s, %q; want %s", clock.Verdict, clock.Warning(), test.want)
		}
		for _, gone := range []bool{measured.Latency.EndToEnd == nil, measured.Groups[0].EndToEnd == nil, measured.Histograms.EndToEnd.Count() == 0} {
			if gone != withheld {
				t.Errorf("%s: a figure is gone: %t", test.want, gone)
			}
		}
	}
}
