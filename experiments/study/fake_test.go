package study

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/millrace/millrace/bench/ceilings"
	"github.com/millrace/millrace/bench/latency"
	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/runner"
	"github.com/millrace/millrace/bench/workload"
	"github.com/millrace/millrace/experiments/target"
)

// fakeLab starts nothing, and logs what it is asked to do.
type fakeLab struct {
	free    int64
	refusal error // of Check
	lost    error
	// opening may refuse a start. measuring may change a run's result, or fail it.
	opening   func(target.Spec) error
	measuring func(on *fakeTarget, load workload.Workload, r *result.Result) error

	mutex sync.Mutex
	log   []string
	open  int
}

// fakeTarget has only the methods that the engine calls.
type fakeTarget struct {
	target.Running
	lab   *fakeLab
	spec  target.Spec
	loads int // runs so far
}

func (l *fakeLab) note(format string, args ...any) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.log = append(l.log, fmt.Sprintf(format, args...))
	return nil
}

// lines returns the rest of each line of the log that has a prefix, joined by "; ".
func (l *fakeLab) lines(prefix string) string {
	var lines []string
	for _, line := range l.log {
		if rest, found := strings.CutPrefix(line, prefix); found {
			lines = append(lines, strings.TrimSpace(rest))
		}
	}
	return strings.Join(lines, "; ")
}

func (l *fakeLab) Check(context.Context, target.Spec) error { return l.refusal }
func (l *fakeLab) Lost() error                              { return l.lost }
func (l *fakeLab) FreeBytes(string) (int64, error)          { return l.free, nil }

func (l *fakeLab) Ceilings(context.Context, string, bool, func(string)) (*ceilings.Ceilings, error) {
	return &ceilings.Ceilings{SchemaVersion: 1}, l.note("ceilings measured")
}

func (l *fakeLab) Open(_ context.Context, _ string, spec target.Spec) (target.Running, error) {
	if l.opening != nil {
		if err := l.opening(spec); err != nil {
			return nil, err
		}
	}
	l.open++
	return &fakeTarget{lab: l, spec: spec}, l.note("open %s %d", spec.Kind, spec.Brokers)
}

// Measure gives Millrace a peak of 3,000 records a second, and Kafka one of 2,000.
// It logs runs of 4 s or more as "run", and shorter ones as "warm".
func (l *fakeLab) Measure(ctx context.Context, on target.Running, load workload.Workload, options runner.Options) (*result.Result, error) {
	if err := load.Validate(); err != nil || load.FindRate {
		return nil, fmt.Errorf("not a load that can run: %w", err)
	}
	fake := on.(*fakeTarget)
	fake.loads++
	_ = l.note("%s %s %s", map[bool]string{true: "run", false: "warm"}[load.Duration >= 4*time.Second], load.Name, fake.spec.Kind)
	for _, event := range options.Events {
		if err := event.Do(ctx, 3); err != nil {
			return nil, err
		}
	}
	client, _ := load.Client()
	r := &result.Result{SchemaVersion: result.SchemaVersion, Status: result.Completed, StartedAt: time.Now(), Ceilings: options.Ceilings}
	r.Audit.Clean, r.Audit.Complete = true, true
	r.Workload.Rate, r.Workload.Acks = load.Rate, string(client.Acks)
	r.Produce.RecordsPerSecond, r.Latency.Regime = map[target.Kind]float64{target.Millrace: 3000, target.Kafka: 2000}[fake.spec.Kind], result.Saturated
	if load.Rate > 0 && load.Rate <= r.Produce.RecordsPerSecond {
		r.Produce.RecordsPerSecond, r.Latency.Regime = load.Rate, result.FixedRate
	}
	timed := latency.New()
	timed.Record(time.Millisecond)
	r.Histograms.EndToEnd, r.Latency.EndToEnd = timed, timed.Summary()
	if l.measuring != nil {
		if err := l.measuring(fake, load, r); err != nil {
			r.Status = result.Failed
			return r, err
		}
	}
	return r, nil
}

func (f *fakeTarget) Stop() error {
	f.lab.mutex.Lock()
	defer f.lab.mutex.Unlock()
	f.lab.open--
	return nil
}

func (f *fakeTarget) SetDelay(d time.Duration) error { return f.lab.note("delay %v", d) }
func (f *fakeTarget) Kill(id int32) error            { return f.lab.note("fault kill %d", id) }
func (f *fakeTarget) Restart(_ context.Context, id int32) error {
	return f.lab.note("fault restart %d", id)
}
func (f *fakeTarget) Pause(id int32) error   { return f.lab.note("fault pause %d", id) }
func (f *fakeTarget) Resume(id int32) error  { return f.lab.note("fault resume %d", id) }
func (f *fakeTarget) Isolate(id int32) error { return f.lab.note("fault isolate %d", id) }
func (f *fakeTarget) Heal() error            { return f.lab.note("fault heal") }

// The beginnings of test files, three and four lines long.
const (
	alone = "workload: {duration: 4s}\ntargets:\n  m: {kind: millrace}\n"
	both  = alone + "  k: {kind: kafka}\n"
)

func planOf(t *testing.T, text string, choices Choices) *Plan {
	t.Helper()
	file, err := Parse("test.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	plan, err := file.Plan(choices)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

// sit runs one sitting, and checks that it leaves no target up.
func (l *fakeLab) sit(ctx context.Context, t *testing.T, plan *Plan, dir string) (Outcome, error) {
	t.Helper()
	outcome, err := plan.Run(ctx, Options{Dir: dir, Lab: l, Progress: io.Discard})
	if l.open != 0 {
		t.Errorf("%d targets are still up", l.open)
	}
	return outcome, err
}

// complete runs an experiment to its end.
func (l *fakeLab) complete(t *testing.T, text string, choices Choices) (*manifest.Manifest, Outcome) {
	t.Helper()
	dir := t.TempDir()
	outcome, err := l.sit(t.Context(), t, planOf(t, text, choices), dir)
	if err != nil || !outcome.Finished {
		t.Fatalf("%+v, %v", outcome, err)
	}
	return manifestIn(t, dir), outcome
}

func manifestIn(t *testing.T, dir string) *manifest.Manifest {
	t.Helper()
	m, err := manifest.Read(dir)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func states(m *manifest.Manifest) (text string) {
	for _, run := range m.Runs {
		text += string(run.State[0])
	}
	return text
}

func ids(cells []Cell) (all []string) {
	for cell := range slices.Values(cells) {
		all = append(all, cell.ID)
	}
	return all
}

func same[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v\nwant one with %q", err, want)
	}
}
