package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/runner"
	"github.com/millrace/millrace/bench/workload"
)

// diskReserve is the free space that a run leaves alone. It covers what a fast
// disk takes between two looks at the data folder.
const diskReserve = 500e6

// ErrUnusable marks an error of MeasureOn after which the target can make no
// more runs. Stop it, and Open another.
var ErrUnusable = errors.New("the brokers are not fit for another run")

// Measure opens a target, by default with a broker for each replica, makes one
// run on it as MeasureOn does, and stops it.
func Measure(ctx context.Context, spec Spec, load workload.Workload, options runner.Options) (*result.Result, error) {
	spec.Brokers = cmp.Or(spec.Brokers, load.Replicas)
	running, err := Open(ctx, spec)
	if err != nil {
		return nil, err
	}
	if spec.Kind != External {
		options.KeepTopic = true // It goes with the data folder.
	}
	measured, err := run(ctx, running, load, options)
	return measured, cmp.Or(err, running.Stop())
}

// MeasureOn makes one of many runs on a target. It sets the options that say
// where the brokers are, checks the free disk, resets peak memory, and fails the
// run if a broker dies unasked. Afterwards it undoes the run's faults, deletes
// every topic of brokers that were started, and waits until their data has left
// the disk. It returns as runner.Run does, or with ErrUnusable.
func MeasureOn(ctx context.Context, running Running, load workload.Workload, options runner.Options) (*result.Result, error) {
	if running.Kind() == External {
		return run(ctx, running, load, options)
	}
	if err := tidy(ctx, running); err != nil {
		return nil, err
	}
	options.KeepTopic = true // The runner would ask brokers that may be down. tidy restores them first.
	measured, err := run(ctx, running, load, options)
	if ctx.Err() != nil {
		return measured, err
	}
	return measured, errors.Join(err, tidy(ctx, running))
}

// tidy leaves every broker running, in the cluster and without topics.
func tidy(ctx context.Context, running Running) error {
	watched, done := watch(ctx, running)
	defer done()
	for _, step := range []func(context.Context) error{
		running.Restore,
		func(ctx context.Context) error { return AwaitBrokers(ctx, running) },
		func(ctx context.Context) error { return deleteTopics(ctx, running) },
		running.AwaitEmpty,
	} {
		if err := step(watched); err != nil {
			return cmp.Or(context.Cause(ctx), fmt.Errorf("%w: %w", ErrUnusable, err))
		}
	}
	return nil
}

// watch returns a context that ends, with the reason, if a broker dies unasked.
func watch(ctx context.Context, running Running) (watched context.Context, done func()) {
	watched, abort := context.WithCancelCause(ctx)
	go func() {
		if err := running.Watch(watched); err != nil {
			abort(err)
		}
	}()
	return watched, func() { abort(nil) }
}

var labels = map[Kind]string{Millrace: "Millrace", Kafka: "Apache Kafka"}

func run(ctx context.Context, running Running, load workload.Workload, options runner.Options) (*result.Result, error) {
	options.Bootstrap, options.MetricsURLs, options.Processes = running.Bootstrap(), running.MetricsURLs(), nil
	if running.Kind() == External {
		return runner.Run(ctx, load, options)
	}
	if err := admit(&load, running); err != nil {
		return nil, err
	}
	options.Processes, options.Label = running, cmp.Or(options.Label, labels[running.Kind()])
	options.MaxDataBytes = cmp.Or(options.MaxDataBytes, runner.DefaultMaxDataBytes)
	if free := running.FreeBytes(); free > 0 {
		if need := min(load.ExpectedBytes(), float64(options.MaxDataBytes)) + diskReserve; float64(free) <= need {
			return nil, fmt.Errorf("the run needs %.1f GB of free disk for the brokers' data, and there are %.1f GB", need/1e9, float64(free)/1e9)
		}
		options.MaxDataBytes = min(options.MaxDataBytes, free-diskReserve)
	}
	ctx, done := watch(ctx, running)
	defer done()
	if err := running.ResetPeaks(); err != nil {
		return nil, err
	}
	return runner.Run(ctx, load, options)
}
