package schedule

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Sleeper sleeps for short times precisely, for one goroutine. On Linux an
// idle Go program's timers fire up to a millisecond late, which would be
// charged to the broker; a timerfd in Go's poller is on time, and holds no
// thread.
type Sleeper struct {
	timer    *os.File
	fd       int
	expiries [8]byte
}

// NewSleeper returns a sleeper, which must be closed.
func NewSleeper() (*Sleeper, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("create a timer: %w", err)
	}
	return &Sleeper{timer: os.NewFile(uintptr(fd), "timerfd"), fd: fd}, nil
}

// Sleep waits for d, which must be positive.
func (s *Sleeper) Sleep(d time.Duration) error {
	if err := unix.TimerfdSettime(s.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil); err != nil {
		return fmt.Errorf("set a timer: %w", err)
	}
	_, err := s.timer.Read(s.expiries[:])
	return err
}

// Close frees the timer.
func (s *Sleeper) Close() { _ = s.timer.Close() }
