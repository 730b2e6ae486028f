package clientdriver

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/latency"
)

// ConsumerTotals is what one consumer measured.
type ConsumerTotals struct {
	Checkers map[int32]*audit.Checker // by partition
	// Latency runs from when a record was due until a poll returned it, for the
	// records that were due in the measured window.
	Latency *latency.Histogram

	ReadInWindow int64
	ReadByEnd    int64 // those and the warm-up's
	LastFailure  error // of a fetch; the client retries
}

// Consumer is one client that reads fixed partitions from offset 0, in no group.
type Consumer struct {
	run       Run
	totals    ConsumerTotals
	read      atomic.Int64
	positions map[int32]*atomic.Int64
}

// NewConsumer returns consumer number id of count, which divide the partitions.
func NewConsumer(run Run, id, count int) *Consumer {
	c := &Consumer{
		run:       run,
		totals:    ConsumerTotals{Checkers: map[int32]*audit.Checker{}, Latency: latency.New()},
		positions: map[int32]*atomic.Int64{},
	}
	for partition := int32(id); int(partition) < run.Workload.Partitions; partition += int32(count) {
		c.totals.Checkers[partition] = audit.NewChecker(partition, run.Workload.Producers)
		c.positions[partition] = new(atomic.Int64)
	}
	return c
}

// Read consumes until ctx ends.
func (c *Consumer) Read(ctx context.Context) {
	offsets := map[int32]kgo.Offset{}
	for partition := range c.positions {
		offsets[partition] = kgo.NewOffset().AtStart()
	}
	client, err := kgo.NewClient(append(c.run.Client.ConsumerOptions(),
		kgo.SeedBrokers(c.run.Bootstrap...),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{c.run.Topic: offsets}),
		kgo.WithPools(new(slabPool)),
		kgo.WithContext(ctx), // Closing then waits for no answer from the broker.
	)...)
	if err != nil {
		c.run.Abort(err)
		return
	}
	defer client.Close()

	for {
		fetches := client.PollRecords(ctx, c.run.Client.MaxPollRecords)
		if ctx.Err() != nil {
			return
		}
		now := c.run.Schedule.Now()
		fetches.EachPartition(func(fetched kgo.FetchTopicPartition) { c.check(&fetched.FetchPartition, now) })
	}
}

func (c *Consumer) check(fetched *kgo.FetchPartition, now time.Duration) {
	if fetched.Err != nil {
		c.totals.LastFailure = fmt.Errorf("partition %d: %w", fetched.Partition, fetched.Err)
	}
	plan, checker := c.run.Schedule, c.totals.Checkers[fetched.Partition]
	if checker == nil {
		return // an error of the whole fetch
	}
	for _, record := range fetched.Records {
		if stamp, first := checker.Check(record.Value, record.Offset, fetched.LogStartOffset); first && plan.Measures(stamp.Due) {
			c.totals.Latency.Record(now - stamp.Due)
		}
		record.Recycle()
	}

	count := int64(len(fetched.Records))
	if now < plan.To {
		c.totals.ReadByEnd += count
	}
	if plan.Measures(now) {
		c.totals.ReadInWindow += count
	}
	c.read.Add(count)
	c.positions[fetched.Partition].Store(checker.Position())
}

// Count returns how many records have been read so far. Any goroutine may call it.
func (c *Consumer) Count() int64 { return c.read.Load() }

// Position returns the offset after the last one read in one of the
// consumer's partitions. Any goroutine may call it.
func (c *Consumer) Position(partition int32) int64 { return c.positions[partition].Load() }

// Totals returns the measurements. Read must not be running.
func (c *Consumer) Totals() ConsumerTotals { return c.totals }
