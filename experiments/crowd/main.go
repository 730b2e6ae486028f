// Command crowd shows that a broker under a memory cap goes on serving a
// well-behaved client among thousands of connections that stall or never read.
// Run it from the repository, on Linux:
//
//	go run ./experiments/crowd [flags]
//
// The kernel holds the broker's own memory to the cap, as RLIMIT_DATA. A container
// would also be charged for the broker's sockets, so their queues are sampled and
// added to its resident memory. It exits 1 if that sum passes the cap, if the broker
// ends, or if the good client loses a record or waits longer than -patience for one.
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
	"syscall"
	"time"

	"github.com/millrace/millrace/bench/units"
)

type options struct {
	connections        int
	capBytes           int64
	tls                bool
	duration, patience time.Duration
	dir, executable    string
}

func main() {
	o := options{capBytes: 1 << 30}
	flag.IntVar(&o.connections, "connections", 5000, "how many connections misbehave")
	flag.Func("cap", "the broker's memory in `bytes` (default 1GiB)", func(text string) (err error) {
		o.capBytes, err = units.ParseBytes(text)
		return err
	})
	flag.BoolVar(&o.tls, "tls", false, "connect by TLS")
	flag.DurationVar(&o.duration, "duration", 20*time.Second, "how long the good client works among the crowd")
	flag.DurationVar(&o.patience, "patience", 10*time.Second, "how long one record may take to be written and read back")
	flag.StringVar(&o.dir, "dir", ".", "the `folder` in which to keep data meanwhile")
	flag.StringVar(&o.executable, "millrace", "", "the millrace `command` (default: build it)")
	flag.Parse()
	if flag.NArg() > 0 || o.connections < 0 || o.capBytes <= 0 || o.duration <= 0 || o.patience <= 0 {
		fmt.Fprintln(os.Stderr, "crowd: it takes only flags, with positive values")
		os.Exit(2)
	}
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "crowd:", err)
		os.Exit(1)
	}
}

func run(o options) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if o.dir, err = os.MkdirTemp(o.dir, "crowd-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(o.dir)) }()
	if o.executable == "" {
		o.executable = filepath.Join(o.dir, "millrace")
		build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-o", o.executable, "github.com/millrace/millrace/cmd/millrace")
		// As a release is built. With C's threads, RLIMIT_DATA would count 8 MiB of untouched stack for each.
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("build millrace: %w\n%s", err, output)
		}
	}
	return trial(ctx, o)
}
