package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/observation"
)

// measure runs the steps one after another. One that fails does not stop the rest.
func measure(ctx context.Context, o options, steps []step, p *progress) error {
	for i, s := range steps {
		fmt.Printf("\n== %s (%d of %d)\n", s.name, i+1, len(steps))
		began := time.Now()
		e, err := s.run(ctx, o, p.commit)
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		if err := p.record(s.name, e); err != nil {
			return err
		}
		fmt.Printf("== %s took %v\n", s.name, time.Since(began).Round(time.Second))
	}
	return nil
}

// run moves the step's folder among the results if it has one to show. The error is
// an interruption, or a failure to move it.
func (s step) run(ctx context.Context, o options, commit string) (e ending, err error) {
	if s.lacks != nil {
		if skip := s.lacks(ctx); skip != nil && ctx.Err() == nil {
			fmt.Printf("skipped, for lack of %s\n", skip.What)
			return ending{Skipped: []observation.Skip{*skip}}, nil
		}
	}
	dir := o.unfinished(s.name)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return e, err
	}
	// A survey starts again, and its earlier attempt must not follow it among the results.
	if err := os.RemoveAll(filepath.Join(dir, observation.File)); err != nil {
		return e, err
	}
	failure := command(ctx, o.program(s.program), s.args(dir)...).Run()
	if ctx.Err() != nil {
		return e, context.Cause(ctx)
	}
	if failure != nil {
		e.Error = fmt.Sprintf("%v; its output is above", failure)
	}
	whole := true
	if set, err := observation.Read(dir); err == nil {
		e.Skipped, whole = set.Skipped, set.Complete
	} else if plan, err := manifest.Read(dir); err == nil {
		whole = !plan.Unfinished("")
	}
	if _, err := os.Stat(filepath.Join(dir, s.leaves)); err != nil {
		if failure == nil {
			e.Error = "it left no " + s.leaves
		}
		return e, nil
	}
	if !whole {
		e.Error = fmt.Sprintf("it stopped before its last run, for the reason above; its runs are in %s, and the same command tries it again", dir)
		return e, nil
	}
	place := filepath.Join(o.results(), s.name)
	if _, absent := os.Stat(place); o.store && absent == nil && len(e.Skipped) > 0 {
		e.Error = fmt.Sprintf("it had to skip a part, so %s is kept; what it measured is in %s", place, dir)
		return e, nil
	}
	e.Commit = commit
	return e, replaceFolder(dir, place)
}

// replaceFolder moves from to the place of to, also across file systems. The old
// content goes only once the new is beside it.
func replaceFolder(from, to string) error {
	beside := to + ".partial"
	if err := os.RemoveAll(beside); err != nil {
		return err
	}
	if err := os.CopyFS(beside, os.DirFS(from)); err != nil {
		return err
	}
	if err := os.RemoveAll(to); err != nil {
		return err
	}
	if err := os.Rename(beside, to); err != nil {
		return err
	}
	return os.RemoveAll(from)
}

// cleanUpTime is how long an interrupted program has to stop its servers and delete their data.
const cleanUpTime = 2 * time.Minute

// command shows its output, and is interrupted once, as by Ctrl-C, when ctx ends. It has its own
// process group, since a second interruption from the terminal would cut its cleaning up short.
func command(ctx context.Context, program string, args ...string) *exec.Cmd {
	c := exec.CommandContext(ctx, program, args...)
	c.Stdout, c.Stderr = os.Stdout, os.Stderr
	c.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	c.Cancel = func() error { return c.Process.Signal(os.Interrupt) }
	c.WaitDelay = cleanUpTime
	return c
}
