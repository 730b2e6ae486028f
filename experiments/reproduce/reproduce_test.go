package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/observation"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func names(steps []step) (all []string) {
	for _, s := range steps {
		all = append(all, s.name)
	}
	return all
}

func TestEveryStoredFolderHasAStep(t *testing.T) {
	steps, err := allSteps(options{})
	must(t, err)
	entries, err := os.ReadDir(filepath.Join("..", "..", storedResults))
	must(t, err)
	for _, entry := range entries {
		if entry.IsDir() && !slices.Contains(names(steps), entry.Name()) {
			t.Errorf("nothing measures results/%s again", entry.Name())
		}
	}
	for _, s := range steps {
		if _, err := os.Stat(filepath.Join("..", "..", programs[s.program], "main.go")); err != nil || s.cost.Time <= 0 || s.cost.DiskBytes <= 0 {
			t.Errorf("%s costs %+v, and of its program: %v", s.name, s.cost, err)
		}
	}
}

func TestTheQuickPlanFitsAQuarterOfAnHour(t *testing.T) {
	o := options{quick: true}
	steps, err := allSteps(o)
	must(t, err)
	if total := printPlan(io.Discard, steps, 0, o); total.Time > 15*time.Minute {
		t.Errorf("it is planned to take %v", total.Time)
	}
}

func TestWrongUsageNamesItsCause(t *testing.T) {
	if _, err := parse([]string{"-quick", "-store"}, io.Discard); err == nil || !strings.Contains(err.Error(), "not for quoting") {
		t.Errorf("-quick -store: %v", err)
	}
	if _, err := chosenSteps(options{names: []string{"akcs"}}); err == nil || !strings.Contains(err.Error(), `"akcs"`) || !strings.Contains(err.Error(), " acks,") {
		t.Errorf("a misspelt step: %v", err)
	}
}

// scripted returns options whose one program is the shell, and a maker of steps that run a script in their folder.
func scripted(t *testing.T) (options, func(name, script string) step) {
	o := options{out: filepath.Join(t.TempDir(), "a folder; with $igns")}
	must(t, os.MkdirAll(filepath.Dir(o.program("sh")), 0o777))
	must(t, os.MkdirAll(o.results(), 0o777))
	must(t, os.Symlink("/bin/sh", o.program("sh")))
	return o, func(name, script string) step {
		return step{name: name, program: "sh", leaves: observation.File, args: func(dir string) []string {
			return []string{"-c", `cd "$0" && ` + script, dir}
		}}
	}
}

const leaveResult = `echo '{"schema_version": 1, "complete": true, "skipped": [{"what": "Redis", "why": "not installed"}]}' > observations.json`

func TestSkipsAndFailuresAreNamedAndTheRestGoOn(t *testing.T) {
	o, script := scripted(t)
	needy := script("needy", leaveResult)
	needy.lacks = func(context.Context) *observation.Skip {
		return &observation.Skip{What: "Apache Kafka", Why: "no Java"}
	}
	steps := []step{script("broken", "exit 3"), script("silent", "true"), needy, script("flawed", leaveResult+"; exit 1"), script("good", leaveResult)}
	old := filepath.Join(o.results(), "good", "old")
	must(t, os.MkdirAll(old, 0o777))
	p, err := openProgress(o, "abc")
	must(t, err)
	must(t, measure(t.Context(), o, steps, p))

	p, err = openProgress(o, "abc")
	must(t, err)
	var text strings.Builder
	err = p.report(&text, steps)
	if want := "\nSkipped:\n  Apache Kafka, in needy: no Java\n  Redis, in flawed, good: not installed\n"; text.String() != want {
		t.Errorf("the report is %q", text.String())
	}
	for _, name := range names(steps) {
		_, missing := observation.Read(filepath.Join(o.results(), name))
		if failed := err != nil && strings.Contains(err.Error(), name+" failed"); failed != (name != "good" && name != "needy") || (missing == nil) != (name == "good" || name == "flawed") {
			t.Errorf("%s: failed is %v, and of its result: %v", name, failed, missing)
		}
	}
	if _, err := os.Stat(old); err == nil {
		t.Error("the old result is mixed with the new")
	}
	if left := names(p.left(steps)); !slices.Equal(left, []string{"broken", "silent", "needy"}) {
		t.Errorf("left to do: %v", left)
	}
	if p, err = openProgress(o, "def"); err != nil || len(p.left(steps)) != len(steps) {
		t.Errorf("another commit takes over results: %v", err)
	}
}

func TestStoringKeepsAResultThatASurveyWithSkipsWouldReplace(t *testing.T) {
	o, script := scripted(t)
	t.Chdir(t.TempDir())
	o.store = true
	old := filepath.Join(o.results(), "partial", "old")
	must(t, os.MkdirAll(old, 0o777))
	steps := []step{script("partial", leaveResult), script("new", leaveResult)}
	p, err := openProgress(o, "abc")
	must(t, err)
	must(t, measure(t.Context(), o, steps, p))
	if err := p.report(io.Discard, steps); err == nil || !strings.Contains(err.Error(), "partial is kept") || strings.Contains(err.Error(), "new failed") {
		t.Errorf("the report says %v", err)
	}
	for _, kept := range []string{old, filepath.Join(o.unfinished("partial"), observation.File), filepath.Join(o.results(), "new", observation.File)} {
		_, err := os.Stat(kept)
		must(t, err)
	}
}

func TestAnInterruptedStepLeavesTheOldResult(t *testing.T) {
	o, script := scripted(t)
	old := filepath.Join(o.results(), "slow", "old")
	must(t, os.MkdirAll(old, 0o777))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		for ctx.Err() == nil {
			if _, err := os.Stat(filepath.Join(o.unfinished("slow"), "started")); err == nil {
				cancel()
			}
			time.Sleep(time.Millisecond)
		}
	}()
	p, err := openProgress(o, "abc")
	must(t, err)
	steps := []step{script("slow", leaveResult+"; trap exit INT; : > started; while :; do sleep 0.01; done")}
	if err := measure(ctx, o, steps, p); err == nil || len(p.left(steps)) != 1 {
		t.Errorf("measure says %v, with %d steps left", err, len(p.left(steps)))
	}
	_, err = os.Stat(old)
	must(t, err)
}

func TestAStepThatStoppedEarlyReplacesNothingAndIsLeftToDo(t *testing.T) {
	o, script := scripted(t)
	steps := []step{script("experiment", "exit 1"), script("survey", strings.Replace(leaveResult, "true", "false", 1)+"; exit 1")}
	steps[0].leaves = manifest.File
	plan, err := manifest.Read(filepath.Join("..", "..", storedResults, "acks"))
	must(t, err)
	plan.Runs[0].State = manifest.Pending
	must(t, os.MkdirAll(o.unfinished("experiment"), 0o777))
	must(t, plan.Write(o.unfinished("experiment")))
	for _, s := range steps {
		must(t, os.MkdirAll(filepath.Join(o.results(), s.name, "old"), 0o777))
	}
	p, err := openProgress(o, "abc")
	must(t, err)
	must(t, measure(t.Context(), o, steps, p))
	if err := p.report(io.Discard, steps); err == nil || strings.Count(err.Error(), "before its last run") != 2 || len(p.left(steps)) != 2 {
		t.Errorf("the report says %v, with %d steps left", err, len(p.left(steps)))
	}
	for _, s := range steps {
		_, err = os.Stat(filepath.Join(o.results(), s.name, "old"))
		must(t, err)
	}
}
