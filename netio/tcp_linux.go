package netio

import (
	"time"

	"golang.org/x/sys/unix"
)

// cork holds back partial packets while it is on. It is only a hint.
func cork(socket int, on bool) {
	value := 0
	if on {
		value = 1
	}
	_ = unix.SetsockoptInt(socket, unix.IPPROTO_TCP, unix.TCP_CORK, value)
}

// roundTrip is the kernel's estimate, up to a second.
func roundTrip(socket int) time.Duration {
	info, err := unix.GetsockoptTCPInfo(socket, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil {
		return 0
	}
	return min(time.Duration(info.Rtt)*time.Microsecond, time.Second)
}
