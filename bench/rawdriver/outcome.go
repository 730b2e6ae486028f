package rawdriver

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/bench/clientprops"
)

// What becomes of a batch after an attempt. All of it runs under the producer's mutex.

// errUnexpectedSequence is no kerr.Error, because those would end the run, and
// a new epoch cures this one.
var errUnexpectedSequence = errors.New("the broker expected another sequence number")

// conclude acts on what the broker said of a batch in flight.
func (p *producer) conclude(b *batch, now time.Duration) {
	from := b.lane
	from.inFlight--
	switch b.code {
	case 0, kerr.DuplicateSequenceNumber.Code:
		from.proven = true
		p.succeed(b, now)
	case kerr.OutOfOrderSequenceNumber.Code, kerr.UnknownProducerID.Code:
		p.resequence(b)
	case kerr.ConcurrentTransactions.Code: // The last transaction's markers are still being written.
		p.retry(b, kerr.ConcurrentTransactions)
	default:
		cause := fmt.Errorf("%s: %w", laneName(&p.run, from.id), kerr.ErrorForCode(b.code))
		if b.message != "" {
			cause = fmt.Errorf("%w (%s)", cause, b.message)
		}
		if kerr.IsRetriable(cause) {
			p.cluster.doubt()
			p.retry(b, cause)
		} else {
			p.fail(b, cause)
		}
	}
	p.enlist(from)
}

// resequence handles a batch that the broker did not store, because it lacks
// the one before. If that is still to be retried, this one only has to follow.
// If not, it was given up or the broker has lost it, which the audit will tell.
func (p *producer) resequence(b *batch) {
	from := b.lane
	if b.identity != anonymous && !from.waitsBefore(b) {
		if p.transactions != nil { // Only the coordinator gives it an epoch.
			p.fail(b, fmt.Errorf("%s: %w", laneName(&p.run, from.id), kerr.ErrorForCode(b.code)))
			return
		}
		if from.next.epoch == math.MaxInt16 {
			p.fail(b, fmt.Errorf("%s has used every producer epoch: %w", laneName(&p.run, from.id), kerr.ErrorForCode(b.code)))
			return
		}
		from.renumber = true
	}
	p.retry(b, errUnexpectedSequence)
}

// retry queues a batch that is no longer in flight again, if it has retries left.
func (p *producer) retry(b *batch, cause error) {
	from := b.lane
	from.proven = false
	if b.attempts > p.run.Client.Retries {
		p.fail(b, cause)
		return
	}
	from.putBack(b)
	p.dropOverdue(from, p.now())
	if !from.resting {
		from.resting = true
		time.AfterFunc(p.backoff(), func() {
			p.change(func(time.Duration) {
				from.resting = false
				p.enlist(from)
			})
		})
	}
}

// dropOverdue fails a lane's waiting batches that are past delivery.timeout.ms.
// One in flight has its answer, or its request's timeout, first.
func (p *producer) dropOverdue(from *lane, now time.Duration) {
	timeout := p.run.Client.DeliveryTimeoutMs
	for timeout != clientprops.Unlimited && from.head != nil && now-from.head.opened > milliseconds(timeout) {
		p.fail(from.pop(), fmt.Errorf("the record had no outcome within delivery.timeout.ms=%d", timeout))
	}
}

func (p *producer) succeed(b *batch, now time.Duration) {
	p.out.Batch(int64(b.count), int64(b.wireBytes))
	if b.firstDue == b.lastDue {
		p.out.Succeed(b.lane.id, b.firstDue, now, int64(b.count), int64(b.valueBytes))
		p.forget(b)
		return
	}
	// Records that were due together are timed together.
	due := b.firstDue
	var records, bytes int64
	for part := b.first; part != nil; part = part.next {
		for _, record := range part.entries[:part.used] {
			if record.due != due {
				p.out.Succeed(b.lane.id, due, now, records, bytes)
				due, records, bytes = record.due, 0, 0
			}
			records, bytes = records+1, bytes+int64(p.stock.shelves[record.shelf].size)
		}
	}
	p.out.Succeed(b.lane.id, due, now, records, bytes)
	p.forget(b)
}

func (p *producer) fail(b *batch, cause error) {
	for index := range int64(b.count) {
		p.out.Fail(b.lane.id, b.sequence+index, cause)
	}
	p.forget(b)
}

func (p *producer) forget(b *batch) {
	p.buffered -= b.valueBytes + b.count*p.stock.keyBytes
	p.spares.takeBack(b)
}
