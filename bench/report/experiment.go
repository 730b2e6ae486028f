package report

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/plots"
	"github.com/millrace/millrace/bench/stored"
	"github.com/millrace/millrace/bench/summary"
)

// The files that Experiment writes, beside summary.json, the page and the plots.
const (
	ReadmeFile    = "README.md"
	DecisionsFile = "decision-table.md"
	cellsFile     = "cells.csv"
	ratiosFile    = "ratios.csv"
	runsFile      = "runs.csv"
	searchesFile  = "searches.csv"
)

// Experiment builds an experiment's summary.json, CSV files, plots, README.md
// and report.html from its manifest and run folders alone, and returns the
// conclusion and main tables for a terminal. The experiment may be unfinished.
// If its data cannot be read, nothing is written.
func Experiment(dir string) (text string, err error) {
	loaded, err := summary.Load(dir)
	if err != nil {
		return "", err
	}
	e := experiment{loaded}
	var images []Image
	for _, figure := range e.figures() {
		image, err := WriteFigure(dir, figure.name, figure.Figure)
		if err != nil {
			return "", err
		}
		images = append(images, image)
	}
	page, main, files := e.compose(images)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		err = errors.Join(err, writeFile(dir, name, files[name]))
	}
	return terminal(page, main), errors.Join(err, stored.Write(filepath.Join(dir, summary.File), loaded), page.Write(dir))
}

// ExperimentTexts returns the Markdown and CSV files that Experiment writes, by name. It draws no plot.
func ExperimentTexts(s *summary.Summary) map[string][]byte {
	e := experiment{s}
	var images []Image
	for _, figure := range e.figures() {
		images = append(images, Image{figure.Title, "", figure.name + ".svg"})
	}
	_, _, files := e.compose(images)
	return files
}

// compose returns the page, its main sections, and the Markdown and CSV files by name.
func (e experiment) compose(images []Image) (page Page, main []Section, files map[string][]byte) {
	page = Page{
		Title: cmp.Or(e.Question, e.Manifest.Title, e.Experiment), Lead: e.Findings[0], Findings: e.Findings[1:], Warnings: e.Warnings,
		Opening: &Opening{Conditions: e.conditions(), Caveats: e.caveats()},
	}
	if e.Question != "" {
		page.Subtitle = cmp.Or(e.Manifest.Title, e.Experiment)
	}
	if len(images) > 0 {
		page.Opening.Image, images = &images[0], images[1:]
	}
	main, matrix := e.mainSections(), e.matrixSections()
	if len(main) == 0 {
		main, matrix = matrix, nil
	}
	if len(main) > 0 {
		main[0].Notes = slices.Concat(main[0].Notes, e.Manifest.Notes)
	}
	page.Sections = slices.Concat(main, e.problemSections(), matrix, e.costSections(), plotSections(images), e.closingSections())

	files = map[string][]byte{ReadmeFile: e.readme(page, main), cellsFile: e.cellsCSV(), ratiosFile: e.ratiosCSV(), runsFile: e.runsCSV(), searchesFile: e.searchesCSV()}
	if e.Kind == manifest.Acks {
		files[DecisionsFile] = markdown(page, slices.Concat(main, matrix, e.problemSections()))
	}
	maps.DeleteFunc(files, func(_ string, content []byte) bool { return content == nil })
	return page, main, files
}

// experiment presents a summary.
type experiment struct{ *summary.Summary }

type namedFigure struct {
	name string // of its files: never a user's text
	*plots.Figure
}

func plotSections(images []Image) []Section {
	if len(images) == 0 {
		return nil
	}
	return []Section{{Heading: "More plots", Images: images}}
}

func (e experiment) mainSections() []Section {
	var sections []Section
	switch e.Kind {
	case manifest.Versus:
		sections = e.versusSections()
	case manifest.Acks:
		sections = e.decisionSections()
	default:
		sections = append(e.ratioSections("Ratios", e.Cells), e.sweepSections()...)
	}
	return append(sections, e.searchSections()...)
}

func (e experiment) readme(page Page, main []Section) []byte {
	files := []Fact{
		{PageFile, "every table and plot, in one page"}, {summary.File, "the figures, for programs"},
		{runsFile, "every run, counted or not, and its folder"}, {manifest.File, "what was planned"},
	}
	if e.Kind == manifest.Acks {
		files = append(files, Fact{DecisionsFile, "the decision table and the full matrix"})
	}
	const maxRows = 40
	if len(main) > 0 && len(main[0].Table.Rows) <= maxRows {
		main = main[:1]
	} else {
		main = nil
	}
	return markdown(page, append(slices.Clone(main), Section{
		Heading: "Files", Facts: files, Code: e.replay(),
		Notes: []string{"This file is generated. To rebuild it from the stored runs: millrace bench report FOLDER"},
	}))
}

func (e experiment) replay() string {
	if len(e.Manifest.Replay) == 0 {
		return ""
	}
	return ShellCommand("millrace", e.Manifest.Replay...)
}

// Rebuild draws dir again from its stored data: a run, an experiment or a
// search, or a folder of runs. With runs, it also draws every run of an
// experiment. It returns text for a terminal, and the pages written.
func Rebuild(dir string, runs bool) (text string, pages []string, err error) {
	if exists(filepath.Join(dir, manifest.File)) {
		if text, err = Experiment(dir); err != nil {
			return "", nil, err
		}
		if pages = []string{filepath.Join(dir, PageFile)}; !runs {
			return text, pages, nil
		}
	}
	folders, err := stored.FindRuns(dir)
	if err != nil {
		return "", nil, err
	}
	if len(folders)+len(pages) == 0 {
		return "", nil, fmt.Errorf("%s holds no results: it has no %s, and no %s in it or below", dir, manifest.File, ResultFile)
	}
	var texts []string
	for _, folder := range folders {
		folder = filepath.Join(dir, folder)
		r, err := Read(folder)
		if err == nil {
			err = drawRun(folder, r)
		}
		if err != nil {
			return "", nil, err
		}
		texts, pages = append(texts, Text(r)), append(pages, filepath.Join(folder, PageFile))
	}
	return cmp.Or(text, strings.Join(texts, "\n")), pages, nil
}
