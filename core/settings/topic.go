package settings

import (
	"errors"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Topic is a topic's settings with every default applied.
type Topic struct {
	SegmentBytes, SegmentMillis     int64
	RetentionBytes, RetentionMillis int64
	// Delete and Compact are the parts of cleanup.policy.
	Delete, Compact bool

	DeleteRetentionMillis                          int64
	MinCompactionLagMillis, MaxCompactionLagMillis int64
	MinDirtyRatio                                  float64

	MaxMessageBytes                       int
	LogAppendTime                         bool
	TimestampBeforeMax, TimestampAfterMax int64

	MinInSyncReplicas int
	UncleanRecovery   bool

	writeCaching  bool
	FlushMessages int64
	FlushInterval time.Duration
}

// WriteCaching tells whether acks=all is answered before the flush.
func (t *Topic) WriteCaching() bool { return t.writeCaching && t.FlushMessages != 1 }

// topicSetting is a topic's setting and the broker's that gives its default.
type topicSetting struct {
	setting[Topic]
	brokerName string
}

const unlimited = "9223372036854775807"

func row(name, brokerName, fallback string, parse parser[Topic]) topicSetting {
	return topicSetting{setting[Topic]{name, fallback, parse}, brokerName}
}

func checkedNumber(least, most int64) parser[Topic] { return number[Topic, int64](least, most, nil) }

var effectiveTopicSettings = []topicSetting{
	row("cleanup.policy", "log.cleanup.policy", "delete", parseCleanupPolicy),
	row("delete.retention.ms", "log.cleaner.delete.retention.ms", "86400000", number(0, math.MaxInt64, func(t *Topic) *int64 { return &t.DeleteRetentionMillis })),
	row("flush.messages", "log.flush.interval.messages", unlimited, number(1, math.MaxInt64, func(t *Topic) *int64 { return &t.FlushMessages })),
	row("flush.ms", "log.flush.interval.ms", unlimited, millis(0, func(t *Topic) *time.Duration { return &t.FlushInterval })),
	row("max.compaction.lag.ms", "log.cleaner.max.compaction.lag.ms", unlimited, number(1, math.MaxInt64, func(t *Topic) *int64 { return &t.MaxCompactionLagMillis })),
	row("max.message.bytes", "message.max.bytes", "1048588", number(0, math.MaxInt32, func(t *Topic) *int { return &t.MaxMessageBytes })),
	row("message.timestamp.after.max.ms", "log.message.timestamp.after.max.ms", "3600000", number(0, math.MaxInt64, func(t *Topic) *int64 { return &t.TimestampAfterMax })),
	row("message.timestamp.before.max.ms", "log.message.timestamp.before.max.ms", unlimited, number(0, math.MaxInt64, func(t *Topic) *int64 { return &t.TimestampBeforeMax })),
	row("message.timestamp.type", "log.message.timestamp.type", "CreateTime", choice(func(t *Topic, v string) { t.LogAppendTime = v == "LogAppendTime" }, "CreateTime", "LogAppendTime")),
	row("min.cleanable.dirty.ratio", "log.cleaner.min.cleanable.ratio", "0.5", parseDirtyRatio),
	row("min.compaction.lag.ms", "log.cleaner.min.compaction.lag.ms", "0", number(0, math.MaxInt64, func(t *Topic) *int64 { return &t.MinCompactionLagMillis })),
	row("min.insync.replicas", "min.insync.replicas", "1", number(1, math.MaxInt32, func(t *Topic) *int { return &t.MinInSyncReplicas })),
	row("retention.bytes", "log.retention.bytes", "-1", parseRetentionBytes),
	row("retention.ms", "log.retention.ms", "604800000", number(-1, math.MaxInt64, func(t *Topic) *int64 { return &t.RetentionMillis })),
	row("segment.bytes", "log.segment.bytes", "1073741824", number(1024, math.MaxInt32, func(t *Topic) *int64 { return &t.SegmentBytes })),
	row("segment.ms", "log.roll.ms", "604800000", number(1, math.MaxInt64, func(t *Topic) *int64 { return &t.SegmentMillis })),
	row("unclean.leader.election.enable", "unclean.leader.election.enable", "false", flag(func(t *Topic) *bool { return &t.UncleanRecovery })),
	row("write.caching", "write.caching", "false", flag(func(t *Topic) *bool { return &t.writeCaching })),
}

// Kafka's other topic settings are checked and kept, and have no effect.
var inertTopicSettings = []topicSetting{
	row("compression.gzip.level", "compression.gzip.level", "-1", checkGzipLevel),
	row("compression.lz4.level", "compression.lz4.level", "9", checkedNumber(1, 17)),
	row("compression.type", "compression.type", "producer", choice[Topic](nil, "producer", "uncompressed", "gzip", "snappy", "lz4", "zstd")),
	row("compression.zstd.level", "compression.zstd.level", "3", checkedNumber(-131072, 22)),
	row("errors.deadletterqueue.group.enable", "", "false", flag[Topic](nil)),
	row("file.delete.delay.ms", "log.segment.delete.delay.ms", "60000", checkedNumber(0, math.MaxInt64)),
	row("follower.replication.throttled.replicas", "", "", checkReplicas),
	row("index.interval.bytes", "log.index.interval.bytes", "4096", checkedNumber(0, math.MaxInt32)),
	row("leader.replication.throttled.replicas", "", "", checkReplicas),
	row("local.retention.bytes", "log.local.retention.bytes", "-2", checkedNumber(-2, math.MaxInt64)),
	row("local.retention.ms", "log.local.retention.ms", "-2", checkedNumber(-2, math.MaxInt64)),
	row("max.decompressed.message.bytes", "max.decompressed.message.bytes", "2147483639", checkedNumber(1, 2147483639)),
	row("message.downconversion.enable", "log.message.downconversion.enable", "true", flag[Topic](nil)),
	row("message.format.version", "log.message.format.version", "3.0-IV1", anyText[Topic](nil)),
	row("message.timestamp.difference.max.ms", "log.message.timestamp.difference.max.ms", unlimited, checkedNumber(0, math.MaxInt64)),
	row("preallocate", "log.preallocate", "false", flag[Topic](nil)),
	row("remote.copy.lag.bytes", "log.remote.copy.lag.bytes", "-1", checkedNumber(-1, math.MaxInt64)),
	row("remote.copy.lag.ms", "log.remote.copy.lag.ms", "0", checkedNumber(-1, math.MaxInt64)),
	row("remote.log.copy.disable", "", "false", flag[Topic](nil)),
	row("remote.log.delete.on.disable", "", "false", flag[Topic](nil)),
	row("remote.storage.enable", "", "false", checkOff),
	row("segment.index.bytes", "log.index.size.max.bytes", "10485760", checkedNumber(4, math.MaxInt32)),
	row("segment.jitter.ms", "log.roll.jitter.ms", "0", checkedNumber(0, math.MaxInt64)),
}

var topicSettings = slices.Concat(effectiveTopicSettings, inertTopicSettings)

func parseCleanupPolicy(t *Topic, text string) error {
	t.Delete, t.Compact = false, false
	if text == "" {
		return nil
	}
	for policy := range strings.SplitSeq(text, ",") {
		if policy = strings.TrimSpace(policy); policy != "delete" && policy != "compact" {
			return errors.New("delete, compact or both")
		}
		t.Delete, t.Compact = t.Delete || policy == "delete", t.Compact || policy == "compact"
	}
	return nil
}

// parseRetentionBytes takes any negative number for no limit.
func parseRetentionBytes(t *Topic, text string) error {
	bytes, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return errors.New("a whole number of at least -1")
	}
	t.RetentionBytes = max(bytes, -1)
	return nil
}

