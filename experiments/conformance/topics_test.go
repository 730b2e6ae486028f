package conformance

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

func (c client) autoCreate(version int16, name string) kmsg.MetadataResponseTopic {
	c.t.Helper()
	request := at(version, rawclient.Metadata(name))
	request.AllowAutoTopicCreation = true
	return call[*kmsg.MetadataResponse](c, request).Topics[0]
}

func TestMetadataCreatesATopicOnlyIfBothSidesAllow(t *testing.T) {
	t.Parallel()
	c := start(t, settings{"num.partitions": "3"}).connect(t)
	wantCode(t, "without the request's consent", c.describe("unasked").ErrorCode, kerr.UnknownTopicOrPartition)
	// Before version 4 a request has no say.
	for name, version := range map[string]int16{"old": 3, "new": 12} {
		c.autoCreate(version, name)
		eventually(t, "the topic exists", func() bool { return len(c.describe(name).Partitions) == 3 })
	}
	equal(t, "topics", len(call[*kmsg.MetadataResponse](c, rawclient.Metadata()).Topics), 2)

	c = start(t, settings{"auto.create.topics.enable": "false"}).connect(t)
	for _, version := range []int16{3, 12} {
		wantCode(t, "without the broker's consent", c.autoCreate(version, "refused").ErrorCode, kerr.UnknownTopicOrPartition)
	}
	equal(t, "topics", len(call[*kmsg.MetadataResponse](c, rawclient.Metadata()).Topics), 0)
}

func TestMetadataTellsAllTopicsFromNone(t *testing.T) {
	_, c := connectToNew(t)
	c.newTopic(1, nil)
	empty := rawclient.Metadata()
	empty.Topics = []kmsg.MetadataRequestTopic{}
	equal(t, "an empty list means all in v0", len(call[*kmsg.MetadataResponse](c, at(0, empty)).Topics) > 0, true)
	equal(t, "an empty list means none in v1", len(call[*kmsg.MetadataResponse](c, at(1, empty)).Topics), 0)
	equal(t, "null means all", len(call[*kmsg.MetadataResponse](c, at(1, rawclient.Metadata())).Topics) > 0, true)
}

func TestMetadataAnswersARepeatedTopicOnce(t *testing.T) {
	_, c := connectToNew(t)
	name := c.newTopic(1, nil).Topic
	equal(t, "topics", len(call[*kmsg.MetadataResponse](c, rawclient.Metadata(name, name, name)).Topics), 1)
}

func TestTopicsAreFoundAndDeletedByID(t *testing.T) {
	_, c := connectToNew(t)
	name := c.newTopic(1, nil).Topic
	lookUp, remove := rawclient.Metadata(), rawclient.DeleteTopic("")
	lookUp.Topics = []kmsg.MetadataRequestTopic{{TopicID: c.describe(name).TopicID}}
	remove.Topics = []kmsg.DeleteTopicsRequestTopic{{TopicID: c.describe(name).TopicID}}
	equal(t, "name", call[*kmsg.MetadataResponse](c, lookUp).Topics[0].Topic, &name)
	wantCode(t, "deleting", call[*kmsg.DeleteTopicsResponse](c, remove).Topics[0].ErrorCode, nil)
	settle(t, func() bool { return c.describe(name).ErrorCode != 0 })
	wantCode(t, "looking again", call[*kmsg.MetadataResponse](c, lookUp).Topics[0].ErrorCode, kerr.UnknownTopicID)
	wantCode(t, "deleting again", call[*kmsg.DeleteTopicsResponse](c, remove).Topics[0].ErrorCode, kerr.UnknownTopicID)
}

func TestNewTopicTakesWritesAtOnce(t *testing.T) {
	t.Parallel()
	c := start(t, settings{"num.partitions": "8"}).connect(t)
	request := at(4, rawclient.CreateTopic("defaults", -1, nil))
	request.Topics[0].ReplicationFactor = -1
	wantCode(t, "CreateTopics", c.createTopics(request).ErrorCode, nil)
	for i := range int32(8) {
		equal(t, "first offset", c.append(partition{Topic: "defaults", Index: 7 - i}, batchOf("a")), 0)
	}
	equal(t, "partitions", len(c.describe("defaults").Partitions), 8)
}

