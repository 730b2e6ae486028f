package claims

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/observation"
	"github.com/millrace/millrace/bench/units"
)

const (
	// backlogHarm is the rise of the live p99 that counts as a disturbance.
	backlogHarm = 2
	// backlogLate, in seconds, is how far a producer or a consumer may be behind and still count as keeping up.
	backlogLate = 0.25
)

var backlogClaim = Claim{
	ID:   "backlog",
	Text: "Pulling lets a slow or offline consumer read at its own pace beside live traffic, and absorbs peaks.",
	Rule: "On each broker no record may be lost, and a peak must be absorbed: in the median round the producer's p99 stays under 250 ms, the consumer falls " +
		"behind by at least half of the excess, and it ends within 250 ms of the producer. The live end-to-end p99 must stay under 250 ms beside a slow consumer, " +
		"and beside one that drains a cold backlog, there with batches that are fixed or with ones that grow when late. Otherwise not reproduced. " +
		"Reproduced if it does so with both, and the 95% intervals also show that no consumer doubles the live p99. Otherwise conditional.",
	Judge: backlogJudge,
}

func backlogAbsorbed(peak observation.Runs) bool {
	median := func(quantity string) float64 { return medianOf(peak, quantity) }
	excess := (median("peak_rate") - median("pace")) * median("peak_seconds")
	return median("acknowledge") < backlogLate*1e6 && median("most_behind") >= excess/2 && median("behind_at_end") < backlogLate*median("live_rate")
}

// backlogNeighbours are the cases in which a second consumer reads beside the live one.
var backlogNeighbours = []struct{ name, who, words string }{
	{"slow", "a slow consumer", "Beside a slow consumer"}, {"drain", "a cold drain", "Beside a drain"}, {"drain-growing", "a cold drain", "The same, with growing batches"},
}

func backlogP99(b surveyed, name string) float64 {
	return float64(b.of(name).Merged("end_to_end").Percentile(99))
}

// backlogOutcome sorts the brokers, or for failures the reasons, by what lagging consumers did to live traffic.
type backlogOutcome struct {
	failures, needGrowth, raised, unsettled, absorbed []string
	// raisers are the neighbours that raised the live p99 on any broker.
	raisers []string
}

func (o *backlogOutcome) add(b surveyed) error {
	late := func(name string) bool { return backlogP99(b, name) >= backlogLate*1e6 }
	fail := func(name, neighbour string) {
		o.failures = append(o.failures, fmt.Sprintf("%s's live p99 beside %s was %s, against the rule's %s",
			b.name, neighbour, units.Microseconds(backlogP99(b, name)), units.Microseconds(backlogLate*1e6)))
	}
	if late("slow") {
		fail("slow", "a slow consumer")
	}
	if late("drain") && late("drain-growing") {
		fail("drain-growing", "a drain")
	} else if late("drain") {
		o.needGrowth = append(o.needGrowth, b.name)
	}
	for _, beside := range backlogNeighbours {
		ratio, err := storageRatio(b.of(beside.name), b.of("alone"), "end_to_end")
		switch {
		case err != nil:
			return err
		case late("alone"): // A ratio to a control that stalled shows nothing.
			o.unsettled = slices.Compact(append(o.unsettled, b.name))
		case *ratio.High < backlogHarm && !late(beside.name):
		case aboveOne(ratio):
			o.raised = slices.Compact(append(o.raised, b.name))
			if !slices.Contains(o.raisers, beside.who) {
				o.raisers = append(o.raisers, beside.who)
			}
		default:
			o.unsettled = slices.Compact(append(o.unsettled, b.name))
		}
	}
	if backlogAbsorbed(b.of("peak")) {
		o.absorbed = append(o.absorbed, b.name)
	} else {
		o.failures = append(o.failures, b.name+" did not absorb the peak")
	}
	return nil
}

