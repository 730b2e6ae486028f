package claims

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/observation"
)

// This file has what the claims about clusters share.

// replicatedSurvey returns a survey and the brokers that have a sound run of every one of some cases. There is at least one.
func replicatedSurvey(results *Results, name string, cases ...string) (*observation.Set, contestants, error) {
	set, err := results.Survey(name)
	if err != nil {
		return nil, nil, err
	}
	brokers := both.where(func(b contestant) bool {
		return !slices.ContainsFunc(cases, func(name string) bool { return len(b.runs(set, name)) == 0 })
	})
	if len(brokers) == 0 {
		return nil, nil, fmt.Errorf("%s of %s was %w", strings.Join(cases, " or "), name, ErrNotMeasured)
	}
	return set, brokers, nil
}

// replicatedGaps returns the sentences, each after a space, that say what a survey lacks.
func replicatedGaps(set *observation.Set, prefix string, brokers contestants) string {
	text := failuresNote(set, prefix)
	for _, b := range both {
		if !slices.Contains(brokers, b) {
			text += fmt.Sprintf(" The %s survey has no figure for %s.", set.Name, b)
		}
	}
	return text
}

func replicatedLoss(runs observation.Runs) string {
	return Count(sumOf(runs, "lost")) + " of " + Count(sumOf(runs, "promised"))
}
