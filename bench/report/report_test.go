package report

import (
	"bytes"
	"encoding/json"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/latency"
	"github.com/millrace/millrace/bench/result"
)

func example() *result.Result {
	histogram := latency.New()
	for i := range 100 {
		histogram.Record(time.Duration(i+1) * time.Millisecond)
	}
	return &result.Result{
		SchemaVersion: result.SchemaVersion, Status: result.Completed, Durability: "flushed to disk",
		Produce:    result.Produce{RecordsPerSecond: 1234.9, Basis: result.Acknowledged},
		Consume:    result.Consume{RecordsPerSecond: new(1200.0)},
		Latency:    result.Latency{Regime: result.Saturated, Produce: histogram.Summary(), EndToEnd: histogram.Summary()},
		Audit:      audit.Report{Clean: true, Complete: true},
		Broker:     result.Broker{Label: `<script>alert("x")</script>`},
		Replay:     []string{"-X", "client.id=it's $HOME"},
		Histograms: result.Histograms{Produce: histogram, EndToEnd: histogram, SendDelay: latency.New()},
	}
}

func TestARunFolder(t *testing.T) {
	dir := t.TempDir()
	if err := WriteRun(dir, example()); err != nil {
		t.Fatal(err)
	}
	files := map[string][]byte{}
	for _, name := range []string{
		"result.json", "report.html", "produce.hlog", "end-to-end.hlog", "throughput.svg", "throughput.png",
		"latency-histogram.svg", "latency-histogram.png", "latency-percentiles.svg", "latency-percentiles.png",
	} {
		content, err := os.ReadFile(filepath.Join(dir, name))
		if err == nil && filepath.Ext(name) == ".png" {
			_, err = png.Decode(bytes.NewReader(content))
		}
		if files[name] = content; err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}

	// Scripts rely on these names.
	for path := range strings.FieldsSeq(`schema_version produce.records_per_second consume.records_per_second
		latency_us.produce.p50 latency_us.produce.p99 latency_us.produce.p999 latency_us.produce.max
		latency_us.end_to_end.p50 latency_us.end_to_end.p99 latency_us.end_to_end.p999 latency_us.end_to_end.max
		audit.sent audit.acknowledged audit.consumed audit.lost audit.duplicated audit.reordered audit.corrupt`) {
		value := json.RawMessage(files["result.json"])
		for name := range strings.SplitSeq(path, ".") {
			var object map[string]json.RawMessage
			_ = json.Unmarshal(value, &object) // A failure leaves no number below.
			value = object[name]
		}
		if err := json.Unmarshal(value, new(float64)); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}

	page := string(files["report.html"])
	if strings.Contains(page, "<script") || !strings.Contains(page, "&lt;script&gt;") || bytes.Contains(files["throughput.svg"], []byte("<script")) {
		t.Error("the label is not escaped")
	}
	if embedded := strings.Count(page, `src="data:image/svg`); embedded != 3 || strings.Count(page, "src=") != 3 || strings.Contains(page, "href=") {
		t.Errorf("the page embeds %d images, and must need no other file", embedded)
	}
}

func TestTextQualifiesItsFigures(t *testing.T) {
	measured := example()
	measured.Audit = audit.Report{Lost: 3, Unaudited: 4000}
	text := Text(measured)
	for _, want := range []string{"1,234 records/s acknowledged", "flushed to disk", "Saturated", "FAULTS", "3 lost", "Retention took 4,000"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
	if warnings := Warnings(example()); len(warnings) > 0 {
		t.Errorf("a sound run has warnings: %v", warnings)
	}
}

func TestTheReplayCommandIsQuoted(t *testing.T) {
	if got, want := replayCommand(example()), `millrace -X 'client.id=it'\''s $HOME' --bootstrap HOST:PORT`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestFoldersAreNeverOverwrittenOrLeftEmpty(t *testing.T) {
	t.Chdir(t.TempDir())
	var folders []*Folder
	for range 2 {
		folder, err := NewFolder("", "run")
		if err != nil {
			t.Fatal(err)
		}
		folders = append(folders, folder)
	}
	if folders[0].Path == folders[1].Path {
		t.Errorf("two runs share %s", folders[0].Path)
	}
	for _, folder := range slices.Backward(folders) {
		folder.RemoveIfEmpty()
	}
	if exists(DefaultParent) {
		t.Error("empty folders were left")
	}

	if err := writeFile(".", ResultFile, nil); err != nil {
		t.Fatal(err)
	}
	for dir, want := range map[string]string{".": "already holds results", ResultFile + "/below": "cannot write results"} {
		if _, err := NewFolder(dir, "run"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", dir, err)
		}
	}
}
