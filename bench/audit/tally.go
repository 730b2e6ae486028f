package audit

// Report is the outcome of an audit. It covers the whole run, warm-up included.
type Report struct {
	Sent         int64 `json:"sent"`         // handed to the client
	Acknowledged int64 `json:"acknowledged"` // confirmed by the broker: none at acks=0, and in transactions only the committed
	Failed       int64 `json:"failed"`       // given up by the client, with an error
	Aborted      int64 `json:"aborted"`      // in a transaction that was aborted on purpose
	Consumed     int64 `json:"consumed"`     // read, duplicates and corrupt records included

	Lost        int64 `json:"lost"`         // sent without an error, and not in the log
	Duplicated  int64 `json:"duplicated"`   // read again
	Reordered   int64 `json:"reordered"`    // read after a later record of the same producer and partition
	Corrupt     int64 `json:"corrupt"`      // damaged, in the wrong partition, or never sent
	AbortedRead int64 `json:"aborted_read"` // given to a consumer, though its transaction was not committed
	Unaudited   int64 `json:"unaudited"`    // taken by retention, or still unread when the run ended

	// Clean says that nothing was found lost, duplicated, reordered or corrupt, and nothing aborted was read.
	Clean bool `json:"clean"`
	// Complete says that every record was checked, and the counts are exact.
	Complete bool `json:"complete"`
	// Inexact says that there were more separate faults than the audit keeps.
	Inexact bool `json:"inexact"`
}

// Promised returns how many records the log should hold for consumers.
func (r Report) Promised() int64 { return r.Sent - r.Failed - r.Aborted }

// Faults returns the sum of the counts that make an audit unclean.
func (r Report) Faults() int64 {
	return r.Lost + r.Duplicated + r.Reordered + r.Corrupt + r.AbortedRead
}

// Inexcusable reports whether a consumer was served what no crash or failover can explain.
func (r Report) Inexcusable() bool { return r.Corrupt+r.AbortedRead > 0 }

// Worst combines the audits of groups that each read the same records. Every
// count of faults is the largest of any group's, and Consumed is the smallest,
// so that a fault in the log counts once. There must be at least one report.
func Worst(reports []Report) Report {
	worst := reports[0]
	for _, r := range reports[1:] {
		worst.Consumed = min(worst.Consumed, r.Consumed)
		worst.Lost, worst.Duplicated = max(worst.Lost, r.Lost), max(worst.Duplicated, r.Duplicated)
		worst.Reordered, worst.Corrupt = max(worst.Reordered, r.Reordered), max(worst.Corrupt, r.Corrupt)
		worst.AbortedRead, worst.Unaudited = max(worst.AbortedRead, r.AbortedRead), max(worst.Unaudited, r.Unaudited)
		worst.Clean, worst.Complete, worst.Inexact = worst.Clean && r.Clean, worst.Complete && r.Complete, worst.Inexact || r.Inexact
	}
	return worst
}

// Tally compares what was sent with what was read, once both have stopped.
// Ledgers are in the order of producers, and checkers in that of partitions.
// answered says whether the broker answers sends, that is, acks is not 0.
func Tally(ledgers []*Ledger, checkers []*Checker, answered bool) Report {
	var report Report
	for _, ledger := range ledgers {
		for _, sent := range ledger.sent {
			report.Sent += sent
		}
		report.Sent += ledger.aborted
		report.Aborted += ledger.aborted
		report.Failed += ledger.failures
		report.Inexact = report.Inexact || ledger.room.exceeded
	}
	if answered {
		report.Acknowledged = report.Promised()
	}
	finished := true
	for _, checker := range checkers {
		report.add(checker, ledgers)
		finished = finished && checker.finished
	}
	report.Clean = report.Faults() == 0
	report.Complete = finished && report.Unaudited == 0 && !report.Inexact
	return report
}

func (r *Report) add(checker *Checker, ledgers []*Ledger) {
	// These were sent without an error, and never read intact.
	var missing, skipped int64
	for producer := range checker.streams {
		stream := &checker.streams[producer]
		sent, failed := ledgers[producer].sent[checker.partition], ledgers[producer].failed[checker.partition]
		absent := func(gaps ...span) (total int64) {
			for _, gap := range gaps {
				if gap.end = min(gap.end, sent); gap.first < gap.end {
					total += gap.end - gap.first - failed.count(gap)
				}
			}
			return total
		}
		missing += absent(stream.missing...)
		skipped += absent(stream.skipped...)
		if tail := absent(span{stream.next, sent}); checker.gapsOf(stream) == &stream.missing {
			missing += tail
		} else {
			skipped += tail
		}
		if neverSent := (span{sent, stream.next}); neverSent.first < neverSent.end {
			r.Corrupt += neverSent.end - neverSent.first - stream.missing.count(neverSent) - stream.skipped.count(neverSent)
		}
	}

	// A damaged record cannot say which one it was, so it is taken to be one of
	// the absent. So is an expired one, but only of those that can have lain
	// there: retention may also have taken duplicates and failed records.
	absent := max(missing+max(skipped-checker.expired, 0)-checker.corrupt, 0)
	if checker.finished {
		r.Lost += absent
	} else {
		r.Unaudited += absent
	}
	if len(ledgers) > 0 && ledgers[0].transactional {
		// Markers and aborted records have offsets too, and were never to be read.
		r.Unaudited += min(checker.expired, skipped)
	} else {
		r.Unaudited += checker.expired
	}
	r.AbortedRead += checker.abortedRead
	r.Consumed += checker.consumed
	r.Duplicated += checker.duplicated
	r.Reordered += checker.reordered
	r.Corrupt += checker.corrupt
	r.Inexact = r.Inexact || checker.room.exceeded
}
