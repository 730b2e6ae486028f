package report

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/millrace/millrace/bench/result"
)

// Table is rows of text under a header.
type Table struct {
	Header []string
	Rows   [][]string
	// TextColumns is how many columns are aligned left. The rest hold figures.
	TextColumns int
	// Links, if not nil, gives the page that each row's first cell leads to.
	Links []string
	// Alarms are the rows that a page tints, as it does a loss.
	Alarms map[int]bool
}

func (t *Table) add(alarm bool, row ...string) {
	if t.Alarms == nil {
		t.Alarms = map[int]bool{}
	}
	t.Alarms[len(t.Rows)], t.Rows = alarm, append(t.Rows, row)
}

// Plain makes text one line without control characters, which a terminal would obey.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, text)
}

// String lays the table out in columns, for a terminal.
func (t Table) String() string {
	rows := slices.Concat([][]string{t.Header}, t.Rows)
	widths := make([]int, len(t.Header))
	for _, row := range rows {
		for column, cell := range row {
			widths[column] = max(widths[column], utf8.RuneCountInString(cell))
		}
	}
	var out strings.Builder
	for _, row := range rows {
		cells := make([]string, len(row))
		for column, cell := range row {
			width := widths[column]
			if column < t.TextColumns {
				width = -width
			}
			cells[column] = fmt.Sprintf("%*s", width, Plain(cell))
		}
		out.WriteString(strings.TrimRight(strings.Join(cells, "  "), " ") + "\n")
	}
	return out.String()
}

var plainWord = regexp.MustCompile(`^[\w.=+/:@,-]+$`)

// ShellCommand returns a command line that can be pasted into a shell.
func ShellCommand(name string, args ...string) string {
	words := append([]string{name}, args...)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// Text returns a result for a terminal.
func Text(r *result.Result) string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s: %s\n\n", Plain(r.Broker.Label), Plain(Load(r)))
	for _, fact := range facts(r) {
		fmt.Fprintf(&out, "%-12s %s\n", fact.Label, Plain(fact.Text))
	}
	if table := groupTable(r); len(table.Rows) > 0 {
		fmt.Fprintf(&out, "\n%s", table)
	}
	if table := latencyTable(r); len(table.Rows) > 0 {
		fmt.Fprintf(&out, "\n%s%s\n", table, strings.Join(latencyNotes(r), "\n"))
	}
	fmt.Fprintf(&out, "\n%s\n", Setting(r))
	for _, warning := range Warnings(r) {
		fmt.Fprintf(&out, "Warning: %s\n", Plain(warning))
	}
	return out.String()
}

// terminal returns some sections of a page, and then its warnings and conclusion.
func terminal(page Page, sections []Section) string {
	var out strings.Builder
	for _, section := range sections {
		fmt.Fprintf(&out, "%s\n%s", Plain(section.Heading), section.Table)
		for _, note := range section.Notes {
			fmt.Fprintln(&out, Plain(note))
		}
		fmt.Fprintln(&out)
	}
	for _, caveat := range page.Opening.Caveats {
		fmt.Fprintln(&out, Plain(caveat))
	}
	for _, warning := range page.Warnings {
		fmt.Fprintf(&out, "Warning: %s\n", Plain(warning))
	}
	fmt.Fprintf(&out, "\n%s\n%s\n", Plain(page.Title), Plain(page.Lead))
	for _, finding := range page.Findings {
		fmt.Fprintln(&out, Plain(finding))
	}
	return out.String()
}
