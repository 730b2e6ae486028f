// Command cluster measures Millrace clusters of real processes on this machine:
// failover, rolling restarts, many partitions, restart time and growth. Run it
// from the repository, on an idle machine:
//
//	go run ./experiments/cluster [-repeats N] [-dir DIR] [NAME...]
//
// It exits 1 if a cluster misbehaves or a figure misses its goal. The tests
// beside it check the same clusters for correctness alone, and never for speed.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/millrace/millrace/bench/machine"
	"github.com/millrace/millrace/bench/units"
)

// check is one selectable measurement.
type check struct {
	name, what string
	measure    func(*trial)
}

var checks = []check{
	{"kill", "from kill -9 of a leader until another broker takes a write", measureKill},
	{"pause", "from SIGSTOP of a leader until another broker takes a write", measurePause},
	{"partition", "from cutting a leader off from its peers until another broker takes a write", measurePartition},
	{"rolling", "a default client in a rolling restart under load", measureRolling},
	{"saturation", "elections under a flat-out load", measureSaturation},
	{"partitions", "creating 1,000 partitions of 3 replicas, and idling with them", measurePartitions},
	{"restart", "restarting a broker that stores 1 GB, and 10 GB", measureRestart},
	{"growth", "growing from 3 brokers to 4, rebalancing and removing the first, under load", measureGrowth},
}

func main() {
	repeats := flag.Int("repeats", 5, "how often to repeat a short measurement; a long one is repeated half as often")
	parent := flag.String("dir", ".", "the `folder` in which to keep data meanwhile, which chooses the disk")
	flag.Usage = usage
	flag.Parse()
	var chosen []check
	for _, name := range flag.Args() {
		if i := slices.IndexFunc(checks, func(c check) bool { return c.name == name }); i >= 0 {
			chosen = append(chosen, checks[i])
		}
	}
	if len(chosen) < flag.NArg() || *repeats < 1 {
		usage()
		os.Exit(2)
	}
	if len(chosen) == 0 {
		chosen = checks
	}
	if err := runChecks(chosen, *parent, *repeats); err != nil {
		fmt.Fprintln(os.Stderr, "cluster:", err)
		os.Exit(1)
	}
}

func usage() {
	fmt.Fprintln(os.Stderr, "Usage: go run ./experiments/cluster [flags] [NAME...]\n\nNames, by default all:")
	for _, c := range checks {
		fmt.Fprintf(os.Stderr, "  %-11s %s\n", c.name, c.what)
	}
	fmt.Fprintln(os.Stderr, "\nFlags:")
	flag.PrintDefaults()
}

func runChecks(chosen []check, parent string, repeats int) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp(parent, "cluster-figures-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	disk, err := machine.DiskOf(dir)
	if err != nil {
		return err
	}
	executable, err := build(dir)
	if err != nil {
		return err
	}
	host := machine.Describe()
	fmt.Printf("%s, %s, %s on %s. Brokers and clients share them, over loopback.\n", host.CPU, units.Plural(host.Cores, "core"), runtime.GOOS, disk.FileSystem)

	var failed []string
	for _, c := range chosen {
		fmt.Printf("\n%s: %s\n", c.name, c.what)
		t, began := &trial{ctx: ctx, dir: dir, executable: executable, repeats: repeats}, time.Now()
		if t.run(c.measure); ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if fmt.Printf("  (took %.0f s)\n", time.Since(began).Seconds()); t.failed {
			failed = append(failed, c.name)
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("failed or missed a goal: %v", failed)
	}
	return nil
}

// build compiles the millrace command into dir.
func build(dir string) (executable string, err error) {
	if executable, err = filepath.Abs(filepath.Join(dir, "millrace")); err != nil {
		return "", err
	}
	if output, err := exec.Command("go", "build", "-o", executable, "github.com/millrace/millrace/cmd/millrace").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build millrace: %w\n%s", err, output)
	}
	return executable, nil
}
