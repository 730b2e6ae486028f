// Package probe measures the ceilings of a machine and of the links between machines.
//
// It is internal to Millrace and not offered as API.
package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/millrace/millrace/bench/ceilings"
	"github.com/millrace/millrace/bench/machine"
)

// Limits of Options.
const (
	MaxRepeats   = 100
	MinFootprint = 32 << 20

	DefaultFootprint = 1 << 30
	quickFootprint   = 256 << 20
)

// Options say where and how thoroughly to measure.
type Options struct {
	// Dir is an existing folder on the disk to measure. Empty leaves the disk out.
	Dir string
	// Quick takes about 2 s in place of about 30.
	Quick bool
	// Repeats is the samples of each figure, or 0 for five, or three if Quick.
	Repeats int
	// Footprint is the most that is stored at a time, or 0 for DefaultFootprint,
	// or a quarter of it if Quick. No more than half the free space is taken.
	Footprint int64
	// Progress, if not nil, is told what is about to be measured.
	Progress func(step string)
}

// Validate reports an option that is out of its range.
func (o Options) Validate() error {
	switch {
	case o.Repeats < 0 || o.Repeats > MaxRepeats:
		return fmt.Errorf("repeats must be from 1 to %d, not %d", MaxRepeats, o.Repeats)
	case o.Footprint != 0 && o.Footprint < MinFootprint:
		return fmt.Errorf("the footprint must be at least %d MiB", MinFootprint>>20)
	}
	return nil
}

// step takes one sample of one or two figures.
type step struct {
	name string
	take func(context.Context) error
}

// survey is the state of one call of Measure.
type survey struct {
	Options
	host   ceilings.Host
	window time.Duration // of one sample
}

// Measure returns the ceilings of this machine, as one Host without a name. It
// removes what it wrote however it ends. To describe several machines, name
// each one's Hosts[0], gather them in one Ceilings and add the Links.
func Measure(ctx context.Context, options Options) (measured *ceilings.Ceilings, err error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	s := &survey{Options: options, host: ceilings.Host{Machine: machine.Describe()}, window: 450 * time.Millisecond}
	if s.Quick {
		s.window, s.Repeats, s.Footprint = 45*time.Millisecond, cmp.Or(s.Repeats, 3), cmp.Or(s.Footprint, quickFootprint)
	}
	s.Repeats, s.Footprint = cmp.Or(s.Repeats, 5), cmp.Or(s.Footprint, DefaultFootprint)

	steps := []step{{"loopback", s.loopback}}
	if s.Dir != "" {
		folder, failure := s.makeScratch()
		if failure != nil {
			return nil, failure
		}
		defer func() { err = errors.Join(err, os.RemoveAll(folder.dir)) }()
		steps = append(steps, s.diskSteps(folder)...)
	}
	steps = append(steps, s.generatorSteps()...)

	// The repeats are interleaved, so that a slow moment costs each figure one sample at most.
	for round := range s.Repeats {
		for _, step := range steps {
			if s.Progress != nil {
				s.Progress(fmt.Sprintf("round %d of %d: %s", round+1, s.Repeats, step.name))
			}
			if err := cmp.Or(step.take(ctx), ctx.Err()); err != nil {
				return nil, fmt.Errorf("measure %s: %w", step.name, cmp.Or(context.Cause(ctx), err))
			}
		}
	}
	return &ceilings.Ceilings{SchemaVersion: ceilings.SchemaVersion, Quick: s.Quick, Hosts: []ceilings.Host{s.host}}, nil
}

// record adds a sample to a figure, which may be nil so far.
func record(figure **ceilings.Figure, sample float64) {
	var samples []float64
	if *figure != nil {
		samples = (*figure).Samples
	}
	*figure = ceilings.Summarize(append(samples, sample))
}

func (s *survey) note(text string) {
	if !slices.Contains(s.host.Notes, text) {
		s.host.Notes = append(s.host.Notes, text)
	}
}

func (s *survey) loopback(ctx context.Context) error {
	bandwidth, roundTrip, err := sampleLoopback(ctx, s.window)
	record(&s.host.Loopback.Bandwidth, bandwidth)
	record(&s.host.Loopback.RoundTripMicros, roundTrip)
	return err
}

func (s *survey) makeScratch() (scratch, error) {
	disk, err := machine.DiskOf(s.Dir)
	if err != nil {
		return scratch{}, err
	}
	folder := scratch{window: s.window, footprint: min(s.Footprint, disk.FreeBytes/2)}
	if folder.footprint < MinFootprint {
		return scratch{}, fmt.Errorf("measuring the disk needs %d MiB free in %s, which has %d MiB", 2*MinFootprint>>20, s.Dir, disk.FreeBytes>>20)
	}
	if folder.footprint < s.Footprint {
		s.note(fmt.Sprintf("For want of free space, a sample of the disk wrote at most %d MiB.", folder.footprint>>20))
	}
	if s.host.Disk.FileSystem = disk.FileSystem; disk.InMemory() {
		s.note("The folder is in memory, so its figures are those of no disk, and a flush does nothing.")
	}
	if folder.dir, err = os.MkdirTemp(s.Dir, "ceilings-data-"); err != nil {
		return scratch{}, fmt.Errorf("measure the disk: %w", err)
	}
	return folder, nil
}

func (s *survey) diskSteps(folder scratch) []step {
	disk := &s.host.Disk
	bandwidth := func(figure **ceilings.Figure, how writing) func(context.Context) error {
		return func(ctx context.Context) error {
			rate, err := folder.bandwidth(ctx, how)
			if errors.Is(err, errNoDirect) {
				s.note("The file system takes no direct writes.")
				return nil
			}
			record(figure, rate)
			return err
		}
	}
	return []step{
		{"buffered writes", bandwidth(&disk.Buffered, writing{flushed: true})},
		{"direct writes", bandwidth(&disk.Direct, writing{direct: true, flushed: true})},
		{"flushes of one file", func(ctx context.Context) error {
			rate, micros, err := folder.flushes(ctx, 1)
			record(&disk.Flushes, rate)
			record(&disk.FlushMicros, micros)
			return err
		}},
		{"flushes of several files", func(ctx context.Context) error {
			rate, _, err := folder.flushes(ctx, flushedFiles)
			record(&disk.ParallelFlushes, rate)
			return err
		}},
		{"socket to file", bandwidth(&disk.SocketToCache, writing{fromSocket: true})},
		{"socket to file, flushed", bandwidth(&disk.SocketToDisk, writing{fromSocket: true, flushed: true})},
	}
}
