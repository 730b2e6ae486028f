package compare

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/stored/storedtest"
	"github.com/millrace/millrace/bench/summary"
)

func folder(t *testing.T, runs ...*result.Result) Source {
	dir := t.TempDir()
	for i, r := range runs {
		storedtest.Store(t, filepath.Join(dir, fmt.Sprint("run-", i)), r)
	}
	return Source{Dir: dir}
}

func rates(perSecond ...float64) (runs []*result.Result) {
	for _, rate := range perSecond {
		runs = append(runs, storedtest.Run(rate, time.Second))
	}
	return runs
}

func latencies(rate float64, milliseconds ...time.Duration) (runs []*result.Result) {
	for i, typical := range milliseconds {
		r := storedtest.Held(rate, typical*time.Millisecond)
		r.StartedAt = r.StartedAt.Add(time.Duration(i) * time.Minute)
		runs = append(runs, r)
	}
	return runs
}

func changed(runs []*result.Result, change func(*result.Result)) []*result.Result {
	for _, r := range runs {
		change(r)
	}
	return runs
}

func TestTheGate(t *testing.T) {
	usual, strict, ruleOut := Gate{Threshold: 0.05}, Gate{Threshold: 0.05, Strict: true}, Gate{Threshold: 0.05, RuleOut: new(0.1), Strict: true}
	steady, prompt := rates(1000, 1002, 998), latencies(50, 100, 101, 99)
	wide := func(r *result.Result) { r.Workload.RecordSize = 1024 }
	for name, test := range map[string]struct {
		baseline, candidate []*result.Result
		gate                Gate
		passes              bool
		want                string
	}{
		"the same":           {steady, rates(1001, 999, 1003), usual, true, "within the noise"},
		"faster":             {steady, rates(2000, 2010, 1990), ruleOut, true, "better"},
		"slower":             {steady, rates(800, 802, 798), usual, false, "worse by 20%"},
		"a little slower":    {steady, rates(970, 972, 968), ruleOut, true, "a loss of 10% is ruled out"},
		"noisy":              {steady, rates(500, 900, 1300), strict, true, "does not rule one out"},
		"noisy, to rule out": {steady, rates(600, 1100, 1700), ruleOut, false, "a loss of 10% is not ruled out"},
		"single runs":        {rates(1000), rates(500), usual, true, "Undecided: the load, records/s: one run"},
		"single runs, gated": {rates(1000), rates(1000), strict, false, "repeat each side"},
		"copies of one run":  {steady, rates(500, 500, 500), strict, false, "is a copy of another run"},
		"later":              {prompt, latencies(50, 200, 202, 198), usual, false, "end-to-end p99: worse by 100%"},
		"sooner":             {prompt, latencies(50, 50, 51, 49), ruleOut, true, "better"},
		"at another rate":    {prompt, latencies(5, 50, 51, 49), strict, false, "not at one rate"},
		"saturated":          {prompt, changed(latencies(50, 1, 2), func(r *result.Result) { r.Latency.Regime = result.Saturated }), usual, false, "did not hold the rate"},
		"fast but unclean":   {steady, append(rates(2000, 2010), storedtest.Lose(rates(1990)[0], 1)), usual, false, "run-2: the candidate's run is unclean"},
		"unlike":             {steady, changed(rates(1001, 999), wide), usual, true, "Unlike workloads in the load: record_size 100 against 1024."},
		"one load of two":    {append(rates(1000, 1002), changed(rates(10, 11), wide)...), rates(1001, 999), strict, false, "run-2: the candidate lacks this load"},
		"unsettled": {
			append(rates(1000, 1002, 998), changed(rates(100, 125, 80), wide)...), append(rates(1001, 999, 1003), changed(rates(55, 69, 44), wide)...),
			strict, false, "only more repeats can settle that",
		},
		"two loads apart": {
			append(rates(1000, 1002, 998), changed(rates(100, 101, 99), wide)...), append(changed(rates(50, 50.5, 49.5), wide), rates(1001, 999, 1003)...),
			usual, false, "run-3, records/s: worse by 50%",
		},
	} {
		r, err := Folders(folder(t, test.baseline...), folder(t, test.candidate...), nil)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if outcome := r.Apply(test.gate); outcome.Passed != test.passes || !strings.Contains(r.Text(), test.want) {
			t.Errorf("%s: passed is %v; want %q in:\n%s", name, outcome.Passed, test.want, r.Text())
		}
	}
}

func TestExperiments(t *testing.T) {
	experiment := func(ratio float64) string {
		e := storedtest.NewExperiment(t, manifest.Plain)
		e.AddRatio(manifest.Cell{ID: "same"}, 1, 0)
		e.AddRatio(manifest.Cell{ID: "changed"}, ratio, 0)
		return e.Save()
	}
	before, after := experiment(4), experiment(2)
	for _, test := range []struct {
		baseline, candidate Source
		figures             []summary.Figure
		want                float64
		paired, passes      bool
	}{
		{Source{Dir: before}, Source{Dir: after}, nil, 0.5, false, false},
		{Source{Dir: before}, Source{Dir: before + "/."}, nil, 4, true, true},
		{Source{before, storedtest.Subject}, Source{before, storedtest.Baseline}, nil, 0.25, true, false},
		{Source{before, storedtest.Baseline}, Source{after, storedtest.Baseline}, nil, 1, false, true},
		{Source{Dir: before}, Source{Dir: after}, []summary.Figure{summary.BrokerCPU}, 2, false, false},
	} {
		r, err := Folders(test.baseline, test.candidate, test.figures)
		if err != nil {
			t.Fatal(err)
		}
		got := r.Loads[1].Comparisons[0]
		if got.Value != test.want || got.Paired != test.paired || r.Apply(Gate{Strict: true}).Passed != test.passes {
			t.Errorf("%+v:\n%s", test, r.Text())
		}
	}
}

func TestWhatCannotBeCompared(t *testing.T) {
	runs := folder(t, rates(1, 2)...)
	mixed := folder(t, append(rates(1), changed(rates(2), func(r *result.Result) { r.Broker.Label = "other" })...)...)
	for want, source := range map[string]Source{
		"holds no results":                 {Dir: t.TempDir()},
		"no such file":                     {Dir: filepath.Join(runs.Dir, "absent")},
		"is a file":                        {Dir: filepath.Join(runs.Dir, "run-0", "result.json")},
		"several targets (made up, other)": mixed,
		`no target "x"; it has: made up`:   {runs.Dir, "x"},
		"steps of a search":                {Dir: storedtest.Search(t).Save()},
	} {
		if _, err := Folders(runs, source, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
