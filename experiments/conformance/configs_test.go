package conformance

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/disk/simdisk"
)

func (c client) setting(version int16, topic, name string) string {
	return *call[*kmsg.DescribeConfigsResponse](c, &kmsg.DescribeConfigsRequest{Version: version, Resources: []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, ConfigNames: []string{name},
	}}}).Resources[0].Configs[0].Value
}

func (c client) wantSetting(topic, name, want string) {
	c.t.Helper()
	settle(c.t, func() bool { return c.setting(4, topic, name) == want })
	equal(c.t, name, c.setting(4, topic, name), want)
}

// alter changes a topic's setting or, with no topic, that of every broker.
func (c client) alter(version int16, topic string, op kmsg.IncrementalAlterConfigOp, name, value string) int16 {
	resource := kmsg.IncrementalAlterConfigsRequestResource{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Op: op, Value: &value}},
	}
	if topic == "" {
		resource.ResourceType = kmsg.ConfigResourceTypeBroker
	}
	request := &kmsg.IncrementalAlterConfigsRequest{Version: version, Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}}
	return call[*kmsg.IncrementalAlterConfigsResponse](c, request).Resources[0].ErrorCode
}

func (c client) deleteRecords(version int16, p partition, before int64) kmsg.DeleteRecordsResponseTopicPartition {
	return call[*kmsg.DeleteRecordsResponse](c, &kmsg.DeleteRecordsRequest{Version: version, TimeoutMillis: 30_000, Topics: []kmsg.DeleteRecordsRequestTopic{{
		Topic: p.Topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: p.Index, Offset: before}},
	}}}).Topics[0].Partitions[0]
}

func exerciseDescribeConfigs(c client, _ partition, version int16) {
	topic := c.newTopic(1, settings{"retention.ms": "123456789"}).Topic
	equal(c.t, "settings", []string{c.setting(version, topic, "retention.ms"), c.setting(version, topic, "cleanup.policy")}, []string{"123456789", "delete"})
}

func exerciseAlterConfigs(c client, _ partition, version int16) {
	topic := c.newTopic(1, settings{"retention.bytes": "5000000"}).Topic
	wantCode(c.t, "AlterConfigs", call[*kmsg.AlterConfigsResponse](c, &kmsg.AlterConfigsRequest{Version: version, Resources: []kmsg.AlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "retention.ms", Value: new("777777")}},
	}}}).Resources[0].ErrorCode, nil)
	c.wantSetting(topic, "retention.ms", "777777")
	c.wantSetting(topic, "retention.bytes", "-1")
}

func exerciseIncrementalAlterConfigs(c client, _ partition, version int16) {
	topic := c.newTopic(1, settings{"retention.bytes": "5000000"}).Topic
	wantCode(c.t, "appending", c.alter(version, topic, kmsg.IncrementalAlterConfigOpAppend, "cleanup.policy", "compact"), nil)
	wantCode(c.t, "a bad value", c.alter(version, topic, kmsg.IncrementalAlterConfigOpSet, "retention.ms", "soon"), kerr.InvalidConfig)
	c.wantSetting(topic, "cleanup.policy", "delete,compact")
	c.wantSetting(topic, "retention.bytes", "5000000")
}

func exerciseDeleteRecords(c client, _ partition, version int16) {
	p := c.newTopic(1, nil)
	c.append(p, batchOf("a", "b", "c"))
	wantCode(c.t, "past the end", c.deleteRecords(version, p, 4).ErrorCode, kerr.OffsetOutOfRange)
	equal(c.t, "low watermark", c.deleteRecords(version, p, 2).LowWatermark, 2)
	equal(c.t, "earliest offset, and the first by time", []int64{c.offset(p, -2), c.offset(p, 0)}, []int64{2, 2})
	wantCode(c.t, "fetching a deleted record", c.fetch(p.Fetch(1)).ErrorCode, kerr.OffsetOutOfRange)
}

func exerciseDescribeLogDirs(c client, p partition, version int16) {
	request := &kmsg.DescribeLogDirsRequest{Version: version, Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: p.Topic, Partitions: []int32{0}}}}
	equal(c.t, "size", call[*kmsg.DescribeLogDirsResponse](c, request).Dirs[0].Topics[0].Partitions[0].Size, int64(len(batchOf("a", "b"))))
}

