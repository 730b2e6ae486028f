package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/millrace/millrace/bench/report"
	"github.com/millrace/millrace/bench/stored"
	"github.com/millrace/millrace/bench/summary"
	"github.com/millrace/millrace/bench/units"
)

// maxResultsBytes keeps a clone of the repository quick.
const maxResultsBytes = 50_000_000

const remedy = "run `just paper`"

// files are contents by path.
type files map[string][]byte

// stale returns the paths at which the disk holds something else, or nothing.
func (f files) stale() (paths []string) {
	for _, path := range slices.Sorted(maps.Keys(f)) {
		if content, err := os.ReadFile(path); err != nil || !bytes.Equal(content, f[path]) {
			paths = append(paths, path)
		}
	}
	return paths
}

// strays returns the paper's figures that the results no longer give.
func (f files) strays(where places) (paths []string) {
	dir := filepath.Join(where.paper, generatedFolder)
	entries, _ := os.ReadDir(dir) // A missing folder has none.
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); f[path] == nil && filepath.Ext(path) == ".svg" {
			paths = append(paths, path)
		}
	}
	return paths
}

func (f files) write(where places) error {
	for _, path := range f.stale() {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		if err := stored.Replace(path, f[path]); err != nil {
			return err
		}
	}
	for _, path := range f.strays(where) {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	return nil
}

func (f files) check(where places) error {
	var problems []error
	for _, path := range slices.Concat(f.stale(), f.strays(where)) {
		problems = append(problems, fmt.Errorf("%s is not what the results give: %s", path, remedy))
	}
	return errors.Join(problems...)
}

// checkReports compares each experiment's summary, Markdown and CSV files with its runs.
func (l *library) checkReports() error {
	var problems []error
	for _, folder := range l.folders {
		if folder.experiment == nil {
			continue
		}
		dir := filepath.Join(l.dir, folder.name)
		content, err := stored.JSON(folder.experiment)
		if err != nil {
			return err
		}
		reports := files{filepath.Join(dir, summary.File): content}
		for name, content := range report.ExperimentTexts(folder.experiment) {
			reports[filepath.Join(dir, name)] = content
		}
		for _, path := range reports.stale() {
			problems = append(problems, fmt.Errorf("%s is not what its runs give: run `millrace bench report %s`", path, dir))
		}
	}
	return errors.Join(problems...)
}

func checkSize(dir string, limit int64) error {
	var total int64
	err := fs.WalkDir(os.DirFS(dir), ".", func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			total += info.Size()
		}
		return err
	})
	if err == nil && total > limit {
		return fmt.Errorf("%s holds %s, and may hold %s", dir, units.Bytes(float64(total)), units.Bytes(float64(limit)))
	}
	return err
}
