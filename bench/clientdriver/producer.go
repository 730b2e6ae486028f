// Package clientdriver loads a broker through franz-go, as an application
// would. Its paths for one record allocate nothing and take no lock of their
// own, because the client and the broker may share a machine.
//
// It is internal to Millrace and not offered as API.
package clientdriver

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/clientprops"
	"github.com/millrace/millrace/bench/latency"
	"github.com/millrace/millrace/bench/schedule"
	"github.com/millrace/millrace/bench/workload"
)

const (
	// catchUpGrace is how long past the window a fixed-rate producer goes on
	// sending records that were due in it. The rest are reported as unsent.
	catchUpGrace = 2 * time.Second

	// A producer sleeps at least minSleep, so that at high rates it sends a few
	// records for each system call, and at most maxSleep, to notice a stop.
	minSleep = 50 * time.Microsecond
	maxSleep = 100 * time.Millisecond

	// batchHeaderBytes is what a record batch holds before its records.
	batchHeaderBytes = 61
)

// Run is what every producer and consumer of one run shares.
type Run struct {
	Bootstrap []string
	Topic     string
	Workload  *workload.Workload
	Client    *clientprops.Config
	// Schedule may be filled in as late as the first call of Send or Read.
	Schedule *schedule.Schedule
	// Abort ends the run. Any goroutine may call it.
	Abort func(cause error)
}

// ProducerTotals is what one producer measured. Its histograms hold the records
// that were due in the measured window, however late they were sent.
type ProducerTotals struct {
	Ledger *audit.Ledger
	// Latency runs from when a record was due until its callback or, for
	// fire-and-forget, until the client took it.
	Latency *latency.Histogram
	// SendDelay runs from when a record was due until it was offered to the
	// client. It is empty in a flat-out run.
	SendDelay *latency.Histogram

	DoneInWindow int64 // successful callbacks in the window
	DoneByEnd    int64 // those and the warm-up's
	FirstFailure error
}

// Producer is one client, with its own connections.
type Producer struct {
	run     Run
	id      int
	client  *clientprops.Producer
	ledger  *audit.Ledger
	records *recordPool
	latency *latency.Histogram // the sender's for fire-and-forget, and else the callbacks'
	outcome chan struct{}      // for a sync producer: the outstanding record has one

	// The goroutine in Send owns these.
	partitioner kgo.TopicPartitioner
	specimen    kgo.Record // stands for the next record before the partitioner
	filler      audit.Filler
	sent        int64
	sendDelay   *latency.Histogram
	// Kafka's timestamps are whole milliseconds, so one serves until timestampEnds.
	timestamp     time.Time
	timestampEnds time.Duration

	// Callbacks own these. The padding keeps them off the sender's cache line.
	_                       [64]byte
	succeeded, failed       atomic.Int64
	doneInWindow, doneByEnd int64
	firstFailure            error

	batches, batchRecords, batchBytes atomic.Int64
}