func TestSettingsTakeEffectAtOnceAndLast(t *testing.T) {
	t.Parallel()
	millraceOnly(t)
	b := start(t, nil)
	c, large := b.connect(t), batchOf(strings.Repeat("x", 500))
	p := c.newTopic(1, nil)
	wantCode(t, "for every broker", c.alter(1, "", kmsg.IncrementalAlterConfigOpSet, "message.max.bytes", "200"), nil)
	wantCode(t, "under the brokers' limit", c.produce(p.Produce(acksAll, large)).ErrorCode, kerr.MessageTooLarge)
	wantCode(t, "for the topic", c.alter(1, p.Topic, kmsg.IncrementalAlterConfigOpSet, "max.message.bytes", "2000"), nil)
	c.append(p, large)
	c = b.restart().connect(t)
	c.append(p, large)
	wantCode(t, "deleting the topic's", c.alter(1, p.Topic, kmsg.IncrementalAlterConfigOpDelete, "max.message.bytes", ""), nil)
	wantCode(t, "under the brokers' limit again", c.produce(p.Produce(acksAll, large)).ErrorCode, kerr.MessageTooLarge)
	wantCode(t, "one that needs a restart", c.alter(1, "", kmsg.IncrementalAlterConfigOpSet, "queued.max.request.bytes", "100000"), kerr.InvalidRequest)
}

func TestDeletedRecordsStayDeletedAndFreeTheirSegments(t *testing.T) {
	t.Parallel()
	b := start(t, settings{"log.retention.check.interval.ms": "10"})
	c := b.connect(t)
	p := c.newTopic(1, settings{"segment.bytes": "1024"})
	for range 3 {
		c.append(p, batchOf(strings.Repeat("x", 400), strings.Repeat("y", 400)))
	}
	c.deleteRecords(2, p, 3)
	eventually(t, "the first segment goes", func() bool { return b.hasSegments(p, 2, 4) })
	equal(t, "earliest offset after a restart", b.restart().connect(t).offset(p, -2), 3)
}

func TestDeleteRecordsWaitsUntilTheNewStartIsDurable(t *testing.T) {
	t.Parallel()
	b, d := startSimulated(t, nil)
	c := b.connect(t)
	p := c.newTopic(1, settings{"write.caching": "true"})
	gate := hold(t, d, onSegments(p, simdisk.Flush))
	c.append(p, batchOf("a", "b"))
	request := &kmsg.DeleteRecordsRequest{Version: 2, TimeoutMillis: 100, Topics: []kmsg.DeleteRecordsRequestTopic{{
		Topic: p.Topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 2}},
	}}}
	wantCode(t, "before the flush", call[*kmsg.DeleteRecordsResponse](c, request).Topics[0].Partitions[0].ErrorCode, kerr.RequestTimedOut)
	equal(t, "earliest offset", c.offset(p, -2), 0)
	gate.Open()
	equal(t, "low watermark after the flush", c.deleteRecords(2, p, 2).LowWatermark, 2)
}

func TestAFetchSessionTellsOnlyOfChanges(t *testing.T) {
	_, c := connectToNew(t)
	quiet := c.newTopic(2, nil)
	busy := partition{Topic: quiet.Topic, Index: 1}
	full := at(12, withSecondPartition(quiet.Fetch(0)))
	full.SessionEpoch = 0
	opened := call[*kmsg.FetchResponse](c, full)
	equal(t, "partitions in the full response", len(opened.Topics[0].Partitions), 2)

	next := *full
	next.Topics, next.SessionID, next.SessionEpoch = nil, opened.SessionID, 1
	equal(t, "topics when nothing has changed", len(call[*kmsg.FetchResponse](c, &next).Topics), 0)
	wantCode(t, "the same epoch again", call[*kmsg.FetchResponse](c, &next).ErrorCode, kerr.InvalidFetchSessionEpoch)
	c.append(busy, batchOf("a"))
	next.SessionEpoch++
	changed := call[*kmsg.FetchResponse](c, &next).Topics[0].Partitions
	equal(t, "count, partition and size of the changes", []int{len(changed), int(changed[0].Partition), len(changed[0].RecordBatches)}, []int{1, 1, len(batchOf("a"))})
	next.SessionEpoch++
	next.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: busy.Topic, Partitions: []int32{1}}}
	equal(t, "topics once that one is forgotten", len(call[*kmsg.FetchResponse](c, &next).Topics), 0)
}
