package runner

import (
	"context"
	"errors"
	"slices"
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
		measured.Status, measured.Error = result.Failed, r.anonymous(failure)
	}

	ledgers, producedByEnd := r.assembleProduce(measured)
	checkers, readByEnd := r.assembleConsume(measured)
	measured.Audit = audit.Tally(ledgers, checkers, r.client.Acks != clientprops.AcksNone)
	if r.load.Consumers > 0 && failure == nil {
		judgeConsumers(measured, producedByEnd-readByEnd, r.load.Producers)
	}
	r.assembleLatency(measured, producedByEnd)
	r.assembleResources(measured)
	r.assembleReplication(measured)
	r.describe(measured)
	return measured
}

func (r *run) assembleProduce(measured *result.Result) (ledgers []*audit.Ledger, byEnd int64) {
	produce := &measured.Produce
	var inWindow, batches, batchRecords int64
	for _, producer := range r.producers {
		totals := producer.Totals()
		ledgers = append(ledgers, totals.Ledger)
		measured.Histograms.Produce.Merge(totals.Latency)
		measured.Histograms.SendDelay.Merge(totals.SendDelay)
		inWindow += totals.DoneInWindow
		byEnd += totals.DoneByEnd
		if produce.FirstFailure == "" {
			produce.FirstFailure = r.anonymous(totals.FirstFailure)
		}
		count, records, bytes := producer.Batches()
		batches, batchRecords, produce.BatchBytes = batches+count, batchRecords+records, produce.BatchBytes+bytes
	}

	seen := &r.observed
	produce.Basis = r.basis()
	produce.RecordsPerBatch = ratio(float64(batchRecords), float64(batches))
	produce.RecordsPerSecond = ratio(float64(inWindow), measured.MeasuredSeconds)
	measured.Timeline.Produced = seen.succeeded.points
	if produce.Basis == result.Stored {
		// The longest time in which the log can have grown so, which errs low.
		elapsed := seen.storedLast.answered - seen.storedFirst.asked
		produce.RecordsPerSecond = ratio(float64(seen.storedLast.records-seen.storedFirst.records), elapsed.Seconds())
		measured.Timeline.Produced, byEnd = seen.stored.points, seen.storedLast.records
	}
	produce.PayloadMBPerSecond = r.megabytes(produce.RecordsPerSecond)
	return ledgers, byEnd
}

func (r *run) assembleConsume(measured *result.Result) (checkers []*audit.Checker, byEnd int64) {
	seen := &r.observed
	checkers = make([]*audit.Checker, r.load.Partitions)
	var inWindow int64
	for _, consumer := range r.consumers {
		totals := consumer.Totals()
		for partition, checker := range totals.Checkers {
			checkers[partition] = checker
			if seen.finalStarts != nil {
				checker.Finish(seen.finalStarts[partition], seen.finalEnds[partition])
			}
		}
		if totals.LastFailure != nil {
			measured.Consume.LastFailure = r.anonymous(totals.LastFailure)
		}
		if r.load.Consumers > 0 { // The audit's own reading, after the run, is not timed.
			measured.Histograms.EndToEnd.Merge(totals.Latency)
		}
		inWindow += totals.ReadInWindow
		byEnd += totals.ReadByEnd
	}
	if r.load.Consumers > 0 {
		rate := ratio(float64(inWindow), measured.MeasuredSeconds)
		measured.Consume.RecordsPerSecond, measured.Consume.PayloadMBPerSecond = &rate, new(r.megabytes(rate))
		measured.Timeline.Consumed = seen.consumed.points
	}
	return checkers, byEnd
}

// judgeConsumers allows a lag of one record for each producer, which matters at low rates.
func judgeConsumers(measured *result.Result, lag int64, producers int) {
	rate := measured.Produce.RecordsPerSecond
	near := float64(lag) <= rate*keptUpLag.Seconds() && *measured.Consume.RecordsPerSecond >= rate*keptUpShare
	measured.Consume.LagRecords = new(max(lag, 0))
	measured.Consume.KeptUp = new((near || lag <= int64(producers)) && measured.Audit.Unaudited == 0)
}

