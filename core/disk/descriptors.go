package disk

import (
	"errors"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// keptDescriptors, or an eighth of the limit if that is less, are not given to new
// clients and replicas. They are for the Raft store, flushes, peers and reads.
const keptDescriptors = 256

// ErrDescriptorsScarce refuses work that would take descriptors which the broker needs to go on.
var ErrDescriptorsScarce = errors.New("the process is near its limit on open files: raise ulimit -n")

// OutOfDescriptors tells whether an operation failed, having done nothing, for want of a descriptor.
func OutOfDescriptors(err error) bool {
	return errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE)
}

// DescriptorsScarce tells whether to refuse a new client or replica.
func DescriptorsScarce() bool {
	free, kept := spareDescriptors()
	return free < kept
}

// DescriptorsCritical tells whether even a read must not hold one more, so that the last are left for writes.
func DescriptorsCritical() bool {
	free, kept := spareDescriptors()
	return free < kept/4
}

// DescriptorCeiling is the first number that a connected client must not take for itself. A new
// descriptor gets the lowest free number, so whoever keeps below this leaves half of those that are kept.
func DescriptorCeiling() int {
	limit := DescriptorLimit()
	return limit - keptOf(limit)/2
}

// DescriptorLimit asks each time, since an operator can change the limit of a running process.
func DescriptorLimit() int {
	var limits unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limits) != nil {
		return math.MaxInt32
	}
	return int(min(limits.Cur, math.MaxInt32))
}

func keptOf(limit int) int { return min(keptDescriptors, limit/8) }

func spareDescriptors() (free, kept int) {
	limit := DescriptorLimit()
	return limit - usedDescriptors(limit), keptOf(limit)
}

func usedDescriptors(limit int) int {
	// Since Linux 6.2 this folder's size is the count.
	if info, err := os.Stat("/proc/self/fd"); err == nil && info.Size() > 0 {
		return int(info.Size())
	}
	// A new descriptor gets the lowest free number, so at least that many are in use.
	probe, err := unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if OutOfDescriptors(err) {
		return limit
	}
	if err != nil {
		return 0
	}
	_ = unix.Close(probe)
	return probe
}
