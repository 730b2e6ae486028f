package clientprops

import (
	"math/rand/v2"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The values of partitioner.class.
const (
	partitionDefault    = "default" // Java's hash of the key; sticky without a key
	partitionSticky     = "sticky"  // one partition for a stretch of bytes, then the next; keys are ignored
	partitionRoundRobin = "round-robin"
	partitionRandom     = "random"
)

var javaPartitioners = map[string]string{
	"org.apache.kafka.clients.producer.internals.DefaultPartitioner": partitionDefault,
	"org.apache.kafka.clients.producer.UniformStickyPartitioner":     partitionSticky,
	"org.apache.kafka.clients.producer.RoundRobinPartitioner":        partitionRoundRobin,
}

// maxStickyBytes caps a sticky stretch, as franz-go's own default does, so
// that a large batch.size does not leave partitions idle.
const maxStickyBytes = 64 << 10

// NewPartitioner returns the partitioner that partitioner.class names. Unlike
// franz-go's, its choices depend only on the seed and the records, so a run
// can be replayed and a caller may ask it for a partition ahead of sending.
func (c *Config) NewPartitioner(seed uint64) kgo.Partitioner {
	return partitioner{c.Partitioner, min(c.BatchSize, maxStickyBytes), seed}
}

type partitioner struct {
	class   string
	stretch int
	seed    uint64
}

func (p partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	random := rand.New(rand.NewPCG(p.seed, 0))
	chooser := &topicPartitioner{stretch: p.stretch, turn: uint(random.Uint32())}
	switch p.class {
	case partitionDefault:
		chooser.byKey = kgo.StickyKeyPartitioner(nil).ForTopic(topic)
	case partitionRoundRobin:
		chooser.stretch = 0
	case partitionRandom:
		chooser.random = random
	}
	return chooser
}

type topicPartitioner struct {
	byKey   kgo.TopicPartitioner // nil if keys are ignored
	random  *rand.Rand           // nil unless every choice is random
	stretch int                  // bytes a partition gets in its turn
	filled  int
	turn    uint
}

func (t *topicPartitioner) RequiresConsistency(record *kgo.Record) bool {
	return t.byKey != nil && record.Key != nil
}

func (t *topicPartitioner) Partition(record *kgo.Record, partitions int) int {
	switch {
	case t.RequiresConsistency(record):
		return t.byKey.Partition(record, partitions)
	case t.random != nil:
		return t.random.IntN(partitions)
	}
	if t.filled >= t.stretch {
		t.filled = 0
		t.turn++
	}
	t.filled += max(recordBytes(record), 1)
	return int(t.turn % uint(partitions))
}
