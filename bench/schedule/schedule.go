// Package schedule says when each record of a run is due, and which part of
// the run is measured.
//
// It is internal to Millrace and not offered as API.
package schedule

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"
)

// Forever is the To of a window that ends when something is done, not at a time.
const Forever = 365 * 24 * time.Hour

// MaxSleep is the longest that a client sleeps at once, so that it notices a stop.
const MaxSleep = 20 * time.Millisecond

// Schedule is the timetable of one run. Every time in it counts from Start on
// the monotonic clock, which the producers and consumers of one process share.
// Start may lie in the future, so that clients on several hosts begin together.
type Schedule struct {
	Start    time.Time
	From, To time.Duration // the measured window; the warm-up is before it
	Rate     float64       // records a second over all producers, or 0 for flat out
}

// Now returns the time since Start, with one reading of the clock.
func (s *Schedule) Now() time.Duration { return time.Since(s.Start) }

// AwaitStart returns at Start, as precisely as a Sleeper, or soon after ctx ends.
func (s *Schedule) AwaitStart(ctx context.Context) error {
	if s.Now() >= 0 {
		return nil
	}
	sleeper, err := NewSleeper()
	if err != nil {
		return err
	}
	defer sleeper.Close()
	for early := -s.Now(); early > 0 && err == nil && ctx.Err() == nil; early = -s.Now() {
		err = sleeper.Sleep(min(early, MaxSleep))
	}
	return err
}

// Pause waits for a time, on Go's own timers, or until ctx ends. It reports whether ctx goes on.
func Pause(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Poll returns once check, which it calls at each interval, returns nil, or else with its last failure after patience.
func Poll(ctx context.Context, interval, patience time.Duration, check func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var failure error
	for {
		err := check(limited)
		if err == nil {
			return nil
		}
		if failure == nil || limited.Err() == nil {
			failure = err
		}
		if !Pause(limited, interval) {
			return cmp.Or(context.Cause(ctx), fmt.Errorf("after %v: %w", patience, failure))
		}
	}
}

// Measures reports whether a time is in the measured window.
func (s *Schedule) Measures(at time.Duration) bool { return s.From <= at && at < s.To }

// Due returns when the nth record of a fixed-rate run is due, counting from 0.
// Producers take the records in turn. The time does not depend on when any
// earlier record was sent, so a stall counts against every record it delays.
func (s *Schedule) Due(n int64) time.Duration {
	return time.Duration(float64(n) * float64(time.Second) / s.Rate)
}

// DueBefore returns how many records of a fixed-rate run are due before a time.
func (s *Schedule) DueBefore(at time.Duration) int64 {
	// Start from an estimate, and settle its rounding by Due itself.
	n := max(int64(math.Floor(at.Seconds()*s.Rate))-1, 0)
	for s.Due(n) < at {
		n++
	}
	return n
}