func TestCreateTopicsRefusals(t *testing.T) {
	type topic = kmsg.CreateTopicsRequestTopic
	_, c := connectToNew(t)
	setting := func(name, value string) func(*topic) {
		return func(t *topic) { t.Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: name, Value: &value}} }
	}
	assignment := func(partitions int32, replica int32) func(*topic) {
		return func(t *topic) {
			t.NumPartitions, t.ReplicationFactor = partitions, -1
			t.ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{replica}}}
		}
	}
	for name, refusal := range map[string]struct {
		edit func(*topic)
		want *kerr.Error
	}{
		"no partitions":        {func(t *topic) { t.NumPartitions = 0 }, kerr.InvalidPartitions},
		"-2 partitions":        {func(t *topic) { t.NumPartitions = -2 }, kerr.InvalidPartitions},
		"no replicas":          {func(t *topic) { t.ReplicationFactor = 0 }, kerr.InvalidReplicationFactor},
		"too many replicas":    {func(t *topic) { t.ReplicationFactor = 2 }, kerr.InvalidReplicationFactor},
		"unknown setting":      {setting("retention.mss", "1"), kerr.InvalidConfig},
		"bad number":           {setting("retention.ms", "soon"), kerr.InvalidConfig},
		"bad choice":           {setting("cleanup.policy", "shred"), kerr.InvalidConfig},
		"tiny segments":        {setting("segment.bytes", "10"), kerr.InvalidConfig},
		"null setting":         {func(t *topic) { t.Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: "retention.ms"}} }, kerr.InvalidConfig},
		"unknown broker":       {assignment(-1, 77), kerr.InvalidReplicaAssignment},
		"count and assignment": {assignment(1, 1), kerr.InvalidRequest},
	} {
		request := rawclient.CreateTopic(newName(), 1, nil)
		refusal.edit(&request.Topics[0])
		result := c.createTopics(request)
		wantCode(t, name, result.ErrorCode, refusal.want)
		equal(t, name+" is explained", result.ErrorMessage != nil && *result.ErrorMessage != "", true)
		wantCode(t, name+" created nothing", c.describe(result.Topic).ErrorCode, kerr.UnknownTopicOrPartition)
	}

	wantCode(t, "an existing topic", c.createTopics(rawclient.CreateTopic(c.newTopic(1, nil).Topic, 1, nil)).ErrorCode, kerr.TopicAlreadyExists)
	twice := rawclient.CreateTopic(newName(), 1, nil)
	twice.Topics = append(twice.Topics, twice.Topics[0])
	wantCode(t, "one name twice", c.createTopics(twice).ErrorCode, kerr.InvalidRequest)
	if c.createTopics(rawclient.CreateTopic(newName(), math.MaxInt32, nil)).ErrorCode == 0 {
		t.Error("two billion partitions were accepted")
	}
}

func TestValidateOnlyCreatesNothing(t *testing.T) {
	_, c := connectToNew(t)
	request := rawclient.CreateTopic(newName(), 1, nil)
	request.ValidateOnly = true
	wantCode(t, "validating", c.createTopics(request).ErrorCode, nil)
	wantCode(t, "looking", c.describe(request.Topics[0].Topic).ErrorCode, kerr.UnknownTopicOrPartition)
	request.Topics[0].Topic = c.newTopic(1, nil).Topic
	wantCode(t, "validating an existing topic", c.createTopics(request).ErrorCode, kerr.TopicAlreadyExists)
}

