package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/experiments/faults/nemesis"
	"github.com/millrace/millrace/experiments/faults/trial"
)

// From fullSeeds seeds on, each kind of fault must occur minPerKind times.
const fullSeeds, minPerKind = 200, 10

// tally reports runs as they end. add may be called concurrently.
type tally struct {
	mu     sync.Mutex
	output io.Writer

	runs, acknowledged, faults       int
	fewestAcknowledged, fewestFaults int
	commits, fenced                  int
	fewestCommits, fewestFenced      int
	dealt                            map[nemesis.Kind]int
	failed                           []uint64
}

func newTally(output io.Writer) *tally {
	return &tally{
		output: output, dealt: map[nemesis.Kind]int{},
		fewestAcknowledged: math.MaxInt, fewestFaults: math.MaxInt, fewestCommits: math.MaxInt, fewestFenced: math.MaxInt,
	}
}

func (t *tally) printf(format string, args ...any) { _, _ = fmt.Fprintf(t.output, format, args...) }

func (t *tally) add(result *trial.Result, folder string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.runs++
	t.acknowledged, t.fewestAcknowledged = t.acknowledged+result.Acknowledged, min(t.fewestAcknowledged, result.Acknowledged)
	t.faults, t.fewestFaults = t.faults+len(result.Dealt), min(t.fewestFaults, len(result.Dealt))
	t.commits, t.fewestCommits = t.commits+result.Commits, min(t.fewestCommits, result.Commits)
	t.fenced, t.fewestFenced = t.fenced+result.Fenced, min(t.fewestFenced, result.Fenced)
	for _, kind := range result.Dealt {
		t.dealt[kind]++
	}
	outcome := "ok"
	if len(result.Anomalies) > 0 {
		outcome, t.failed = "FAIL", append(t.failed, result.Spec.Seed)
	}
	t.printf("%-4s seed %-4d %3.0f s %6d records %4d commits  %v\n", outcome, result.Spec.Seed, result.Elapsed.Seconds(), result.Acknowledged, result.Commits, result.Spec)
	for _, anomaly := range result.Anomalies {
		t.printf("       %v\n", anomaly)
	}
	if folder != "" {
		t.printf("       saved in %s\n", folder)
	}
}

func (t *tally) print(elapsed time.Duration) {
	if t.runs == 0 {
		return
	}
	t.printf("\n")
	for _, kind := range nemesis.Kinds() {
		t.printf("%-26s %4d\n", kind, t.dealt[kind])
	}
	t.printf("\n%d runs in %v, %d with anomalies\n", t.runs, elapsed.Round(time.Second), len(t.failed))
	t.printf("%d faults, at least %d in each run\n", t.faults, t.fewestFaults)
	t.printf("%d records acknowledged at acks=all, at least %d in each run\n", t.acknowledged, t.fewestAcknowledged)
	t.printf("%d offset commits acknowledged, at least %d in each run\n", t.commits, t.fewestCommits)
	t.printf("%d stale commits refused, at least %d in each run\n", t.fenced, t.fewestFenced)
}

// verdict fails runs that showed anomalies, and runs too weak to show any.
func (t *tally) verdict(seeds int) error {
	var errs []error
	if len(t.failed) > 0 {
		errs = append(errs, fmt.Errorf("seeds %v have anomalies", slices.Compact(slices.Sorted(slices.Values(t.failed)))))
	}
	if t.fewestFaults < trial.MinFaults || t.fewestAcknowledged < trial.MinAcknowledged {
		errs = append(errs, fmt.Errorf("a run had fewer than %d faults or %d acknowledged records", trial.MinFaults, trial.MinAcknowledged))
	}
	if t.fewestCommits == 0 || t.fewestFenced == 0 {
		errs = append(errs, errors.New("a run had no commit acknowledged, or no stale commit refused"))
	}
	for _, kind := range nemesis.Kinds() {
		if seeds >= fullSeeds && t.dealt[kind] < minPerKind {
			errs = append(errs, fmt.Errorf("%s occurred %d times, and must occur %d", kind, t.dealt[kind], minPerKind))
		}
	}
	return errors.Join(errs...)
}
