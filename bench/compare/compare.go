// Package compare sets stored runs against each other, and decides whether a
// change may pass a regression gate.
//
// It is internal to Millrace and not offered as API.
package compare

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/summary"
)

// SchemaVersion changes when a field of Report is removed or changes its meaning.
const SchemaVersion = 1

// Report is a candidate over a baseline.
type Report struct {
	SchemaVersion int    `json:"schema_version"`
	Baseline      string `json:"baseline"`
	Candidate     string `json:"candidate"`
	// Interleaved says that both are from one experiment, so their repeats are paired.
	Interleaved bool     `json:"interleaved"`
	Loads       []Load   `json:"loads"`
	Warnings    []string `json:"warnings"`
	// Missing is the baseline's loads that the candidate lacks.
	Missing []string `json:"missing_loads,omitempty"`
	Gate    *Outcome `json:"gate,omitempty"`

	unlike reasons
}

// reasons gathers the loads to which each reason applies, so that it is given once.
type reasons struct {
	order []string
	loads map[string][]string
}

func (r *reasons) add(reason, load string) {
	if r.loads == nil {
		r.loads = map[string][]string{}
	}
	if r.loads[reason] == nil {
		r.order = append(r.order, reason)
	}
	r.loads[reason] = append(r.loads[reason], load)
}

func (r *reasons) lines() (lines []string) {
	for _, reason := range r.order {
		lines = append(lines, summary.List(r.loads[reason])+": "+reason)
	}
	return lines
}

// Load is one load on both sides.
type Load struct {
	Name      string         `json:"name"`
	Baseline  *summary.Group `json:"baseline"`
	Candidate *summary.Group `json:"candidate"`
	// Comparisons with a verdict were put to the test. The others are only shown.
	Comparisons []*summary.Comparison `json:"ratios"`
}

// Folders compares candidate with baseline. Figures are those to test; with
// none, each load is tested on what it was run for. If both name one
// experiment, the targets default to its subject and its baseline.
func Folders(baseline, candidate Source, figures []summary.Figure) (*Report, error) {
	under, over, interleaved, err := readSides(baseline, candidate)
	if err != nil {
		return nil, err
	}
	r := &Report{
		SchemaVersion: SchemaVersion, Baseline: under.name, Candidate: over.name, Interleaved: interleaved,
		Warnings: slices.Compact(slices.Concat([]string{}, under.warnings, over.warnings)),
	}
	if sameFolder(baseline.Dir, candidate.Dir) && under.target == over.target {
		r.Interleaved = false
		r.warn("Both sides are the same runs.")
	}
	onlyPair := len(under.loads) == 1 && len(over.loads) == 1
	for _, old := range under.loads {
		i := over.match(old)
		if onlyPair {
			i = 0
		}
		if i < 0 {
			r.Missing = append(r.Missing, old.name)
			continue
		}
		r.add(old, over.loads[i], figures)
		over.loads = slices.Delete(over.loads, i, i+1)
	}
	if len(r.Loads) == 0 {
		return nil, fmt.Errorf("%s and %s have no load in common; to compare unlike loads, name one run or folder of repeats on each side", baseline.Dir, candidate.Dir)
	}
	for _, line := range r.unlike.lines() {
		r.warn("Unlike workloads in %s.", line)
	}
	if len(r.Missing) > 0 {
		r.warn("Only in the baseline: %s.", summary.List(r.Missing))
	}
	if len(over.loads) > 0 {
		var names []string
		for _, one := range over.loads {
			names = append(names, one.name)
		}
		r.warn("Only in the candidate: %s.", summary.List(names))
	}
	r.judge(figures)
	return r, nil
}

func sameFolder(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return errors.Join(firstErr, secondErr) == nil && os.SameFile(first, second)
}

func readSides(baseline, candidate Source) (under, over *side, interleaved bool, err error) {
	same := sameFolder(baseline.Dir, candidate.Dir)
	read := func(source Source, fallback manifest.Side) (*side, error) {
		if info, err := os.Stat(source.Dir); err != nil || !info.IsDir() {
			return runsSide(source) // It names the mistake.
		}
		experiment, err := readExperiment(source.Dir)
		switch {
		case err != nil:
			return nil, err
		case experiment == nil:
			return runsSide(source)
		}
		interleaved = same
		return experimentSide(experiment, source, fallback)
	}
	// Across two experiments the question is what became of the subject.
	fallback := manifest.Subject
	if same {
		fallback = manifest.Baseline
	}
	if under, err = read(baseline, fallback); err == nil {
		over, err = read(candidate, manifest.Subject)
	}
	return under, over, interleaved, err
}

func (r *Report) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(r.Warnings, text) {
		r.Warnings = append(r.Warnings, text)
	}
}

func (r *Report) add(under, over load, figures []summary.Figure) {
	one := Load{Name: under.name, Baseline: under.group, Candidate: over.group, Comparisons: []*summary.Comparison{}}
	old, changed := under.group.Sample(), over.group.Sample()
	if len(figures) == 0 {
		figures = summary.FiguresOf(under.metric, old, changed)
	}
	for _, figure := range figures {
		// A chosen figure need not apply to every load.
		if under.group.Figures[figure] != nil || over.group.Figures[figure] != nil || slices.Contains(summary.FiguresOf(under.metric, old, changed), figure) {
			one.Comparisons = append(one.Comparisons, summary.Compare(figure, over.group, under.group, r.Interleaved))
		}
	}
	r.Loads = append(r.Loads, one)

	for i, group := range []*summary.Group{under.group, over.group} {
		for _, run := range group.Runs {
			if !run.Counted || len(run.Remarks) > 0 {
				r.warn("%s, %s: %s", []string{"Baseline", "Candidate"}[i], describe(one, run), strings.Join(append([]string{string(run.Outcome)}, run.Remarks...), "; ")+".")
			}
		}
	}
	if old == nil || changed == nil {
		return
	}
	var unlike []string
	for _, difference := range differences(old, changed) {
		unlike = append(unlike, difference.String())
	}
	if len(unlike) > 0 {
		r.unlike.add(strings.Join(unlike, "; "), one.Name)
	}
	if old.Durability != changed.Durability {
		r.warn("Unlike durability: %s, against %s.", old.Durability, changed.Durability)
	}
	if old.Machine != changed.Machine {
		r.warn("The two sides ran on unlike machines.")
	}
}

func describe(load Load, run *summary.Run) string {
	if folder := filepath.Clean(run.Folder); folder != "." {
		return folder
	}
	return cmp.Or(load.Name, "the run")
}

// judge tests the comparisons so far. Unless figures were chosen, it then adds the others that both sides have.
func (r *Report) judge(chosen []summary.Figure) {
	var tested []*summary.Comparison
	for i := range r.Loads {
		one := &r.Loads[i]
		tested = append(tested, one.Comparisons...)
		if len(chosen) > 0 || len(r.Loads) > 1 {
			continue
		}
		for _, figure := range summary.Figures {
			c := summary.Compare(figure, one.Candidate, one.Baseline, r.Interleaved)
			if c.Ratio != nil && !slices.ContainsFunc(one.Comparisons, func(other *summary.Comparison) bool { return other.Figure == figure }) {
				one.Comparisons = append(one.Comparisons, c)
			}
		}
	}
	summary.Judge(tested)
}