func (r *run) assembleLatency(measured *result.Result, producedByEnd int64) {
	histograms := measured.Histograms
	summary := result.Latency{
		Regime: result.Saturated, ProduceUntil: result.UntilAcknowledged,
		Produce: histograms.Produce.Summary(), EndToEnd: histograms.EndToEnd.Summary(), SendDelay: histograms.SendDelay.Summary(),
	}
	switch {
	case r.client.ProducerType == clientprops.FireAndForget:
		summary.ProduceUntil = result.UntilBuffered
	case r.client.Acks == clientprops.AcksNone:
		summary.ProduceUntil = result.UntilWritten
	}

	if r.load.Rate > 0 {
		due := r.plan.DueBefore(r.observed.stoppedAt)
		measured.Produce.Unsent = max(due-measured.Audit.Sent, 0)
		allowed := r.load.Rate*max(heldBacklogShare*measured.MeasuredSeconds, heldBacklog.Seconds()) + float64(r.load.Producers)
		if measured.Produce.Unsent == 0 && measured.Audit.Failed == 0 && float64(due-producedByEnd) <= allowed {
			summary.Regime = result.FixedRate
		}
	} else if r.client.ProducerType == clientprops.Sync && r.client.Acks != clientprops.AcksNone {
		// At acks=0 a sync producer waits for nothing, so it can fill queues too.
		summary.Regime = result.ClosedLoop
	}
	if keptUp := measured.Consume.KeptUp; r.load.Rate > 0 && keptUp != nil && !*keptUp {
		summary.Regime = result.Saturated // Records queued for the consumers.
	}
	measured.Latency = summary
}

func (r *run) assembleResources(measured *result.Result) {
	seen, broker := &r.observed, &measured.Broker
	if first, last := seen.windowStart, seen.windowEnd; first != nil && last != nil {
		cpu := func(used time.Duration) *result.CPU {
			cores := ratio(used.Seconds(), (last.at - first.at).Seconds())
			return &result.CPU{Seconds: used.Seconds(), Cores: cores, NanosecondsPerRecord: ratio(cores*1e9, measured.Produce.RecordsPerSecond)}
		}
		measured.Client.CPU = cpu(last.client - first.client)
		if first.brokers != nil && last.brokers != nil {
			broker.CPU = cpu(totalUsage(last.brokers).CPU - totalUsage(first.brokers).CPU)
		}
	}

	before, after := seen.before.metrics, seen.after.metrics
	broker.Flushes = after.since(before, "millrace_flushes_total")
	broker.AppendedBytes = after.since(before, "millrace_appended_bytes_total")
	broker.AppendedBatches = after.since(before, "millrace_appended_batches_total")
	broker.AppendedRecords = after.since(before, "millrace_appended_records_total")
	broker.UnflushedBytes = seen.metricsAtEnd.total("millrace_unflushed_bytes")
	broker.PeakDataBytes = seen.peakDataBytes

	first, last := seen.before.usage, seen.after.usage
	if first == nil || last == nil {
		return
	}
	for _, usage := range last {
		broker.PeakRSSBytesEach = append(broker.PeakRSSBytesEach, usage.PeakRSSBytes)
	}
	broker.PeakRSSBytes = new(slices.Max(broker.PeakRSSBytesEach))
	batchBytes := measured.Produce.BatchBytes * int64(r.load.Replicas)
	if broker.AppendedBytes != nil {
		batchBytes = *broker.AppendedBytes
	}
	if written := totalUsage(last).WrittenBytes - totalUsage(first).WrittenBytes; written > 0 && batchBytes > 0 {
		broker.WrittenBytes, broker.WrittenPerBatchByte = &written, new(float64(written)/float64(batchBytes))
	}
}

// totalUsage adds up the CPU time and the bytes written.
func totalUsage(each []Usage) (total Usage) {
	for _, usage := range each {
		total.CPU += usage.CPU
		total.WrittenBytes += usage.WrittenBytes
	}
	return total
}

func (r *run) megabytes(records float64) float64 { return records * float64(r.load.RecordSize) / 1e6 }

// ratio is 0 where there is nothing to divide by, as in a run that ended in its warm-up.
func ratio(amount, per float64) float64 {
	if per <= 0 {
		return 0
	}
	return amount / per
}
