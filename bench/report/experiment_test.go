package report

import (
	"bytes"
	"encoding/csv"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/bench/ceilings"
	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/stored/storedtest"
)

// rebuilt returns the files in dir after a rebuild, and its text under "".
func rebuilt(t *testing.T, dir string) map[string]string {
	t.Helper()
	text, _, err := Rebuild(dir, false)
	if err != nil {
		t.Fatal(err)
	}
	files := filesIn(t, dir)
	files[""] = text
	return files
}

func filesIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for _, entry := range entries {
		if content, err := os.ReadFile(filepath.Join(dir, entry.Name())); err == nil {
			files[entry.Name()] = string(content)
		}
	}
	return files
}

func holds(t *testing.T, files map[string]string, name string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(files[name], want) {
			t.Errorf("no %q in %q", want, name)
		}
	}
}

func TestAnExperimentOpensWithItsConclusionAndIsRebuiltAlike(t *testing.T) {
	t.Parallel()
	dir := storedtest.Versus(t, 0.01).Save()
	files := rebuilt(t, dir)
	opening, _, _ := strings.Cut(files[PageFile], "<table>")
	holds(t, map[string]string{"opening": opening}, "opening", "Millrace loses in: small batches, 3 brokers", "<img", "every replica", "over loopback", "authors wrote", "JVMs")
	holds(t, files, PageFile, "with the client driver", "87.5% with 4 runs", "the smallest good heap")
	holds(t, files, ReadmeFile, "Millrace loses in", "](throughput-ratios.svg)", "| Throughput, geometric mean |")
	holds(t, files, ratiosFile, "b-3,headline,throughput,millrace,kafka,0.")
	if page := files[PageFile]; strings.Count(page, "src=") != strings.Count(page, `src="data:`) || strings.Contains(page, "href=") {
		t.Error("the page needs another file")
	}

	moved := filepath.Join(t.TempDir(), "elsewhere")
	if err := os.Rename(dir, moved); err != nil {
		t.Fatal(err)
	}
	if !maps.Equal(files, rebuilt(t, moved)) {
		t.Error("a second report differs")
	}
}

func TestTheDecisionTableIsInThePageAndInMarkdown(t *testing.T) {
	t.Parallel()
	files := rebuilt(t, storedtest.Acks(t).Save())
	holds(t, files, DecisionsFile, "| Millrace | 3 | 1 | false | promised at 1 | 149 µs / 198 µs | 149 µs / 198 µs | 149 µs / 198 µs | 900,000 | 14 of 2,000 | 60 of 2,000 |",
		"Sync p50 / p99, 10 ms apart", "## Every cell", "sync16-acks-all", "Not a power cut")
	holds(t, files, PageFile, "Decision table", "60 of 2,000", "Every cell")
	holds(t, files, "decisions.svg", "lost 74 of 4k")
}

func TestASearchGetsItsCurve(t *testing.T) {
	t.Parallel()
	files := rebuilt(t, storedtest.Search(t).Save())
	holds(t, files, "rate-latency.svg", "Millrace, p99", "Kafka, p99", "p99 target, 10 ms", "rate not held")
	holds(t, files, "", "held: the highest", "*1.98 s")
	holds(t, files, searchesFile, "load,kafka,0,10000,100000,")
}

func TestAnExperimentThatHasNotBegunSaysSo(t *testing.T) {
	for _, kind := range []manifest.Kind{manifest.Plain, manifest.Versus, manifest.Acks} {
		e := storedtest.NewExperiment(t, kind)
		for _, metric := range []manifest.Metric{manifest.Throughput, manifest.Latency, manifest.Loss} {
			e.Add(manifest.Cell{ID: string(metric), Metric: metric, Role: manifest.Headline}, 2, func(bool, int) *result.Result { return nil })
		}
		holds(t, rebuilt(t, e.Save()), PageFile, "There is no conclusion", "12 of 12 runs not run")
	}
}

