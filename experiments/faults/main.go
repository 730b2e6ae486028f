// Command faults runs seeded fault runs against Millrace, and exits with 1 if any
// shows an anomaly. docs/faults.md is its manual.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/experiments/faults/machine"
	"github.com/millrace/millrace/experiments/faults/trial"
)

// runsPerCore leaves the cores some idle time. A run mostly waits.
const runsPerCore = 5

type options struct {
	first                  uint64
	runs, repeat, parallel int
	out                    string
	keep, debug            bool
}

func main() {
	machine.Main()
	var o options
	flag.IntVar(&o.runs, "runs", 1, "how many consecutive seeds to run")
	flag.Uint64Var(&o.first, "seed", 1, "the first seed")
	flag.IntVar(&o.repeat, "repeat", 1, "how many times to run each seed")
	flag.IntVar(&o.parallel, "parallel", min(runsPerCore*runtime.GOMAXPROCS(0), 32), "the most runs that go on at once")
	flag.StringVar(&o.out, "out", "millrace-runs/faults", "where a failing run is saved")
	flag.BoolVar(&o.keep, "keep", false, "save the runs that pass too")
	flag.BoolVar(&o.debug, "debug", false, "have the brokers log every detail")
	flag.Parse()
	if flag.NArg() > 0 || min(o.runs, o.repeat, o.parallel) < 1 {
		fmt.Fprintln(os.Stderr, "faults takes only flags, and -runs, -repeat and -parallel must be at least 1")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o, os.Stdout)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "faults:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, output io.Writer) error {
	began, totals := time.Now(), newTally(output)
	work, ctx := errgroup.WithContext(ctx)
	places := make(chan struct{}, o.parallel)
	for i := 0; i < o.runs*o.repeat && ctx.Err() == nil; i++ {
		spec := trial.NewSpec(o.first + uint64(i%o.runs))
		if o.debug {
			spec.LogLevel = slog.LevelDebug
		}
		places <- struct{}{}
		awaitRoom(ctx, func() int { return len(places) - 1 })
		work.Go(func() error {
			defer func() { <-places }()
			result, err := trial.Run(ctx, spec)
			if err != nil {
				return fmt.Errorf("seed %d: %w", spec.Seed, err)
			}
			var folder string
			if o.keep || len(result.Anomalies) > 0 {
				folder, err = result.Save(o.out)
			}
			totals.add(result, folder)
			return err
		})
	}
	err := work.Wait()
	totals.print(time.Since(began))
	return errors.Join(err, totals.verdict(o.runs))
}
