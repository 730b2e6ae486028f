// Package summary works out what an experiment's runs show, as summary.json
// holds it. It reads stored data alone, and gives the same answer each time.
// No run is dropped silently: each one is counted or says why it is not.
//
// It is internal to Millrace and not offered as API.
package summary

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/stored"
	"github.com/millrace/millrace/bench/units"
)

// SchemaVersion changes when a field of summary.json is removed or changes its meaning.
const SchemaVersion = 1

// File is the name of an experiment folder's summary.
const File = "summary.json"

// Summary is one experiment. What was not measured is null.
type Summary struct {
	SchemaVersion int           `json:"schema_version"`
	Experiment    string        `json:"experiment"`
	Kind          manifest.Kind `json:"kind"`
	Question      string        `json:"question,omitempty"`
	Conclusion    string        `json:"conclusion"`
	Quick         bool          `json:"quick"`
	// Partial says that cells were left out, or that some run or search gave no counted figure.
	Partial  bool            `json:"partial"`
	Warnings []string        `json:"warnings"`
	Pairing  string          `json:"pairing,omitempty"`
	Outcomes map[Outcome]int `json:"runs"`
	Unsteady []Unsteady      `json:"unsteady,omitempty"`

	Ratios    *Ratios    `json:"ratios,omitempty"`         // of a versus experiment
	Decisions []Decision `json:"decision_table,omitempty"` // of an acks experiment
	Sweeps    []Sweep    `json:"sweeps,omitempty"`         // of a plain experiment
	Searches  []Search   `json:"searches,omitempty"`
	Heaps     []Heap     `json:"heap_searches,omitempty"`
	Cells     []*Cell    `json:"cells"`

	// Findings are the parts of Conclusion, the main one first.
	Findings []string           `json:"-"`
	Manifest *manifest.Manifest `json:"-"`
}

// Cell is one cell on each of its targets.
type Cell struct {
	manifest.Cell
	Groups []*Group `json:"targets"`
	// Comparisons are the subject over the baseline: the cell's own figures, then costs.
	Comparisons []*Comparison `json:"ratios,omitempty"`
}

// Load summarizes the experiment in dir. It fails if the manifest or a
// finished run is missing, damaged or in a newer format.
func Load(dir string) (*Summary, error) {
	m, err := manifest.Read(dir)
	if err != nil {
		return nil, err
	}
	s := &Summary{
		SchemaVersion: SchemaVersion, Experiment: m.Name, Kind: m.Kind, Question: m.Question, Quick: m.Quick, Pairing: m.Pairing,
		Warnings: []string{}, Outcomes: map[Outcome]int{}, Cells: []*Cell{}, Manifest: m,
	}
	for _, planned := range m.Cells {
		cell, err := s.loadCell(dir, planned)
		if err != nil {
			return nil, err
		}
		s.Cells = append(s.Cells, cell)
	}
	if err := errors.Join(s.loadSearches(dir), s.loadHeaps(dir)); err != nil {
		return nil, err
	}
	s.compare()
	switch m.Kind {
	case manifest.Versus:
		s.Ratios = s.ratios()
	case manifest.Acks:
		s.Decisions = s.decisions()
	default:
		s.Sweeps = s.sweeps()
	}
	s.Unsteady = s.unsteady()
	s.warn()
	s.Findings = s.conclude()
	s.Conclusion = strings.Join(s.Findings, " ")
	return s, nil
}

func (s *Summary) loadCell(dir string, planned manifest.Cell) (*Cell, error) {
	cell := &Cell{Cell: planned, Groups: []*Group{}}
	for _, target := range s.Manifest.Targets {
		var runs []*Run
		for _, entry := range s.Manifest.Runs {
			if entry.Cell != planned.ID || entry.Target != target.ID {
				continue
			}
			run := &Run{Folder: entry.Folder, Repeat: entry.Repeat, Order: entry.Order, State: entry.State, Error: entry.Error}
			if entry.State == manifest.Done || entry.State == manifest.Failed {
				var err error
				if run.Result, err = readRun(dir, entry.Folder, entry.State == manifest.Done); err != nil {
					return nil, err
				}
			}
			runs = append(runs, run)
		}
		if len(runs) == 0 {
			continue
		}
		group := NewGroup(planned, target.ID, runs)
		cell.Groups = append(cell.Groups, group)
		for _, run := range runs {
			s.Outcomes[run.Outcome]++
		}
		if sample := group.Sample(); sample != nil && cell.Brokers == 0 {
			cell.Brokers = sample.Broker.Brokers
		}
	}
	return cell, nil
}

