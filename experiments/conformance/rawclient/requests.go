package rawclient

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The special timestamps of ListOffsets.
const (
	Latest       = -1
	Earliest     = -2
	MaxTimestamp = -3
)

// AcksAll is acks=all on the wire.
const AcksAll = -1

// Partition names one partition. Requests for it use the newest versions that
// name topics, unless the caller changes them.
type Partition struct {
	Topic string
	Index int32
}

// Produce asks to append an encoded batch.
func (p Partition) Produce(acks int16, batch []byte) *kmsg.ProduceRequest {
	request := kmsg.NewPtrProduceRequest()
	request.Version, request.Acks, request.TimeoutMillis = 11, acks, int32(Patience.Milliseconds())
	request.Topics = []kmsg.ProduceRequestTopic{{
		Topic: p.Topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: p.Index, Records: batch}},
	}}
	return request
}

// Fetch asks for what is there from an offset, without waiting.
func (p Partition) Fetch(offset int64) *kmsg.FetchRequest {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = p.Index, offset, 8<<20
	request := kmsg.NewPtrFetchRequest()
	request.Version = 12
	request.Topics = []kmsg.FetchRequestTopic{{Topic: p.Topic, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	return request
}

// ListOffsets asks for the first offset at or after a timestamp.
func (p Partition) ListOffsets(timestamp int64) *kmsg.ListOffsetsRequest {
	partition := kmsg.NewListOffsetsRequestTopicPartition()
	partition.Partition, partition.Timestamp = p.Index, timestamp
	request := kmsg.NewPtrListOffsetsRequest()
	request.Version, request.ReplicaID = 7, -1
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: p.Topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{partition}}}
	return request
}

// EpochEnd asks where a leader epoch ends.
func (p Partition) EpochEnd(epoch int32) *kmsg.OffsetForLeaderEpochRequest {
	partition := kmsg.NewOffsetForLeaderEpochRequestTopicPartition()
	partition.Partition, partition.LeaderEpoch = p.Index, epoch
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.Version, request.ReplicaID = 4, -1
	request.Topics = []kmsg.OffsetForLeaderEpochRequestTopic{{Topic: p.Topic, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{partition}}}
	return request
}

// Metadata asks about the named topics, or about all if there are none. It creates none.
func Metadata(topics ...string) *kmsg.MetadataRequest {
	request := kmsg.NewPtrMetadataRequest()
	request.Version = 12
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	return request
}

// CreateTopic asks for a topic with one replica.
func CreateTopic(name string, partitions int32, settings map[string]string) *kmsg.CreateTopicsRequest {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: 1}
	for name, value := range settings {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Version, request.Topics = 7, []kmsg.CreateTopicsRequestTopic{topic}
	return request
}

// DeleteTopic asks to delete a topic by name, in any version.
func DeleteTopic(name string) *kmsg.DeleteTopicsRequest {
	request := kmsg.NewPtrDeleteTopicsRequest()
	request.Version, request.TopicNames, request.Topics = 6, []string{name}, []kmsg.DeleteTopicsRequestTopic{{Topic: &name}}
	return request
}

// InitProducerID asks for an idempotent producer's id.
func InitProducerID() *kmsg.InitProducerIDRequest {
	request := kmsg.NewPtrInitProducerIDRequest()
	request.Version = 4
	return request
}
