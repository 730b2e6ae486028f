package machine

import (
	"time"

	"golang.org/x/sys/unix"
)

func cpuModel() string {
	model, _ := unix.Sysctl("machdep.cpu.brand_string")
	return model
}

func memoryBytes() int64 {
	size, _ := unix.SysctlUint64("hw.memsize")
	return int64(size)
}

func fileSystemName(stat *unix.Statfs_t) string { return unix.ByteSliceToString(stat.Fstypename[:]) }

func cpuQuota() float64 { return 0 }

func busyCPU() (time.Duration, bool) { return 0, false }
