package target

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/millrace/millrace/bench/machine"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/runner"
)

// Config says how to start the Millrace brokers of one measurement.
type Config struct {
	// Executable is the millrace command. Empty means this process's own.
	Executable string
	// Parent is an existing folder. The brokers' data goes in a new folder
	// inside it, which Stop deletes.
	Parent string
	// Brokers is how many to start. Up to 1, it is one alone, with no peer port.
	Brokers int
	// Settings are passed with --set, over defaults that make retention prompt.
	Settings map[string]string
}

// Cluster is one or more brokers on free loopback ports, with temporary data.
// It implements runner.Processes.
type Cluster struct {
	Brokers []*Broker

	dir   string
	disk  machine.Disk
	ports Ports
	ready time.Duration
}

// Start returns brokers that take requests. The caller must Stop them.
func Start(ctx context.Context, config Config) (c *Cluster, err error) {
	c = &Cluster{}
	if config.Executable == "" {
		if config.Executable, err = os.Executable(); err != nil {
			return nil, fmt.Errorf("find the millrace command: %w", err)
		}
	}
	if c.disk, err = machine.DiskOf(config.Parent); err != nil {
		return nil, err
	}
	if c.dir, err = os.MkdirTemp(config.Parent, "broker-data-"); err != nil {
		return nil, fmt.Errorf("create a data folder: %w", err)
	}
	// MILLRACE_ variables are not inherited: they would be settings that the result does not record.
	common := Launch{
		Executable: config.Executable, DataDir: c.dir, Listen: AnyPort, HTTP: AnyPort,
		Settings: map[string]string{"log.retention.check.interval.ms": "1000", "log.segment.delete.delay.ms": "0"},
	}
	maps.Copy(common.Settings, config.Settings)
	launches, began := []Launch{common}, time.Now()
	if config.Brokers > 1 {
		launches, err = PlanCluster(common, c.dir, config.Brokers, &c.ports)
	}
	if err == nil {
		c.Brokers, err = StartAll(ctx, launches)
	}
	if err != nil {
		_ = c.Stop() // The first failure is the cause.
		return nil, err
	}
	c.ready = time.Since(began)
	return c, nil
}

// Stop ends the processes and deletes their data. It reports any that did not exit cleanly.
func (c *Cluster) Stop() error {
	defer c.ports.Release()
	return errors.Join(StopAll(c.Brokers), os.RemoveAll(c.dir))
}

// Describe fills in what is known of the brokers without a run.
func (c *Cluster) Describe(broker *result.Broker) {
	broker.Settings, broker.FileSystem = c.Brokers[0].Settings, c.disk.FileSystem
	broker.ReadyMs = new(float64(c.ready.Microseconds()) / 1000)
}

// Usage returns what each broker has used so far, or nil if that is not known of all.
func (c *Cluster) Usage() []runner.Usage {
	var all []runner.Usage
	for _, broker := range c.Brokers {
		usage, ok := broker.Usage()
		if !ok {
			return nil
		}
		all = append(all, usage)
	}
	return all
}

// DataBytes returns the disk space that the brokers' data takes.
func (c *Cluster) DataBytes() int64 { return DiskUse(c.dir) }

// DiskUse returns the disk space that a folder takes.
func DiskUse(dir string) int64 {
	const blockSize = 512 // the unit of st_blocks
	var total int64
	// Retention deletes files during the walk, so what cannot be read counts as gone.
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			if stat, ok := info.Sys().(*syscall.Stat_t); ok {
				total += stat.Blocks * blockSize
			}
		}
		return nil
	})
	return total
}
