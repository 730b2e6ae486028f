package claims

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/stats"
	"github.com/millrace/millrace/experiments/survey/semantics"
)

// sum adds up a count over the runs of some cases.
func (b surveyed) sum(quantity string, cases ...string) (total float64) {
	for _, name := range cases {
		total += sumOf(b.of(name), quantity)
	}
	return total
}

// once reports whether every record of some cases was read, and none twice.
func (b surveyed) once(cases ...string) bool {
	return b.sum(semantics.Absent, cases...)+b.sum(semantics.Duplicated, cases...) == 0
}

// over returns nil if the cases have no round in common.
func (b surveyed) over(name, other, quantity string) *stats.Ratio {
	return b.of(name).Over(b.of(other), quantity)
}

// semanticsEvidence is what that survey holds on one claim.
type semanticsEvidence struct {
	// brokers are those with a good run of each case that the claim needs, Millrace first.
	brokers []surveyed
	// remarks are sentences on what is missing.
	remarks string
}

func semanticsOpen(results *Results, claim string, cases ...string) (semanticsEvidence, error) {
	var e semanticsEvidence
	set, err := results.Survey(semantics.Name)
	if err != nil {
		return e, err
	}
	for _, b := range bothIn(set) {
		if slices.ContainsFunc(cases, func(name string) bool { return len(b.of(name)) == 0 }) {
			e.remarks += " " + b.name + " was not fully measured."
		} else {
			e.brokers = append(e.brokers, b)
		}
	}
	if len(e.brokers) == 0 {
		return e, fmt.Errorf("some cases of %s were %w on any broker", claim, ErrNotMeasured)
	}
	if set.Quick {
		e.remarks += " These quick runs have no intervals."
	}
	e.remarks += failuresNote(set, claim+"/")
	return e, nil
}

// setting begins a text, and says whose its figures are.
func (e semanticsEvidence) setting() string {
	setting := "With franz-go, acks=all and no flush, on one " + e.brokers[0].name
	if len(e.brokers) > 1 {
		setting += " (and " + e.brokers[1].name + ", named where it differs)"
	}
	return setting + "."
}

// each writes a figure of every broker, as in "12 (Kafka 14)", or once if it is the same.
func (e semanticsEvidence) each(figure func(surveyed) string) string {
	first := figure(e.brokers[0])
	if len(e.brokers) == 1 {
		return first
	}
	if second := figure(e.brokers[1]); second != first {
		return fmt.Sprintf("%s (%s %s)", first, e.brokers[1].name, second)
	}
	return first
}

func (e semanticsEvidence) count(quantity string, cases ...string) string {
	return e.each(func(b surveyed) string { return Count(b.sum(quantity, cases...)) })
}

// ratios writes a ratio of every broker, with its interval.
func (e semanticsEvidence) ratios(name, other, quantity string) string {
	var written []string
	for i, b := range e.brokers {
		text := "unmeasured"
		if ratio := b.over(name, other, quantity); ratio != nil {
			text = Times(ratio)
		}
		if i > 0 {
			text = "on " + b.name + " " + text
		}
		written = append(written, text)
	}
	return strings.Join(written, ", and ")
}

// semanticsPart is a statement, and the test of whether a broker's runs bear it out.
type semanticsPart struct {
	words string
	seen  func(surveyed) bool
}

// where returns a part's words if its test gives want on any broker, naming the broker if they differ.
func (e semanticsEvidence) where(parts []semanticsPart, want bool) (found []string) {
	for _, part := range parts {
		matching := slices.DeleteFunc(slices.Clone(e.brokers), func(b surveyed) bool { return part.seen(b) != want })
		if len(matching) == len(e.brokers) {
			found = append(found, part.words)
		} else if len(matching) > 0 {
			found = append(found, part.words+" ("+matching[0].name+")")
		}
	}
	return found
}

// judge finds a claim not reproduced if any broker fails a required part, and otherwise
// conditional if any shows a limit. A summary of few words is kept by counting what it has no room for.
func (e semanticsEvidence) judge(required, limits []semanticsPart, text string) Finding {
	finding := Finding{
		Verdict: Reproduced, Summary: "Every part was seen, and no control showed the effect.",
		Text: []string{e.setting() + " " + text + e.remarks}, Evidence: []string{"results/" + semantics.Name},
	}
	if failed := e.where(required, false); len(failed) > 0 {
		finding.Verdict, finding.Summary = NotReproduced, semanticsSentence("The runs did not show that ", failed)
	} else if shown := e.where(limits, true); len(shown) > 0 {
		finding.Verdict, finding.Summary = Conditional, semanticsSentence("Holds, except that ", shown)
	}
	return finding
}

func semanticsSentence(opening string, clauses []string) string {
	const mostWords = 30
	sentence := opening + strings.Join(clauses, "; ") + "."
	for kept := len(clauses) - 1; kept > 0 && len(strings.Fields(sentence)) > mostWords; kept-- {
		sentence = fmt.Sprintf("%s%s; and %d more.", opening, strings.Join(clauses[:kept], "; "), len(clauses)-kept)
	}
	return sentence
}
