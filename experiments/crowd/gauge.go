package main

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/bench/units"
)

const (
	sampleInterval = 500 * time.Millisecond
	established    = "01"
)

// sample is what the kernel says that the broker has.
type sample struct {
	connections      int
	resident, queued int64
}

// readSockets adds up the lines of /proc/net/tcp whose local end is a port. Sockets that
// the broker has closed count too, while the kernel still holds their bytes.
func readSockets(table string, port uint16) (s sample) {
	local := fmt.Sprintf(":%04X", port)
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		if len(fields) < 5 || !strings.HasSuffix(fields[1], local) {
			continue
		}
		if fields[3] == established {
			s.connections++
		}
		for queue := range strings.SplitSeq(fields[4], ":") {
			bytes, _ := strconv.ParseInt(queue, 16, 64)
			s.queued += bytes
		}
	}
	return s
}

func takeSample(pid int, address string) (s sample, err error) {
	table, err := os.ReadFile("/proc/net/tcp")
	if err != nil {
		return s, err
	}
	memory, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	if err != nil {
		return s, err
	}
	s = readSockets(string(table), netip.MustParseAddrPort(address).Port())
	_, err = fmt.Sscan(string(memory), new(int64), &s.resident)
	s.resident *= int64(os.Getpagesize())
	return s, err
}

// watch samples until ctx ends or the cap is passed.
func watch(ctx context.Context, pid int, address string, capBytes int64) (samples []sample, err error) {
	for ctx.Err() == nil {
		s, err := takeSample(pid, address)
		if err != nil {
			return samples, err
		}
		if ctx.Err() != nil {
			break // The crowd was leaving.
		}
		if samples = append(samples, s); s.resident+s.queued > capBytes {
			return samples, fmt.Errorf("the broker passed the cap, with %s resident and %s in its sockets", units.Bytes(float64(s.resident)), units.Bytes(float64(s.queued)))
		}
		time.Sleep(sampleInterval)
	}
	return samples, nil
}
