// Command commits measures how many offset commits a second three brokers
// acknowledge, from consumers that commit synchronously after every poll. Run it
// from the repository, on an idle machine:
//
//	go run ./experiments/commits [flags]
//
// Every group reads one topic, with a partition for each of its members. A
// producer keeps just ahead of them, in batches, and a poll returns one record,
// so commits set the pace. It exits 1 if a commit fails, or if the offsets that
// the brokers hold at the end are not the last acknowledged ones.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/millrace/millrace/experiments/target"
)

const brokerCount = 3

type options struct {
	consumers, groups, batch int
	warmup, duration         time.Duration
	dir, executable, driver  string
}

func main() {
	var o options
	flag.IntVar(&o.consumers, "consumers", 100, "how many consumers there are in all")
	flag.IntVar(&o.groups, "groups", 1, "how many groups they form, of equal size")
	flag.IntVar(&o.batch, "batch", 100, "how many records a partition is given at a time")
	flag.StringVar(&o.driver, "driver", clientDriver, "what sends the commits: client is franz-go, and raw a bare connection for each consumer")
	flag.DurationVar(&o.warmup, "warmup", 2*time.Second, "how long to run before measuring")
	flag.DurationVar(&o.duration, "duration", 15*time.Second, "how long to measure")
	flag.StringVar(&o.dir, "dir", ".", "the `folder` in which to keep data meanwhile, which chooses the disk")
	flag.StringVar(&o.executable, "millrace", "", "the millrace `command` (default: build it)")
	flag.Parse()
	if flag.NArg() > 0 || o.groups < 1 || o.batch < 1 || o.consumers < 1 || o.consumers%o.groups != 0 || o.duration <= 0 || o.driver != clientDriver && o.driver != rawDriver {
		fmt.Fprintln(os.Stderr, "commits: it takes only flags: a positive -duration and -batch, -consumers that are a multiple of -groups, and -driver client or raw")
		os.Exit(2)
	}
	// The clients share the processors with the brokers, so they spend memory to save collections.
	debug.SetGCPercent(800)
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "commits:", err)
		os.Exit(1)
	}
}

func run(o options) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp(o.dir, "commit-figures-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if o.executable == "" {
		o.executable = filepath.Join(dir, "millrace")
		build := exec.CommandContext(ctx, "go", "build", "-o", o.executable, "github.com/millrace/millrace/cmd/millrace")
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("build millrace: %w\n%s", err, output)
		}
	}
	cluster, err := target.Open(ctx, target.Spec{Executable: o.executable, Parent: dir, Brokers: brokerCount})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()
	measured, err := measure(ctx, cluster, o)
	if err != nil {
		return err
	}
	return measured.print(o)
}
