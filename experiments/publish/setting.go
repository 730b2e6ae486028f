package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/units"
)

// setting says what everything was measured on.
func (l *library) setting() string { return settingOf(l.folders) }

// headlineSetting is that of the figures in the README and the abstract.
func (l *library) headlineSetting() string {
	quoted := slices.DeleteFunc(slices.Clone(l.folders), func(f folder) bool { return f.name != "versus-kafka" && f.name != "machine" })
	if len(quoted) == 0 {
		return l.setting()
	}
	return settingOf(quoted)
}

// settingOf gives the machine of most folders, and names each folder that was measured on another.
func settingOf(folders []folder) string {
	measured := map[string][]string{}
	for _, f := range folders {
		for _, machine := range f.machines {
			measured[machine] = append(measured[machine], f.name)
		}
	}
	machines := slices.Sorted(maps.Keys(measured))
	if len(machines) == 0 {
		return "Nothing has been measured."
	}
	slices.SortStableFunc(machines, func(a, b string) int { return len(measured[b]) - len(measured[a]) })
	sentences := []string{"Brokers and clients shared one machine with " + machines[0] + ", over loopback."}
	for _, other := range machines[1:] {
		sentences = append(sentences, fmt.Sprintf("For %s it was another, with %s.", units.List(measured[other]), other))
	}
	return strings.Join(sentences, " ")
}

// provenance says how much was run, when, and from what source.
func (l *library) provenance() string {
	all := l.whole()
	if all.runs == 0 {
		return ""
	}
	when := "on " + all.dates[0]
	if len(all.dates) > 1 {
		when = "from " + all.dates[0] + " to " + all.dates[len(all.dates)-1]
	}
	kafka := "Apache Kafka was not measured."
	if len(all.kafkas) > 0 {
		kafka = "Apache Kafka is version " + units.List(all.kafkas) + "."
	}
	return fmt.Sprintf("The results hold %s, made %s at %s of Millrace. %s", units.Plural(all.runs, "run"), when, units.Plural(len(all.commits), "commit"), kafka)
}