func TestUsersNamesStayText(t *testing.T) {
	t.Parallel()
	const name = "=cmd|x;@y <script>&\"[a](http://b) *c* `d`\x1b[2J\x00\n# e"
	e := storedtest.NewExperiment(t, manifest.Versus)
	e.Name, e.Question, e.Pairing, e.Notes, e.Replay = name, name, name, []string{"- " + name}, []string{"\n```\n" + name}
	e.Targets[0].ID, e.Targets[0].Title = name, name
	e.AddRatio(manifest.Cell{ID: name, Role: manifest.Headline, Factors: []manifest.Factor{{Name: "+1", Value: name}}}, 0.5, 0.01)
	e.Runs[0].State, e.Runs[0].Error = manifest.Failed, "\t-2+3"
	formula := regexp.MustCompile(`(^|;)\s*[-=+@]`)
	unescaped := regexp.MustCompile("[^\\\\](<script|\\[a\\]|\\*c|`d|://|\\|x)|\n# e|\n- =")
	for file, content := range rebuilt(t, e.Save()) {
		var err error
		switch filepath.Ext(file) {
		case ".csv":
			var rows [][]string
			rows, err = csv.NewReader(strings.NewReader(content)).ReadAll()
			for _, row := range rows {
				for _, value := range row {
					if formula.MatchString(value) {
						t.Errorf("%s has the formula %q", file, value)
					}
				}
			}
		case ".svg":
			for decoder := xml.NewDecoder(strings.NewReader(content)); err == nil; {
				_, err = decoder.Token()
			}
			fallthrough
		case ".html":
			if strings.Contains(content, "<script") || !strings.Contains(content, "&lt;script&gt;") {
				t.Errorf("%s does not hold the name as text", file)
			}
		case ".md":
			prose, code, _ := strings.Cut(content, "\n    millrace ")
			if found := unescaped.FindString(prose); found != "" || strings.Count(code, "\n") != 1 {
				t.Errorf("%s has the markup %q:\n%s", file, found, content)
			}
		case "":
			if strings.ContainsAny(content, "\x1b\x00") {
				t.Errorf("the terminal gets control characters: %q", content)
			}
		}
		if err != nil && !errors.Is(err, io.EOF) {
			t.Errorf("%s: %v", file, err)
		}
	}
}

func TestALargeExperimentHasASmallPage(t *testing.T) {
	t.Parallel()
	e := storedtest.NewExperiment(t, manifest.Plain)
	e.AddRatio(manifest.Cell{ID: "measured"}, 2, 0.01)
	for i := range 1000 {
		e.Add(manifest.Cell{ID: fmt.Sprint(strings.Repeat("long ", 20), i), Metric: manifest.Throughput}, 1, func(bool, int) *result.Result { return nil })
	}
	files := rebuilt(t, e.Save())
	if size, rows := len(files[PageFile]), strings.Count(files[runsFile], "\n"); size > 1e6 || rows != 1+len(e.Runs) {
		t.Errorf("a page of %d bytes, and %d rows of runs", size, rows)
	}
	holds(t, files, PageFile, "1,752 more rows in cells.csv")
}

func TestARunIsRedrawnAsItWasWithAllItsParts(t *testing.T) {
	t.Parallel()
	r := storedtest.Held(1000, time.Millisecond)
	r.Timeline.Produced = []result.Point{{Seconds: 1, RecordsPerSecond: 1000}, {Seconds: 4, RecordsPerSecond: 500}}
	r.Events, r.Produce.LongestGapMs = []result.Event{{Name: "kill the leader", AtSeconds: 1, Leader: 2}}, new(750.0)
	r.Drain = &result.Drain{BacklogRecords: 9000, Seconds: 3, RecordsPerSecond: 3000, ProducersOn: true}
	r.Groups = []result.Group{{Audit: r.Audit}, {Redelivered: 4321, Audit: r.Audit}}
	r.Limit = &ceilings.Verdict{Name: "link from load-1", Share: new(0.97), Why: "It was full.", Shares: []ceilings.Share{{Name: "disk", Share: 0.25, Unit: "bytes/s"}}}
	r.Hosts = []result.Host{{Name: "load-1", Producers: 1, SameMachineAs: []string{"broker-1"}}, {Name: "broker-1", Brokers: []int32{2}}}
	r.Workload.Payload = "half zeros"
	r.Latency.Clock = &result.Clock{Verdict: result.ClockFlagged, ErrorUs: new(400.0)}
	drawn, bare := t.TempDir(), t.TempDir()
	if err := errors.Join(WriteRun(drawn, r), WriteData(bare, r)); err != nil {
		t.Fatal(err)
	}
	if stored := filesIn(t, bare); len(stored) != 3 {
		t.Errorf("WriteData stored %d files", len(stored))
	}
	files := rebuilt(t, bare)
	for _, name := range []string{"", PageFile} {
		holds(t, files, name, "kill the leader at 1 s", "750 ms", "9,000 records in 3 s", "4,321", "It was full.", "Not separate machines", "±400 µs", "payload: half zeros")
	}
	holds(t, files, PageFile, "at 97% of its ceiling", "disk 25%", "<dt>broker-1")
	holds(t, files, "throughput.svg", "kill the leader")
	if delete(files, ""); !maps.Equal(files, filesIn(t, drawn)) {
		t.Error("the rebuilt folder differs from the first")
	}
}

