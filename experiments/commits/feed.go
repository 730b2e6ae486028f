package main

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	topic       = "commits"
	recordBytes = 100
)

// feed produces as fast as the consumers read. Any goroutine may call it.
type feed struct {
	client *kgo.Client
	fail   func(error)
	value  []byte
	// batch is how many records a partition is given at a time, when its fastest
	// consumer has that many left.
	batch int64
	ends  []atomic.Int64 // by partition, how many records were handed to the client
}

func newFeed(addresses []string, partitions, batch int, fail func(error)) (*feed, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(addresses...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MaxBufferedRecords(2*batch*partitions))
	return &feed{client: client, fail: fail, value: make([]byte, recordBytes), batch: int64(batch), ends: make([]atomic.Int64, partitions)}, err
}

// reached tells the feed how far a consumer has read.
func (f *feed) reached(ctx context.Context, partition int32, offset int64) {
	end := f.ends[partition].Load()
	if end-offset > f.batch || !f.ends[partition].CompareAndSwap(end, end+f.batch) {
		return
	}
	for range f.batch {
		f.client.Produce(ctx, &kgo.Record{Topic: topic, Partition: partition, Value: f.value}, f.produced)
	}
}

func (f *feed) produced(_ *kgo.Record, err error) {
	if err != nil {
		f.fail(fmt.Errorf("produce: %w", err))
	}
}
