package report

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
)

var (
	// markup is what opens inline Markdown, HTML, a table cell, mathematics, an emoji or a link that GitHub finds by itself.
	markup = regexp.MustCompile("[\\\\`*_\\[\\]<>|#&~$@]|:[^ ]|(?i:www)\\.")
	// blockMarkup is what opens a list or underlines a heading at the start of a line.
	blockMarkup = regexp.MustCompile(`^([-+=]|\d+[.)])`)
)

// markdownText returns text that Markdown shows as it is, on one line.
func markdownText(text string) string {
	return markup.ReplaceAllStringFunc(strings.TrimSpace(Plain(text)), func(match string) string {
		switch {
		case match[0] == ':':
			return `\:` + markdownText(match[1:])
		case len(match) > 1:
			return match[:3] + `\.`
		}
		return `\` + match
	})
}

// markdownLine is markdownText for the start of a line.
func markdownLine(text string) string {
	return blockMarkup.ReplaceAllStringFunc(markdownText(text), func(match string) string {
		return match[:len(match)-1] + `\` + match[len(match)-1:]
	})
}

// markdown returns a page's opening around some of its sections.
func markdown(page Page, sections []Section) []byte {
	var out bytes.Buffer
	fmt.Fprintf(&out, "# %s\n\n%s\n", markdownText(page.Title), markdownLine(page.Lead))
	for _, finding := range page.Findings {
		fmt.Fprintf(&out, "\n%s\n", markdownLine(finding))
	}
	for _, warning := range page.Warnings {
		fmt.Fprintf(&out, "\n> %s\n", markdownLine(warning))
	}
	if image := page.Opening.Image; image != nil {
		fmt.Fprintf(&out, "\n![%s](%s)\n", markdownText(image.Title), image.File)
	}
	first := min(len(sections), 1)
	for _, section := range sections[:first] {
		markdownSection(&out, section)
	}
	markdownSection(&out, Section{Heading: "Conditions", Facts: page.Opening.Conditions})
	out.WriteString("\n## What these figures are not\n\n")
	for _, caveat := range page.Opening.Caveats {
		fmt.Fprintf(&out, "- %s\n", markdownLine(caveat))
	}
	for _, section := range sections[first:] {
		markdownSection(&out, section)
	}
	return out.Bytes()
}

func markdownSection(out *bytes.Buffer, section Section) {
	fmt.Fprintf(out, "\n## %s\n", markdownText(section.Heading))
	for i, fact := range section.Facts {
		if i == 0 {
			out.WriteString("\n")
		}
		fmt.Fprintf(out, "- %s: %s\n", markdownLine(fact.Label), markdownText(fact.Text))
	}
	if table := section.Table; len(table.Rows) > 0 {
		row := func(cells []string) {
			for _, cell := range cells {
				fmt.Fprintf(out, "| %s ", markdownText(cell))
			}
			out.WriteString("|\n")
		}
		out.WriteString("\n")
		row(table.Header)
		fmt.Fprintf(out, "%s%s|\n", strings.Repeat("|---", table.TextColumns), strings.Repeat("|--:", len(table.Header)-table.TextColumns))
		for _, cells := range table.Rows {
			row(cells)
		}
	}
	for _, note := range section.Notes {
		fmt.Fprintf(out, "\n%s\n", markdownLine(note))
	}
	if section.Code != "" {
		// No text can close an indented block, as it could a fenced one.
		fmt.Fprintf(out, "\nTo run the experiment again:\n\n    %s\n", Plain(section.Code))
	}
}
