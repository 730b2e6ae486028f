package relay

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// alarm sleeps for less than a millisecond. Go's timers cannot on Linux, where
// an idle process waits in whole milliseconds, which would double a delay of 1 ms.
// The zero value is ready, for one goroutine.
type alarm struct {
	fd   int
	file *os.File
}

func (a *alarm) sleep(d time.Duration) {
	until := time.Now().Add(d)
	if a.file == nil {
		if fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC); err == nil {
			a.fd, a.file = fd, os.NewFile(uintptr(fd), "timer")
		}
	}
	if a.file != nil && unix.TimerfdSettime(a.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil) == nil {
		var expirations [8]byte
		_, _ = a.file.Read(expirations[:])
	}
	time.Sleep(time.Until(until)) // Nothing is left unless the timer failed.
}

func (a *alarm) close() {
	if a.file != nil {
		_ = a.file.Close()
	}
}
