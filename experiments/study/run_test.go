package study

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/bench/report"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/workload"
	"github.com/millrace/millrace/experiments/target"
)

func TestInterleavesRepeatsAndStartsEachClusterOnce(t *testing.T) {
	lab := new(fakeLab)
	m, outcome := lab.complete(t, both+"repeats: 2\nvary: {replicas: [1, 3]}\ncells: [{id: a}, {id: b}]", Choices{})
	same(t, "starts", lab.lines("open"), "millrace 1; kafka 1; millrace 3; kafka 3")
	same(t, "the first cell", lab.lines("run a-replicas-1"), "millrace; kafka; kafka; millrace")
	same(t, "the second cell", lab.lines("run b-replicas-1"), "kafka; millrace; millrace; kafka")
	same(t, "states", states(m), strings.Repeat("d", 16))
	same(t, "problems", len(outcome.Problems), 0)
	same(t, "the note on idle targets", strings.Contains(strings.Join(m.Notes, " "), "idle"), true)
	same(t, "the first thing done", lab.log[0], "ceilings measured")
}

func TestWarmsUntilSteadyOrTheBound(t *testing.T) {
	lab := &fakeLab{measuring: func(on *fakeTarget, _ workload.Workload, r *result.Result) error {
		if r.Produce.RecordsPerSecond = float64(100 * on.loads); on.spec.Kind == target.Millrace {
			r.Produce.RecordsPerSecond = float64(100 * min(on.loads, 2))
		}
		return nil
	}}
	m, _ := lab.complete(t, both+"warming: {most: 5}", Choices{})
	same(t, "warm-ups", fmt.Sprint(m.Warmups), "[{base m [100 200 200] true 0 [] false } {base k [100 200 300 400 500] false 0 [] false }]")
	_, after, _ := strings.Cut(strings.Join(lab.log, "\n"), "run ")
	same(t, "warming between repeats", strings.Contains(after, "warm"), false)
}

func TestAColdStartIsLoadedOnceForItsWholeTime(t *testing.T) {
	var loaded time.Duration
	lab := &fakeLab{measuring: func(_ *fakeTarget, load workload.Workload, _ *result.Result) error {
		if load.Rate == 0 {
			loaded += load.Duration
		}
		return nil
	}}
	m, _ := lab.complete(t, "workload: {rate: 10}\ntargets: {k: {kind: kafka, cold-start: 24s}}\ncells: [{id: a}, {id: b}]", Choices{})
	same(t, "time flat out", loaded, 24*time.Second)
	same(t, "recorded", [2]float64{m.Warmups[0].ColdStartSeconds, m.Warmups[1].ColdStartSeconds}, [2]float64{24, 0})
}

const derived = both + `vary: {replicas: [1, 3]}
cells:
  - {id: peak}
  - {id: half, rate-from: {cell: peak, target: k, share: 0.5}}
`

func TestADerivedRateIsTheSameOnEveryTarget(t *testing.T) {
	rates, peaks := map[float64]int{}, []float64{9000, 1000, 1400}
	lab := &fakeLab{measuring: func(on *fakeTarget, load workload.Workload, r *result.Result) error {
		if load.Duration < 4*time.Second {
			return nil
		}
		if rates[load.Rate]++; load.Rate == 0 && on.spec.Kind == target.Kafka {
			r.Produce.RecordsPerSecond, peaks = peaks[0], peaks[1:]
		}
		return nil
	}}
	m, _ := lab.complete(t, derived, Choices{Only: []string{"half-replicas-3"}})
	same(t, "runs by rate", fmt.Sprint(rates), "map[0:6 700:6]")
	same(t, "recorded", fmt.Sprint(m.Cells[1].Rate, " ", m.Cells[1].RateFrom), "700 50% of the peak of k in peak-replicas-3")
	same(t, "omitted", fmt.Sprint(m.Omitted), "[peak-replicas-1 half-replicas-1]")
}

func TestKeepsFailedRunsAndReplacesADeadTarget(t *testing.T) {
	lab := &fakeLab{measuring: func(on *fakeTarget, load workload.Workload, _ *result.Result) error {
		if on.spec.Kind == target.Kafka && load.Duration >= 4*time.Second {
			return fmt.Errorf("broker 1 at 10.1.2.3 died in /home/someone/data: %w", target.ErrUnusable)
		}
		return nil
	}}
	dir := t.TempDir()
	outcome, err := lab.sit(t.Context(), t, planOf(t, derived, Choices{Only: []string{"half-replicas-1"}, Repeats: 2}), dir)
	m := manifestIn(t, dir)
	same(t, "error", err, nil)
	same(t, "states", states(m), "dffdssss")
	same(t, "problems", len(outcome.Problems), 6)
	same(t, "starts", lab.lines("open"), "millrace 1; kafka 1; kafka 1")
	same(t, "the stored error", m.Runs[1].Error, "broker 1 at HOST died in PATH: "+target.ErrUnusable.Error())
	if kept, err := report.Read(filepath.Join(dir, m.Runs[1].Folder)); err != nil || kept.Status != result.Failed {
		t.Errorf("the failed run was not kept: %v", err)
	}
}

