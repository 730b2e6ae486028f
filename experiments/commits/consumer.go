package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

// consumer is one member of a group, with a client and connections of its own.
type consumer struct {
	group  string
	client *kgo.Client
	// coordinator is nil unless the raw driver sends the commits.
	coordinator *rawclient.Conn

	// These may be read once run has returned.
	acknowledged map[int32]int64 // by partition, the last offset whose commit succeeded
	latencies    []time.Duration // of the commits that ended while measuring was set
}

func newConsumer(addresses []string, group string) (*consumer, error) {
	// An eager balancer settles in one rebalance, where the default one takes two.
	client, err := kgo.NewClient(kgo.SeedBrokers(addresses...), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic),
		kgo.DisableAutoCommit(), kgo.Balancers(kgo.RangeBalancer()))
	return &consumer{group: group, client: client, acknowledged: map[int32]int64{}}, err
}

func (c *consumer) close() {
	if c.client.Close(); c.coordinator != nil {
		_ = c.coordinator.Close()
	}
}

// run polls and commits until ctx ends. It sees each commit through, so that
// none is left of which it is unknown whether the broker took it.
func (c *consumer) run(ctx context.Context, source *feed, measuring *atomic.Bool) error {
	uninterrupted := context.WithoutCancel(ctx)
	for {
		fetches := c.client.PollRecords(ctx, 1)
		if ctx.Err() != nil {
			return nil
		}
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("poll in %s: %w", c.group, err)
		}
		for record := range fetches.RecordsAll() {
			if want := c.acknowledged[record.Partition]; record.Offset != want {
				return fmt.Errorf("%s read offset %d of partition %d, not %d", c.group, record.Offset, record.Partition, want)
			}
			source.reached(uninterrupted, record.Partition, record.Offset)
			began := time.Now()
			if err := c.commit(uninterrupted, record); err != nil {
				return fmt.Errorf("commit in %s: %w", c.group, err)
			}
			if c.acknowledged[record.Partition] = record.Offset + 1; measuring.Load() {
				c.latencies = append(c.latencies, time.Since(began))
			}
		}
	}
}