// readRun returns nil for a run that has no folder, or that need not have left a result and did not.
func readRun(dir, folder string, required bool) (*result.Result, error) {
	if folder == "" {
		return nil, nil
	}
	r, err := stored.ReadRun(filepath.Join(dir, folder))
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return r, err
	case required:
		return nil, fmt.Errorf("%s lists a finished run in %q, but its %s is missing", filepath.Join(dir, manifest.File), folder, stored.ResultFile)
	}
	return nil, nil
}

// On returns the cell's runs on a target, or nil.
func (c *Cell) On(target string) *Group {
	if i := slices.IndexFunc(c.Groups, func(g *Group) bool { return g.Target == target }); i >= 0 {
		return c.Groups[i]
	}
	return nil
}

func (c *Cell) sample() *result.Result {
	for _, group := range c.Groups {
		if sample := group.Sample(); sample != nil {
			return sample
		}
	}
	return nil
}

// Figures returns those that the cell is run for.
func (c *Cell) Figures() []Figure { return FiguresOf(c.Metric, c.sample()) }

// Driver returns that of the cell's runs, or nothing if none left a result.
func (c *Cell) Driver() string {
	if sample := c.sample(); sample != nil {
		return sample.Client.Driver
	}
	return ""
}

// Comparison returns that of a figure, or nil.
func (c *Cell) Comparison(figure Figure) *Comparison {
	if i := slices.IndexFunc(c.Comparisons, func(c *Comparison) bool { return c.Figure == figure }); i >= 0 {
		return c.Comparisons[i]
	}
	return nil
}

// Cell returns the cell with an id, or nil.
func (s *Summary) Cell(id string) *Cell {
	if i := slices.IndexFunc(s.Cells, func(c *Cell) bool { return c.ID == id }); i >= 0 {
		return s.Cells[i]
	}
	return nil
}

// Label names a cell so that it can be told from the others.
func (s *Summary) Label(cell *Cell) string {
	alike := func(sameBrokers bool) bool {
		return slices.ContainsFunc(s.Cells, func(other *Cell) bool {
			return other != cell && other.Name() == cell.Name() && (other.Brokers == cell.Brokers) == sameBrokers
		})
	}
	label := cell.Name()
	if alike(false) {
		label += ", " + units.Plural(cell.Brokers, "broker")
	}
	switch host := s.Cell(cell.Beside); {
	case !alike(true) || cell.Role == manifest.Headline:
		return label
	case host != nil && cell.Driver() != "" && host.Driver() != cell.Driver():
		return label + ", " + cell.Driver() + " driver"
	}
	return label + " (" + cell.ID + ")"
}

// TargetName returns what reports call the target with an id.
func (s *Summary) TargetName(id string) string {
	return s.Manifest.Targets[slices.IndexFunc(s.Manifest.Targets, func(t manifest.Target) bool { return t.ID == id })].Name()
}

// Sides returns the subject and the baseline, if there are both.
func (s *Summary) Sides() (subject, baseline manifest.Target, both bool) {
	subject, hasSubject := s.Manifest.OnSide(manifest.Subject)
	baseline, hasBaseline := s.Manifest.OnSide(manifest.Baseline)
	return subject, baseline, hasSubject && hasBaseline
}

// compare tests only the figures that cells are run for, since each further
// test makes a real difference harder to tell from chance.
func (s *Summary) compare() {
	subject, baseline, both := s.Sides()
	if !both {
		return
	}
	var tested []*Comparison
	for _, cell := range s.Cells {
		over, under := cell.On(subject.ID), cell.On(baseline.ID)
		if over == nil || under == nil || cell.Metric == manifest.Loss {
			continue
		}
		for _, figure := range cell.Figures() {
			cell.Comparisons = append(cell.Comparisons, Compare(figure, over, under, true))
		}
		if cell.Role != manifest.Beside {
			tested = append(tested, cell.Comparisons...)
		}
		cell.Comparisons = append(cell.Comparisons, Compare(BrokerCPU, over, under, true))
	}
	Judge(tested)
}
