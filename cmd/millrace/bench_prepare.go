package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/millrace/millrace/bench/ceilings"
	"github.com/millrace/millrace/bench/machine"
	"github.com/millrace/millrace/bench/probe"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/stored"
	"github.com/millrace/millrace/bench/units"
)

// The words that --ceilings takes beside a path.
const (
	quickCeilings = "quick"
	fullCeilings  = "full"
	noCeilings    = "none"
)

// runOverhead is about what a run takes to start, finish its audit and stop.
const runOverhead = 2 * time.Second

// ceilingsTime has about how long each measurement of the ceilings takes.
var ceilingsTime = map[string]time.Duration{quickCeilings: 2 * time.Second, fullCeilings: 30 * time.Second}

// resolveCeilings settles what --ceilings means, and reads stored ones.
func (f *benchRunFlags) resolveCeilings(given func(flag string) bool) (err error) {
	switch {
	case !given("ceilings") && f.startsBrokers():
		f.ceilings = quickCeilings
	case !given("ceilings"):
		f.ceilings = noCeilings
	case f.ceilings != noCeilings && ceilingsTime[f.ceilings] == 0:
		if f.options.Ceilings, err = readCeilings(f.ceilings); err != nil {
			return fmt.Errorf("--ceilings takes quick, full, none, or stored ceilings: %w", err)
		}
	}
	return nil
}

// readCeilings takes what `bench ceilings` saved, or a run that holds ceilings,
// as a file or its folder. They must be of a machine like this one.
func readCeilings(path string) (read *ceilings.Ceilings, err error) {
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if info.IsDir() {
		if _, err := os.Stat(filepath.Join(path, ceilingsFile)); err == nil {
			path = filepath.Join(path, ceilingsFile)
		} else {
			path = resultPath(path)
		}
	}
	if run, err := stored.Read[result.Result](path, result.SchemaVersion); err == nil && run.Ceilings != nil {
		read = run.Ceilings
	} else if read, err = stored.Read[ceilings.Ceilings](path, ceilings.SchemaVersion); err != nil {
		return nil, err
	}
	if len(read.Hosts) != 1 || read.Hosts[0].Loopback.Bandwidth == nil {
		return nil, fmt.Errorf("%s does not hold the ceilings of one machine", path)
	}
	if there, here := read.Hosts[0].Machine, machine.Describe(); there.CPU != here.CPU || there.Cores != here.Cores {
		return nil, errors.New("those in " + path + " were measured on a machine with other processors")
	}
	return read, nil
}

// prepare says what the run will take, and measures the ceilings.
func (f *benchRunFlags) prepare(ctx context.Context, folder string, stderr io.Writer) (err error) {
	free := ""
	if f.startsBrokers() {
		// The default is not the temporary folder, which is often in memory.
		f.broker.Parent = cmp.Or(f.broker.Parent, folder)
		if err := os.MkdirAll(f.broker.Parent, 0o777); err != nil {
			return fmt.Errorf("--data-dir: %w", err)
		}
		disk, err := machine.DiskOf(f.broker.Parent)
		if err != nil {
			return err
		}
		free = " of the " + units.Bytes(float64(disk.FreeBytes)) + " free"
	}
	_, _ = fmt.Fprintln(stderr, f.estimate(free))
	if ceilingsTime[f.ceilings] == 0 {
		return nil
	}
	// With --bootstrap, Parent is empty and no disk is measured.
	if f.options.Ceilings, err = probe.Measure(ctx, probe.Options{Dir: f.broker.Parent, Quick: f.ceilings == quickCeilings}); err != nil {
		return fmt.Errorf("the ceilings cannot be measured (--ceilings none skips them): %w", err)
	}
	return nil
}

func (f *benchRunFlags) estimate(free string) string {
	subject, runs := "This run takes about", 1
	if f.load.FindRate {
		subject, runs = fmt.Sprintf("This search makes up to %d runs, takes up to", f.searchRuns), f.searchRuns
	}
	total := time.Duration(runs)*(f.load.ExpectedTime()+runOverhead) + ceilingsTime[f.ceilings]
	expected, limit := f.load.ExpectedBytes(), float64(f.options.MaxDataBytes)
	text := fmt.Sprintf("%s %s, and stores up to about %s%s.", subject, units.About(total), units.Bytes(math.Min(expected, limit)), free)
	if f.load.Backlog > 0 {
		text += " With a backlog the drain is what is measured: the warm-up and the duration are not used."
	}
	if expected > limit {
		text += " Its retention allows more, so it may reach --max-data and fail."
	} else if written := f.unretainedBytes(); !f.startsBrokers() && written > expected {
		text += " That counts on retention, which a cluster runs only every 5 minutes by default: until then it may store up to " +
			units.Bytes(math.Min(written, limit)) + "."
	}
	return text
}

// unretainedBytes returns about what a run stores if no segment is deleted.
func (f *benchRunFlags) unretainedBytes() float64 {
	load := f.load
	load.RetainBytes, load.TopicSettings = 0, nil
	return load.ExpectedBytes()
}