func TestDamageAndNewerFormatsAreRefused(t *testing.T) {
	replace := func(old, with string) func([]byte) []byte {
		return func(content []byte) []byte { return bytes.Replace(content, []byte(old), []byte(with), 1) }
	}
	cut := func(content []byte) []byte { return content[:len(content)-30] }
	for _, test := range []struct {
		file   string
		change func([]byte) []byte // nil deletes the file
		want   string
	}{
		{manifest.File, replace(`"schema_version": 1`, `"schema_version": 2`), "experiment.json is in format 2"},
		{manifest.File, cut, "experiment.json is damaged at line"},
		{manifest.File, replace("runs/1", "../1"), "outside the experiment's"},
		{manifest.File, replace("runs/2", "runs/1"), "two runs share"},
		{manifest.File, replace(`"cell": "a"`, `"cell": "b"`), `"b", which is not defined`},
		{"runs/1/result.json", replace(`"schema_version": 1`, `"schema_version": 7, "produce": []`), "use a newer millrace"},
		{"runs/1/result.json", replace(`"schema_version": 1,`, ``), "has no schema_version"},
		{"runs/1/result.json", replace(`"measured_seconds": 4`, `"measured_seconds": "4"`), `line 5: unexpected string in "measured_seconds"`},
		{"runs/1/result.json", replace(`"records_per_second": `, `"records_per_second": -`), "result.json is damaged"},
		{"runs/1/result.json", replace(`"lost": 0`, `"lost": 5`), "called clean"},
		{"runs/1/result.json", replace(`"count": 1000`, `"count": 999`), "produce.hlog is not the histogram"},
		{"runs/1/result.json", nil, "result.json is missing"},
		{"runs/1/end-to-end.hlog", cut, "end-to-end.hlog is damaged"},
		{"runs/1/produce.hlog", nil, "produce.hlog is missing"},
	} {
		e := storedtest.NewExperiment(t, manifest.Plain)
		e.Add(manifest.Cell{ID: "a", Metric: manifest.Throughput}, 1, func(bool, int) *result.Result { return storedtest.Run(5, time.Second) })
		path := filepath.Join(e.Save(), test.file)
		content, err := os.ReadFile(path)
		if err = errors.Join(err, os.Remove(path)); test.change != nil {
			err = errors.Join(err, os.WriteFile(path, test.change(content), 0o666))
		}
		if err != nil {
			t.Fatal(err)
		}
		if _, _, err := Rebuild(e.Dir, false); err == nil || !strings.Contains(err.Error(), test.want) || len(filesIn(t, e.Dir)) != 1 {
			t.Errorf("got %v, want %q and nothing written", err, test.want)
		}
	}
}

func TestAFolderSavedOnWindowsReadsAlike(t *testing.T) {
	dir := t.TempDir()
	storedtest.Store(t, dir, storedtest.Run(5, time.Second))
	for name, content := range filesIn(t, dir) {
		if err := writeFile(dir, name, []byte("\ufeff"+strings.ReplaceAll(content, "\n", "\r\n"))); err != nil {
			t.Fatal(err)
		}
	}
	if r, err := Read(dir); err != nil || r.Histograms.Produce.Count() != 1000 {
		t.Errorf("got %v", err)
	}
}
