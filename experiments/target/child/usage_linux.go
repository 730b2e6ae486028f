package child

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// attributes end the child if this process is killed.
func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// ResetPeak lowers the process's peak resident memory to what is resident now.
func (c *Child) ResetPeak() error {
	const resetPeak = "5" // See proc_pid_clear_refs(5).
	if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", c.Process.Pid), []byte(resetPeak), 0); err != nil {
		return fmt.Errorf("reset the peak memory of %s: %w", c.Name, err)
	}
	return nil
}

// Usage returns what the process has used so far, and false once it has ended.
func (c *Child) Usage() (Usage, bool) {
	read := func(name string) string {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", c.Process.Pid, name))
		return string(text)
	}
	// This is the id that clock_getcpuclockid(3) gives. /proc has the same time, but in ticks of 10 ms.
	const schedulerClock = 2
	var cpu unix.Timespec
	err := unix.ClockGettime(int32(^c.Process.Pid<<3|schedulerClock), &cpu)
	status := read("status")
	peakKiB := numberAfter(status, "VmHWM:")
	if err != nil || peakKiB == 0 {
		return Usage{}, false
	}
	return Usage{
		CPU:          time.Duration(cpu.Nano()),
		RSSBytes:     numberAfter(status, "VmRSS:") << 10,
		PeakRSSBytes: peakKiB << 10,
		WrittenBytes: numberAfter(read("io"), "write_bytes:"),
	}, true
}

// numberAfter returns the number on the line that starts with label, or 0.
func numberAfter(text, label string) int64 {
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) >= 2 && fields[0] == label {
			number, _ := strconv.ParseInt(fields[1], 10, 64)
			return number
		}
	}
	return 0
}