func checkGzipLevel(_ *Topic, text string) error {
	if level, err := wholeNumber(text, -1, 9); err != nil || level == 0 {
		return errors.New("a whole number from 1 to 9, or -1")
	}
	return nil
}

var replicaList = regexp.MustCompile(`^(\*|(\d+:\d+)?(\s*,\s*(\d+:\d+)?)*)$`)

func checkReplicas(_ *Topic, text string) error {
	if !replicaList.MatchString(text) {
		return errors.New("* or a list of PARTITION:BROKER")
	}
	return nil
}

func checkOff(_ *Topic, text string) error {
	if !strings.EqualFold(text, "false") {
		return errors.New("false")
	}
	return nil
}

func parseDirtyRatio(t *Topic, text string) error {
	if ratio, err := strconv.ParseFloat(text, 64); err == nil && ratio >= 0 && ratio <= 1 {
		t.MinDirtyRatio = ratio
		return nil
	}
	return errors.New("a number from 0 to 1")
}

// Topic applies a topic's own settings over the broker's defaults.
func (b *Broker) Topic(own map[string]string) (*Topic, error) {
	topic := b.topicDefaults
	for _, name := range slices.Sorted(maps.Keys(own)) {
		i := slices.IndexFunc(topicSettings, func(s topicSetting) bool { return s.name == name })
		if i < 0 {
			var known []string
			for _, s := range topicSettings {
				known = append(known, s.name)
			}
			return nil, unknown(name, known)
		}
		if err := topicSettings[i].apply(&topic, name, own[name]); err != nil {
			return nil, err
		}
	}
	return &topic, nil
}
