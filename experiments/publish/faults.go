package main

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/bench/observation"
	"github.com/millrace/millrace/bench/units"
	"github.com/millrace/millrace/experiments/claims"
)

// underFaults says what the stored runs of the fault suite did and found.
func (l *library) underFaults() passage {
	var runs observation.Runs
	if i := slices.IndexFunc(l.folders, func(f folder) bool { return f.name == "faults" && f.survey != nil }); i >= 0 {
		runs = l.folders[i].survey.Of("millrace", "each-run")
	}
	if len(runs) == 0 {
		return passage{text: []string{"These results hold no run of the fault suite."}}
	}
	total := func(quantity, noun string) string {
		sum, _ := runs.Sum(quantity)
		return units.Plural(int(sum), noun)
	}
	found := "no anomaly"
	if anomalies, _ := runs.Sum("anomalies"); anomalies > 0 {
		found = "anomalies, " + claims.Count(anomalies) + " in all"
	}
	return passage{text: []string{fmt.Sprintf("In %s the fault suite dealt %s. Among %s acknowledged at acks=all, %s and %s, its checker found %s.",
		units.Plural(len(runs), "run"), total("faults", "fault"), total("records", "record"), total("commits", "offset commit"), total("transactions", "transaction"), found)}}
}
