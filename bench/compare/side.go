package compare

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/report"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/stored"
	"github.com/millrace/millrace/bench/summary"
	"github.com/millrace/millrace/bench/units"
)

// Source is one side of a comparison, as the user named it.
type Source struct {
	// Dir is a run, a folder of runs or an experiment.
	Dir string
	// Target is an experiment's target, or the label of the broker in a folder
	// of runs. It may be empty if there is only one, or one is the subject.
	Target string
}

// load is the repeats of one load on one side.
type load struct {
	id     string // of its cell, or empty outside an experiment
	name   string
	metric manifest.Metric
	group  *summary.Group
}

type side struct {
	name     string
	target   string
	loads    []load
	warnings []string
}

// readExperiment returns nil if dir is no experiment.
func readExperiment(dir string) (*summary.Summary, error) {
	if _, err := manifest.Read(dir); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return summary.Load(dir)
}

// experimentSide takes the named target, or else the only one, or else the one on a side.
func experimentSide(s *summary.Summary, source Source, fallback manifest.Side) (*side, error) {
	var ids []string
	for _, target := range s.Manifest.Targets {
		ids = append(ids, target.ID)
	}
	onSide, _ := s.Manifest.OnSide(fallback)
	id, err := choose(source, ids, onSide.ID)
	if err != nil {
		return nil, err
	}
	taken := &side{name: fmt.Sprintf("%s (%s)", source.Dir, s.TargetName(id)), target: id}
	if s.Quick {
		taken.warnings = append(taken.warnings, source.Dir+" is a quick run, whose figures are not to be quoted.")
	}
	for _, cell := range s.Cells {
		if group := cell.On(id); group != nil {
			taken.loads = append(taken.loads, load{cell.ID, s.Label(cell), cell.Metric, group})
		}
	}
	if len(taken.loads) == 0 {
		return nil, fmt.Errorf("%s has no repeated runs on %q to compare; the steps of a search are not repeats", source.Dir, id)
	}
	return taken, nil
}

// ChoiceError says that a folder holds several targets, or not the one that was named.
type ChoiceError struct{ error }

func choose(source Source, targets []string, fallback string) (string, error) {
	switch listed := strings.Join(targets, ", "); {
	case slices.Contains(targets, source.Target):
		return source.Target, nil
	case source.Target != "":
		return "", ChoiceError{fmt.Errorf("%s has no target %q; it has: %s", source.Dir, source.Target, report.Plain(listed))}
	case len(targets) == 1:
		return targets[0], nil
	case fallback == "":
		return "", ChoiceError{fmt.Errorf("%s has several targets (%s); choose with --baseline and --candidate", source.Dir, report.Plain(listed))}
	}
	return fallback, nil
}

// runsSide sorts the runs at or below a folder into loads, so that unlike ones are never pooled.
func runsSide(source Source) (*side, error) {
	folders, err := stored.FindRuns(source.Dir)
	if err != nil {
		return nil, err
	}
	if len(folders) == 0 {
		return nil, fmt.Errorf("%s holds no results: it has no %s, and no %s in it or below", source.Dir, manifest.File, stored.ResultFile)
	}
	byLabel := map[string][]*summary.Run{}
	for _, folder := range folders {
		r, err := stored.ReadRun(filepath.Join(source.Dir, folder))
		if err != nil {
			return nil, err
		}
		byLabel[r.Broker.Label] = append(byLabel[r.Broker.Label], &summary.Run{Folder: folder, State: manifest.Done, Result: r})
	}
	label, err := choose(source, slices.Sorted(maps.Keys(byLabel)), "")
	if err != nil {
		return nil, err
	}
	taken := &side{name: fmt.Sprintf("%s (%s)", source.Dir, label), target: label}
	var repeats [][]*summary.Run
	for _, run := range byLabel[label] {
		i := slices.IndexFunc(repeats, func(runs []*summary.Run) bool { return len(differences(runs[0].Result, run.Result)) == 0 })
		if i < 0 {
			i, repeats = len(repeats), append(repeats, nil)
		}
		if slices.ContainsFunc(repeats[i], func(other *summary.Run) bool { return sameRun(other.Result, run.Result) }) {
			taken.warnings = append(taken.warnings, fmt.Sprintf("%s is a copy of another run, and is left out.", filepath.Join(source.Dir, run.Folder)))
			continue
		}
		run.Repeat, repeats[i] = len(repeats[i])+1, append(repeats[i], run)
	}
	for _, runs := range repeats {
		first := runs[0].Result
		if slices.ContainsFunc(runs, func(run *summary.Run) bool {
			return run.Result.Build.Commit != first.Build.Commit || run.Result.Machine != first.Machine || !maps.Equal(run.Result.Broker.Settings, first.Broker.Settings)
		}) {
			taken.warnings = append(taken.warnings, fmt.Sprintf("The %s pooled with %s differ in commit, machine or broker settings.",
				units.Plural(len(runs), "run"), filepath.Join(source.Dir, runs[0].Folder)))
		}
		cell := manifest.Cell{Metric: metricOf(first)}
		name := cmp.Or(first.Workload.Name, "the load")
		if len(repeats) > 1 {
			name = runs[0].Folder
		}
		taken.loads = append(taken.loads, load{"", name, cell.Metric, summary.NewGroup(cell, label, runs)})
	}
	return taken, nil
}

func sameRun(a, b *result.Result) bool {
	return a.StartedAt.Equal(b.StartedAt) && a.Produce.RecordsPerSecond == b.Produce.RecordsPerSecond && a.Audit == b.Audit
}

func metricOf(r *result.Result) manifest.Metric {
	switch {
	case r.Workload.BacklogBytes > 0:
		return manifest.Drain
	case r.Workload.Rate > 0:
		return manifest.Latency
	}
	return manifest.Throughput
}

func differences(a, b *result.Result) []summary.Difference {
	return summary.Differences(summary.Conditions(a), summary.Conditions(b))
}

// match finds the load on a side that is to be compared with one on the other: the same cell, or
// the same conditions, if need be but for topic settings. It returns -1 if there is none.
func (s *side) match(other load) int {
	alike := func(ignoreTopic bool) func(load) bool {
		return func(one load) bool {
			a, b := one.group.Sample(), other.group.Sample()
			return (one.id == "" || other.id == "") && a != nil && b != nil &&
				!slices.ContainsFunc(differences(a, b), func(d summary.Difference) bool { return !ignoreTopic || !d.OfTopic() })
		}
	}
	for _, test := range []func(load) bool{func(one load) bool { return one.id != "" && one.id == other.id }, alike(false), alike(true)} {
		if i := slices.IndexFunc(s.loads, test); i >= 0 {
			return i
		}
	}
	return -1
}
