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

// roomOf is how many replicas a broker's limit on open files has room for, or 0 if it has not said.
func (l *Leaders) roomOf(broker ident.Broker) int {
	if broker == l.cluster.Self() {
		return partition.MaxOpen()
	}
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.room[broker]
}

// checkRoom refuses new partitions that a broker could not open. The replicas of
// the internal topic have no files.
func checkRoom(image *metadata.Image, assignment [][]ident.Broker, roomOf func(ident.Broker) int) error {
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
		if room := roomOf(broker); room > 0 && counts[broker] > room {
			return refusal.New(kerr.PolicyViolation,
				"broker %d would hold %d replicas, and its limit on open files has room for %d: raise its ulimit -n", broker, counts[broker], room)
		}
	}
	return nil
}