// interruptAt returns a lab whose nth measured run is interrupted.
func interruptAt(t *testing.T, n int) (context.Context, *fakeLab) {
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	return ctx, &fakeLab{measuring: func(_ *fakeTarget, load workload.Workload, _ *result.Result) error {
		if load.Duration >= 4*time.Second {
			if n--; n == 0 {
				cancel()
			}
		}
		return ctx.Err()
	}}
}

func TestALostLabLeavesTheRestToBeResumed(t *testing.T) {
	const text = both + "repeats: 2\ncells: [{id: a}, {id: b}]\n"
	lab, dir := new(fakeLab), t.TempDir()
	lab.measuring = func(_ *fakeTarget, load workload.Workload, _ *result.Result) error {
		if load.Name == "b" {
			lab.lost = errors.New("contact with its agent was lost")
		}
		return lab.lost
	}
	_, err := lab.sit(t.Context(), t, planOf(t, text, Choices{}), dir)
	refused(t, err, "was lost")
	same(t, "states", states(manifestIn(t, dir)), "ddddpppp")
	_, err = new(fakeLab).sit(t.Context(), t, planOf(t, text, Choices{}), dir)
	same(t, "error", err, nil)
	same(t, "states after resuming", states(manifestIn(t, dir)), "dddddddd")
}

func TestResumesWhereItWasInterrupted(t *testing.T) {
	const text = both + "repeats: 2\ncells: [{id: a}, {id: b}]\n"
	dir := t.TempDir()
	ctx, lab := interruptAt(t, 6)
	outcome, err := lab.sit(ctx, t, planOf(t, text, Choices{}), dir)
	if !errors.Is(err, context.Canceled) || !outcome.Stored || outcome.Finished {
		t.Fatalf("%+v, %v", outcome, err)
	}
	same(t, "states", states(manifestIn(t, dir)), "dddddppp")
	if _, err := os.Stat(filepath.Join(dir, dataFolder)); err == nil {
		t.Error("the data folder is left")
	}

	lab = new(fakeLab)
	_, err = lab.sit(t.Context(), t, planOf(t, text+"title: other", Choices{}), dir)
	refused(t, err, "the file changed")
	_, err = lab.sit(t.Context(), t, planOf(t, text, Choices{Duration: time.Minute}), dir)
	refused(t, err, "the flags changed")
	same(t, "done by refused sittings", len(lab.log), 0)

	// Another editor's line endings are no change. A result that was lost is measured again.
	same(t, "removal", os.Remove(filepath.Join(dir, "runs/b/k/1", report.ResultFile)), nil)
	for range 2 {
		outcome, err = lab.sit(t.Context(), t, planOf(t, "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n"), Choices{}), dir)
		if err != nil || !outcome.Finished {
			t.Fatalf("%+v, %v", outcome, err)
		}
	}
	same(t, "runs of the later sittings", lab.lines("run"), "b kafka; b millrace; b millrace; b kafka")
	same(t, "ceilings", lab.lines("ceilings"), "")
	notes := manifestIn(t, dir).Notes
	same(t, "the last note", notes[len(notes)-1], resumedNote)
}

