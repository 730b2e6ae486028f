package audit

// Report is the outcome of an audit. It covers the whole run, warm-up included.
type Report struct {
	Sent         int64 `json:"sent"`         // handed to the client
	Acknowledged int64 `json:"acknowledged"` // confirmed by the broker: none at acks=0
	Failed       int64 `json:"failed"`       // given up by the client, with an error
	Consumed     int64 `json:"consumed"`     // read, duplicates and corrupt records included

	Lost       int64 `json:"lost"`       // sent without an error, and not in the log
	Duplicated int64 `json:"duplicated"` // read again
	Reordered  int64 `json:"reordered"`  // read after a later record of the same producer and partition
	Corrupt    int64 `json:"corrupt"`    // damaged, in the wrong partition, or never sent
	Unaudited  int64 `json:"unaudited"`  // taken by retention, or still unread when the run ended

	// Clean says that nothing was found lost, duplicated, reordered or corrupt.
	Clean bool `json:"clean"`
	// Complete says that every record was checked, and the counts are exact.
	Complete bool `json:"complete"`
	// Inexact says that there were more separate faults than the audit keeps.
	Inexact bool `json:"inexact"`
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
		report.Failed += ledger.failures
		report.Inexact = report.Inexact || ledger.room.exceeded
	}
	if answered {
		report.Acknowledged = report.Sent - report.Failed
	}
	finished := true
	for _, checker := range checkers {
		report.add(checker, ledgers)
		finished = finished && checker.finished
	}
	report.Clean = report.Lost+report.Duplicated+report.Reordered+report.Corrupt == 0
	report.Complete = finished && report.Unaudited == 0 && !report.Inexact
	return report
}

func (r *Report) add(checker *Checker, ledgers []*Ledger) {
	var absent int64 // sent without an error, and never read intact
	for producer, stream := range checker.streams {
		sent, failed := ledgers[producer].sent[checker.partition], ledgers[producer].failed[checker.partition]
		for _, gap := range append(spans{{stream.next, sent}}, stream.missing...) {
			if gap.end = min(gap.end, sent); gap.first < gap.end {
				absent += gap.end - gap.first - failed.count(gap)
			}
		}
		if neverSent := (span{sent, stream.next}); neverSent.first < neverSent.end {
			r.Corrupt += neverSent.end - neverSent.first - stream.missing.count(neverSent)
		}
	}

	// A damaged or expired record cannot say which one it was, so each is
	// taken to be one of the absent.
	absent = max(absent-checker.corrupt-checker.expired, 0)
	if checker.finished {
		r.Lost += absent
	} else {
		r.Unaudited += absent
	}
	r.Unaudited += checker.expired
	r.Consumed += checker.consumed
	r.Duplicated += checker.duplicated
	r.Reordered += checker.reordered
	r.Corrupt += checker.corrupt
	r.Inexact = r.Inexact || checker.room.exceeded
}
