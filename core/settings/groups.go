package settings

import (
	"math"
	"time"
)

// Groups is the settings of consumer groups and their offsets.
type Groups struct {
	// Groups are shared out among GroupShards Raft groups of up to GroupReplicas replicas.
	GroupShards, GroupReplicas                            int
	InitialRebalanceDelay                                 time.Duration
	MinSessionMillis, MaxSessionMillis                    int32
	MaxGroupSize, MaxOffsetMetadata                       int
	OffsetsRetention, OffsetsCheckInterval, CommitTimeout time.Duration
	Consumer                                              ConsumerGroups
}

var groupSettings = append([]setting[Broker]{
	{"group.initial.rebalance.delay.ms", "3000", millis(0, func(b *Broker) *time.Duration { return &b.InitialRebalanceDelay })},
	{"group.max.session.timeout.ms", "1800000", number(1, math.MaxInt32, func(b *Broker) *int32 { return &b.MaxSessionMillis })},
	{"group.max.size", "10000", number(1, math.MaxInt32, func(b *Broker) *int { return &b.MaxGroupSize })},
	{"group.min.session.timeout.ms", "6000", number(1, math.MaxInt32, func(b *Broker) *int32 { return &b.MinSessionMillis })},
	{"offset.metadata.max.bytes", "4096", number(0, math.MaxInt16, func(b *Broker) *int { return &b.MaxOffsetMetadata })},
	{"offsets.commit.timeout.ms", "5000", millis(1, func(b *Broker) *time.Duration { return &b.CommitTimeout })},
	{"offsets.retention.check.interval.ms", "600000", millis(1, func(b *Broker) *time.Duration { return &b.OffsetsCheckInterval })},
	{"offsets.retention.minutes", "10080", period(time.Minute, 1, func(b *Broker) *time.Duration { return &b.OffsetsRetention })},
	{"offsets.topic.num.partitions", "6", number(1, 1000, func(b *Broker) *int { return &b.GroupShards })},
	{"offsets.topic.replication.factor", "3", number(1, math.MaxInt16, func(b *Broker) *int { return &b.GroupReplicas })},
}, consumerSettings...)
