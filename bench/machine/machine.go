// Package machine describes the computer and the build that made a
// measurement, without naming the host, the user or any path.
//
// It is internal to Millrace and not offered as API.
package machine

import (
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// Machine is the computer that this process runs on. What the system does not
// tell is left empty.
type Machine struct {
	OS          string `json:"os"`
	Kernel      string `json:"kernel,omitempty"`
	Arch        string `json:"arch"`
	CPU         string `json:"cpu,omitempty"`
	Cores       int    `json:"cores"` // logical, that this process may use
	MemoryBytes int64  `json:"memory_bytes,omitempty"`
	// CPUQuota is the cores' worth of time that a container allows, if it has a limit.
	CPUQuota float64 `json:"cpu_quota,omitempty"`
}

// UsableCores returns the most CPU seconds that can be spent in a second.
func (m Machine) UsableCores() float64 {
	if m.CPUQuota > 0 {
		return min(m.CPUQuota, float64(m.Cores))
	}
	return float64(m.Cores)
}

// Describe returns the machine that this process runs on.
func Describe() Machine {
	described := Machine{OS: runtime.GOOS, Arch: runtime.GOARCH, Cores: runtime.NumCPU(), CPU: cpuModel(), MemoryBytes: memoryBytes()}
	described.CPUQuota = cpuQuota()
	var names unix.Utsname
	if unix.Uname(&names) == nil {
		described.Kernel = unix.ByteSliceToString(names.Release[:])
	}
	return described
}

// OwnCPU returns the user and system time that this process has used.
func OwnCPU() time.Duration {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // It fails only on a bad argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BusyCPU returns the time that the cores which this process may use have spent
// on any work since the system started, the kernel's own included, and the time
// that a hypervisor kept from them. It reports false where the system does not
// tell, and under a CPU quota, where most of that work is other containers'.
func BusyCPU() (time.Duration, bool) { return busyCPU() }

// Disk is the file system that holds a folder.
type Disk struct {
	FileSystem string
	FreeBytes  int64 // for an unprivileged user
}

// DiskOf returns the file system that holds dir.
func DiskOf(dir string) (Disk, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return Disk{}, fmt.Errorf("free space of %s: %w", dir, err)
	}
	return Disk{fileSystemName(&stat), int64(stat.Bavail * uint64(stat.Bsize))}, nil
}

// InMemory reports whether the file system is known to be on no disk.
func (d Disk) InMemory() bool { return d.FileSystem == "tmpfs" || d.FileSystem == "ramfs" }
