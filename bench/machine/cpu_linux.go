package machine

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// tick is the unit of /proc/stat, which Linux fixes for every program.
const tick = 10 * time.Millisecond

// cpuQuota reads the limit of the cgroup that a container sees as its root.
func cpuQuota() float64 {
	limit, _ := os.ReadFile("/sys/fs/cgroup/cpu.max")
	return parseQuota(string(limit))
}

func parseQuota(limit string) float64 {
	var allowed, period float64
	if _, err := fmt.Sscan(limit, &allowed, &period); err != nil || period <= 0 {
		return 0 // No limit reads "max".
	}
	return allowed / period
}

func busyCPU() (time.Duration, bool) {
	var usable unix.CPUSet
	stat, err := os.ReadFile("/proc/stat")
	if err != nil || unix.SchedGetaffinity(0, &usable) != nil || cpuQuota() > 0 {
		return 0, false
	}
	busy := parseBusy(string(stat), usable.IsSet)
	return busy, busy > 0
}

func parseBusy(stat string, usable func(core int) bool) (busy time.Duration) {
	for line := range strings.Lines(stat) {
		if strings.HasPrefix(line, "cpu ") { // the sum over all cores
			continue
		}
		var core int
		var user, nice, system, idle, waiting, interrupts, softInterrupts, stolen int64
		_, err := fmt.Sscanf(line, "cpu%d %d %d %d %d %d %d %d %d",
			&core, &user, &nice, &system, &idle, &waiting, &interrupts, &softInterrupts, &stolen)
		if err == nil && usable(core) {
			busy += time.Duration(user+nice+system+interrupts+softInterrupts+stolen) * tick
		}
	}
	return busy
}
