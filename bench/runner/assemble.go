package runner

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/clientprops"
	"github.com/millrace/millrace/bench/latency"
	"github.com/millrace/millrace/bench/machine"
	"github.com/millrace/millrace/bench/result"
)

const (
	// A fixed rate was held if the records that were due but not yet produced
	// at the window's end are at most this share of the window's, or this long's worth.
	heldBacklogShare = 0.02
	heldBacklog      = 100 * time.Millisecond

	// The consumers kept up if at the window's end they had at most this long's
	// worth of records left to read, had read at this share of the producers'
	// rate, and retention took none from them.
	keptUpLag   = 500 * time.Millisecond
	keptUpShare = 0.95
)

// assemble turns what was observed into a result, once everything has stopped.
func (r *run) assemble(failure error) *result.Result {
	measured := &result.Result{
		SchemaVersion:   result.SchemaVersion,
		Status:          result.Completed,
		StartedAt:       r.plan.Start.UTC().Truncate(time.Millisecond),
		MeasuredSeconds: max(r.observed.stoppedAt-r.plan.From, 0).Seconds(),
		Histograms:      result.Histograms{Produce: latency.New(), EndToEnd: latency.New(), SendDelay: latency.New()},
		Machine:         machine.Describe(),
		Build:           machine.DescribeBuild(),
	}
	switch {
	case errors.Is(failure, context.Canceled):
		measured.Status = result.Interrupted
	case failure != nil:
		measured.Status, measured.Error = result.Failed, r.anonymous(failure.Error())
	}
	measured.Produce.Basis, measured.Events = r.basis(), r.observed.events

	// A rate is held by what is written, and consumers keep up with what is committed.
	var writtenByEnd int64
	if live := r.observed.live; live != nil {
		producedByEnd := r.assembleProduce(measured, live)
		if writtenByEnd = producedByEnd; r.transactional() {
			writtenByEnd = r.assembleTransactions(measured, live)
		}
		r.assembleConsume(measured, live)
		r.assembleAudit(measured, live)
		if r.draining() {
			r.assembleDrain(measured, live)
		} else if r.load.Consumers > 0 && failure == nil {
			r.judgeConsumers(measured, live, producedByEnd)
		}
	}
	r.assembleLatency(measured, writtenByEnd)
	r.assembleResources(measured)
	r.assembleReplication(measured)
	r.describe(measured)
	if hosts, ok := r.Factory.(Annotator); ok {
		hosts.Annotate(measured)
	}
	if measured.Ceilings = r.Ceilings; failure == nil {
		r.assembleLimit(measured)
	}
	return measured
}

// assembleProduce returns how many records had been produced at the window's end.
func (r *run) assembleProduce(measured *result.Result, live *accounts) (byEnd int64) {
	seen, produce := &r.observed, &measured.Produce
	var inWindow, batches, batchRecords int64
	var gap time.Duration
	for _, totals := range live.producers {
		measured.Histograms.Produce.Merge(totals.Latency)
		measured.Histograms.SendDelay.Merge(totals.SendDelay)
		inWindow, byEnd, gap = inWindow+totals.DoneInWindow, byEnd+totals.DoneByEnd, max(gap, totals.LongestGap)
		batches, batchRecords, produce.BatchBytes = batches+totals.Batches, batchRecords+totals.BatchRecords, produce.BatchBytes+totals.BatchBytes
		produce.FirstFailure = cmp.Or(produce.FirstFailure, totals.FirstFailure)
	}
	produce.FirstFailure = r.anonymous(produce.FirstFailure)
	produce.RecordsPerBatch = ratio(float64(batchRecords), float64(batches))
	if !r.producing() {
		return byEnd
	}
	if first, last := seen.windowStart, seen.windowEnd; r.draining() && first != nil && last != nil {
		inWindow, byEnd = last.Succeeded-first.Succeeded, last.Succeeded // The producers did not know when the window ended.
	}

	produce.RecordsPerSecond = ratio(float64(inWindow), measured.MeasuredSeconds)
	measured.Timeline.Produced = seen.succeeded.points
	if produce.Basis == result.Stored {
		first, last := seen.storedFirst, seen.storedLast
		if !seen.storedAtEnd && seen.final != nil { // A failover hid the log at the window's end.
			last = storedReading{asked: seen.stoppedAt, answered: seen.stoppedAt, records: sum(seen.final.ends) - int64(r.load.Lanes())}
		}
		produce.RecordsPerSecond = last.rateSince(first)
		measured.Timeline.Produced, byEnd = seen.stored.points, last.records-seen.markers
	} else if gap > 0 {
		produce.LongestGapMs = new(float64(gap) / float64(time.Millisecond))
	}
	produce.PayloadMBPerSecond = live.megabytes(produce.RecordsPerSecond)
	return byEnd
}

