package main

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/millrace/millrace/bench/report"
	"github.com/millrace/millrace/bench/stored"
	"github.com/millrace/millrace/bench/units"
	"github.com/millrace/millrace/experiments/claims"
)

const (
	verdictsFile = "claims.json"
	verdictsPage = "claims.md"
	// verdictsVersion changes when a field of claims.json is removed or changes its meaning.
	verdictsVersion = 1

	generatedNote = "This file is generated from the stored runs by `just paper`."
)

// verdict is an entry of claims.json.
type verdict struct {
	SchemaVersion int            `json:"schema_version"`
	ID            string         `json:"id"`
	Claim         string         `json:"claim"`
	Verdict       claims.Verdict `json:"verdict"`
	Evidence      []string       `json:"evidence"`
	Summary       string         `json:"summary"`
	Rule          string         `json:"rule"`
}

// addResultPages adds what is generated inside the results folder.
func addResultPages(generated files, dir string, found *findings) (err error) {
	generated[filepath.Join(dir, report.ReadmeFile)] = indexPage(found)
	generated[filepath.Join(dir, verdictsPage)] = claimsPage(found)
	for _, f := range found.folders {
		if f.survey != nil {
			generated[filepath.Join(dir, f.name, report.ReadmeFile)] = surveyPage(f)
		}
	}
	verdicts := []verdict{}
	for _, judged := range found.claims {
		f := judged.Finding
		verdicts = append(verdicts, verdict{verdictsVersion, judged.ID, judged.Text, f.Verdict, append([]string{}, f.Evidence...), f.Summary, judged.Rule})
	}
	generated[filepath.Join(dir, verdictsFile)], err = stored.JSON(&verdicts)
	return err
}

func indexPage(found *findings) []byte {
	var page report.Document
	page.Heading(1, "Results")
	page.Markup("The runs behind every published figure. [" + verdictsPage + "](" + verdictsPage + ") has each claim's rule, verdict and evidence, and\n[" +
		verdictsFile + "](" + verdictsFile + ") has the verdicts for programs.")
	page.Paragraphs(claims.Sentences(found.setting(), found.provenance()))
	table := report.Table{Header: []string{"Folder", "Question", "Commit", "Date", "Command"}, TextColumns: 5}
	for _, f := range found.folders {
		question := f.question
		if f.quick {
			question += " (Quick: not to be quoted.)"
		} else if f.partial {
			question += " (Partial: its page says what is missing.)"
		}
		recorded := func(values ...string) string { return cmp.Or(strings.Join(values, ", "), "not recorded") }
		table.Rows = append(table.Rows, []string{f.name, question, recorded(f.commits...), recorded(f.dates...), recorded(f.command)})
		table.Links = append(table.Links, f.name+"/"+report.ReadmeFile)
	}
	page.Table(table)
	page.Markup(generatedNote)
	return page.Bytes()
}

func claimsPage(found *findings) []byte {
	var page report.Document
	page.Heading(1, "Claims and verdicts")
	page.Paragraphs(claims.Sentences(found.tally(), found.setting()))
	table := report.Table{Header: []string{"Claim", "Verdict", "In short"}, TextColumns: 3}
	for _, judged := range found.claims {
		table.Rows = append(table.Rows, []string{judged.ID, string(judged.Finding.Verdict), judged.Finding.Summary})
		table.Links = append(table.Links, "#"+judged.ID)
	}
	page.Table(table)
	for _, judged := range found.judged() {
		f := judged.Finding
		page.Heading(2, judged.ID)
		page.Paragraphs(judged.Text)
		page.List(sentence("Rule: %s", judged.Rule), claims.Sentences(sentence("Verdict: %s.", string(f.Verdict)), f.Summary))
		page.Paragraphs(f.Text...)
		page.Paragraphs(sentence("A model, not measured: %s", f.Model))
		addTables(&page, f.Tables)
		var paths, tests []string
		for _, evidence := range f.Evidence {
			if path, isPath := claims.EvidencePath(evidence); isPath {
				paths = append(paths, report.MarkdownLink(evidence, path))
			} else {
				tests = append(tests, evidence)
			}
		}
		if len(paths) > 0 {
			page.Markup("Evidence: " + units.List(paths) + ".")
		}
		page.Paragraphs(sentence("Tests: %s.", units.List(tests)))
	}
	page.Markup(generatedNote)
	return page.Bytes()
}

func addTables(page *report.Document, tables []claims.Table) {
	for _, table := range tables {
		if len(table.Rows) > 0 {
			page.Paragraphs(table.Caption)
			page.Table(report.Table{Header: table.Header, Rows: table.Rows, TextColumns: len(table.Header)})
		}
	}
}
