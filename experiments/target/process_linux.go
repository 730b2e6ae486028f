package target

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/millrace/millrace/bench/runner"
)

// clockTick is the unit of times in /proc, which is the same on every Linux.
const clockTick = 10 * time.Millisecond

// childAttributes keep Ctrl-C from reaching the broker before its clients
// have stopped, and end it if this process is killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// Usage returns what the process has used so far, and false once it has ended.
func (b *Broker) Usage() (runner.Usage, bool) {
	read := func(name string) string {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", b.Process.Pid, name))
		return string(text)
	}
	// The fields are counted from after the command's name, which may hold spaces.
	const userTime, systemTime = 11, 12
	stat := read("stat")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	status := read("status")
	peakKiB := numberAfter(status, "VmHWM:")
	if len(fields) <= systemTime || peakKiB == 0 {
		return runner.Usage{}, false
	}
	user, _ := strconv.ParseInt(fields[userTime], 10, 64)
	system, _ := strconv.ParseInt(fields[systemTime], 10, 64)
	return runner.Usage{
		CPU:          time.Duration(user+system) * clockTick,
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
