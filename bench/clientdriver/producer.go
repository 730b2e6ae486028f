// Package clientdriver loads a broker through franz-go, as an application
// would. Its paths for one record allocate nothing and take no lock of their
// own, because the client and the broker may share a machine.
//
// It is internal to Millrace and not offered as API.
package clientdriver

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/clientprops"
	"github.com/millrace/millrace/bench/driver"
	"github.com/millrace/millrace/bench/payload"
	"github.com/millrace/millrace/bench/schedule"
	"github.com/millrace/millrace/bench/workload"
)

const (
	// A producer sleeps at least minSleep, so that at high rates it sends a few
	// records for each system call.
	minSleep = 50 * time.Microsecond

	// burstRecords share a reading of the clock, which costs a tenth as much as a
	// record. That can only lengthen a latency, and by a few microseconds.
	burstRecords = 16

	// batchHeaderBytes is what a record batch holds before its records.
	batchHeaderBytes = 61
)

var errBufferFull = errors.New("the buffer was still full after max.block.ms")

// Driver is the driver.Driver whose clients are franz-go's.
type Driver struct{}

// destination is one of the topics that a producer writes to in turn.
type destination struct {
	topic       string
	firstLane   int32
	partitioner kgo.TopicPartitioner
}

// producer is one client, with its own connections.
type producer struct {
	// The sender and the callbacks both read these.
	run     driver.Run
	id      int
	out     *driver.Outbox
	client  *clientprops.Producer
	promise func(*kgo.Record, error)
	outcome chan struct{} // for a sync producer: the outstanding record has one
	timed   bool          // callbacks need the time
	open    context.Context
	close   context.CancelFunc
	// These are nil without transactions.
	transactor *driver.Transactor
	watch      *versionWatch

	// The goroutine in Fill or Send owns these. The padding keeps them off the callbacks' cache line.
	_            [64]byte
	source       *payload.Source
	pools        []*recordPool // one for each size
	destinations []destination
	turn         int
	specimen     kgo.Record // stands for the next record before the partitioner
	sent         int64
	// Kafka's timestamps are whole milliseconds, so one serves until timestampEnds.
	timestamp     time.Time
	timestampEnds time.Duration
}

