package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/observation"
	"github.com/millrace/millrace/bench/report"
	"github.com/millrace/millrace/bench/stats"
	"github.com/millrace/millrace/bench/summary"
	"github.com/millrace/millrace/experiments/claims"
)

const repository = "../.."

func TestWhatIsPublishedIsWhatTheResultsGive(t *testing.T) {
	if err := run(t, repository, filepath.Join(repository, "results"), "", true); err != nil {
		t.Error(err)
	}
}

func TestEveryClaimHasAVerdictAndEvidence(t *testing.T) {
	var verdicts []verdict
	must(t, json.Unmarshal([]byte(read(t, repository, "results", verdictsFile)), &verdicts))
	if len(verdicts) != len(claims.All()) {
		t.Errorf("%d of %d claims are listed", len(verdicts), len(claims.All()))
	}
	for _, v := range verdicts {
		if v.Verdict == claims.NotMeasured || len(v.Evidence) == 0 || strings.HasPrefix(v.Summary, claims.QuickLabel) {
			t.Errorf("%s: %s, by %v: %s", v.ID, v.Verdict, v.Evidence, v.Summary)
		}
	}
}

func run(t *testing.T, root, results, out string, check bool) error {
	t.Helper()
	where, err := locate(root, results, out)
	must(t, err)
	return publish(where, check, io.Discard)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(content)
}

func put(t *testing.T, path, content string) {
	t.Helper()
	must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(content), 0o666)))
}

const markup = "*bold* <b> [a](b) | #x"

// smallResults has a survey, and an experiment that made no run.
func smallResults(t *testing.T, dir string, quick bool) {
	t.Helper()
	survey, experiment := filepath.Join(dir, "survey"), filepath.Join(dir, "experiment")
	set := observation.Set{
		SchemaVersion: observation.SchemaVersion, Name: "survey", Question: markup, Quick: quick, Complete: true,
		Systems: []observation.System{{ID: "a", Title: "System A"}}, Skipped: []observation.Skip{{What: "System B", Why: "not installed"}},
	}
	for round, rate := range []float64{30, 10, 20, 999} {
		set.Runs = append(set.Runs, observation.Run{System: "a", Case: "plain", Round: round + 1, Values: map[string]float64{"rate": rate}})
	}
	set.Runs[3].Error = "it broke"
	plan := manifest.Manifest{Name: "experiment", Kind: manifest.Plain}
	must(t, errors.Join(os.MkdirAll(survey, 0o777), os.MkdirAll(experiment, 0o777), set.Write(survey), plan.Write(experiment)))
	_, err := report.Experiment(experiment)
	must(t, err)
}

// smallRepository has the real pages and small results, and passes the check.
func smallRepository(t *testing.T) (root, results string) {
	t.Helper()
	root = t.TempDir()
	results = filepath.Join(root, "results")
	for _, path := range []string{"README.md", "docs/figures.md", "paper/" + paperSource} {
		put(t, filepath.Join(root, path), read(t, repository, path))
	}
	smallResults(t, results, false)
	must(t, run(t, root, results, "", false))
	put(t, filepath.Join(root, paperFolder, paperPDF), "%PDF "+read(t, root, "paper/generated/digest.txt"))
	must(t, run(t, root, results, "", true))
	return root, results
}

