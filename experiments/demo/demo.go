// Package demo is the first experiment a newcomer runs: sync and async
// producers at each acks, on one broker and on three, and whether this machine
// does a million messages a second.
//
// It is internal to Millrace and not offered as API.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/millrace/millrace/bench/clientprops"
	"github.com/millrace/millrace/bench/machine"
	"github.com/millrace/millrace/bench/report"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/runner"
	"github.com/millrace/millrace/bench/units"
	"github.com/millrace/millrace/bench/workload"
	"github.com/millrace/millrace/experiments/target"
)

const (
	// DefaultDuration is the measured time of each async run.
	DefaultDuration = 6 * time.Second
	// A sync run is steady from its first record, and gets this fraction of the time.
	syncDivisor = 3

	clusterSize = 3

	// The demo promises to store under diskBudget. Retention holds it far
	// below, and a run is stopped at stopAtBytes, which leaves room for what
	// is written between two looks at the folder.
	diskBudget  = 2e9
	stopAtBytes = 1.6e9
	retainBytes = 768 << 20 // over all replicas
)

// Options say where and for how long the demo runs.
type Options struct {
	Dir        string // an existing folder, for the results and, meanwhile, the data
	Duration   time.Duration
	Executable string // the millrace command; empty means this process's own
	Progress   io.Writer
}

// cell is one run of the demo.
type cell struct {
	brokers  int // each with a replica of every partition
	producer clientprops.ProducerType
	acks     clientprops.Acks
}

func (c cell) name() string {
	return fmt.Sprintf("%s, %s, acks=%s", units.Plural(c.brokers, "broker"), c.producer, c.acks)
}

func (c cell) folder() string {
	folder := fmt.Sprintf("%s-acks-%s", c.producer, c.acks)
	if c.brokers > 1 {
		folder += fmt.Sprintf("-%d-brokers", c.brokers)
	}
	return folder
}

// cells differ in nothing else: idempotence is off in all.
var cells = slices.Concat(cellsOn(1), cellsOn(clusterSize))

func cellsOn(brokers int) (cells []cell) {
	for _, producer := range []clientprops.ProducerType{clientprops.Sync, clientprops.Async} {
		for _, acks := range []clientprops.Acks{clientprops.AcksNone, clientprops.AcksLeader, clientprops.AcksAll} {
			cells = append(cells, cell{brokers, producer, acks})
		}
	}
	return cells
}

func (c cell) workload(duration time.Duration) workload.Workload {
	load := workload.Default()
	if c.producer == clientprops.Sync {
		duration = max(duration/syncDivisor, workload.MinDuration)
	}
	load.Duration, load.Warmup = duration, duration/6
	load.Replicas, load.RetainBytes = c.brokers, int64(retainBytes/c.brokers)
	load.Properties = []workload.Setting{{Name: "producer.type", Value: string(c.producer)}, {Name: "acks", Value: string(c.acks)}}
	return load
}

// run is a cell that was measured, perhaps only in part.
type run struct {
	cell
	*result.Result
}

// Run measures every cell, each on new brokers so that none inherits
// another's backlog, and writes their run folders, summary.json and
// report.html. It stops at the first failure, and then returns the summary of
// what it has, if anything, beside the error.
func Run(ctx context.Context, options Options) (*Summary, error) {
	disk, err := machine.DiskOf(options.Dir)
	if err != nil {
		return nil, err
	}
	if need := diskBudget * 1.25; float64(disk.FreeBytes) < need {
		return nil, fmt.Errorf("the demo needs %.1f GB of free disk in %s, which has %.1f GB; choose another folder with --out",
			need/1e9, options.Dir, float64(disk.FreeBytes)/1e9)
	}

	var runs []run
	var failure error
	for i, cell := range cells {
		measured, err := measure(ctx, options, cell, fmt.Sprintf("[%d/%d] %s: ", i+1, len(cells), cell.name()))
		if measured != nil {
			runs = append(runs, run{cell, measured})
			err = errors.Join(err, report.WriteRun(filepath.Join(options.Dir, cell.folder()), measured))
		}
		if err != nil {
			failure = fmt.Errorf("%s: %w", cell.name(), err)
			break
		}
	}
	if len(runs) == 0 {
		return nil, failure
	}
	summary := summarize(runs)
	return summary, errors.Join(failure, summary.write(options.Dir))
}

func measure(ctx context.Context, options Options, cell cell, prefix string) (*result.Result, error) {
	progress := report.NewProgressLine(options.Progress, prefix)
	defer progress.Clear()
	broker := target.Spec{
		Executable: options.Executable, Parent: options.Dir,
		// A fast disk takes a gigabyte in the usual second between checks.
		Settings: map[string]string{"log.retention.check.interval.ms": "250"},
	}
	return target.Measure(ctx, broker, cell.workload(options.Duration), runner.Options{MaxDataBytes: stopAtBytes, Progress: progress.Show})
}
