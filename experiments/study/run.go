package study

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/report"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/runner"
	"github.com/millrace/millrace/bench/stats"
	"github.com/millrace/millrace/bench/summary"
)

const resumedNote = "The experiment was interrupted and resumed, so its targets were started again on the way, and some runs are far apart in time."

// Options say where a plan runs.
type Options struct {
	Dir string // an existing folder for the results, from Prepare
	// DataDir is an existing folder on the disk to measure. Empty means one inside Dir.
	DataDir string
	Lab     Lab
	// LabID is any text that differs between labs. A resumption refuses another.
	LabID    string
	Progress io.Writer
	// Live says that Progress is a terminal. Otherwise a short run gets one line.
	Live bool
}

// session is one sitting of an experiment.
type session struct {
	Options
	plan     *Plan
	manifest *manifest.Manifest
	up       map[string]*standing // by target
	step     string               // where the experiment is, for progress
}

// Run checks that the plan can run, and carries out what the folder does not
// hold yet. A run that fails is kept, and the rest go on. When Run returns, every
// target has been stopped and its data deleted. The error is why it ended early.
func (p *Plan) Run(ctx context.Context, options Options) (Outcome, error) {
	held, err := lock(options.Dir)
	if err != nil {
		return Outcome{}, err
	}
	defer func() { _ = held.Close() }()
	m, resumed, err := p.open(options.Dir, options.LabID)
	if err != nil {
		return Outcome{}, err
	}
	s := &session{Options: options, plan: p, manifest: m, up: map[string]*standing{}}
	if !m.Unfinished("") {
		s.say("Every run is already in %s.", s.Dir)
		return s.outcome(), nil
	}
	if err := s.makeDataDir(resumed); err != nil {
		return Outcome{}, err
	}
	defer func() { _ = os.RemoveAll(s.DataDir) }()

	s.say("%s.", p.Summary())
	if err := s.check(ctx); err != nil {
		return Outcome{}, err
	}
	if resumed {
		s.say("Resuming %s.", s.Dir)
		if !slices.Contains(m.Notes, resumedNote) {
			m.Notes = append(m.Notes, resumedNote)
		}
	} else {
		s.say("Measuring the ceilings.")
		if m.Ceilings, err = s.Lab.Ceilings(ctx, s.DataDir, p.quickCeilings(), func(step string) { s.say("  %s", step) }); err != nil {
			return Outcome{}, fmt.Errorf("measure the ceilings: %w", err)
		}
	}
	if err := s.save(); err != nil {
		return Outcome{}, err
	}
	err = s.runCells(ctx)
	s.stopAll()
	return s.outcome(), err
}

// makeDataDir points DataDir at a new folder, which is the session's to delete.
func (s *session) makeDataDir(resumed bool) (err error) {
	if s.DataDir != "" {
		s.DataDir, err = os.MkdirTemp(s.DataDir, dataFolder+"-")
		return err
	}
	s.DataDir = filepath.Join(s.Dir, dataFolder)
	if resumed { // A sitting that was killed has left its data.
		if err := os.RemoveAll(s.DataDir); err != nil {
			return err
		}
	}
	return os.Mkdir(s.DataDir, 0o777)
}

func (s *session) runCells(ctx context.Context) error {
	cells, times := s.plan.cells, s.plan.times()
	began, expected := time.Now(), time.Duration(0)
	for from, to := 0, 0; from < len(cells); from = to {
		to = s.plan.stretch(from)
		left := remaining(times[from:], expected, time.Since(began))
		for i := from; i < to; i++ {
			if s.enter(i); s.manifest.Unfinished(cells[i].ID) {
				s.say("%s: %s (about %s left)", s.step, cells[i].describe(), Roughly(left))
				if err := s.beginCell(ctx, i); err != nil {
					return err
				}
				expected += times[i]
			}
		}
		if err := s.runRepeats(ctx, from, to); err != nil {
			return err
		}
		// A heap search restarts its target, so it waits until no cell needs that any more.
		if to == len(cells) || cells[to].cluster() != cells[from].cluster() {
			if err := s.searchHeaps(ctx, cells[:to]); err != nil {
				return err
			}
			s.stopAll()
		}
	}
	return nil
}

// enter makes a cell the one that progress names.
func (s *session) enter(index int) {
	s.step = fmt.Sprintf("[%d/%d] %s", index+1, len(s.plan.cells), s.plan.cells[index].ID)
}

