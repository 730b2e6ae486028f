package trial

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"strconv"
	"time"

	"github.com/millrace/millrace/experiments/faults/nemesis"
	"github.com/millrace/millrace/experiments/faults/testbed"
	"github.com/millrace/millrace/experiments/faults/workload"
)

// Every run goes on until it has at least so many faults, and so many records
// acknowledged at acks=all.
const (
	MinFaults       = 3
	MinAcknowledged = 10_000
)

// Spec is all that a seed decides.
type Spec struct {
	Seed uint64
	// Brokers is how many there are at first. Replicas is the replication factor,
	// and the number of metadata voters.
	Brokers, Replicas, Partitions int
	SegmentBytes                  int
	// RetentionBytes is zero if the topic keeps everything.
	RetentionBytes   int
	WriteCaching     bool
	MinInSync        int
	RebalanceLeaders bool
	FlushTime        time.Duration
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
	return fmt.Sprint(text, " ", s.Plan)
}

func (s Spec) cluster() testbed.Config {
	config := testbed.Config{
		Brokers: s.Brokers, Voters: s.Replicas, Partitions: s.Partitions, ReplicationFactor: s.Replicas, FlushTime: s.FlushTime, LogLevel: s.LogLevel,
		// The times are shortened to fit within a fault.
		Settings: map[string]string{
			"auto.create.topics.enable":               "false",
			"auto.leader.rebalance.enable":            strconv.FormatBool(s.RebalanceLeaders),
			"group.initial.rebalance.delay.ms":        "0",
			"group.min.session.timeout.ms":            strconv.Itoa(workload.SessionMillis),
			"leader.imbalance.check.interval.seconds": "2",
			"log.flush.timeout.ms":                    "2000",
			"log.journal.min.flushes":                 strconv.Itoa(int(s.Seed % 3)), // Never, always, and on and off.
			"log.min.free.bytes":                      strconv.Itoa(nemesis.MinFreeBytes),
			"log.retention.check.interval.ms":         "500",
			"offsets.topic.num.partitions":            strconv.Itoa(testbed.OffsetsPartitions),
			"replica.lag.time.max.ms":                 "2000",
		},
		TopicSettings: map[string]string{
			"min.insync.replicas": strconv.Itoa(s.MinInSync),
			"segment.bytes":       strconv.Itoa(s.SegmentBytes),
			"write.caching":       strconv.FormatBool(s.WriteCaching),
		},
	}
	if s.RetentionBytes > 0 {
		config.TopicSettings["retention.bytes"] = strconv.Itoa(s.RetentionBytes)
	}
	return config
}
