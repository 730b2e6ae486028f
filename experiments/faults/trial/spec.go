package trial

import (
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net"
	"strconv"
	"time"

	"github.com/millrace/millrace/experiments/faults/history"
	"github.com/millrace/millrace/experiments/faults/nemesis"
	"github.com/millrace/millrace/experiments/faults/testbed"
	"github.com/millrace/millrace/experiments/faults/workload"
)

// Spec is all that a seed decides.
type Spec struct {
	Seed uint64
	// Brokers is how many there are at first. Replicas is the replication factor,
	// and the number of metadata voters.
	Brokers, Replicas, Partitions int
	SegmentBytes                  int
	// RetentionBytes is zero if the topics that are not compacted keep everything.
	RetentionBytes   int
	WriteCaching     bool
	MinInSync        int
	RebalanceLeaders bool
	FlushTime        time.Duration
	// ConsumerProtocol has the group speak KIP-848.
	ConsumerProtocol bool
	Plan             nemesis.Plan

	// SteadyGroup keeps the group's members from leaving.
	SteadyGroup bool
	LogLevel    slog.Level
	// LyingFlushes and Tamper plant faults, to show that the checker finds them.
	// Tamper wraps each connection of the clients.
	LyingFlushes bool
	Tamper       func(net.Conn) net.Conn
}

// NewSpec returns a seed's run. Consecutive seeds feature each kind of fault in turn.
func NewSpec(seed uint64) Spec {
	rng, kinds := rand.New(rand.NewPCG(seed, 0x6d696c6c)), nemesis.Kinds()
	featured := kinds[seed%uint64(len(kinds))]
	spec := Spec{
		Seed: seed, Brokers: 3, Replicas: 3, Partitions: 2 + rng.IntN(3),
		SegmentBytes:     workload.MaxBatchBytes << (1 + rng.IntN(4)),
		WriteCaching:     rng.IntN(4) == 0 && nemesis.Covers(featured, true),
		MinInSync:        1 + rng.IntN(2),
		RebalanceLeaders: rng.IntN(4) > 0,
		FlushTime:        []time.Duration{0, 2 * time.Millisecond, 10 * time.Millisecond}[rng.IntN(3)],
	}
	switch rng.IntN(10) {
	case 0:
		spec.Brokers, spec.Replicas = 5, 5
	case 1, 2:
		spec.Brokers = 4
	}
	if rng.IntN(4) == 0 {
		// Little enough that a replica which is down for a fault falls behind it.
		spec.SegmentBytes, spec.RetentionBytes = 2*workload.MaxBatchBytes, 16<<10<<rng.IntN(3)
	}
	spec.Plan = nemesis.NewPlan(rng, featured, spec.WriteCaching)
	spec.ConsumerProtocol = rng.IntN(2) == 0
	return spec
}

func (s Spec) String() string {
	text := fmt.Sprintf("%d brokers, %d partitions × %d", s.Brokers, s.Partitions, s.Replicas)
	if s.RetentionBytes > 0 {
		text += ", retention"
	}
	if s.WriteCaching {
		text += ", write.caching"
	}
	if s.ConsumerProtocol {
		text += ", KIP-848"
	}
	return fmt.Sprint(text, " ", s.Plan)
}

func (s Spec) cluster() testbed.Config {
	return testbed.Config{
		Brokers: s.Brokers, Voters: s.Replicas, Topics: s.topics(), ReplicationFactor: s.Replicas, FlushTime: s.FlushTime, LogLevel: s.LogLevel,
		// The times are shortened to fit within a fault.
		Settings: map[string]string{
			"auto.create.topics.enable":                                   "false",
			"auto.leader.rebalance.enable":                                strconv.FormatBool(s.RebalanceLeaders),
			"group.consumer.heartbeat.interval.ms":                        strconv.Itoa(workload.HeartbeatMillis),
			"group.consumer.min.heartbeat.interval.ms":                    strconv.Itoa(workload.HeartbeatMillis),
			"group.consumer.min.session.timeout.ms":                       strconv.Itoa(workload.SessionMillis),
			"group.consumer.session.timeout.ms":                           strconv.Itoa(workload.SessionMillis),
			"group.initial.rebalance.delay.ms":                            "0",
			"group.min.session.timeout.ms":                                strconv.Itoa(workload.SessionMillis),
			"leader.imbalance.check.interval.seconds":                     "2",
			"log.cleaner.backoff.ms":                                      "500",
			"log.flush.timeout.ms":                                        "2000",
			"log.journal.min.flushes":                                     strconv.Itoa(int(s.Seed % 3)), // Never, always, and on and off.
			"log.min.free.bytes":                                          strconv.Itoa(nemesis.MinFreeBytes),
			"log.retention.check.interval.ms":                             "500",
			"offsets.topic.num.partitions":                                strconv.Itoa(testbed.OffsetsPartitions),
			"replica.lag.time.max.ms":                                     "2000",
			"transaction.abort.timed.out.transaction.cleanup.interval.ms": "250",
		},
	}
}

func (s Spec) topics() []testbed.Topic {
	deleted := map[string]string{
		"min.insync.replicas": strconv.Itoa(s.MinInSync),
		"segment.bytes":       strconv.Itoa(s.SegmentBytes),
		"write.caching":       strconv.FormatBool(s.WriteCaching),
	}
	compacted := maps.Clone(deleted)
	maps.Copy(compacted, map[string]string{
		"cleanup.policy":            "compact",
		"delete.retention.ms":       strconv.FormatInt(workload.TombstoneTime.Milliseconds(), 10),
		"min.cleanable.dirty.ratio": "0.01",
		"segment.bytes":             strconv.Itoa(workload.MaxBatchBytes),
	})
	if s.RetentionBytes > 0 {
		deleted["retention.bytes"] = strconv.Itoa(s.RetentionBytes)
	}
	return []testbed.Topic{
		{Name: history.Topic, Partitions: s.Partitions, Settings: deleted},
		{Name: history.TransactionTopic, Partitions: workload.TransactionPartitions, Settings: deleted},
		{Name: history.CompactedTopic, Partitions: 1, Settings: compacted},
	}
}
