package main

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/millrace/millrace/bench/stored"
	"github.com/millrace/millrace/experiments/claims"
)

const (
	paperFolder     = "paper"
	paperSource     = "millrace.typ"
	paperPDF        = "millrace.pdf"
	generatedFolder = "generated"
)

// Figures are drawn at these widths, in points. The paper shrinks them to its
// column or its page, by no more than leaves their text above 7 points.
const (
	columnWidth = 280
	pageWidth   = 570
)

// paperData is generated/data.json. Typst sets its strings as text, so they need no escaping.
type paperData struct {
	Quick           bool                    `json:"quick"`
	Date            string                  `json:"date"`
	Setting         string                  `json:"setting"`
	HeadlineSetting string                  `json:"headline_setting"`
	Provenance      string                  `json:"provenance"`
	Tally           string                  `json:"tally"`
	Passages        map[string]paperPassage `json:"passages"`
	Claims          []paperClaim            `json:"claims"`
	Presets         []paperClaim            `json:"presets"`
}

type paperPassage struct {
	Headline []string      `json:"headline,omitempty"`
	Text     []string      `json:"text,omitempty"`
	Limits   []string      `json:"limits,omitempty"`
	Tables   []paperTable  `json:"tables,omitempty"`
	Figures  []paperFigure `json:"figures,omitempty"`
}

type paperClaim struct {
	ID      string         `json:"id"`
	Claim   string         `json:"claim"`
	Verdict claims.Verdict `json:"verdict"`
	Summary string         `json:"summary"`
	Model   string         `json:"model"`
	paperPassage
}

type paperTable struct {
	Name    string     `json:"name"`
	Caption string     `json:"caption"`
	Header  []string   `json:"header"`
	Rows    [][]string `json:"rows"`
}

type paperFigure struct {
	Name    string `json:"name"`
	Caption string `json:"caption"`
	Wide    bool   `json:"wide"`
}

// addPaper adds the paper's data and figures, and its sources if it is made elsewhere.
// The digest covers all three.
func addPaper(generated files, where places, found *findings) (digest string, err error) {
	inputs := files{} // by their paths inside the paper's folder
	data, err := newPaperData(inputs, found)
	if err != nil {
		return "", err
	}
	if inputs[path.Join(generatedFolder, "data.json")], err = stored.JSON(data); err != nil {
		return "", err
	}
	own := os.DirFS(filepath.Join(where.root, paperFolder))
	sources, _ := fs.Glob(own, "*.typ") // The pattern is well formed.
	for _, name := range sources {
		if inputs[name], err = fs.ReadFile(own, name); err != nil {
			return "", err
		}
	}
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		_, _ = fmt.Fprintf(hash, "%x %s\n", sha256.Sum256(inputs[name]), name)
		generated[filepath.Join(where.paper, name)] = inputs[name]
	}
	digest = fmt.Sprintf("sources-%x", hash.Sum(nil))
	generated[filepath.Join(where.paper, generatedFolder, "digest.txt")] = []byte(digest + "\n")
	return digest, nil
}

func newPaperData(figures files, found *findings) (_ *paperData, err error) {
	all := found.whole()
	data := &paperData{
		Quick: all.quick, Setting: found.setting(), HeadlineSetting: found.headlineSetting(), Provenance: found.provenance(), Tally: found.tally(),
		Passages: map[string]paperPassage{}, Claims: []paperClaim{}, Presets: []paperClaim{},
	}
	if len(all.dates) > 0 {
		data.Date = slices.Max(all.dates)
	}
	for name, p := range map[string]passage{"versus": found.versus, "latency": found.latency, "machine": found.machine, "tls": found.tls, "self": found.self, "faults": found.faults} {
		if data.Passages[name], err = newPaperPassage(figures, name, p); err != nil {
			return nil, err
		}
	}
	for i, judged := range found.judged() {
		f := judged.Finding
		claim := paperClaim{ID: judged.ID, Claim: judged.Text, Verdict: f.Verdict, Summary: f.Summary, Model: f.Model}
		if claim.paperPassage, err = newPaperPassage(figures, judged.ID, passage{text: f.Text, tables: f.Tables, figures: f.Figures}); err != nil {
			return nil, err
		}
		if i < len(found.claims) {
			data.Claims = append(data.Claims, claim)
		} else {
			data.Presets = append(data.Presets, claim)
		}
	}
	return data, nil
}

var figureName = regexp.MustCompile(`^[a-z0-9-]+$`)

// newPaperPassage also draws the passage's figures. It leaves out tables that have no rows.
func newPaperPassage(figures files, name string, p passage) (paperPassage, error) {
	out := paperPassage{Headline: p.headline, Text: p.text, Limits: p.limits}
	for i, table := range p.tables {
		if slices.ContainsFunc(table.Rows, func(row []string) bool { return len(row) != len(table.Header) }) {
			return out, fmt.Errorf("%s has a table whose rows and header differ in length", name)
		}
		if len(table.Rows) > 0 {
			out.Tables = append(out.Tables, paperTable{fmt.Sprintf("%s-%d", name, i+1), table.Caption, table.Header, table.Rows})
		}
	}
	for _, figure := range p.figures {
		file := path.Join(generatedFolder, figure.Name+".svg")
		if !figureName.MatchString(figure.Name) || figures[file] != nil {
			return out, fmt.Errorf("%s has a figure whose name %q is taken, or is not of small letters, digits and dashes", name, figure.Name)
		}
		wide := !figure.Plot.Fits(columnWidth)
		svg, err := figure.Plot.Inset(columnWidth)
		if wide {
			svg, err = figure.Plot.Inset(pageWidth)
		}
		if err != nil {
			return out, fmt.Errorf("draw %s: %w", figure.Name, err)
		}
		figures[file], out.Figures = svg, append(out.Figures, paperFigure{figure.Name, figure.Caption, wide})
	}
	return out, nil
}
