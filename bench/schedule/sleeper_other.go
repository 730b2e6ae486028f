//go:build !linux

package schedule

import "time"

// Sleeper sleeps for short times, for one goroutine, on Go's own timers.
type Sleeper struct{}

// NewSleeper returns a sleeper, which must be closed.
func NewSleeper() (*Sleeper, error) { return &Sleeper{}, nil }

// Sleep waits for d, which must be positive.
func (*Sleeper) Sleep(d time.Duration) error {
	time.Sleep(d)
	return nil
}

// Close has nothing to free on this system.
func (*Sleeper) Close() {}
