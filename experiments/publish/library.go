package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/bench/machine"
	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/observation"
	"github.com/millrace/millrace/bench/report"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/stored"
	"github.com/millrace/millrace/bench/summary"
	"github.com/millrace/millrace/bench/units"
	"github.com/millrace/millrace/experiments/claims"
)

// library is a results folder, read whole.
type library struct {
	dir     string
	results *claims.Results
	folders []folder // in order of name
}

// folder is an experiment, a survey, or neither if it has only a page of its own.
type folder struct {
	name, question, command string
	quick, partial          bool
	runs                    int
	// These have each value once.
	commits, dates, machines, kafkas []string

	experiment *summary.Summary
	survey     *observation.Set
}

func openLibrary(dir string) (*library, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	l := &library{dir: dir, results: claims.Open(dir)}
	for _, entry := range entries {
		f := folder{name: entry.Name(), command: report.ShellCommand("just", "reproduce", entry.Name())}
		has := func(file string) bool {
			_, err := os.Stat(filepath.Join(dir, f.name, file))
			return err == nil
		}
		switch {
		case has(manifest.File):
			err = f.readExperiment(l.results)
		case has(observation.File):
			err = f.readSurvey(l.results)
		case has(report.ReadmeFile):
			err = f.readPage(dir)
		default:
			continue
		}
		if err != nil {
			return nil, err
		}
		l.folders = append(l.folders, f)
	}
	return l, nil
}

func (f *folder) readExperiment(results *claims.Results) (err error) {
	if f.experiment, err = results.Experiment(f.name); err != nil {
		return err
	}
	s := f.experiment
	f.question, f.quick, f.partial = cmp.Or(s.Question, s.Manifest.Title), s.Quick, s.Partial
	if len(s.Manifest.Replay) > 0 {
		f.command = report.ShellCommand("millrace", s.Manifest.Replay...)
	}
	for _, r := range resultsOf(s) {
		f.runs++
		f.note(r.Build, r.Machine, r.StartedAt)
		if r.Broker.Kind == result.KindKafka {
			f.kafkas = including(f.kafkas, r.Broker.Version)
		}
	}
	return nil
}

func (f *folder) readSurvey(results *claims.Results) (err error) {
	if f.survey, err = results.Survey(f.name); err != nil {
		return err
	}
	s := f.survey
	f.question, f.runs = s.Question, len(s.Runs)
	f.quick, f.partial = s.Quick, !s.Complete || len(s.Failed())+len(s.Skipped) > 0
	f.note(s.Build, s.Machine, s.StartedAt)
	for _, system := range s.Systems {
		if system.ID == result.KindKafka {
			f.kafkas = including(f.kafkas, system.Version)
		}
	}
	return nil
}

func (f *folder) readPage(dir string) error {
	content, err := os.ReadFile(filepath.Join(dir, f.name, report.ReadmeFile))
	title, _, _ := strings.Cut(string(content), "\n")
	f.question = strings.TrimPrefix(title, "# ")
	origin, lacking := stored.Read[observation.Origin](filepath.Join(dir, f.name, observation.OriginFile), observation.SchemaVersion)
	if lacking == nil {
		f.note(origin.Build, origin.Machine, origin.StartedAt)
	} else if !errors.Is(lacking, fs.ErrNotExist) {
		return lacking
	}
	return err
}

func (f *folder) note(build machine.Build, m machine.Machine, started time.Time) {
	commit := fmt.Sprintf("%.12s", build.Commit)
	if build.Modified {
		commit += " with changes"
	}
	f.commits = including(f.commits, commit)
	f.dates = including(f.dates, started.UTC().Format(time.DateOnly))
	f.machines = including(f.machines, fmt.Sprintf("%s and %.0f GiB of memory (%s)", units.Plural(m.Cores, "core"), float64(m.MemoryBytes)/(1<<30), strings.Join(filled(m.CPU, m.OS+"/"+m.Arch), ", ")))
}

// including returns a sorted list that has the values which are not empty.
func including(list []string, values ...string) []string {
	for _, value := range values {
		if at, found := slices.BinarySearch(list, value); !found && value != "" {
			list = slices.Insert(list, at, value)
		}
	}
	return list
}

// resultsOf returns those of an experiment's runs, counted or not.
func resultsOf(s *summary.Summary) (results []*result.Result) {
	for _, cell := range s.Cells {
		for _, group := range cell.Groups {
			for _, run := range group.Runs {
				if run.Result != nil {
					results = append(results, run.Result)
				}
			}
		}
	}
	return results
}

// experiment returns nil if the results have none with this name.
func (l *library) experiment(name string) *summary.Summary {
	if i := slices.IndexFunc(l.folders, func(f folder) bool { return f.name == name }); i >= 0 {
		return l.folders[i].experiment
	}
	return nil
}

// whole returns the folders as one.
func (l *library) whole() (all folder) {
	for _, f := range l.folders {
		all.quick, all.runs = all.quick || f.quick, all.runs+f.runs
		all.commits, all.dates = including(all.commits, f.commits...), including(all.dates, f.dates...)
		all.kafkas = including(all.kafkas, f.kafkas...)
	}
	return all
}
