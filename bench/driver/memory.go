package driver

import (
	"fmt"
	"os"
)

// ownRSS returns this process's resident memory, or 0 on a system without /proc.
// The kernel's own peak would not do, since a process lives through many runs.
func ownRSS() int64 {
	text, _ := os.ReadFile("/proc/self/statm")
	var size, resident int64
	if _, err := fmt.Sscan(string(text), &size, &resident); err != nil {
		return 0
	}
	return resident * int64(os.Getpagesize())
}