// NewProducer returns producer number id, counting from 0. It must be closed.
func NewProducer(run Run, id int) (*Producer, error) {
	load := run.Workload
	seed := load.Seed*audit.MaxProducers + uint64(id)
	p := &Producer{
		run:         run,
		id:          id,
		ledger:      audit.NewLedger(load.Partitions),
		latency:     latency.New(),
		sendDelay:   latency.New(),
		specimen:    kgo.Record{Value: make([]byte, load.RecordSize)},
		partitioner: run.Client.NewPartitioner(seed).ForTopic(run.Topic),
		filler:      audit.NewFiller(load.Seed, id),
	}
	buffered := run.Client.BufferMemory / load.RecordSize
	if run.Client.ProducerType == clientprops.Sync {
		p.outcome, buffered = make(chan struct{}, 1), 1
	}
	p.records = newRecordPool(run.Topic, load.Partitions, load.RecordSize, buffered)
	// The stamp names the partition, so the partitioner is asked before the client is.
	var err error
	p.client, err = run.Client.NewProducer(seed,
		kgo.SeedBrokers(run.Bootstrap...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.WithHooks(p))
	return p, err
}

// Send sends this producer's share of the schedule, and returns when the
// client has no record left, or when ctx ends and the producer is closed.
func (p *Producer) Send(ctx context.Context) {
	if p.run.Schedule.Rate == 0 {
		p.sendFlatOut(ctx)
	} else if err := p.sendAtRate(ctx); err != nil {
		p.run.Abort(err)
	}
	_ = p.client.Flush(ctx) // It fails only when ctx has ended.
}

func (p *Producer) sendFlatOut(ctx context.Context) {
	plan, promise := p.run.Schedule, p.settle
	for now := plan.Now(); now < plan.To && ctx.Err() == nil; {
		now = p.sendOne(now, now, promise)
	}
}

func (p *Producer) sendAtRate(ctx context.Context) error {
	sleeper, err := schedule.NewSleeper()
	if err != nil {
		return err
	}
	defer sleeper.Close()

	plan, promise := p.run.Schedule, p.settle
	now := plan.Now()
	for n := int64(p.id); ctx.Err() == nil; {
		due := plan.Due(n)
		switch {
		case due >= plan.To || now >= plan.To+catchUpGrace:
			return nil
		case now < due:
			if err := sleeper.Sleep(min(max(due-now, minSleep), maxSleep)); err != nil {
				return err
			}
			now = plan.Now()
		default:
			if plan.Measures(due) {
				p.sendDelay.Record(now - due)
			}
			now = p.sendOne(due, now, promise)
			n += int64(p.run.Workload.Producers)
		}
	}
	return nil
}

// sendOne sends a record, and returns the time at which the application would
// be free to send another.
func (p *Producer) sendOne(due, now time.Duration, promise func(*kgo.Record, error)) time.Duration {
	plan := p.run.Schedule
	record := p.records.get(int32(p.partitioner.Partition(&p.specimen, p.run.Workload.Partitions)))
	if now >= p.timestampEnds {
		p.timestamp = plan.Start.Add(now).Truncate(time.Millisecond)
		p.timestampEnds = p.timestamp.Add(time.Millisecond).Sub(plan.Start)
	}
	record.Timestamp = p.timestamp
	stamp := audit.Stamp{Producer: p.id, Sequence: p.ledger.Next(record.Partition), Due: due}
	p.filler.Write(record.Value, record.Partition, stamp)

	p.sent++
	p.client.Send(record, promise)
	if p.outcome != nil {
		<-p.outcome
	}
	now = plan.Now()
	if p.run.Client.ProducerType == clientprops.FireAndForget && plan.Measures(due) {
		p.latency.Record(now - due)
	}
	return now
}

// settle is every record's callback; franz-go calls it for one record at a
// time. A fire-and-forget application has none, and here it serves only the
// audit. Counting the record comes last, since Totals waits on the counts.
func (p *Producer) settle(record *kgo.Record, err error) {
	stamp, counter := audit.Peek(record.Value), &p.succeeded
	if err != nil {
		p.fail(record.Partition, stamp.Sequence, err)
		counter = &p.failed
	} else if p.run.Client.ProducerType != clientprops.FireAndForget {
		p.measure(stamp.Due)
	}
	p.records.put(record)
	counter.Add(1)
	if p.outcome != nil {
		p.outcome <- struct{}{}
	}
}

func (p *Producer) measure(due time.Duration) {
	plan := p.run.Schedule
	now := plan.Now()
	if plan.Measures(due) {
		p.latency.Record(now - due)
	}
	if now < plan.To {
		p.doneByEnd++
		if now >= plan.From {
			p.doneInWindow++
		}
	}
}

func (p *Producer) fail(partition int32, sequence int64, err error) {
	p.ledger.Fail(partition, sequence)
	if p.firstFailure == nil {
		p.firstFailure = err
		if errors.Is(err, kgo.ErrMaxBuffered) {
			p.firstFailure = errors.New("the buffer was still full after max.block.ms")
		}
	}
	// Every record is alike, so one that can never succeed speaks for all.
	if refusal, ok := errors.AsType[*kerr.Error](err); ok && !refusal.Retriable {
		p.run.Abort(fmt.Errorf("the broker refused a record: %w", err))
	}
}

// OnProduceBatchWritten is franz-go's hook for a batch that succeeded.
func (p *Producer) OnProduceBatchWritten(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.ProduceBatchMetrics) {
	p.batches.Add(1)
	p.batchRecords.Add(int64(batch.NumRecords))
	p.batchBytes.Add(int64(batchHeaderBytes + batch.CompressedBytes))
}

// Batches returns the batches that have succeeded so far, and their records
// and bytes. Any goroutine may call it.
func (p *Producer) Batches() (batches, records, bytes int64) {
	return p.batches.Load(), p.batchRecords.Load(), p.batchBytes.Load()
}

// Outcomes returns how many records have succeeded and failed so far. Any
// goroutine may call it.
func (p *Producer) Outcomes() (succeeded, failed int64) { return p.succeeded.Load(), p.failed.Load() }

// Close fails the records that the client still holds, which frees a blocked Send.
func (p *Producer) Close() { p.client.Close() }

// Totals waits for the last callback, and returns the measurements. Send must
// have returned, and Close have been called.
func (p *Producer) Totals() ProducerTotals {
	for p.succeeded.Load()+p.failed.Load() < p.sent {
		time.Sleep(time.Millisecond)
	}
	return ProducerTotals{p.ledger, p.latency, p.sendDelay, p.doneInWindow, p.doneByEnd, p.firstFailure}
}