func (o *backlogOutcome) verdict() (Verdict, string) {
	const held = "Lagging consumers lost nothing and peaks were absorbed"
	switch {
	case len(o.failures) > 0:
		return NotReproduced, units.List(o.failures) + ". No record was lost."
	case len(o.needGrowth) > 0:
		return Conditional, fmt.Sprintf("%s. Beside a cold drain, live traffic on %s kept up only if its batches could grow.", held, units.List(o.needGrowth))
	case len(o.raised) > 0:
		return Conditional, fmt.Sprintf("%s, but on shared cores %s raised the live p99 on %s.", held, strings.Join(o.raisers, " or "), units.List(o.raised))
	case len(o.unsettled) > 0:
		return Conditional, fmt.Sprintf("%s, but the noise leaves open whether the live p99 doubles on %s.", held, units.List(o.unsettled))
	}
	return Reproduced, held + ". Neither a slow consumer nor a cold drain doubled the live p99."
}

func backlogJudge(results *Results) (Finding, error) {
	set, err := results.Survey("backlog")
	if err != nil {
		return Finding{}, err
	}
	brokers, err := storageBrokers(set, "alone", "slow", "drain", "drain-growing", "peak")
	if err != nil {
		return Finding{}, err
	}
	var outcome backlogOutcome
	var drained []string
	for _, b := range brokers {
		cold := min(medianOf(b.of("drain"), "disk_share"), medianOf(b.of("drain-growing"), "disk_share"))
		if err := cmp.Or(storageCheckCache(b, cold, 0), outcome.add(b)); err != nil {
			return Finding{}, err
		}
		drained = append(drained, Number(medianOf(b.of("drain"), "read_rate"))+" MB/s from "+b.name)
	}
	first := func(name, quantity string) float64 { return medianOf(brokers[0].of(name), quantity) }
	text := fmt.Sprintf("Live traffic was %s records/s of 1 kB, acknowledged before any flush, on cores that all clients share. Its batches were fixed at Java's "+
		"default of 16 KiB, or grew to 1 MB when late. A drain read a cold %s, at %s. %s absorbed a %s s peak of %s records/s for a consumer limited to %s.",
		Count(first("alone", "live_rate")), storageSize(first("drain", "read_mb")), units.List(drained), cmp.Or(units.List(outcome.absorbed), "No broker"),
		Number(first("peak", "peak_seconds")), Count(first("peak", "peak_rate")), Count(first("peak", "pace")))
	finding := Finding{Text: []string{text + storageCaveats(set, brokers)}, Evidence: []string{"results/backlog"}, Tables: []Table{backlogTable(brokers)}}
	if finding.Verdict, finding.Summary = outcome.verdict(); storageFaults(set) > 0 {
		finding.Verdict, finding.Summary = NotReproduced, "The audit found that consumers did not get what was written."
	}
	return finding, nil
}

// backlogTable has the median round too, since one stall in one round can make the merged figure.
func backlogTable(brokers []surveyed) Table {
	table := Table{
		Caption: "The end-to-end p99 of live traffic in ms, over all rounds and, in brackets, in the median round.",
		Header:  []string{"Live traffic"},
	}
	for _, b := range brokers {
		table.Header = append(table.Header, b.name)
	}
	starred := false
	row := func(name, words string) {
		cells := []string{words}
		for _, b := range brokers {
			all := Number(backlogP99(b, name) / 1e3)
			if backlogP99(b, name) >= backlogLate*1e6 {
				all, starred = all+"*", true
			}
			cells = append(cells, fmt.Sprintf("%s (%s)", all, Number(medianOf(b.of(name), "end_to_end")/1e3)))
		}
		table.Rows = append(table.Rows, cells)
	}
	row("alone", "Alone")
	for _, beside := range backlogNeighbours {
		row(beside.name, beside.words)
	}
	if starred {
		table.Caption += " A starred one is queueing: the traffic did not keep up."
	}
	return table
}
