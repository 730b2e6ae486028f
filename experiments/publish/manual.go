package main

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/millrace/millrace/bench/report"
	"github.com/millrace/millrace/bench/units"
	"github.com/millrace/millrace/experiments/claims"
)

// spans write the generated parts of a page, by their names.
type spans map[string]func(*report.Document)

// addManualPages adds the README with its plot, and docs/figures.md.
func addManualPages(generated files, root string, found *findings) error {
	const plot = "docs/versus-kafka.svg"
	if len(found.versus.figures) > 0 {
		svg, err := found.versus.figures[0].Plot.SVG()
		if err != nil {
			return fmt.Errorf("draw %s: %w", plot, err)
		}
		generated[filepath.Join(root, plot)] = svg
	}
	readme := spans{"headline": func(page *report.Document) {
		if len(found.versus.figures) > 0 {
			page.Markup("!" + report.MarkdownLink(found.versus.figures[0].Plot.Title, plot))
		}
		page.Paragraphs(found.headlineSetting())
		page.List(claims.Sentences(found.machine.headline...), claims.Sentences(found.versus.headline...), found.tally())
	}}
	figures := spans{
		"setting":      func(page *report.Document) { page.Paragraphs(claims.Sentences(found.setting(), found.provenance())) },
		"claims":       func(page *report.Document) { page.Paragraphs(found.tally()) },
		"versus-kafka": passages(found.versus, found.latency),
		"machine":      passages(found.machine),
		"tls":          passages(found.tls),
		"acks":         passages(found.acks),
		"versus-self":  passages(found.self),
		"faults":       passages(found.faults),
	}
	return errors.Join(readme.fill(generated, filepath.Join(root, "README.md")), figures.fill(generated, filepath.Join(root, "docs", "figures.md")))
}

func passages(all ...passage) func(*report.Document) {
	return func(page *report.Document) {
		var limits []string
		for _, p := range all {
			page.Paragraphs(p.text...)
			addTables(page, p.tables)
			limits = append(limits, p.limits...)
		}
		page.Paragraphs(claims.Sentences(limits...))
	}
}

// fill replaces what lies between each span's markers in the page at path, and keeps the rest.
func (s spans) fill(generated files, path string) error {
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if n := bytes.Count(page, []byte("<!-- generated:")); n != len(s) {
		return fmt.Errorf("%s opens %d generated spans, and should have these: %s", path, n, units.List(slices.Sorted(maps.Keys(s))))
	}
	for _, name := range slices.Sorted(maps.Keys(s)) {
		opening, closing := []byte("<!-- generated: "+name+" -->\n"), []byte("<!-- end: "+name+" -->\n")
		before, rest, opened := bytes.Cut(page, opening)
		_, after, closed := bytes.Cut(rest, closing)
		if !opened || !closed {
			return fmt.Errorf("%s lacks a span from %q to %q", path, opening, closing)
		}
		var span report.Document
		s[name](&span)
		page = slices.Concat(before, opening, []byte("\n"), span.Bytes(), []byte("\n"), closing, after)
	}
	generated[path] = page
	return nil
}
