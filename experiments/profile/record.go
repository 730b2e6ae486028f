package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// settling is how many seconds at the start of a load are left out.
const settling = 1.0

// sample is one core at one moment. Its stack is innermost first.
type sample struct {
	command string
	process int
	seconds float64
	stack   []string
}

func (s sample) within(parts ...string) bool {
	return slices.ContainsFunc(s.stack, func(frame string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(frame, part) })
	})
}

// record returns the samples that were taken under load, and the share of that time which was stolen.
func record(ctx context.Context, millrace, stored, scratch string) (samples []sample, stolen float64, err error) {
	dir, err := os.MkdirTemp(scratch, "recording-")
	if err != nil {
		return nil, 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	data := filepath.Join(dir, "perf.data")
	watching, stop := context.WithCancel(ctx)
	readings := make(chan []reading)
	go func() { readings <- watchSteal(watching) }()
	_, err = perf(ctx, "record", "-e", "cpu-clock", "-F", "999", "-a", "-g", "-k", "mono", "--no-buildid-cache", "-o", data, "--",
		millrace, "bench", "run", "--replay", stored, "--ceilings", "none", "--out", filepath.Join(dir, "run"))
	stop()
	steal := <-readings
	if err != nil {
		return nil, 0, err
	}
	script, err := perf(ctx, "script", "-i", data, "-F", "comm,pid,time,ip,sym")
	if err != nil {
		return nil, 0, err
	}
	if samples = underLoad(parse(script)); len(samples) == 0 {
		return nil, 0, errors.New("perf saw no broker that wrote for over a second: is the program stripped of its symbols?")
	}
	return samples, stolenBetween(steal, samples[0].seconds, samples[len(samples)-1].seconds), nil
}

func perf(ctx context.Context, args ...string) (string, error) {
	command := exec.CommandContext(ctx, "perf", args...)
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) } // So that the run stops its brokers.
	output, err := command.Output()
	if failed, exited := errors.AsType[*exec.ExitError](err); exited {
		return "", fmt.Errorf("perf %s failed: %s", args[0], strings.TrimSpace(string(failed.Stderr)))
	}
	if err != nil {
		return "", fmt.Errorf("install Linux's perf: %w", err)
	}
	return string(output), nil
}

// parse reads what perf script prints: "command pid seconds:", then "address symbol" lines.
func parse(script string) (samples []sample) {
	for block := range strings.SplitSeq(script, "\n\n") {
		lines := strings.Split(strings.Trim(block, "\n"), "\n")
		head := strings.Fields(lines[0])
		if len(head) < 3 {
			continue
		}
		s := sample{command: head[0]}
		s.process, _ = strconv.Atoi(head[len(head)-2])
		s.seconds, _ = strconv.ParseFloat(strings.TrimSuffix(head[len(head)-1], ":"), 64)
		for _, line := range lines[1:] {
			_, symbol, _ := strings.Cut(strings.TrimSpace(line), " ")
			s.stack = append(s.stack, strings.TrimPrefix(symbol, "github.com/millrace/millrace/"))
		}
		samples = append(samples, s)
	}
	return samples
}

// underLoad keeps the samples from just after the first write to a log until the last.
func underLoad(samples []sample) []sample {
	first, last := -1.0, -1.0
	for _, s := range samples {
		if s.within("segmentlog.(*Log).write") {
			if last = s.seconds; first < 0 {
				first = last
			}
		}
	}
	return slices.DeleteFunc(samples, func(s sample) bool { return s.seconds < first+settling || s.seconds > last })
}

// reading is the clock ticks of all cores, on perf's clock.
type reading struct{ seconds, stolen, total float64 }

func watchSteal(ctx context.Context) (readings []reading) {
	const stealColumn = 8
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		var now unix.Timespec
		stat, err := os.ReadFile("/proc/stat")
		columns := strings.Fields(string(stat))
		if err != nil || len(columns) <= stealColumn || unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) != nil {
			return nil
		}
		r := reading{seconds: float64(now.Nano()) / 1e9}
		for _, column := range columns[1 : stealColumn+1] {
			r.stolen, _ = strconv.ParseFloat(column, 64)
			r.total += r.stolen
		}
		readings = append(readings, r)
	}
	return readings
}

func stolenBetween(readings []reading, from, to float64) float64 {
	readings = slices.DeleteFunc(readings, func(r reading) bool { return r.seconds < from || r.seconds > to })
	if len(readings) < 2 {
		return 0
	}
	first, last := readings[0], readings[len(readings)-1]
	return (last.stolen - first.stolen) / (last.total - first.total)
}
