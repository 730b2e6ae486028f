package driver

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/clientprops"
	"github.com/millrace/millrace/bench/latency"
)

// Outbox is one producer's account. It takes no lock. One goroutine at a time
// may use its sender's side (Ledger.Next, Offered, Buffered), while one at a
// time uses its outcomes' side (Succeed, Fail). Times are the Schedule's, and
// are ignored for records that are due at BacklogDue.
type Outbox struct {
	// Ledger gives each record its sequence number in its lane.
	Ledger *audit.Ledger
	// Transactor is nil without transactions.
	Transactor *Transactor

	run     Run
	forgets bool // fire-and-forget: the sender's side owns the latency

	// The padding keeps the outcomes' side off the sender's cache line.
	_                 [64]byte
	totals            ProducerTotals
	lastSuccess       []time.Duration // by lane
	succeeded, failed atomic.Int64

	batches, batchRecords, batchBytes atomic.Int64
}

// NewOutbox returns the empty account of a producer. run.Client must be set.
func NewOutbox(run Run, id int) *Outbox {
	ledger := audit.NewLedger(run.Lanes())
	out := &Outbox{
		Ledger: ledger, run: run, forgets: run.Client.ProducerType == clientprops.FireAndForget,
		totals:      ProducerTotals{ID: id, Ledger: ledger, Latency: latency.New(), SendDelay: latency.New()},
		lastSuccess: make([]time.Duration, run.Lanes()),
	}
	if run.Workload.Transactions.On() {
		out.Transactor = newTransactor(out, id)
	}
	return out
}

// Offered notes that a record of a fixed-rate run goes to the client now.
func (o *Outbox) Offered(due, now time.Duration) {
	if due != BacklogDue && o.run.Schedule.Measures(due) && (o.Transactor == nil || o.Transactor.Commits()) {
		o.totals.SendDelay.Record(now - due)
	}
}

// Buffered notes that the client has taken records, which ends the latency of
// fire-and-forget. It does nothing for any other producer.
func (o *Outbox) Buffered(due, now time.Duration, records int64) {
	if o.forgets && due != BacklogDue && o.run.Schedule.Measures(due) {
		o.totals.Latency.RecordMany(now-due, records)
	}
}

// Succeed notes that records of one lane, all due at one time and with that many
// bytes of values between them, were acknowledged or, at acks=0, written to the socket.
// In a transaction they count only once it is committed.
func (o *Outbox) Succeed(lane int32, due, now time.Duration, records, bytes int64) {
	if o.Transactor != nil {
		o.Transactor.acknowledge(lane, due, now, records, bytes)
		return
	}
	totals := &o.totals
	totals.Bytes += bytes
	if due == BacklogDue {
		totals.BacklogBytes += bytes
		totals.DoneByEnd += records
	} else if !o.forgets {
		plan := o.run.Schedule
		if plan.Measures(due) {
			totals.Latency.RecordMany(now-due, records)
		}
		if now < plan.To {
			totals.DoneByEnd += records
		}
		if now >= plan.From {
			totals.LongestGap = max(totals.LongestGap, now-max(due, o.lastSuccess[lane]))
			if now < plan.To {
				totals.DoneInWindow += records
			}
		}
		o.lastSuccess[lane] = now
	}
	o.succeeded.Add(records)
}

// Fail notes that the client gave up on a record. A refusal that no retry can
// cure aborts the run, since the other records are like this one. So does any
// failure in a transaction.
func (o *Outbox) Fail(lane int32, sequence int64, cause error) {
	if o.totals.FirstFailure == "" {
		o.totals.FirstFailure = cause.Error()
	}
	if o.Transactor != nil {
		o.Transactor.fail(cause)
		return
	}
	o.Ledger.Fail(lane, sequence)
	if refusal, ok := errors.AsType[*kerr.Error](cause); ok && !refusal.Retriable {
		o.run.Abort(fmt.Errorf("the broker refused a record: %w", cause))
	}
	o.failed.Add(1)
}

// Batch notes a batch that succeeded, with its size on the wire, header
// included. Any goroutine may call it.
func (o *Outbox) Batch(records, bytes int64) {
	o.batches.Add(1)
	o.batchRecords.Add(records)
	o.batchBytes.Add(bytes)
}

// Outcomes returns how many records have succeeded and failed. Any goroutine may call it.
func (o *Outbox) Outcomes() (succeeded, failed int64) { return o.succeeded.Load(), o.failed.Load() }

// Settled returns how many records the client has finished with, whether or not their
// transaction has ended. Any goroutine may call it.
func (o *Outbox) Settled() int64 {
	if o.Transactor != nil {
		return o.Transactor.settled.Load()
	}
	return o.succeeded.Load() + o.failed.Load()
}

// Totals returns the account. Neither side may be in use.
func (o *Outbox) Totals() ProducerTotals {
	totals := o.totals
	totals.Succeeded = o.succeeded.Load()
	totals.Batches, totals.BatchRecords, totals.BatchBytes = o.batches.Load(), o.batchRecords.Load(), o.batchBytes.Load()
	if o.Transactor != nil {
		o.Ledger.Doom(false)
		totals.Transactions = new(o.Transactor.totals)
	}
	return totals
}
