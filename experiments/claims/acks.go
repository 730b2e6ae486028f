package claims

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/bench/observation"
	"github.com/millrace/millrace/bench/stats"
	"github.com/millrace/millrace/bench/summary"
)

var acksClaim = Claim{
	ID:   "acks",
	Text: "acks 0, 1 and all trade speed against loss.",
	Rule: "Four parts, on each broker, with three replicas and no flush awaited. acks=all is slower than acks=0 beyond the noise for a sync producer, and for an async one. " +
		"It loses nothing where acks 0 or 1 loses something, when the leader is killed, and when all replicas lose power. " +
		"Reproduced if all hold on every broker measured, not reproduced if none does.",
	Judge: acksJudge,
}

// acksResults is the experiment, and the survey of power loss, which is empty if it was not made.
type acksResults struct {
	experiment *summary.Summary
	power      *observation.Set
}

// group returns nil unless the cell has a run that counts.
func (r acksResults) group(b contestant, format string, args ...any) *summary.Group {
	if cell := r.experiment.Cell(fmt.Sprintf(format, args...)); cell != nil {
		if group := cell.On(b.id); group != nil && (group.Counted > 0 || group.Loss != nil && group.Loss.Runs > 0) {
			return group
		}
	}
	return nil
}

func (r acksResults) speed(b contestant, producer, acks, flushing string) *summary.Group {
	return r.group(b, "matrix-%s-acks-%s-replicas-3-%s", producer, acks, flushing)
}

// cost is the rate at acks=all over that at a weaker setting, or nil.
func (r acksResults) cost(b contestant, producer, weaker string) *stats.Ratio {
	all, other := r.speed(b, producer, "all", "cached"), r.speed(b, producer, weaker, "cached")
	if all == nil || other == nil {
		return nil
	}
	return summary.Compare(summary.Throughput, all, other, false).Ratio
}

// loss is that of the fault "kill", "isolate" or "power". It has no runs if that was not tested.
func (r acksResults) loss(b contestant, fault, acks, flushing string) summary.Loss {
	if fault == "power" {
		runs := b.runs(r.power, fmt.Sprintf("power-acks-%s-%s", acks, flushing))
		return summary.Loss{Lost: int64(sumOf(runs, "lost")), OutOf: int64(sumOf(runs, "promised")), Runs: len(runs)}
	}
	if group := r.group(b, "fault-%s-acks-%s-%s", fault, acks, flushing); group != nil && group.Loss != nil {
		return *group.Loss
	}
	return summary.Loss{}
}

