package claims

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/observation"
	"github.com/millrace/millrace/bench/units"
)

// failedRuns returns the runs of a survey that failed, of the cases that begin with a prefix.
func failedRuns(set *observation.Set, prefix string) []observation.Run {
	return slices.DeleteFunc(set.Failed(), func(run observation.Run) bool { return !strings.HasPrefix(run.Case, prefix) })
}

// failuresNote returns the sentences, each after a space, that say which of those runs the figures lack.
// It names each system and its first reason, since a run that lost records fails as one that timed out does.
func failuresNote(set *observation.Set, prefix string) (text string) {
	const mostWords = 16
	var firsts []observation.Run
	counts := map[string]int{}
	for _, run := range failedRuns(set, prefix) {
		if counts[run.System]++; counts[run.System] == 1 {
			firsts = append(firsts, run)
		}
	}
	var parts []string
	for _, run := range firsts {
		reason := strings.Fields(run.Error)
		if len(reason) > mostWords {
			reason = append(reason[:mostWords], "…")
		}
		parts = append(parts, fmt.Sprintf("%d on %s (%s)", counts[run.System], cmp.Or(otherQueuesNames[run.System], run.System), strings.Join(reason, " ")))
	}
	if len(parts) > 0 {
		text = " Failed runs, left out: " + units.List(parts) + "."
	}
	if !set.Complete {
		text += " The survey did not finish."
	}
	return text
}
