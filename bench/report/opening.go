package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/ceilings"
	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/summary"
	"github.com/millrace/millrace/bench/units"
)

func (e experiment) eachRun(visit func(*summary.Cell, *summary.Group, *summary.Run)) {
	for _, cell := range e.Cells {
		for _, group := range cell.Groups {
			for _, run := range group.Runs {
				visit(cell, group, run)
			}
		}
	}
}

// results returns those of every run and every step of a search.
func (e experiment) results() (results []*result.Result) {
	for _, target := range e.Manifest.Targets {
		results = append(results, e.resultsOn(target.ID)...)
	}
	return results
}

func (e experiment) resultsOn(target string) (results []*result.Result) {
	take := func(on string, r *result.Result) {
		if on == target && r != nil {
			results = append(results, r)
		}
	}
	e.eachRun(func(_ *summary.Cell, group *summary.Group, run *summary.Run) { take(group.Target, run.Result) })
	for _, search := range e.Searches {
		for _, step := range search.Steps {
			take(search.Target, step.Result)
		}
	}
	return results
}

func loadAtAnyRate(r *result.Result) string {
	return strings.Replace(Load(r), pace(r.Workload)+", ", "", 1)
}

// distinct returns each text that is not empty once, in order of appearance.
func distinct[Item any](items []Item, describe func(Item) string) (texts []string) {
	for _, item := range items {
		if text := describe(item); text != "" && !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	return texts
}

func (e experiment) ceilings() *ceilings.Ceilings {
	measured := e.Manifest.Ceilings
	for _, r := range e.results() {
		measured = cmp.Or(measured, r.Ceilings)
	}
	return measured
}

func (e experiment) conditions() []Fact {
	results := e.results()
	over := func(describe func(*result.Result) string) string { return summary.List(distinct(results, describe)) }
	facts := []Fact{{"Targets", summary.List(distinct(e.Manifest.Targets, manifest.Target.Name))}}
	if loads := distinct(results, Load); len(loads) == 1 {
		facts = append(facts, Fact{"Load", loads[0]})
	} else if len(e.Cells) == 1 && len(results) > 0 {
		facts = append(facts, Fact{"Load", loadAtAnyRate(results[0])})
	}
	durability := e.Pairing
	if promises := distinct(results, func(r *result.Result) string { return r.Durability }); durability == "" && len(promises) > 1 {
		durability = "It varies, and is given with the figures."
	} else if durability == "" {
		durability = strings.Join(promises, "; ")
	}
	machines := over(func(r *result.Result) string { return describeMachine(r.Machine) })
	var hosts []result.Host
	for _, r := range results {
		hosts = append(hosts, r.Hosts...)
	}
	if len(hosts) > 0 {
		machines = summary.List(distinct(hosts, func(host result.Host) string { return host.Name + ": " + describeMachine(host.Machine) }))
	}
	return present(append(facts,
		Fact{"Payloads", unusualPayloads(results)}, Fact{"Durability", durability}, Fact{"Runs", e.runCounts(results)}, Fact{"Machine", machines},
		Fact{"Commit", over(func(r *result.Result) string { return fmt.Sprintf("%.12s", r.Build.Commit) + changes(r.Build.Modified) })},
		Fact{"Date", over(func(r *result.Result) string { return r.StartedAt.UTC().Format("2006-01-02") })},
	)...)
}

// unusualPayloads lists every payload if any is not the default.
func unusualPayloads(results []*result.Result) string {
	if len(distinct(results, unusualPayload)) == 0 {
		return ""
	}
	return summary.List(distinct(results, func(r *result.Result) string { return r.Workload.Payload }))
}

func (e experiment) runCounts(results []*result.Result) string {
	if len(results) == 0 {
		return "none has finished"
	}
	var repeats, seconds []float64
	for _, cell := range e.Cells {
		for _, group := range cell.Groups {
			repeats = append(repeats, float64(len(group.Runs)))
		}
	}
	for _, r := range results {
		if r.Drain == nil {
			seconds = append(seconds, r.Workload.DurationSeconds)
		}
	}
	text := units.Count(int64(len(results)))
	if len(seconds) > 0 {
		text += ", of " + span(seconds, units.Short) + " s each"
	}
	if len(repeats) > 0 {
		text += ": " + span(repeats, units.Short) + " of each cell on each target"
	}
	return text
}

// span writes the range of some values, or the one value that they all have.
func span(values []float64, write func(float64) string) string {
	least, most := write(slices.Min(values)), write(slices.Max(values))
	if least == most {
		return least
	}
	return least + " to " + most
}

// caveats say what the figures are not, from what the runs recorded.
func (e experiment) caveats() (caveats []string) {
	results := e.results()
	some := func(test func(*result.Result) bool) bool { return slices.ContainsFunc(results, test) }
	say := func(when bool, text string) {
		if when {
			caveats = append(caveats, text)
		}
	}
	ofKind := func(kind string) bool {
		return slices.ContainsFunc(e.Manifest.Targets, func(t manifest.Target) bool { return t.Kind == kind })
	}
	if len(results) == 0 {
		return []string{"There are no figures yet."}
	}
	shared := slices.IndexFunc(results, func(r *result.Result) bool { return r.Broker.Loopback && len(r.Hosts) == 0 })
	if shared >= 0 {
		text := fmt.Sprintf("Not a cluster on a network: brokers and clients shared one machine's %s and disk, over loopback.", units.Plural(results[shared].Machine.Cores, "core"))
		if ofKind(result.KindKafka) && ofKind(result.KindMillrace) && some(func(r *result.Result) bool { return r.Broker.Brokers > 1 }) {
			text += " Several JVMs suffer more from that than several Go processes."
		}
		say(true, text)
	} else {
		say(true, Setting(results[0]))
	}
	say(ofKind(result.KindMillrace) && slices.ContainsFunc(e.Manifest.Targets, func(t manifest.Target) bool { return t.Kind != result.KindMillrace }),
		"Not independent: Millrace's authors wrote the benchmark and chose its loads.")
	say(some(func(r *result.Result) bool { return r.Client.Driver == "raw" }),
		"Not what an application gets, where the raw driver is used: it sends batches encoded ahead, to show the broker.")
	say(some(func(r *result.Result) bool { return len(r.Events) > 0 }),
		"Not a power cut: a killed broker's page cache survives. No loss in a few runs does not prove that none is possible.")
	say(some(func(r *result.Result) bool { return r.Broker.InMemory() }), "Not a disk: the data folder was in memory.")
	const longRun = 600 // seconds
	say(!some(func(r *result.Result) bool { return r.MeasuredSeconds >= longRun }), "Not a long test: short runs on new topics say nothing of hours of load or of old data.")
	return caveats
}

func (e experiment) closingSections() []Section {
	var software []Fact
	for _, target := range e.Manifest.Targets {
		results := e.resultsOn(target.ID)
		for _, fact := range []struct {
			label    string
			describe func(*result.Result) string
		}{
			{"version", func(r *result.Result) string { return r.Broker.Version }}, {"Java", func(r *result.Result) string { return java(r.Broker.Java) }},
			{"settings", func(r *result.Result) string { return settingList(r.Broker.Settings) }},
			{"topics", func(r *result.Result) string { return settingList(r.Workload.TopicSettings) }},
		} {
			software = append(software, Fact{target.Name() + " " + fact.label, summary.List(distinct(results, fact.describe))})
		}
	}
	software = append(software, Fact{"Clients", summary.List(distinct(e.results(), ClientSettings))})
	sections := append(withRows(ceilingSection(e.ceilings())), Section{Heading: "Settings", Facts: present(software...)})
	if command := e.replay(); command != "" {
		sections = append(sections, Section{Heading: "Repeat this experiment", Code: command})
	}
	return sections
}