// remaining scales the estimates of what is left by how those so far turned
// out, with a weight that keeps the first few cells from swinging it.
func remaining(left []time.Duration, expected, took time.Duration) time.Duration {
	const weight = 3 * time.Minute
	var total time.Duration
	for _, each := range left {
		total += each
	}
	return time.Duration(float64(total) * float64(took+weight) / float64(expected+weight))
}

// beginCell does all of a cell's work but its repeats.
func (s *session) beginCell(ctx context.Context, index int) error {
	cell := &s.plan.cells[index]
	if cell.Goal != nil {
		return s.searchRates(ctx, index)
	}
	if cell.RateOf != nil {
		if err := s.deriveRate(cell, &s.manifest.Cells[index]); err != nil {
			s.say("  skipped: %v", err)
			for i, run := range s.manifest.Runs {
				if run.Cell == cell.ID && run.State == manifest.Pending {
					s.manifest.Runs[i].State, s.manifest.Runs[i].Error = manifest.Skipped, err.Error()
				}
			}
			return s.save()
		}
	}
	return s.readyAll(ctx, index)
}

// runRepeats makes the pending runs of a stretch of cells, in the manifest's order.
func (s *session) runRepeats(ctx context.Context, from, to int) error {
	cells := s.plan.cells[from:to]
	for i := range s.manifest.Runs {
		run := &s.manifest.Runs[i]
		at := slices.IndexFunc(cells, func(cell Cell) bool { return cell.ID == run.Cell })
		if at < 0 || run.State != manifest.Pending {
			continue
		}
		s.enter(from + at)
		cell := &cells[at]
		v, what := cell.variant(run.Target), fmt.Sprintf("run %d of %d", run.Repeat, cell.Repeats)
		if len(cells) > 1 {
			what = cell.ID + ", " + what
		}
		kept, err := s.keepRun(ctx, cell, v, v.Load, run.Folder, what)
		if err != nil {
			return err
		}
		if run.State, run.Error = manifest.Done, kept.failure; kept.failure != "" {
			run.State = manifest.Failed
		}
		if err := s.save(); err != nil {
			return err
		}
	}
	return nil
}

// deriveRate gives every variant of cell the same rate, and records it in described.
func (s *session) deriveRate(cell *Cell, described *manifest.Cell) error {
	share := cell.RateOf
	if described.Rate == 0 {
		peak := s.medianRate(share.Cell, share.Target)
		if peak == 0 {
			return fmt.Errorf("its rate comes from cell %s, of which no run on %s completed", share.Cell, share.Target)
		}
		described.Rate, described.RateFrom = math.Ceil(peak*share.Share), share.describe(s.title(share.Target))
	}
	for i := range cell.Variants {
		cell.Variants[i].Load = cell.Variants[i].Load.AtRate(described.Rate)
	}
	return nil
}

// medianRate returns the median rate of a cell's completed runs on a target, or 0 if it has none.
func (s *session) medianRate(cell, targetID string) float64 {
	var rates []float64
	for _, run := range s.manifest.Runs {
		if run.Cell == cell && run.Target == targetID && run.State == manifest.Done {
			if measured := s.stored(run.Folder); measured != nil {
				rates = append(rates, rateOf(measured))
			}
		}
	}
	if len(rates) == 0 {
		return 0
	}
	return stats.MedianOf(rates).Median
}

// rateOf returns the records a second that a run is known by.
func rateOf(measured *result.Result) float64 {
	if measured.Drain != nil {
		return measured.Drain.RecordsPerSecond
	}
	return summary.Throughput.Of(measured)
}

// stored returns the result in a run's folder, or nil if it has none that can be read.
func (s *session) stored(folder string) *result.Result {
	if folder == "" {
		return nil
	}
	measured, _ := report.Read(filepath.Join(s.Dir, folder))
	return measured
}

func (s *session) title(targetID string) string {
	targets := s.manifest.Targets
	return targets[slices.IndexFunc(targets, func(t manifest.Target) bool { return t.ID == targetID })].Name()
}

func (s *session) save() error { return s.manifest.Write(s.Dir) }

// say writes a line of progress. An experiment does not fail for want of it.
func (s *session) say(format string, args ...any) {
	_, _ = fmt.Fprintf(s.Progress, format+"\n", args...)
}

// interrupted returns why ctx ended, or nil. It keeps news of a topic left on a running cluster.
func interrupted(ctx context.Context, failure error) error {
	if left, ok := errors.AsType[*runner.LeftoverError](failure); ok && ctx.Err() != nil {
		return left
	}
	return context.Cause(ctx)
}
