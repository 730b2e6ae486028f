//go:build !linux

package relay

import "time"

// alarm is Go's own timer, which kqueue does not round to milliseconds.
type alarm struct{}

func (*alarm) sleep(d time.Duration) { time.Sleep(d) }
func (*alarm) close()                {}