func TestTheCheckNamesWhatDiffers(t *testing.T) {
	for _, test := range []struct{ edited, old, new, named string }{
		{"README.md", "claims commonly made", "claims made", "README.md"},
		{"docs/figures.md", "<!-- end: tls -->", "Faster.\n<!-- end: tls -->", "figures.md"},
		{"docs/figures.md", "<!-- end: tls -->", "", "figures.md lacks a span"},
		{"results/claims.json", "not measured", "reproduced", "claims.json"},
		{"results/claims.md", "not measured", "reproduced", "claims.md"},
		{"results/README.md", "survey", "other", "results/README.md"},
		{"results/survey/observations.json", `"rate": 20`, `"rate": 21`, "survey/README.md"},
		{"results/experiment/summary.json", `"quick": false`, `"quick": true`, "summary.json"},
		{"results/experiment/README.md", "generated", "faster", "experiment/README.md"},
		{"paper/generated/data.json", "not measured", "reproduced", "data.json"},
		{"paper/" + paperSource, "Millrace", "Another", paperPDF},
		{"paper/generated/left-over.svg", "", "<svg/>", "left-over.svg"},
	} {
		root, results := smallRepository(t)
		path := filepath.Join(root, test.edited)
		content, _ := os.ReadFile(path) // A new file has none.
		if !bytes.Contains(content, []byte(test.old)) {
			t.Fatalf("%s lacks %q", test.edited, test.old)
		}
		put(t, path, strings.Replace(string(content), test.old, test.new, 1))
		if err := run(t, root, results, "", true); err == nil || !strings.Contains(err.Error(), test.named) {
			t.Errorf("after an edit of %s, the check should name %s: %v", test.edited, test.named, err)
		}
	}
}

func TestResultsHaveALimit(t *testing.T) {
	dir := t.TempDir()
	put(t, filepath.Join(dir, "a", "b"), "12345")
	put(t, filepath.Join(dir, "c"), "12345")
	if within, over := checkSize(dir, 10), checkSize(dir, 9); within != nil || over == nil {
		t.Errorf("at the limit: %v; over it: %v", within, over)
	}
}

func TestOtherResultsAndOtherFoldersTouchNoTrackedFile(t *testing.T) {
	root, own := smallRepository(t)
	put(t, filepath.Join(own, verdictsFile), "out of date")
	snapshot := func() map[string]string {
		contents := map[string]string{}
		must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				contents[path] = read(t, path)
			}
			return err
		}))
		return contents
	}
	before, results, out := snapshot(), t.TempDir(), t.TempDir()
	smallResults(t, results, true)
	must(t, run(t, root, own, out, false))
	must(t, run(t, root, results, out, false))
	if !maps.Equal(before, snapshot()) {
		t.Error("the repository changed")
	}
	var data paperData
	must(t, json.Unmarshal([]byte(read(t, out, "generated/data.json")), &data))
	if !data.Quick || len(data.Claims) != len(claims.All()) || read(t, out, paperSource) == "" || !strings.Contains(read(t, results, "README.md"), "not to be quoted") {
		t.Errorf("the paper of quick results: %+v", data)
	}
	if _, err := locate(root, results, filepath.Join(root, paperFolder)); err == nil {
		t.Error("other results may replace the repository's paper")
	}
}

func TestASurveysPageHasItsFailuresAndKeepsTextAsText(t *testing.T) {
	_, results := smallRepository(t)
	page := read(t, results, "survey", "README.md")
	for _, want := range []string{`\*bold\* \<b\> \[a\](b) \| \#x`, "| plain | 20 (10 to 30, 3 runs) |", "round 4: it broke", "System B: not installed"} {
		if !strings.Contains(page, want) {
			t.Errorf("it lacks %q:\n%s", want, page)
		}
	}
}

func TestTheFaultSuitesAnomaliesAreCounted(t *testing.T) {
	for anomalies, want := range map[float64]string{0: "found no anomaly.", 2: "found anomalies, 2 in all."} {
		set := &observation.Set{Runs: []observation.Run{
			{System: "millrace", Case: "total", Values: map[string]float64{"faults": 7, "anomalies": anomalies}},
			{System: "millrace", Case: "each-run", Values: map[string]float64{"faults": 3}},
			{System: "millrace", Case: "each-run", Values: map[string]float64{"faults": 4, "anomalies": anomalies}},
		}}
		l := library{folders: []folder{{name: "faults", survey: set}}}
		if text := l.underFaults().text[0]; !strings.HasPrefix(text, "In 2 runs the fault suite dealt 7 faults.") || !strings.HasSuffix(text, want) {
			t.Errorf("with %v anomalies: %s", anomalies, text)
		}
	}
}

