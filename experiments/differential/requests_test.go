package differential

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch/batchtest"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

const (
	// patience is the timeout in requests, in milliseconds.
	patience = 30_000
	// oldestProduce is the first version that either broker serves. Both advertise older ones.
	oldestProduce = 3
	offsetsTopic  = "__consumer_offsets"
)

func at[R kmsg.Request](version int16, request R) R {
	request.SetVersion(version)
	return request
}

func with[T any](value T, change func(T)) T {
	change(value)
	return value
}

func part(topic string, index int32) rawclient.Partition {
	return rawclient.Partition{Topic: topic, Index: index}
}

func apiVersions() *kmsg.ApiVersionsRequest {
	return with(kmsg.NewPtrApiVersionsRequest(), func(r *kmsg.ApiVersionsRequest) {
		r.ClientSoftwareName, r.ClientSoftwareVersion = "differential", "1.0"
	})
}

// createTopic takes settings as names and values in turn.
func createTopic(name string, partitions int32, settings ...string) *kmsg.CreateTopicsRequest {
	request := rawclient.CreateTopic(name, partitions, nil)
	request.TimeoutMillis = patience
	for i := 0; i < len(settings); i += 2 {
		request.Topics[0].Configs = append(request.Topics[0].Configs, kmsg.CreateTopicsRequestTopicConfig{Name: settings[i], Value: &settings[i+1]})
	}
	return request
}

// topic creates a topic, waits until it is served, and returns its whole name.
func (c *client) topic(short string, partitions int32, settings ...string) string {
	name := c.name(short)
	if code := as[*kmsg.CreateTopicsResponse](c.exchange(createTopic(name, partitions, settings...))).Topics[0].ErrorCode; code != 0 {
		failf("creating %s gave error %d", name, code)
	}
	for index := range partitions {
		await("a leader", func() bool {
			return !c.lags || as[*kmsg.ListOffsetsResponse](c.exchange(part(name, index).ListOffsets(rawclient.Latest))).Topics[0].Partitions[0].ErrorCode == 0
		})
	}
	return name
}

func (c *client) topicID(topic string) [16]byte {
	return as[*kmsg.MetadataResponse](c.do(rawclient.Metadata(topic))).Topics[0].TopicID
}

// batchOf has records whose timestamps count up from began+after.
func batchOf(after int64, values ...string) kmsg.RecordBatch {
	encoded := make([][]byte, len(values))
	for i, value := range values {
		encoded[i] = []byte(value)
	}
	return batchtest.New(began+after, encoded...)
}

func produce(topic string, index int32, b kmsg.RecordBatch) *kmsg.ProduceRequest {
	return part(topic, index).Produce(rawclient.AcksAll, batchtest.Encode(b))
}

// filled creates topic "t", of two partitions. The first holds offsets 0 to 4 in three batches.
func (c *client) filled() string {
	topic := c.topic("t", 2)
	for _, b := range []kmsg.RecordBatch{batchOf(0, "a", "b"), batchOf(20, "c", "d"), batchOf(10, "e")} {
		c.do(produce(topic, 0, b))
	}
	return topic
}

type edit = kmsg.IncrementalAlterConfigsRequestResourceConfig

func set(name, value string) edit { return edit{Name: name, Value: &value} }

func alter(kind kmsg.ConfigResourceType, name string, edits ...edit) *kmsg.IncrementalAlterConfigsRequest {
	return &kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: kind, ResourceName: name, Configs: edits}}}
}

func alterTopic(topic string, edits ...edit) *kmsg.IncrementalAlterConfigsRequest {
	return alter(kmsg.ConfigResourceTypeTopic, topic, edits...)
}

func describe(kind kmsg.ConfigResourceType, name string, settings ...string) *kmsg.DescribeConfigsRequest {
	return &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name, ConfigNames: settings}}}
}

func describeTopic(topic string, settings ...string) *kmsg.DescribeConfigsRequest {
	return describe(kmsg.ConfigResourceTypeTopic, topic, settings...)
}

func deleteRecords(topic string, offset int64) *kmsg.DeleteRecordsRequest {
	return &kmsg.DeleteRecordsRequest{Version: 2, TimeoutMillis: patience, Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: offset}}},
	}}
}
