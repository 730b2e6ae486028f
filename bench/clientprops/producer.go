package clientprops

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Producer is a franz-go client whose Send honours max.block.ms, for which
// franz-go has no option.
type Producer struct {
	*kgo.Client
	maxBlockMs   int
	bufferMemory int64
	maxRecords   int64
}

// NewProducer returns a producer with c's properties, and then extra, which
// must name the seed brokers. The seed fixes the partitioner's choices.
func (c *Config) NewProducer(seed uint64, extra ...kgo.Opt) (*Producer, error) {
	return c.newProducer(append(c.producerOptions(seed, false), extra...))
}

// NewTransactionalProducer is NewProducer with a transactional id and its transaction.timeout.ms.
func (c *Config) NewTransactionalProducer(id string, timeout time.Duration, seed uint64, extra ...kgo.Opt) (*Producer, error) {
	return c.newProducer(append(append(c.producerOptions(seed, true), kgo.TransactionalID(id), kgo.TransactionTimeout(timeout)), extra...))
}

func (c *Config) newProducer(options []kgo.Opt) (*Producer, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, err
	}
	return &Producer{client, c.MaxBlockMs, int64(c.BufferMemory), int64(c.maxBufferedRecords())}, nil
}

// roomPollInterval is how often a limited wait looks for room in the buffer.
const roomPollInterval = time.Millisecond

// Send buffers a record, and waits up to max.block.ms if the buffer is full.
// The promise is called exactly once, with an error if the wait ran out or
// Close ended it. Only one goroutine at a time may call Send.
func (p *Producer) Send(record *kgo.Record, promise func(*kgo.Record, error)) {
	if p.maxBlockMs == Unlimited {
		p.Produce(context.Background(), record, promise)
		return
	}
	// A deadline on Produce's context would not do. franz-go keeps that context
	// for the request, and when it ends the request is resent, with duplicates.
	if !p.hasRoomFor(record) {
		for deadline := time.Now().Add(milliseconds(p.maxBlockMs)); time.Now().Before(deadline) && !p.hasRoomFor(record); {
			ctx, cancel := context.WithTimeout(context.Background(), roomPollInterval)
			_ = p.Flush(ctx) // It ends lingering, as a blocked Produce does, and is expected to time out.
			cancel()
		}
	}
	p.TryProduce(context.Background(), record, promise)
}

// hasRoomFor is also true of an empty buffer, where waiting cannot help.
func (p *Producer) hasRoomFor(record *kgo.Record) bool {
	records := p.BufferedProduceRecords()
	return records == 0 || records < p.maxRecords && p.BufferedProduceBytes()+int64(recordBytes(record)) <= p.bufferMemory
}

// recordBytes is the size that franz-go counts against buffer.memory.
func recordBytes(record *kgo.Record) int {
	size := len(record.Key) + len(record.Value)
	for _, header := range record.Headers {
		size += len(header.Key) + len(header.Value)
	}
	return size
}
