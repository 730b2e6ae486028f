package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/summary"
	"github.com/millrace/millrace/bench/units"
)

// maxTableRows keeps a page under a megabyte. The CSV files have no limit.
const maxTableRows = 250

// capped cuts a long table, and says in a last row which file has the rest.
func capped(table Table, file string) Table {
	if left := len(table.Rows) - maxTableRows; left > 0 {
		last := make([]string, len(table.Header))
		last[0] = fmt.Sprintf("%s in %s", units.Plural(left, "more row"), file)
		table.Rows = table.Rows[:maxTableRows]
		table.add(true, last...)
	}
	return table
}

// rateOf is the rate that a group's runs measure.
func rateOf(group *summary.Group) summary.Figure {
	if group.Figures[summary.Drain] != nil {
		return summary.Drain
	}
	return summary.Throughput
}

// matrixSections give every cell on every target.
func (e experiment) matrixSections() []Section {
	figures := Table{Header: []string{"Cell", "Target", "Durability", "Runs", "Records/s", "Interval", "Produce p50", "Produce p99", "End-to-end p50", "End-to-end p99"}, TextColumns: 3}
	losses := Table{Header: []string{"Cell", "Target", "Lost", "Runs that lost", "Duplicated", "Longest wait for an acknowledgement"}, TextColumns: 2}
	coverage := map[int]float64{}
	var queueing, unanswered bool
	for _, cell := range e.Cells {
		for _, group := range cell.Groups {
			if loss := group.Loss; loss != nil {
				wait := none
				if loss.LongestGapMs != nil {
					wait = units.Microseconds(*loss.LongestGapMs * 1e3)
				}
				runs := fmt.Sprintf("%d of %d", loss.RunsLosing, loss.Runs)
				if loss.Untested > 0 {
					runs += fmt.Sprintf(" (%d more untested)", loss.Untested)
				}
				losses.add(loss.Lost > 0, e.Label(cell), e.TargetName(group.Target), loss.String(), runs, units.Count(loss.Duplicated), wait)
				if len(cell.Figures()) == 0 {
					continue
				}
			}
			row := []string{e.Label(cell), e.TargetName(group.Target), group.Durability, fmt.Sprintf("%d of %d", group.Counted, len(group.Runs)), none, none}
			if rate := group.Figures[rateOf(group)]; rate != nil {
				if row[4] = units.Rate(rate.Median); len(rate.Samples) > 1 {
					row[5], coverage[len(rate.Samples)] = units.Short(rate.Low)+" to "+units.Short(rate.High), rate.Coverage
				}
			}
			for _, figure := range []summary.Figure{summary.ProduceP50, summary.ProduceP99, summary.P50, summary.P99} {
				switch value := group.Value(figure); {
				case value <= 0:
					row = append(row, none)
				case group.Latency.Regime == result.Saturated:
					row, queueing = append(row, "*"+figure.Format(value)), true
				default:
					row = append(row, figure.Format(value))
				}
			}
			unanswered = unanswered || group.Counted > 0 && group.Sample().Produce.Basis == result.Stored
			figures.add(group.Counted < len(group.Runs), row...)
		}
	}
	notes := []string{"Rates are medians over the counted runs, and latencies are from their merged histograms. " + coverageNote(coverage)}
	if unanswered {
		notes = append(notes, "At acks=0 produce latency ends when the record is written to the socket, and for fire-and-forget when the client has buffered it; the rate is what was stored.")
	}
	if queueing {
		notes = append(notes, "* Saturated: time spent in queues, not the broker's response time.")
	}
	return withRows(
		Section{Heading: "Every cell", Table: capped(figures, cellsFile), Notes: notes},
		Section{Heading: "Records lost to each fault", Table: capped(losses, cellsFile)},
	)
}

// coverageNote states how often the intervals of medians hold the true one, by the number of runs.
func coverageNote(coverage map[int]float64) string {
	var parts []string
	for _, runs := range slices.Sorted(maps.Keys(coverage)) {
		parts = append(parts, fmt.Sprintf("%s%% with %d runs", units.Short(coverage[runs]*100), runs))
	}
	if len(parts) == 0 {
		return "One run gives no interval."
	}
	return "The chance that an interval holds the true median is " + strings.Join(parts, ", ") + "."
}