// NewProducer implements driver.Driver.
func (Driver) NewProducer(ctx context.Context, run driver.Run, id int, out *driver.Outbox) (driver.Producer, error) {
	load := run.Workload
	seed := load.Seed*audit.MaxProducers + uint64(id)
	p := &producer{
		run: run, id: id, out: out, timed: run.Client.ProducerType != clientprops.FireAndForget,
		source: run.Records.Source(id), specimen: kgo.Record{Value: make([]byte, load.RecordSize)},
	}
	p.promise = p.settle
	for _, topic := range load.ProducerTopics(id) {
		name := run.Topics[topic]
		p.destinations = append(p.destinations, destination{name, int32(topic * load.Partitions), run.Client.NewPartitioner(seed).ForTopic(name)})
	}
	buffered := float64(run.Client.BufferMemory) / load.MeanSize()
	if run.Client.ProducerType == clientprops.Sync {
		p.outcome, buffered = make(chan struct{}, 1), 1
	}
	p.pools = newPools(load, buffered)

	// The stamp names the lane, so the partitioner is asked before the client is.
	options := []kgo.Opt{kgo.SeedBrokers(run.Bootstrap...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.WithHooks(p)}
	var err error
	if p.transactor = out.Transactor; p.transactor == nil {
		p.client, err = run.Client.NewProducer(seed, options...)
	} else {
		p.watch = new(versionWatch)
		p.client, err = run.Client.NewTransactionalProducer(p.transactor.ID(), load.TransactionTimeout(), seed, append(options, kgo.WithHooks(p.watch))...)
	}
	if err != nil {
		return nil, err
	}
	p.open, p.close = context.WithCancel(context.Background())
	if p.transactor != nil {
		if err := p.identify(ctx); err != nil {
			p.Close()
			return nil, err
		}
	}
	p.connect(ctx)
	return p, nil
}

// newPools divides the records that a client buffers among the sizes.
func newPools(load *workload.Workload, buffered float64) (pools []*recordPool) {
	sizes, weights := load.Sizes, 0.0
	if len(sizes) == 0 {
		sizes = []payload.Size{{Bytes: load.RecordSize, Weight: 1}}
	}
	for _, size := range sizes {
		weights += size.Weight
	}
	for _, size := range sizes {
		pools = append(pools, newRecordPool(load.Producers*len(sizes), load.Lanes(), size.Bytes, int(buffered*size.Weight/weights)))
	}
	return pools
}

func (p *producer) Fill(ctx context.Context, records int64) {
	for ; records > 0 && ctx.Err() == nil; records-- {
		p.offer(driver.BacklogDue, time.Now())
	}
	p.flush()
}

func (p *producer) Send(ctx context.Context) {
	if p.run.Schedule.Rate == 0 {
		p.sendFlatOut(ctx)
	} else if err := p.sendAtRate(ctx); err != nil {
		p.run.Abort(err)
	}
	if p.flush(); p.transactor != nil {
		p.endTransaction()
	}
}

// flush returns once every record has had its callback.
func (p *producer) flush() {
	_ = p.client.Flush(p.open) // It fails only on Close, which fails the records.
	for p.out.Settled() < p.sent {
		time.Sleep(time.Millisecond)
	}
}

// sendFlatOut has an async producer offer burstRecords at a time, all due when
// the first is. Any other times each record's Send, which is its latency.
func (p *producer) sendFlatOut(ctx context.Context) {
	plan, burst := p.run.Schedule, 1
	if p.timed && p.outcome == nil {
		burst = burstRecords
	}
	for now := plan.Now(); now < plan.To && ctx.Err() == nil; {
		records := burst
		if p.transactor != nil {
			var room int64
			if room, now = p.transact(now); room == 0 || now >= plan.To {
				return
			}
			records = int(min(int64(burst), room))
		}
		now = p.send(records, now, now)
	}
}

func (p *producer) sendAtRate(ctx context.Context) error {
	sleeper, err := schedule.NewSleeper()
	if err != nil {
		return err
	}
	defer sleeper.Close()

	plan := p.run.Schedule
	now := plan.Now()
	for n := int64(p.id); ctx.Err() == nil; {
		due := plan.Due(n)
		wake := due
		if p.transactor != nil {
			var room int64
			if room, now = p.transact(now); room == 0 {
				return nil
			}
			wake = min(due, p.transactor.Deadline())
		}
		switch {
		case due >= plan.To || now >= p.run.LastSend():
			return nil
		case now < due:
			if err := sleeper.Sleep(min(max(wake-now, minSleep), schedule.MaxSleep)); err != nil {
				return err
			}
			now = plan.Now()
		default:
			p.out.Offered(due, now)
			now = p.send(1, due, now)
			n += int64(p.run.Workload.Producers)
		}
	}
	return nil
}

// send sends records, and returns the time at which the application would be
// free to send more.
func (p *producer) send(records int, due, now time.Duration) time.Duration {
	plan := p.run.Schedule
	if now >= p.timestampEnds {
		p.timestamp = plan.Start.Add(now).Truncate(time.Millisecond)
		p.timestampEnds = p.timestamp.Add(time.Millisecond).Sub(plan.Start)
	}
	if p.transactor != nil {
		p.transactor.Add(int64(records), now)
	}
	for range records {
		p.offer(due, p.timestamp)
	}
	now = plan.Now()
	p.out.Buffered(due, now, int64(records))
	return now
}

// offer gives the client the next record and, if the producer is sync, waits for its outcome.
func (p *producer) offer(due time.Duration, timestamp time.Time) {
	to := &p.destinations[p.turn]
	if p.turn++; p.turn == len(p.destinations) {
		p.turn = 0
	}
	key, size := p.source.NextKey(), p.source.NextSize()
	p.specimen.Key, p.specimen.Value = key, p.specimen.Value[:size]
	partition := int32(to.partitioner.Partition(&p.specimen, p.run.Workload.Partitions))
	lane := to.firstLane + partition

	record := p.poolOf(size).get(lane)
	record.Topic, record.Partition, record.Key, record.Timestamp = to.topic, partition, key, timestamp
	p.source.Fill(record.Value)
	stamp := audit.Stamp{Producer: p.id, Sequence: p.out.Ledger.Next(lane), Due: due}
	audit.Restamp(record.Value, audit.BodySum(record.Value)^audit.KeySum(key), lane, stamp)

	p.sent++
	p.client.Send(record, p.promise)
	if p.outcome != nil {
		<-p.outcome
	}
}

func (p *producer) poolOf(size int) *recordPool {
	for _, pool := range p.pools {
		if pool.recordSize == size {
			return pool
		}
	}
	panic("the payload has a size that the workload does not")
}

// settle is every record's callback; franz-go calls it for one record at a
// time. A fire-and-forget application has none, and here it serves only the audit.
func (p *producer) settle(record *kgo.Record, err error) {
	owner := record.Context.(*bundle)
	stamp, lane, size := audit.Peek(record.Value), owner.lane, len(record.Value)
	owner.put()
	switch {
	case err == nil:
		var now time.Duration
		if p.timed && stamp.Due != driver.BacklogDue {
			now = p.run.Schedule.Now()
		}
		p.out.Succeed(lane, stamp.Due, now, 1, int64(size))
	case errors.Is(err, kgo.ErrMaxBuffered):
		p.out.Fail(lane, stamp.Sequence, errBufferFull)
	default:
		p.out.Fail(lane, stamp.Sequence, err)
	}
	if p.outcome != nil {
		p.outcome <- struct{}{}
	}
}

// OnProduceBatchWritten is franz-go's hook for a batch that succeeded.
func (p *producer) OnProduceBatchWritten(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.ProduceBatchMetrics) {
	p.out.Batch(int64(batch.NumRecords), int64(batchHeaderBytes+batch.CompressedBytes))
}

func (p *producer) Close() {
	p.close()
	p.client.Close()
}
