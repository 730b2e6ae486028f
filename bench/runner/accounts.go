package runner

import (
	"cmp"
	"fmt"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/driver"
	"github.com/millrace/millrace/bench/latency"
)

// accounts are the totals of a run's clients, checked and put in order.
type accounts struct {
	producers []driver.ProducerTotals
	ledgers   []*audit.Ledger         // by producer
	groups    []driver.ConsumerTotals // each is the sum of a group's members
	checkers  [][]*audit.Checker      // by group and lane
	meanSize  float64                 // of the values that were sent
	keepsAll  bool                    // retention is off
}

// newAccounts refuses totals that lack a producer or a lane, which would
// otherwise read as records that were never sent. ledgers are those of the
// earlier run if this one is ReadOnly, and else nil.
func newAccounts(run driver.Run, totals driver.Totals, ledgers []*audit.Ledger) (*accounts, error) {
	a := &accounts{producers: totals.Producers, ledgers: ledgers, meanSize: run.Workload.MeanSize()}
	settings := run.Workload.Topic()
	a.keepsAll = settings["retention.bytes"] == "-1" && cmp.Or(settings["retention.ms"], "-1") == "-1"
	if ledgers == nil {
		a.ledgers = make([]*audit.Ledger, run.Workload.Producers)
	}
	var records, bytes int64
	for _, producer := range totals.Producers {
		if producer.ID < 0 || producer.ID >= len(a.ledgers) || a.ledgers[producer.ID] != nil || producer.Latency == nil || producer.SendDelay == nil {
			return nil, fmt.Errorf("producer %d is unknown, repeated or without its latencies", producer.ID)
		}
		if t := producer.Transactions; run.Workload.Transactions.On() && (t == nil || t.Commit == nil) {
			return nil, fmt.Errorf("producer %d has no account of its transactions", producer.ID)
		}
		a.ledgers[producer.ID] = producer.Ledger
		records, bytes = records+producer.Succeeded, bytes+producer.Bytes
	}
	if records > 0 {
		a.meanSize = float64(bytes) / float64(records)
	}

	for range run.Groups {
		a.groups = append(a.groups, driver.ConsumerTotals{Latency: latency.New()})
		a.checkers = append(a.checkers, make([]*audit.Checker, run.Lanes()))
	}
	for _, member := range totals.Consumers {
		if member.Group < 0 || member.Group >= len(a.groups) || member.Latency == nil {
			return nil, fmt.Errorf("a consumer of group %d is unknown or without its latencies", member.Group)
		}
		group := &a.groups[member.Group]
		group.Latency.Merge(member.Latency)
		group.ReadInWindow += member.ReadInWindow
		group.ReadByEnd += member.ReadByEnd
		group.Redelivered += member.Redelivered
		group.Drained += member.Drained
		group.DrainedAt = max(group.DrainedAt, member.DrainedAt)
		group.LastFailure = cmp.Or(member.LastFailure, group.LastFailure)
	}
	for _, read := range totals.Lanes {
		if read.Group < 0 || read.Group >= len(a.groups) || read.Lane < 0 || int(read.Lane) >= run.Lanes() || a.checkers[read.Group][read.Lane] != nil {
			return nil, fmt.Errorf("partition %d of group %d is unknown or repeated", read.Lane, read.Group)
		}
		a.checkers[read.Group][read.Lane] = read.Checker
	}
	for _, checkers := range append([][]*audit.Checker{nil}, a.checkers...) {
		if err := audit.Fit(a.ledgers, checkers, run.Lanes()); err != nil {
			return nil, err
		}
	}
	return a, nil
}

// audit compares what a group read with what was sent. log is nil if the run never found its end.
func (a *accounts) audit(group int, log *extent, answered bool) audit.Report {
	if log != nil {
		for lane, checker := range a.checkers[group] {
			if checker.Finish(log.starts[lane], log.ends[lane]); a.keepsAll {
				checker.NothingExpired()
			}
		}
	}
	return audit.Tally(a.ledgers, a.checkers[group], answered)
}

func (a *accounts) megabytes(records float64) float64 { return records * a.meanSize / 1e6 }
