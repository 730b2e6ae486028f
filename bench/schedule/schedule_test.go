package schedule

import (
	"testing"
	"time"
)

func TestDueBeforeAgreesWithDue(t *testing.T) {
	for _, rate := range []float64{0.3, 1, 3, 1000, 333_333, 1e9} {
		for _, at := range []time.Duration{1, time.Second, 1300 * time.Millisecond, 48 * time.Hour} {
			plan := Schedule{Rate: rate}
			if n := plan.DueBefore(at); plan.Due(n) < at || plan.Due(n-1) >= at {
				t.Errorf("rate %v: %d due before %v, but the last is due at %v and the next at %v", rate, n, at, plan.Due(n-1), plan.Due(n))
			}
		}
	}
}

func TestSleeperNeverWakesEarly(t *testing.T) {
	sleeper, err := NewSleeper()
	if err != nil {
		t.Fatal(err)
	}
	defer sleeper.Close()
	for _, d := range []time.Duration{1, 50 * time.Microsecond, 5 * time.Millisecond} {
		began := time.Now()
		if err := sleeper.Sleep(d); err != nil || time.Since(began) < d {
			t.Errorf("slept %v of %v: %v", time.Since(began), d, err)
		}
	}
}
