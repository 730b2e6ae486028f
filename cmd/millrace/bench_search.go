package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/report"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/search"
	"github.com/millrace/millrace/bench/units"
)

// A search is stored as an experiment with one cell and one target.
const (
	searchCell   = "search"
	searchTarget = "broker"
)

var errNoRateHeld = errors.New("no rate held")

func (f *benchRunFlags) goal() search.Goal {
	return search.Goal{P99: f.load.P99, MaxRuns: f.searchRuns}
}

func (f *benchRunFlags) checkSearch(given func(flag string) bool) error {
	switch {
	case !f.load.FindRate && given("search-runs"):
		return errors.New("--search-runs needs --p99, or --rate highest")
	case !f.load.FindRate:
		return nil
	case f.options.KeepTopic:
		return errors.New("--keep-topic cannot go with a search, each of whose runs needs a new topic")
	case f.searchRuns < search.MinRuns || f.searchRuns > search.MaxRuns:
		return fmt.Errorf("--search-runs must be from %d to %d", search.MinRuns, search.MaxRuns)
	}
	return f.goal().Validate()
}

// benchSearch finds the highest rate that holds, and keeps every run that it
// began, however it ends.
func benchSearch(ctx context.Context, flags *benchRunFlags, folder string, stdout, stderr io.Writer) error {
	var (
		runs   int
		broker result.Broker
		faulty bool
	)
	curve, failure := search.Run(ctx, flags.goal(), func(ctx context.Context, rate float64) (*result.Result, string, error) {
		runs++
		prefix := fmt.Sprintf("run %d, flat out: ", runs)
		if rate > 0 {
			prefix = fmt.Sprintf("run %d, at %s/s: ", runs, units.Rate(rate))
		}
		measured, failure := benchMeasure(ctx, flags, flags.load.AtRate(rate), report.NewProgressLine(stderr, prefix))
		if measured == nil {
			return nil, "", failure
		}
		name := fmt.Sprintf("runs/%02d", runs)
		if err := report.WriteData(filepath.Join(folder, name), measured); err != nil {
			return nil, "", err
		}
		broker, faulty = measured.Broker, faulty || !measured.Audit.Clean
		return measured, name, failure
	})
	failure = explainInterruption(ctx, failure)
	if curve.Runs == 0 {
		return failure
	}

	text, saving := "", flags.searchManifest(curve, broker).Write(folder)
	if saving == nil {
		text, saving = report.Experiment(folder)
	}
	printed := []byte(text)
	if flags.json || saving != nil { // The curve is printed even if it cannot be saved.
		var err error
		if printed, err = report.JSON(&curve); err != nil {
			return errors.Join(failure, saving, err)
		}
	}
	_, printing := stdout.Write(printed)
	if saving == nil {
		flags.pointToReport(folder, stdout, stderr)
	}
	switch {
	case failure != nil:
	case faulty:
		failure = errFaults
	case curve.BestRate == nil:
		failure = errNoRateHeld
	}
	return errors.Join(failure, saving, printing)
}

func (f *benchRunFlags) searchManifest(curve search.Curve, broker result.Broker) *manifest.Manifest {
	record := manifest.Search{Cell: searchCell, Target: searchTarget}
	curve.Fill(&record)
	question := "What is the highest rate that is sustained?"
	if f.load.P99 > 0 {
		question = "What is the highest rate with an end-to-end p99 within " + units.Microseconds(float64(f.load.P99.Microseconds())) + "?"
	}
	replay := slices.Concat([]string{"bench", "run"}, f.load.Arguments(), []string{"--search-runs", strconv.Itoa(f.searchRuns)})
	if broker.Started {
		replay = append(replay, "--brokers", strconv.Itoa(broker.Brokers))
		for _, name := range slices.Sorted(maps.Keys(broker.Settings)) {
			replay = append(replay, "--set", name+"="+broker.Settings[name])
		}
	}
	return &manifest.Manifest{
		SchemaVersion: manifest.SchemaVersion, Kind: manifest.Plain,
		Name: "search", Title: cmp.Or(f.load.Name, "Search for the highest rate"), Question: question,
		Replay: replay, Ceilings: f.options.Ceilings,
		Targets:  []manifest.Target{{ID: searchTarget, Title: broker.Label, Kind: broker.Kind}},
		Cells:    []manifest.Cell{{ID: searchCell, Title: f.load.Name, Metric: manifest.Latency, Brokers: broker.Brokers}},
		Searches: []manifest.Search{record},
	}
}
