// Command instrument checks the benchmark itself, where that takes a measurement.
// Run it from the repository, on an idle machine:
//
//	go run ./experiments/instrument agreement [flags]
//	go run ./experiments/instrument memory [flags]
//
// The first sets our throughput figure beside that of Kafka's ProducerPerformance
// on one broker. The second follows the harness's memory through a long run. The
// package's tests are the checks that need no measurement: a paused broker, a
// proxy that tampers with records, and the size of what a run retains.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/millrace/millrace/bench/machine"
	"github.com/millrace/millrace/bench/units"
	"github.com/millrace/millrace/bench/workload"
	"github.com/millrace/millrace/experiments/target"
)

var drivers = []string{"client", "raw"}

type options struct {
	spec     target.Spec
	duration time.Duration
	repeats  int
}

func main() {
	check, o, err := parse(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "instrument:", err)
		os.Exit(2)
	}
	debug.SetGCPercent(400) // as in `millrace bench run`
	if err := run(check, o); err != nil {
		fmt.Fprintln(os.Stderr, "instrument:", err)
		os.Exit(1)
	}
}

type check func(context.Context, target.Running, options) error

func parse(args []string) (chosen check, o options, err error) {
	if len(args) == 0 || args[0] != "agreement" && args[0] != "memory" {
		return nil, o, errors.New("say agreement or memory, and then any flags")
	}
	flags := flag.NewFlagSet("instrument "+args[0], flag.ExitOnError)
	chosen, kind, duration := check(followMemory), target.Millrace, time.Minute
	if o.repeats = 1; args[0] == "agreement" {
		chosen, kind, duration = compareTools, target.Kafka, 2*time.Second
		flags.IntVar(&o.repeats, "repeats", 2, "how often to measure each figure")
	}
	flags.StringVar((*string)(&o.spec.Kind), "broker", string(kind), "the `kind` of broker to start: kafka or millrace")
	flags.DurationVar(&o.duration, "duration", duration, "how long to measure each run")
	flags.StringVar(&o.spec.Parent, "dir", ".", "the `folder` in which to keep data meanwhile, which chooses the disk")
	flags.StringVar(&o.spec.Executable, "millrace", "millrace", "the millrace `command`")
	_ = flags.Parse(args[1:]) // It exits on an error.
	switch {
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case o.spec.Kind != target.Kafka && o.spec.Kind != target.Millrace:
		err = fmt.Errorf("-broker must be kafka or millrace, not %q", o.spec.Kind)
	case o.duration < time.Second || o.duration > workload.MaxDuration || o.repeats < 1:
		err = fmt.Errorf("-duration must be from 1s to %v, and -repeats at least 1", workload.MaxDuration)
	}
	return chosen, o, err
}

func run(check check, o options) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if o.spec.Kind != target.Millrace {
		o.spec.Executable = ""
	} else if o.spec.Executable, err = exec.LookPath(o.spec.Executable); err != nil {
		return fmt.Errorf("%w: run `go install ./cmd/millrace`, or give -millrace", err)
	}
	broker, err := target.Open(ctx, o.spec)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, broker.Stop()) }()
	host := machine.Describe()
	fmt.Printf("%s, %s. One %s broker and the clients share them, over loopback.\n", host.CPU, units.Plural(host.Cores, "core"), o.spec.Kind)
	if err = check(ctx, broker, o); ctx.Err() != nil {
		return errors.New("interrupted")
	}
	return err
}

// settings reads client properties that are written as KEY=VALUE.
func settings(pairs ...string) (all []workload.Setting) {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		all = append(all, workload.Setting{Name: name, Value: value})
	}
	return all
}