func (r *run) assembleConsume(measured *result.Result, live *accounts) {
	if len(live.groups) == 0 {
		return
	}
	var rate float64
	for index, totals := range live.groups {
		if r.plan.From == 0 { // With no warm-up, the markers are read in the window.
			totals.ReadInWindow = max(totals.ReadInWindow-r.observed.markers, 0)
		}
		group := result.Group{
			RecordsPerSecond: ratio(float64(totals.ReadInWindow), measured.MeasuredSeconds),
			Audit:            live.audit(index, r.observed.final, r.answered()),
			Redelivered:      totals.Redelivered,
		}
		if !r.draining() { // There a new record waits for the backlog, and has no latency of its own.
			group.EndToEnd = totals.Latency.Summary()
			measured.Histograms.EndToEnd.Merge(totals.Latency)
		}
		measured.Groups, rate = append(measured.Groups, group), rate+group.RecordsPerSecond
		measured.Consume.LastFailure = cmp.Or(r.anonymous(totals.LastFailure), measured.Consume.LastFailure)
	}
	measured.Consume.RecordsPerSecond, measured.Consume.PayloadMBPerSecond = &rate, new(live.megabytes(rate))
	measured.Timeline.Consumed = r.observed.consumed.points
}

// assembleAudit prefers the read of the final log to what the groups saw, but
// keeps any fault of theirs that this read could not have found.
func (r *run) assembleAudit(measured *result.Result, live *accounts) {
	var reports []audit.Report
	for _, group := range measured.Groups {
		reports = append(reports, group.Audit)
	}
	final := r.observed.finalAudit
	switch {
	case final == nil && len(reports) == 0:
		measured.Audit = audit.Tally(live.ledgers, nil, r.answered())
		measured.Audit.Unaudited, measured.Audit.Complete = measured.Audit.Promised(), false
	case final == nil:
		measured.Audit, measured.AuditOf = audit.Worst(reports), result.OfGroups
		measured.Audit.Complete = measured.Audit.Complete && !r.needsFinalRead()
	case final.Complete:
		// A consumer may reread or pass over offsets that a new leader used again,
		// which says nothing of the log. Damage or an aborted record that it was served is a fault.
		measured.Audit, measured.AuditOf = *final, result.OfFinalLog
		for _, report := range reports {
			measured.Audit.Corrupt = max(measured.Audit.Corrupt, report.Corrupt)
			measured.Audit.AbortedRead = max(measured.Audit.AbortedRead, report.AbortedRead)
		}
		measured.Audit.Clean = final.Clean && !measured.Audit.Inexcusable()
	default:
		measured.Audit, measured.AuditOf = audit.Worst(append(reports, *final)), result.OfFinalLog
	}
}

// judgeConsumers holds each group to the producers' pace. It allows a lag of one
// record for each producer, which matters at low rates. Nobody lags for a record that was lost.
func (r *run) judgeConsumers(measured *result.Result, live *accounts, producedByEnd int64) {
	rate, largest, keptUp := measured.Produce.RecordsPerSecond, int64(0), true
	// A transaction that is open holds consumers back from those that were committed after it began.
	var held float64
	if measured.Transactions != nil {
		held = measured.Transactions.MeanSeconds
	}
	for index := range measured.Groups {
		group, lost := &measured.Groups[index], int64(0)
		if measured.Produce.Basis != result.Stored { // The log's own growth already leaves them out.
			lost = measured.Audit.Lost
		}
		lag := max(producedByEnd-lost-max(live.groups[index].ReadByEnd-r.observed.markers, 0), 0)
		readable := rate - ratio(float64(lost), measured.MeasuredSeconds)
		near := float64(lag) <= rate*(keptUpLag.Seconds()+held) && group.RecordsPerSecond >= readable*(keptUpShare-ratio(held, measured.MeasuredSeconds))
		keptUp = keptUp && (near || lag <= int64(r.load.Producers)) && group.Audit.Unaudited == 0
		group.LagRecords, largest = &lag, max(largest, lag)
	}
	measured.Consume.LagRecords, measured.Consume.KeptUp = &largest, &keptUp
}

func (r *run) assembleLatency(measured *result.Result, writtenByEnd int64) {
	histograms := measured.Histograms
	summary := result.Latency{
		Regime: result.Saturated, ProduceUntil: result.UntilAcknowledged,
		Produce: histograms.Produce.Summary(), EndToEnd: histograms.EndToEnd.Summary(), SendDelay: histograms.SendDelay.Summary(),
	}
	switch {
	case r.transactional():
		summary.ProduceUntil = result.UntilCommitted
	case r.client.ProducerType == clientprops.FireAndForget:
		summary.ProduceUntil = result.UntilBuffered
	case r.client.Acks == clientprops.AcksNone:
		summary.ProduceUntil = result.UntilWritten
	}

	if r.load.Rate > 0 {
		due := r.backlogRecords() + r.plan.DueBefore(r.observed.stoppedAt)
		measured.Produce.Unsent = max(due-measured.Audit.Sent, 0)
		allowed := r.load.Rate*max(heldBacklogShare*measured.MeasuredSeconds, heldBacklog.Seconds()) + float64(r.load.Producers)
		if measured.Produce.Unsent == 0 && measured.Audit.Failed == 0 && float64(due-writtenByEnd) <= allowed {
			summary.Regime = result.FixedRate
		}
	} else if r.client.ProducerType == clientprops.Sync && r.answered() && r.producing() {
		// At acks=0 a sync producer waits for nothing, so it can fill queues too.
		summary.Regime = result.ClosedLoop
	}
	if keptUp := measured.Consume.KeptUp; r.load.Rate > 0 && keptUp != nil && !*keptUp {
		summary.Regime = result.Saturated // Records queued for the consumers.
	}
	measured.Latency = summary
}

// ratio is 0 where there is nothing to divide by, as in a run that ended in its warm-up.
func ratio(amount, per float64) float64 {
	if per <= 0 {
		return 0
	}
	return amount / per
}
