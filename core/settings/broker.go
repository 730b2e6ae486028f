package settings

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Broker is a broker's settings with every default applied.
type Broker struct {
	Place
	Groups
	Transactions
	LogUpkeep
	ClientLimits
	Access
	// NeedsVoters is set if the settings name a quorum of other nodes, but not their ids.
	NeedsVoters bool
	// Ignored lists the settings that were given and have no meaning here.
	Ignored []string
	// Warnings are for the log at the start.
	Warnings []string
	// PeerSubjects are patterns for the subjects of other brokers' certificates.
	PeerSubjects []string

	AutoCreateTopics, DeleteTopics bool
	Partitions                     int32
	ReplicationFactor              int16

	ProducerExpiry     time.Duration
	MaxProducerIDs     int64
	JournalMinFlushes  int
	MinFreeBytes       int64
	ConsumedCacheBytes int64

	// MetadataVoters is 0 to go by the voters whose addresses the broker was given.
	MetadataVoters    int
	DiscardLastCopies bool

	Rack                         string
	ReplicaLagTime, FlushTimeout time.Duration
	CatchUpBytesPerSecond        int64
	// RebalanceLeaders returns leadership to preferred replicas, every RebalanceInterval.
	RebalanceLeaders  bool
	RebalanceInterval time.Duration

	MaxRequestBytes, QueuedRequestBytes int
	MaxFetchBytes                       int64
	MaxConnections                      int
	MaxIdle                             time.Duration

	FetchSessions   int
	RecoveryThreads int

	topicDefaults Topic
	// layers has what each source gave, and given all of that together.
	layers map[Source]map[string]string
	given  map[string]string
}

var brokerSettings = slices.Concat(generalSettings, groupSettings, transactionSettings, logUpkeepSettings, connectionSettings, peerSettings, accessSettings)

var generalSettings = []setting[Broker]{
	{"auto.create.topics.enable", "true", flag(func(b *Broker) *bool { return &b.AutoCreateTopics })},
	{"auto.leader.rebalance.enable", "true", flag(func(b *Broker) *bool { return &b.RebalanceLeaders })},
	{"broker.rack", "", anyText(func(b *Broker) *string { return &b.Rack })},
	{"connections.max.idle.ms", "600000", millis(1, func(b *Broker) *time.Duration { return &b.MaxIdle })},
	{"default.replication.factor", "1", number(1, math.MaxInt16, func(b *Broker) *int16 { return &b.ReplicationFactor })},
	{"delete.topic.enable", "true", flag(func(b *Broker) *bool { return &b.DeleteTopics })},
	{"discard.last.copies", "false", flag(func(b *Broker) *bool { return &b.DiscardLastCopies })},
	{"fetch.max.bytes", "57671680", number(1024, 1<<30, func(b *Broker) *int64 { return &b.MaxFetchBytes })},
	{"follower.replication.throttled.rate", unlimited, number[Broker, int64](0, math.MaxInt64, nil)},
	{"leader.imbalance.check.interval.seconds", "5", period(time.Second, 1, func(b *Broker) *time.Duration { return &b.RebalanceInterval })},
	{"leader.replication.throttled.rate", "104857600", number(1, math.MaxInt64, func(b *Broker) *int64 { return &b.CatchUpBytesPerSecond })},
	{"log.consumed.cache.bytes", "134217728", number(-1, math.MaxInt64, func(b *Broker) *int64 { return &b.ConsumedCacheBytes })},
	{"log.flush.timeout.ms", "30000", millis(100, func(b *Broker) *time.Duration { return &b.FlushTimeout })},
	{"log.journal.min.flushes", "8", number(0, math.MaxInt32, func(b *Broker) *int { return &b.JournalMinFlushes })},
	{"log.min.free.bytes", "268435456", number(0, math.MaxInt64, func(b *Broker) *int64 { return &b.MinFreeBytes })},
	{"max.connections", "8192", number(1, math.MaxInt32, func(b *Broker) *int { return &b.MaxConnections })},
	{"max.incremental.fetch.session.cache.slots", "1000", number(0, math.MaxInt32, func(b *Broker) *int { return &b.FetchSessions })},
	{"metadata.voters", "0", number(0, 128, func(b *Broker) *int { return &b.MetadataVoters })},
	{"num.partitions", "1", number(1, math.MaxInt32, func(b *Broker) *int32 { return &b.Partitions })},
	{"num.recovery.threads.per.data.dir", "16", number(1, 1024, func(b *Broker) *int { return &b.RecoveryThreads })},
	{"producer.id.expiration.ms", "86400000", millis(1, func(b *Broker) *time.Duration { return &b.ProducerExpiry })},
	{"producer.id.max.count", "2000000", number(1, math.MaxInt64, func(b *Broker) *int64 { return &b.MaxProducerIDs })},
	{"queued.max.request.bytes", "33554432", number(1<<16, math.MaxInt64, func(b *Broker) *int { return &b.QueuedRequestBytes })},
	{"replica.alter.log.dirs.io.max.bytes.per.second", unlimited, number[Broker, int64](0, math.MaxInt64, nil)},
	{"replica.lag.time.max.ms", "30000", millis(500, func(b *Broker) *time.Duration { return &b.ReplicaLagTime })},
	{"socket.request.max.bytes", "104857600", number(1, math.MaxInt32, func(b *Broker) *int { return &b.MaxRequestBytes })},
}

