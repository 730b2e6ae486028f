package report

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/millrace/millrace/bench/plots"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/units"
)

// WriteRun fills dir, which it creates if need be, with a run folder's files.
func WriteRun(dir string, r *result.Result) error {
	if err := WriteData(dir, r); err != nil {
		return err
	}
	return drawRun(dir, r)
}

func drawRun(dir string, r *result.Result) (err error) {
	if err := writeFile(dir, timelineFile, timelineCSV(r)); err != nil {
		return err
	}
	if err := writeFile(dir, percentilesFile, percentilesCSV(r)); err != nil {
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

// The files of a run's tables and figures.
const (
	timelineFile      = "throughput.csv"
	percentilesFile   = "latency-percentiles.csv"
	histogramFigure   = "latency-histogram"
	percentilesFigure = "latency-percentiles"
	throughputFigure  = "throughput"
)

// figures carry their conditions in captions, because a picture gets copied without its page.
func figures(r *result.Result) map[string]*plots.Figure {
	outcome := headline(r)
	if r.Status != result.Completed {
		outcome = "Run " + string(r.Status) + ". " + outcome
	}
	captions := []string{r.Broker.Label + ": " + Load(r), outcome}
	latencyCaptions := []string{captions[0], captions[1], Regime(r.Latency.Regime)}
	latencies := []plots.Latencies{{Name: produceName(r), Histogram: r.Histograms.Produce}, {Name: endToEndName, Histogram: r.Histograms.EndToEnd}}
	produced := "produced (" + string(r.Produce.Basis) + ")"
	warmup := r.Workload.WarmupSeconds
	if r.Drain != nil {
		warmup = 0
	}
	var marks []plots.Event
	for _, event := range r.Events {
		marks = append(marks, plots.Event{Name: event.Name, Seconds: warmup + event.AtSeconds})
	}
	return map[string]*plots.Figure{
		histogramFigure:   plots.Histogram(latencyCaptions, latencies...),
		percentilesFigure: plots.Percentiles(latencyCaptions, latencies...),
		throughputFigure: plots.Throughput(captions, warmup, marks,
			plots.Rates{Name: produced, Points: r.Timeline.Produced}, plots.Rates{Name: "consumed", Points: r.Timeline.Consumed}),
	}
}

func headline(r *result.Result) string {
	text := fmt.Sprintf("%s records a second %s", units.Rate(r.Produce.RecordsPerSecond), r.Produce.Basis)
	if r.Drain != nil {
		text = units.Rate(r.Drain.RecordsPerSecond) + " records a second read from a backlog"
	}
	text += fmt.Sprintf(". Durability: %s. Audit: %s.", r.Durability, Verdict(r.Audit))
	if r.Limit != nil {
		text += " Bottleneck: " + withShare(r.Limit.Name, r.Limit.Share) + "."
	}
	return text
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
		Lead:     headline(r),
		Warnings: Warnings(r),
		Sections: slices.Concat(
			[]Section{{Facts: facts(r), Notes: []string{Setting(r)}}, {Heading: "Throughput", Images: []Image{images[throughputFigure]}}},
			withRows(
				Section{
					Heading: "Latency", Table: latencyTable(r), Notes: latencyNotes(r),
					Images: []Image{images[percentilesFigure], images[histogramFigure]},
				},
				Section{Heading: "Groups", Table: groupTable(r)}, Section{Heading: "Share of each ceiling", Table: shareTable(r.Limit)}, ceilingSection(r.Ceilings),
			),
			[]Section{{Heading: "Conditions", Facts: settings}, {Heading: "Repeat this run", Code: replayCommand(r)}},
		),
	}
}

func replayCommand(r *result.Result) string {
	command := ShellCommand("millrace", r.Replay...)
	if !r.Broker.Started {
		command += " --bootstrap HOST:PORT"
	}
	return command
}
