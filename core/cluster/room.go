package cluster

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/partition"
	"github.com/millrace/millrace/core/refusal"
)

// room is what a broker tells the others of its room for new partitions. The zero room refuses nothing.
type room struct {
	// Replicas is how many its limit on open files has room for.
	Replicas int  `json:"replicas,omitempty"`
	DiskFull bool `json:"disk_full,omitempty"`
}

// ownRoom needs mu.
func (l *Leaders) ownRoom() room { return room{Replicas: partition.MaxOpen(), DiskFull: l.full} }

func (l *Leaders) roomOf(broker ident.Broker) room {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if broker == l.cluster.Self() {
		return l.ownRoom()
	}
	return l.room[broker]
}

// checkRoom refuses new partitions that could take no record, or that a broker could not open.
func checkRoom(image *metadata.Image, assignment [][]ident.Broker, roomOf func(ident.Broker) room) error {
	for _, brokers := range assignment {
		full := slices.DeleteFunc(slices.Clone(brokers), func(broker ident.Broker) bool { return !roomOf(broker).DiskFull })
		if len(full) > 0 && 2*len(full) >= len(brokers) {
			return refusal.New(kerr.KafkaStorageError, "the disk of broker %d is full, or has less than log.min.free.bytes free", full[0])
		}
	}
	return checkDescriptors(image, assignment, roomOf)
}

// checkDescriptors leaves out the replicas of the internal topic, which have no files.
func checkDescriptors(image *metadata.Image, assignment [][]ident.Broker, roomOf func(ident.Broker) room) error {
	counts := map[ident.Broker]int{}
	for _, brokers := range assignment {
		for _, broker := range brokers {
			counts[broker]++
		}
	}
	gaining := slices.Sorted(maps.Keys(counts))
	for _, topic := range image.Topics {
		if topic.Internal() {
			continue
		}
		for i := range topic.Partitions {
			for _, replica := range topic.Partitions[i].Hosts() {
				counts[replica.Broker()]++
			}
		}
	}
	for _, broker := range gaining {
		if most := roomOf(broker).Replicas; most > 0 && counts[broker] > most {
			return refusal.New(kerr.PolicyViolation,
				"broker %d would hold %d replicas, and its limit on open files has room for %d: raise its ulimit -n", broker, counts[broker], most)
		}
	}
	return nil
}