func (e experiment) costSections() []Section {
	costs := Table{Header: []string{"Cell", "Target", "Bottleneck", "Broker CPU a record", "Client CPU a record", "Peak memory", "Records a batch"}, TextColumns: 3}
	for _, cell := range e.Cells {
		for _, group := range cell.Groups {
			if group.Counted == 0 || group.Loss != nil {
				continue
			}
			row := []string{e.Label(cell), e.TargetName(group.Target), cmp.Or(withShare(group.Bottleneck, group.CeilingShare), none)}
			for _, figure := range []summary.Figure{summary.BrokerCPU, summary.ClientCPU, summary.Memory} {
				row = append(row, Quote(group, figure))
			}
			costs.add(false, append(row, units.Count(int64(group.Sample().Produce.RecordsPerBatch+0.5)))...)
		}
	}
	return withRows(
		e.heapSection(),
		Section{Heading: "Costs and bottlenecks", Table: capped(costs, cellsFile), Notes: []string{
			"Medians over the counted runs; batches are from the first. Peak memory is the largest broker's, without the page cache, and a JVM's follows the heap that it was given.",
		}},
	)
}

// problemSections list every run that is left out or qualified, the gravest first. Those not yet run are counted by cell.
func (e experiment) problemSections() []Section {
	table := Table{Header: []string{"Cell", "Target", "Repeat", "Outcome", "Why", "Folder"}, TextColumns: 6}
	for _, outcomes := range [][]summary.Outcome{{summary.Failed, summary.Unclean, summary.Saturated}, {summary.Sound}, {summary.NotRun}} {
		var last *summary.Group
		e.eachRun(func(cell *summary.Cell, group *summary.Group, run *summary.Run) {
			why, folder := fmt.Sprintf("%.300s", strings.Join(run.Remarks, "; ")), run.Folder
			if run.Result == nil {
				folder = ""
			}
			switch {
			case !slices.Contains(outcomes, run.Outcome) || run.Counted && why == "":
			case run.Outcome == summary.NotRun && group == last:
				table.Rows[len(table.Rows)-1][2] += ", " + strconv.Itoa(run.Repeat)
			default:
				last = group
				table.add(!run.Counted, e.Label(cell), e.TargetName(group.Target), strconv.Itoa(run.Repeat), string(run.Outcome), why, folder)
			}
		})
	}
	return withRows(Section{Heading: "Runs that are not counted, or need a remark", Table: capped(table, runsFile)})
}

func (e experiment) searchSections() []Section {
	table := Table{Header: []string{"Search", "Outcome", "Asked for", "Records/s", "p50", "p99", "max"}, TextColumns: 2}
	for _, search := range e.Searches {
		for _, step := range slices.SortedStableFunc(slices.Values(search.Steps), func(a, b summary.Step) int { return cmp.Compare(a.Rate, b.Rate) }) {
			row := []string{e.searchName(search), cmp.Or(step.Reason, "missed"), units.Rate(step.Rate), none, none, none, none}
			switch {
			case step.Rate == 0:
				row[1], row[2] = cmp.Or(step.Reason, "the peak"), "flat out"
			case step.Held && search.Best != nil && step.Rate == *search.Best:
				row[1] = "held: the highest"
			case step.Held:
				row[1] = "held"
			}
			if step.Achieved != nil {
				row[3] = units.Rate(*step.Achieved)
			}
			if step.Latency != nil {
				for i, microseconds := range []int64{step.Latency.P50, step.Latency.P99, step.Latency.Max} {
					if row[4+i] = units.Microseconds(float64(microseconds)); step.Saturated {
						row[4+i] = "*" + row[4+i]
					}
				}
			}
			table.add(step.Rate > 0 && !step.Held, row...)
		}
	}
	notes := distinct(e.Searches, func(search summary.Search) string {
		if search.Error == "" {
			return ""
		}
		return fmt.Sprintf("%s ended early: %s.", e.searchName(search), search.Error)
	})
	return withRows(Section{Heading: "Rates tried", Table: capped(table, searchesFile), Notes: append(notes,
		"Each rate is one run, so the highest has no interval. * Saturated: time spent in queues, not the broker's response time.")})
}

func (e experiment) searchName(search summary.Search) string {
	name := e.TargetName(search.Target)
	if len(e.Cells) > 1 {
		name += ", " + e.Label(e.Cell(search.Cell))
	}
	if search.Repeat > 1 {
		name += ", repeat " + strconv.Itoa(search.Repeat)
	}
	return name
}
