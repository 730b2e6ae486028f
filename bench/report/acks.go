package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/millrace/millrace/bench/plots"
	"github.com/millrace/millrace/bench/summary"
	"github.com/millrace/millrace/bench/units"
)

// delays returns those between brokers at which sync latency was measured, and with how many producers.
func (e experiment) delays() (delays []float64, producers int) {
	for _, decision := range e.Decisions {
		for _, at := range decision.Sync {
			delays, producers = append(delays, at.DelayMs), at.Producers
		}
	}
	slices.Sort(delays)
	return slices.Compact(delays), producers
}

func (e experiment) decisionSections() []Section {
	delays, producers := e.delays()
	table := Table{Header: []string{"Broker", "Replicas", "acks", "write.caching", "An acknowledged record is"}, TextColumns: 5}
	for _, delay := range delays {
		table.Header = append(table.Header, fmt.Sprintf("Sync p50 / p99, %g ms apart", delay))
	}
	table.Header = append(table.Header, "Async records/s", "Lost, leader killed", "Lost, leader cut off")
	var marked bool
	for _, decision := range e.Decisions {
		promise := decision.Promise
		if decision.Acks == "0" {
			promise = "never acknowledged"
		}
		row := []string{e.TargetName(decision.Target), strconv.Itoa(decision.Replicas), decision.Acks, cmp.Or(decision.WriteCaching, none), promise}
		for _, delay := range delays {
			if at := decision.SyncAt(delay); at != nil {
				row = append(row, units.Microseconds(at.P50)+" / "+units.Microseconds(at.P99))
			} else {
				row = append(row, none)
			}
		}
		async := none
		if decision.Async != nil {
			async = units.Rate(decision.Async.Median)
		}
		row = append(row, async, lossText(decision.Killed), lossText(decision.CutOff))
		loss := decision.Loss()
		if decision.LeftOut+loss.Untested > 0 {
			row[0], marked = row[0]+" †", true
		}
		table.add(loss.Lost > 0, row...)
	}
	notes := []string{
		fmt.Sprintf("Sync is the time until the acknowledgement for %s with one record outstanding, from merged histograms; at acks=0 there is none. "+
			"Apart is the round trip added between brokers. Async is the median rate flat out with no delay; at acks=0 it counts what was stored.", units.Plural(max(producers, 1), "producer")),
		"Lost is records that were acknowledged (at acks=0, sent) and are not in the log, of all such records, summed over every run and delay with that fault. " +
			"The share depends on the length of the runs: read it as whether, and roughly how much, one fault loses. A dash means not measured.",
	}
	if marked {
		notes = append(notes, "† Some runs behind this row failed or are missing, and are not in its figures.")
	}
	return withRows(Section{Heading: "Decision table", Table: capped(table, summary.File), Notes: notes})
}

func lossText(loss *summary.Loss) string {
	if loss == nil {
		return none
	}
	return loss.String()
}

// decisionChart shows what each choice on the most replicas costs in latency, and what it lost.
func (e experiment) decisionChart() plots.Chart {
	delays, _ := e.delays()
	var replicas int
	for _, decision := range e.Decisions {
		replicas = max(replicas, decision.Replicas)
	}
	chart := plots.Chart{
		Title: "What each setting costs and what it lost, with " + units.Plural(replicas, "replica"), Axis: "Median time of a sync send (log scale)", Scale: plots.Microseconds,
		Captions: []string{"On the right: records lost when the leader was killed or cut off."},
	}
	for _, delay := range delays {
		chart.Series = append(chart.Series, fmt.Sprintf("%g ms between brokers", delay))
	}
	var target string
	for _, decision := range e.Decisions {
		if decision.Replicas != replicas {
			continue
		}
		if decision.Target != target {
			target, chart.Rows = decision.Target, append(chart.Rows, plots.Row{Name: e.TargetName(decision.Target), Heading: true})
		}
		row := plots.Row{Name: "acks=" + decision.Acks, Note: "loss not tested"}
		if decision.WriteCaching != "" {
			row.Name += ", write.caching=" + decision.WriteCaching
		}
		if loss := decision.Loss(); loss.Runs > 0 {
			row.Note, row.Alarm = fmt.Sprintf("lost %s of %s%s", units.Count(loss.Lost), units.Short(float64(loss.OutOf)), decision.OnlyFault()), loss.Lost > 0
		}
		for _, at := range decision.Sync {
			row.Marks = append(row.Marks, plots.Mark{Series: slices.Index(delays, at.DelayMs), Value: at.P50})
		}
		chart.Rows = append(chart.Rows, row)
	}
	return chart
}
