package manifest

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/millrace/millrace/bench/stored"
)

// Read returns the manifest of an experiment's folder. It refuses one that is
// damaged, inconsistent or in a newer format. If there is none, the error is fs.ErrNotExist.
func Read(dir string) (*Manifest, error) {
	path := filepath.Join(dir, File)
	m, err := stored.Read[Manifest](path, SchemaVersion)
	if err != nil {
		return nil, err
	}
	if err := m.Check(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// Write checks the manifest, sets its version and replaces the one in dir, so
// that an interruption leaves the old one or the new.
func (m *Manifest) Write(dir string) error {
	m.SchemaVersion = SchemaVersion
	if err := m.Check(); err != nil {
		return fmt.Errorf("%s: %w", File, err)
	}
	return stored.Write(filepath.Join(dir, File), m)
}

// Name is what reports call the target.
func (t Target) Name() string { return cmp.Or(t.Title, t.ID) }

// Name is what reports call the cell's load.
func (c Cell) Name() string { return cmp.Or(c.Title, c.ID) }

// OnSide returns the subject or the baseline, if there is one.
func (m *Manifest) OnSide(side Side) (Target, bool) {
	if i := slices.IndexFunc(m.Targets, func(t Target) bool { return t.Side == side }); i >= 0 {
		return m.Targets[i], true
	}
	return Target{}, false
}

// Check reports the first inconsistency: an unknown word, an id that is
// repeated or not defined, or a folder that is shared or outside the experiment's.
func (m *Manifest) Check() error {
	c := checker{targets: map[string]bool{}, cells: map[string]bool{}, folders: map[string]bool{}}
	c.require(slices.Contains([]Kind{Plain, Versus, Acks}, m.Kind), "unknown kind %q", m.Kind)
	sides := map[Side]bool{}
	for _, target := range m.Targets {
		c.define(c.targets, "target", target.ID)
		c.require(slices.Contains([]Side{"", Subject, Baseline}, target.Side), "target %q has the unknown side %q", target.ID, target.Side)
		c.require(target.Side == "" || !sides[target.Side], "two targets are the %s", target.Side)
		sides[target.Side] = true
	}
	for _, cell := range m.Cells {
		c.define(c.cells, "cell", cell.ID)
		c.require(slices.Contains([]Metric{Throughput, Drain, Latency, Loss}, cell.Metric), "cell %q has the unknown metric %q", cell.ID, cell.Metric)
		c.require(slices.Contains([]Role{"", Headline, Beside}, cell.Role), "cell %q has the unknown role %q", cell.ID, cell.Role)
	}
	for _, run := range m.Runs {
		c.refer(run.Cell, run.Target)
		c.require(slices.Contains([]State{Pending, Done, Failed, Skipped}, run.State), "a run of cell %q has the unknown state %q", run.Cell, run.State)
		c.require(run.State != Done || run.Folder != "", "a run of cell %q is done and has no folder", run.Cell)
		c.folder(run.Folder)
		c.require(run.Folder == "" || !c.folders[filepath.Clean(run.Folder)], "two runs share the folder %q", run.Folder)
		c.folders[filepath.Clean(run.Folder)] = true
	}
	for _, search := range m.Searches {
		c.refer(search.Cell, search.Target)
		for _, step := range search.Steps {
			c.folder(step.Folder)
		}
	}
	for _, search := range m.Heaps {
		c.refer(search.Cell, search.Target)
		for _, step := range search.Steps {
			c.folder(step.Folder)
		}
	}
	return c.first
}

type checker struct {
	targets, cells, folders map[string]bool
	first                   error
}

func (c *checker) require(holds bool, format string, args ...any) {
	if !holds && c.first == nil {
		c.first = fmt.Errorf(format, args...)
	}
}

func (c *checker) define(ids map[string]bool, what, id string) {
	c.require(id != "", "a %s has no id", what)
	c.require(!ids[id], "two %ss have the id %q", what, id)
	ids[id] = true
}

func (c *checker) refer(cell, target string) {
	c.require(c.cells[cell], "a run names the cell %q, which is not defined", cell)
	c.require(c.targets[target], "a run names the target %q, which is not defined", target)
}

func (c *checker) folder(name string) {
	c.require(name == "" || filepath.IsLocal(name), "the folder %q is outside the experiment's", name)
}
