package report

import (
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
	var d Document
	d.Heading(1, page.Title)
	d.Paragraphs(page.Lead)
	d.Paragraphs(page.Findings...)
	for _, warning := range page.Warnings {
		d.Markup("> " + markdownLine(warning))
	}
	if image := page.Opening.Image; image != nil {
		d.Markup("!" + MarkdownLink(image.Title, image.File))
	}
	first := min(len(sections), 1)
	d.sections(sections[:first]...)
	d.sections(Section{Heading: "Conditions", Facts: page.Opening.Conditions})
	d.Heading(2, "What these figures are not")
	d.List(page.Opening.Caveats...)
	d.sections(sections[first:]...)
	return d.Bytes()
}

func (d *Document) sections(sections ...Section) {
	for _, section := range sections {
		d.Heading(2, section.Heading)
		var facts []string
		for _, fact := range section.Facts {
			facts = append(facts, fact.Label+": "+fact.Text)
		}
		d.List(facts...)
		table := section.Table
		table.Links = nil // The pages of single runs are not always stored.
		d.Table(table)
		d.Paragraphs(section.Notes...)
		if section.Code != "" {
			// No text can close an indented block, as it could a fenced one.
			d.Markup("To run the experiment again:\n\n    " + Plain(section.Code))
		}
	}
}