// coarser lists Kafka's other spellings of a time. Each applies only if none
// before it, and not the setting in milliseconds, is given.
var coarser = []struct {
	name, inMillis string
	unit           time.Duration
}{
	{"log.retention.minutes", "log.retention.ms", time.Minute},
	{"log.retention.hours", "log.retention.ms", time.Hour},
	{"log.segment.ms", "log.roll.ms", time.Millisecond},
	{"log.roll.hours", "log.roll.ms", time.Hour},
}

// BrokerNames lists the broker settings that have a meaning here.
func BrokerNames() []string {
	names := slices.Concat(placeNames, accessSecrets, namesOf(tlsSettings))
	for _, s := range brokerSettings {
		names = append(names, s.name)
	}
	for _, s := range topicSettings {
		if s.brokerName != "" {
			names = append(names, s.brokerName)
		}
	}
	for _, s := range coarser {
		names = append(names, s.name)
	}
	return names
}

// ParseBroker checks settings and fills in the defaults. Its error names the
// setting at fault.
func ParseBroker(given map[string]string) (*Broker, error) {
	b := &Broker{given: map[string]string{}}
	if err := checkSecrets(given); err != nil {
		return nil, err
	}
	known := BrokerNames()
	for _, name := range slices.Sorted(maps.Keys(given)) {
		listener, setting := splitScoped(name)
		switch value := strings.TrimSpace(given[name]); {
		case slices.Contains(known, name):
			b.given[name] = value
		case listener != "" && slices.Contains(scopedNames, setting):
			b.given[scoped(listener, setting)] = value
		case listener != "" && isSecurity(setting) && !isForeign(setting):
			return nil, unknown(setting, scopedNames)
		case !isForeign(name) || isSlipFor(name, known):
			return nil, unknown(name, slices.Concat(known, foreignNames))
		case checkHarmless(setting, value) != nil:
			return nil, checkHarmless(setting, value)
		case isSecurity(setting):
			b.Warnings = append(b.Warnings, "security setting "+name+" has no meaning here, and is ignored")
		default:
			b.Ignored = append(b.Ignored, name)
		}
	}
	if b.given["queued.max.request.bytes"] == "-1" { // Kafka's "no limit".
		delete(b.given, "queued.max.request.bytes")
		b.Ignored = append(b.Ignored, "queued.max.request.bytes=-1")
	}
	b.layers = map[Source]map[string]string{FromStart: b.given}
	if err := errors.Join(b.parsePlace(), b.checkTLS()); err != nil {
		return nil, err
	}
	for _, s := range coarser {
		text, set := b.given[s.name]
		if !set {
			continue
		}
		value, err := wholeNumber(text, -1, math.MaxInt64/s.unit.Milliseconds())
		if err != nil {
			return nil, b.mistake(s.name, err)
		}
		if _, finer := b.given[s.inMillis]; !finer {
			b.given[s.inMillis] = strconv.FormatInt(max(value*s.unit.Milliseconds(), -1), 10)
		}
	}
	for _, s := range brokerSettings {
		if err := s.apply(b, s.name, b.text(s.name, s.fallback)); err != nil {
			return nil, err
		}
	}
	for _, s := range topicSettings {
		if err := s.apply(&b.topicDefaults, s.brokerName, b.text(s.brokerName, s.fallback)); err != nil {
			return nil, err
		}
	}
	if err := b.parseAccess(); err != nil {
		return nil, err
	}
	return b, nil
}

func (b *Broker) text(name, fallback string) string {
	if text, set := b.given[name]; set {
		return text
	}
	return fallback
}
