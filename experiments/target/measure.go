package target

import (
	"cmp"
	"context"
	"fmt"

	"github.com/millrace/millrace/bench/machine"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/runner"
	"github.com/millrace/millrace/bench/workload"
)

// diskReserve is the free space that a run leaves alone. It covers what a fast
// disk takes between two looks at the data folder.
const diskReserve = 500e6

// Measure starts brokers, by default one for each replica, runs a workload on
// them, stops them and deletes their data. It sets the options that say where
// they are, and lowers MaxDataBytes to what the disk has room for. It returns
// as runner.Run does.
func Measure(ctx context.Context, config Config, load workload.Workload, options runner.Options) (*result.Result, error) {
	disk, err := machine.DiskOf(config.Parent)
	if err != nil {
		return nil, err
	}
	limit := cmp.Or(options.MaxDataBytes, runner.DefaultMaxDataBytes)
	if need := min(expectedBytes(&load), float64(limit)) + diskReserve; float64(disk.FreeBytes) < need {
		return nil, fmt.Errorf("the run needs %.1f GB of free disk in %s, which has %.1f GB",
			need/1e9, config.Parent, float64(disk.FreeBytes)/1e9)
	}
	options.MaxDataBytes = min(limit, disk.FreeBytes-diskReserve)

	config.Brokers = cmp.Or(config.Brokers, load.Replicas)
	cluster, err := Start(ctx, config)
	if err != nil {
		return nil, err
	}
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	options.Bootstrap, options.MetricsURLs, options.Processes = nil, nil, cluster
	for _, broker := range cluster.Brokers {
		options.Bootstrap, options.MetricsURLs = append(options.Bootstrap, broker.Address), append(options.MetricsURLs, broker.MetricsURL)
		go func() {
			select {
			case <-broker.exited:
				abort(fmt.Errorf("%s died: %w", broker.name(), broker.ExitReason()))
			case <-ctx.Done():
			}
		}()
	}
	options.Label = cmp.Or(options.Label, "Millrace")
	options.KeepTopic = true // It goes with the data folder.
	measured, err := runner.Run(ctx, load, options)
	return measured, cmp.Or(err, cluster.Stop())
}

// expectedBytes estimates the most that a run stores: for each replica, what it
// retains, and as much again for open segments and the time between retention checks.
func expectedBytes(load *workload.Workload) float64 {
	expected := 2 * float64(load.RetainBytes)
	if load.Rate > 0 {
		total := load.Rate * (load.Warmup + load.Duration).Seconds() * float64(load.RecordSize)
		expected = min(expected, 2*total)
	}
	return expected * float64(load.Replicas)
}