func TestEverySettingThatKafkaNamesIsAccepted(t *testing.T) {
	_, c := connectToNew(t)
	own := settings{}
	for setting := range strings.FieldsSeq(`cleanup.policy=compact,delete compression.gzip.level=5 compression.lz4.level=5
		compression.type=producer compression.zstd.level=5 delete.retention.ms=1 file.delete.delay.ms=1 flush.messages=9
		flush.ms=9 follower.replication.throttled.replicas=* index.interval.bytes=1 leader.replication.throttled.replicas=0:1
		local.retention.bytes=-2 local.retention.ms=-2 max.compaction.lag.ms=99 max.message.bytes=999
		message.timestamp.after.max.ms=1 message.timestamp.before.max.ms=1 message.timestamp.type=LogAppendTime
		min.cleanable.dirty.ratio=0.1 min.compaction.lag.ms=1 min.insync.replicas=1 preallocate=false
		remote.log.copy.disable=false remote.log.delete.on.disable=false remote.storage.enable=false retention.bytes=-1
		retention.ms=-1 segment.bytes=1048576 segment.index.bytes=4096 segment.jitter.ms=1 segment.ms=99
		unclean.leader.election.enable=false`) {
		name, value, _ := strings.Cut(setting, "=")
		own[name] = value
	}
	wantCode(t, "CreateTopics", c.createTopics(rawclient.CreateTopic(newName(), 1, own)).ErrorCode, nil)
}

func TestTopicNamesCannotEscapeTheDataFolder(t *testing.T) {
	t.Parallel()
	outer := t.TempDir()
	c := startOn(t, disk.OS{}, configFor(filepath.Join(outer, "data"), nil)).connect(t)
	for _, name := range []string{"", ".", "..", "../out", "a/../../out", outer + "/out", "a/b", `a\b`, "a\x00b", "a b", "é", strings.Repeat("x", 250)} {
		wantCode(t, "creating "+name, c.createTopics(rawclient.CreateTopic(name, 1, nil)).ErrorCode, kerr.InvalidTopicException)
		wantCode(t, "auto-creating "+name, c.autoCreate(12, name).ErrorCode, kerr.InvalidTopicException)
		wantCode(t, "deleting "+name, call[*kmsg.DeleteTopicsResponse](c, rawclient.DeleteTopic(name)).Topics[0].ErrorCode, kerr.UnknownTopicOrPartition)
	}
	entries, err := os.ReadDir(outer)
	check(t, err)
	equal(t, "entries beside the data folder", len(entries), 1)

	for _, name := range []string{"raft", "...", "-", "a-0", "a", strings.Repeat("x", 249)} {
		p := c.namedTopic(name, 1, nil)
		c.append(p, batchOf(name))
		c.wantValues(p, name)
	}
}

func TestDeletedTopicIsGoneAndItsNameStartsAfresh(t *testing.T) {
	b, c := connectToNew(t)
	p := c.newTopic(2, nil)
	c.append(p, batchOf("old"))
	oldID := c.describe(p.Topic).TopicID
	wantCode(t, "deleting", call[*kmsg.DeleteTopicsResponse](c, rawclient.DeleteTopic(p.Topic)).Topics[0].ErrorCode, nil)
	settle(t, func() bool { return c.fetch(p.Fetch(0)).ErrorCode == kerr.UnknownTopicOrPartition.Code })
	wantCode(t, "producing", c.produce(p.Produce(acksAll, batchOf("late"))).ErrorCode, kerr.UnknownTopicOrPartition)
	wantCode(t, "fetching", c.fetch(p.Fetch(0)).ErrorCode, kerr.UnknownTopicOrPartition)

	c.namedTopic(p.Topic, 1, nil)
	equal(t, "first offset", c.append(p, batchOf("new")), 0)
	c.wantValues(p, "new")
	byOldID := at(13, p.Fetch(0))
	byOldID.Topics[0].TopicID = oldID
	wantCode(t, "fetching by the old id", c.fetch(byOldID).ErrorCode, kerr.UnknownTopicID)
	if foreignBroker == "" {
		eventually(t, "the old folder is removed", func() bool {
			_, err := os.Stat(filepath.Join(b.config.DataDir, p.Topic+"-1"))
			return errors.Is(err, fs.ErrNotExist)
		})
	}
}

func TestDeletionCanBeDisabled(t *testing.T) {
	t.Parallel()
	c := start(t, settings{"delete.topic.enable": "false"}).connect(t)
	name := c.newTopic(1, nil).Topic
	wantCode(t, "deleting", call[*kmsg.DeleteTopicsResponse](c, rawclient.DeleteTopic(name)).Topics[0].ErrorCode, kerr.TopicDeletionDisabled)
	wantCode(t, "looking", c.describe(name).ErrorCode, nil)
}
