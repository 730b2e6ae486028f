package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/millrace/millrace/bench/latency"
	"github.com/millrace/millrace/bench/plots"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/units"
)

const (
	// ResultFile is the name of a run folder's figures.
	ResultFile = "result.json"
	// DefaultParent holds the folders that the user did not name.
	DefaultParent = "millrace-runs"
)

// Folder is where results go.
type Folder struct {
	Path    string
	created []string // by NewFolder, innermost first
}

// NewFolder makes sure, before anything is measured, that dir can be written
// and holds no results. For an empty dir it makes a dated one under
// DefaultParent, whose name begins with kind.
func NewFolder(dir, kind string) (*Folder, error) {
	if dir == "" {
		dated := filepath.Join(DefaultParent, kind+time.Now().Format("-20060102-150405"))
		dir = dated
		for n := 2; exists(dir); n++ {
			dir = dated + "-" + strconv.Itoa(n)
		}
	}
	if exists(filepath.Join(dir, ResultFile)) || exists(filepath.Join(dir, PageFile)) {
		return nil, fmt.Errorf("%s already holds results; name another folder, or delete it", dir)
	}
	folder := &Folder{Path: dir}
	for missing := filepath.Clean(dir); isAbsent(missing) && missing != filepath.Dir(missing); missing = filepath.Dir(missing) {
		folder.created = append(folder.created, missing)
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, fmt.Errorf("cannot write results: %w", err)
	}
	probe, err := os.MkdirTemp(dir, "probe-")
	if err != nil {
		return nil, fmt.Errorf("cannot write results: %w", err)
	}
	return folder, os.Remove(probe)
}

// RemoveIfEmpty deletes the folders that NewFolder made, if nothing was put in them.
func (f *Folder) RemoveIfEmpty() {
	for _, dir := range f.created {
		_ = os.Remove(dir) // It fails on a folder that holds anything.
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isAbsent(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// JSON returns a document as it is saved: indented, with a final newline.
func JSON[Document any](document *Document) ([]byte, error) {
	encoded, err := json.MarshalIndent(document, "", "  ")
	return append(encoded, '\n'), err
}

// WriteRun fills dir, which it creates if need be, with a run folder's files.
func WriteRun(dir string, r *result.Result) error {
	encoded, err := JSON(r)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	if err := writeFile(dir, ResultFile, encoded); err != nil {
		return err
	}
	if err := writeHistograms(dir, r); err != nil {
		return err
	}
	images := map[string]Image{}
	for name, figure := range figures(r) {
		if images[name], err = WriteFigure(dir, name, figure); err != nil {
			return err
		}
	}
	return runPage(r, images).Write(dir)
}

func writeHistograms(dir string, r *result.Result) error {
	seconds := func(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
	for name, histogram := range map[string]*latency.Histogram{
		"produce.hlog": r.Histograms.Produce, "end-to-end.hlog": r.Histograms.EndToEnd, "send-delay.hlog": r.Histograms.SendDelay,
	} {
		if histogram.Count() == 0 {
			continue
		}
		var log bytes.Buffer
		if err := histogram.WriteLog(&log, r.StartedAt.Add(seconds(r.Workload.WarmupSeconds)), seconds(r.MeasuredSeconds)); err != nil {
			return err
		}
		if err := writeFile(dir, name, log.Bytes()); err != nil {
			return err
		}
	}
	return nil
}

// The figures' file names.
const (
	histogramFigure   = "latency-histogram"
	percentilesFigure = "latency-percentiles"
	throughputFigure  = "throughput"
)

// figures carry their conditions in captions, because a picture gets copied without its page.
func figures(r *result.Result) map[string]*plots.Figure {
	outcome := fmt.Sprintf("%s records/s %s. Durability: %s. Audit: %s.", units.Rate(r.Produce.RecordsPerSecond), r.Produce.Basis, r.Durability, Verdict(r.Audit))
	if r.Status != result.Completed {
		outcome = "Run " + string(r.Status) + ". " + outcome
	}
	captions := []string{r.Broker.Label + ": " + Load(r), outcome}
	latencyCaptions := []string{captions[0], captions[1], Regime(r.Latency.Regime)}
	latencies := []plots.Latencies{{Name: produceName(r), Histogram: r.Histograms.Produce}, {Name: endToEndName, Histogram: r.Histograms.EndToEnd}}
	produced := "produced (" + string(r.Produce.Basis) + ")"
	return map[string]*plots.Figure{
		histogramFigure:   plots.Histogram(latencyCaptions, latencies...),
		percentilesFigure: plots.Percentiles(latencyCaptions, latencies...),
		throughputFigure: plots.Throughput(captions, r.Workload.WarmupSeconds,
			plots.Rates{Name: produced, Points: r.Timeline.Produced}, plots.Rates{Name: "consumed", Points: r.Timeline.Consumed}),
	}
}

func runPage(r *result.Result, images map[string]Image) Page {
	settings := append(Provenance(r), Fact{"Seed", strconv.FormatUint(r.Workload.Seed, 10)})
	for _, fact := range []Fact{
		{"Topic", settingList(r.Workload.TopicSettings)}, {"Broker", settingList(r.Broker.Settings)}, {"Client", settingList(r.Client.Properties)},
	} {
		if fact.Text != "" {
			settings = append(settings, fact)
		}
	}
	return Page{
		Title:    r.Broker.Label,
		Subtitle: Load(r),
		Lead: fmt.Sprintf("%s records a second %s. Durability: %s. Audit: %s.",
			units.Rate(r.Produce.RecordsPerSecond), r.Produce.Basis, r.Durability, Verdict(r.Audit)),
		Warnings: Warnings(r),
		Sections: []Section{
			{Facts: facts(r), Notes: []string{Setting(r)}},
			{Heading: "Throughput", Images: []Image{images[throughputFigure]}},
			{
				Heading: "Latency", Table: latencyTable(r), Notes: []string{Regime(r.Latency.Regime)},
				Images: []Image{images[percentilesFigure], images[histogramFigure]},
			},
			{Heading: "Conditions", Facts: settings},
			{Heading: "Repeat this run", Code: replayCommand(r)},
		},
	}
}

func replayCommand(r *result.Result) string {
	command := ShellCommand("millrace", r.Replay...)
	if !r.Broker.Started {
		command += " --bootstrap HOST:PORT"
	}
	return command
}