func acksJudge(results *Results) (finding Finding, err error) {
	r := acksResults{}
	if r.experiment, err = results.Experiment("acks"); err != nil {
		return finding, err
	}
	brokers := both.where(func(b contestant) bool {
		controls := r.loss(b, "kill", "0", "cached").Runs + r.loss(b, "kill", "1", "cached").Runs
		return cellBounded(r.cost(b, "sync1", "0")) && r.loss(b, "kill", "all", "cached").Runs > 0 && controls > 0
	})
	if len(brokers) == 0 {
		return finding, fmt.Errorf("the speed or the loss of acks=all on three replicas, against weaker settings, was %w", ErrNotMeasured)
	}
	if r.power, err = results.Survey("power-loss"); errors.Is(err, ErrNotMeasured) {
		r.power = new(observation.Set)
	} else if err != nil {
		return finding, err
	}
	slower := func(producer string) contestants {
		return brokers.where(func(b contestant) bool {
			cost := r.cost(b, producer, "0")
			return cost != nil && cost.High != nil && *cost.High < 1
		})
	}
	safer := func(fault string) contestants {
		return brokers.where(func(b contestant) bool {
			all := r.loss(b, fault, "all", "cached")
			return all.Runs > 0 && all.Lost == 0 && r.loss(b, fault, "0", "cached").Lost+r.loss(b, fault, "1", "cached").Lost > 0
		})
	}
	finding.Verdict = brokers.verdict(slower("sync1"), slower("async"), safer("kill"), safer("power"))
	finding.Summary = fmt.Sprintf("Against acks=0, acks=all %s, %s, and %s.",
		slower("sync1").saying("slowed sync producers", "did not measurably slow sync producers"), slower("async").saying("slowed async ones", "did not measurably slow async ones"),
		safer("kill").saying("avoided a killed leader's losses", "was no safer when a leader died"))
	finding.Evidence = []string{"results/acks"}
	finding.Tables = []Table{r.table(brokers)}

	costs := func(producer, weaker string) string {
		return brokers.each(func(b contestant) string { return timesIfKnown(r.cost(b, producer, weaker)) })
	}
	lost := func(brokers contestants, fault, flushing string) string {
		return brokers.each(func(b contestant) string {
			if loss := r.loss(b, fault, "all", flushing); loss.Runs > 0 {
				return Count(float64(loss.Lost))
			}
			return "an unknown number"
		})
	}
	text := fmt.Sprintf("No flush was awaited. With min.insync.replicas=2, at acks=all Millrace waits for two replicas and Kafka for three, so this does not rank them. "+
		"A sync producer's rate at acks=all, against acks=0, was %s; against acks=1, %s. "+
		"An async producer's, against acks=0, was %s. With the leader killed, records lost at acks=all were %s.",
		costs("sync1", "0"), costs("sync1", "1"), costs("async", "0"), lost(brokers, "kill", "cached"))
	cut := brokers.where(func(b contestant) bool { return r.loss(b, "power", "all", "cached").Runs > 0 })
	if len(cut) == 0 {
		finding.Summary, finding.Text = finding.Summary+" Power loss was not measured.", []string{text + " Power loss was not measured."}
		return finding, nil
	}
	text += fmt.Sprintf(" With every replica's power cut they were %s; with flushes, %s.", lost(cut, "power", "cached"), lost(cut, "power", "flushed"))
	finding.Text, finding.Evidence = []string{text + replicatedGaps(r.power, "power-", cut)}, append(finding.Evidence, "results/power-loss")
	loses := func(flushing string) contestants {
		return cut.where(func(b contestant) bool { return r.loss(b, "power", "all", flushing).Lost > 0 })
	}
	switch untested := slices.ContainsFunc(cut, func(b contestant) bool { return r.loss(b, "power", "all", "flushed").Runs == 0 }); {
	case len(loses("flushed")) > 0:
		finding.Summary += " Power loss defeated even flushes."
	case len(loses("cached")) == 0:
		finding.Summary += " It survived power loss."
	case untested:
		finding.Summary += " Power loss defeated it."
	default:
		finding.Summary += " Surviving power loss needed flushes."
	}
	return finding, nil
}

func (r acksResults) table(brokers contestants) Table {
	table := Table{
		Caption: "What each setting costs and loses on three replicas. Losses are of records acknowledged or, at acks=0, sent. Flushed is Millrace's default and Kafka's flush.messages=1. " +
			"min.insync.replicas is 2, but for the power cut; the leader's faults have 10 ms between brokers. " +
			"Compare settings, not brokers: Kafka leaves writing to the kernel, so its share falls in longer runs, and its JVMs were cold at each power cut. A dash was not measured.",
		Header: []string{"Broker", "acks", "Sync records/s", "Leader killed", "Leader cut off", "All lose power"},
	}
	// At acks=0 a broker that is behind loses what it has yet to read, however it ends.
	const control = "kill-acks-0-flushed"
	if killed := brokers.where(func(b contestant) bool { return len(b.runs(r.power, control)) > 0 }); len(killed) > 0 {
		table.Caption += " Killing all with no power cut, flushed at acks=0, lost " + killed.each(func(b contestant) string { return replicatedLoss(b.runs(r.power, control)) }) + "."
	}
	for _, flushing := range []string{"cached", "flushed"} {
		for _, b := range brokers {
			for _, acks := range []string{"0", "1", "all"} {
				row := []string{b.String() + ", " + flushing, acks, "–"}
				if group := r.speed(b, "sync1", acks, flushing); group != nil {
					row[2] = Number(group.Value(summary.Throughput))
				}
				for _, fault := range []string{"kill", "isolate", "power"} {
					if loss := r.loss(b, fault, acks, flushing); loss.Runs > 0 {
						row = append(row, loss.String())
					} else {
						row = append(row, "–")
					}
				}
				table.Rows = append(table.Rows, row)
			}
		}
	}
	return table
}