func TestChecksBeforeItStartsAnything(t *testing.T) {
	for want, lab := range map[string]*fakeLab{"install Java": {refusal: errors.New("install Java")}, "GB of free disk": {free: 1e9}} {
		dir := t.TempDir()
		_, err := lab.sit(t.Context(), t, planOf(t, both, Choices{}), dir)
		refused(t, err, want)
		left, _ := os.ReadDir(dir)
		same(t, "things done or left", len(lab.log)+len(left), 0)
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	same(t, "listen", err, nil)
	const nobody = "127.0.0.1:0" // No process can listen there.
	running := "targets: {r: {kind: running, bootstrap: '" + listener.Addr().String() + "'}}"
	same(t, "one of two addresses", reach(t.Context(), []string{nobody, listener.Addr().String()}), nil)
	same(t, "close", listener.Close(), nil)
	_, err = new(fakeLab).sit(t.Context(), t, planOf(t, running, Choices{}), t.TempDir())
	refused(t, err, "no broker can be reached")

	dir := t.TempDir()
	held, err := lock(dir)
	same(t, "lock", err, nil)
	defer func() { _ = held.Close() }()
	_, err = new(fakeLab).sit(t.Context(), t, planOf(t, both, Choices{}), dir)
	refused(t, err, "another experiment is running")
}

func TestFaultsReachTheirBrokers(t *testing.T) {
	lab := new(fakeLab)
	m, _ := lab.complete(t, alone+`repeats: 1
cells:
  - id: faults
    delay: 10ms
    workload: {replicas: 3, rate: 100}
    faults:
      - {at: 0s, do: kill}
      - {at: 1s, do: pause, broker: follower}
      - {at: 1s, do: restart}
      - {at: 2s, do: resume}
      - {at: 2s, do: isolate, broker: 2}
      - {at: 3s, do: heal}
  - {id: calm, delay: 1ms, workload: {replicas: 3}}
`, Choices{})
	same(t, "faults", lab.lines("fault"), "kill 3; pause 1; restart 3; resume 1; isolate 2; heal")
	same(t, "delays, with the faults last", lab.lines("delay"), "1ms; 10ms")
	same(t, "starts", lab.lines("open"), "millrace 3")
	same(t, "the cell", fmt.Sprint(m.Cells[1].Fault, " ", m.Cells[1].Metric, " ", m.Cells[1].DelayMs), "kill loss 10")
}

func TestLossIsAProblemUnlessAFaultExplainsIt(t *testing.T) {
	lab := &fakeLab{measuring: func(_ *fakeTarget, _ workload.Workload, r *result.Result) error {
		r.Audit.Clean, r.Audit.Lost = false, 7
		return nil
	}}
	_, outcome := lab.complete(t, alone+`repeats: 1
vary: {acks: [1, all]}
cells: [{id: calm}, {id: kill, workload: {replicas: 3, rate: 100}, faults: {at: 1s, do: kill}}]`, Choices{})
	var cells []string
	for _, problem := range outcome.Problems {
		cells = append(cells, strings.Fields(problem)[0])
	}
	same(t, "problems", fmt.Sprint(cells), "[calm-acks-1 calm-acks-all kill-acks-all]")
}

func TestSearchesTakeTurnsAndResume(t *testing.T) {
	const text = both + "repeats: 1\ncells: [{id: s, workload: {p99: 5ms}}]"
	whole := new(fakeLab)
	want, _ := whole.complete(t, text, Choices{})
	same(t, "best rates", [2]float64{*want.Searches[0].Best, *want.Searches[1].Best}, [2]float64{3000, 2000})
	same(t, "turns", strings.HasPrefix(whole.lines("run s"), "millrace; kafka; kafka; millrace; millrace"), true)
	same(t, "repeats", len(want.Runs), 0)

	dir := t.TempDir()
	ctx, first := interruptAt(t, 8)
	_, err := first.sit(ctx, t, planOf(t, text, Choices{}), dir)
	refused(t, err, "canceled")
	second := new(fakeLab)
	_, err = second.sit(t.Context(), t, planOf(t, text, Choices{}), dir)
	same(t, "error", err, nil)
	for i, got := range manifestIn(t, dir).Searches {
		same(t, "steps", fmt.Sprint(got.Steps), fmt.Sprint(want.Searches[i].Steps))
	}
	same(t, "runs after the interruption", strings.Count(second.lines("run"), "s "), strings.Count(whole.lines("run"), "s ")-7)
}

func TestFindsTheSmallestHeapThatKeepsThePeak(t *testing.T) {
	const text = both + "cells: [{id: a, for: {k: {heap-search: [512MiB, 64MiB, 128MiB, 192MiB, 256MiB, 384MiB, 768MiB]}}}, {id: b}]"
	for _, test := range []struct{ starts, keeps, want int64 }{{128, 192, 192}, {384, 0, 384}, {0, 0, 64}, {0, 1024, 1024}} {
		lab := &fakeLab{
			opening: func(spec target.Spec) error {
				if spec.Heap != 0 && spec.Heap < test.starts<<20 {
					return errors.New("out of memory")
				}
				return nil
			},
			// With a smaller heap the first measured run is always slow, and the later ones only if it is too small.
			measuring: func(on *fakeTarget, _ workload.Workload, r *result.Result) error {
				if on.spec.Heap != 0 && on.spec.Heap < 1<<30 && (on.spec.Heap < test.keeps<<20 || on.loads <= 5) {
					r.Produce.RecordsPerSecond *= 0.94
				}
				if on.spec.Heap != 0 { // Every new JVM is slower than the cell's own, whatever its heap.
					r.Produce.RecordsPerSecond *= 0.8
				}
				return nil
			},
		}
		m, outcome := lab.complete(t, text, Choices{})
		same(t, "the smallest heap", *m.Heaps[0].SmallestBytes>>20, test.want)
		same(t, "steps", len(m.Heaps[0].Steps), 4)
		same(t, "problems", len(outcome.Problems), 0)
	}
}
