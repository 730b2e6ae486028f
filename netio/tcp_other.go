//go:build !linux

package netio

import "time"

// cork does nothing, since clearing TCP_NOPUSH on macOS does not send what it held.
func cork(int, bool) {}

// roundTrip is a guess that suits a local network.
func roundTrip(int) time.Duration { return 10 * time.Millisecond }