func TestAGoalIsSettledOnlyByItsWholeInterval(t *testing.T) {
	atLeast, atMost := goal{bound: 2, atLeast: true}, goal{bound: 0.5}
	for _, test := range []struct {
		goal             goal
		value, low, high float64
		met, settled     bool
	}{
		{atLeast, 2.5, 2.1, 3, true, true}, {atLeast, 2.1, 1.9, 2.3, true, false}, {atLeast, 1.9, 1.7, 2.1, false, false}, {atLeast, 1.5, 1.4, 1.6, false, true},
		{atMost, 0.4, 0.3, 0.45, true, true}, {atMost, 0.46, 0.41, 0.52, true, false}, {atMost, 0.58, 0.51, 0.66, false, true},
	} {
		if met, settled := test.goal.judge(&stats.Ratio{Value: test.value, Low: &test.low, High: &test.high}); met != test.met || settled != test.settled {
			t.Errorf("%+v: met %v, settled %v", test, met, settled)
		}
	}
}

func TestALoadIsCalledAsItsRatioShows(t *testing.T) {
	for want, bounds := range map[string][3]float64{
		"the lead is beyond the noise in 1 of the 1 loads":  {2, 1.8, 2.2},
		"Millrace loses in (a) on 3 brokers (0.50×)":        {0.5, 0.4, 0.6},
		"Kafka is ahead, though not shown to be beyond the": {0.9, 0.7, 1.1},
		"no load with the raw driver shows a lead":          {1.1, 0.9, 1.3},
	} {
		ratio := &stats.Ratio{Value: bounds[0], Low: &bounds[1], High: &bounds[2], P: new(0.5)}
		if ratio.ExcludesOne() {
			ratio.P = new(0.001)
		}
		cell := &summary.Cell{
			Cell:        manifest.Cell{ID: "a", Title: "(a) a load", Metric: manifest.Throughput, Role: manifest.Headline, Brokers: 3},
			Comparisons: []*summary.Comparison{{Figure: summary.Throughput, Ratio: ratio}},
		}
		summary.Judge(cell.Comparisons)
		if text := loadByLoad(&summary.Summary{Cells: []*summary.Cell{cell}}); !strings.Contains(text, want) {
			t.Errorf("%v gave %q", bounds, text)
		}
	}
}

func TestEachFolderIsCreditedToItsMachine(t *testing.T) {
	l := library{folders: []folder{
		{name: "a", machines: []string{"Y"}}, {name: "b", machines: []string{"X"}}, {name: "c", machines: []string{"Y"}}, {name: "machine", machines: []string{"Z"}},
	}}
	if got := l.setting(); got != "Brokers and clients shared one machine with Y, over loopback. For b it was another, with X. For machine it was another, with Z." {
		t.Errorf("the setting of all: %s", got)
	}
	if got := l.headlineSetting(); got != "Brokers and clients shared one machine with Z, over loopback." {
		t.Errorf("the setting of the headline: %s", got)
	}
}

func TestTheClientsMeanIsAlsoGivenWithoutItsBestLoad(t *testing.T) {
	s := new(summary.Summary)
	for id, value := range map[string]float64{"a": 0.5, "b": 8, "c": 2} {
		cell := manifest.Cell{ID: id, Metric: manifest.Throughput, Role: manifest.Headline, Brokers: 1}
		beside := manifest.Cell{ID: id + "-client", Metric: manifest.Throughput, Role: manifest.Beside, Beside: id, Brokers: 1}
		s.Cells = append(s.Cells, &summary.Cell{Cell: cell},
			&summary.Cell{Cell: beside, Comparisons: []*summary.Comparison{{Figure: summary.Throughput, Ratio: &stats.Ratio{Value: value}}}})
	}
	if got := clientRatios(s, withoutBest); got != "1.00× (no interval) on 1 broker" {
		t.Errorf("without the best of 0.5×, 2× and 8×: %s", got)
	}
}
