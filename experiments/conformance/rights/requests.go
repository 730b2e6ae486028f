package rights

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch/batchtest"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

func (s Scene) partition() rawclient.Partition { return rawclient.Partition{Topic: s.Topic} }

func createTopic(name string) *kmsg.CreateTopicsRequest {
	request := rawclient.CreateTopic(name, 2, nil)
	request.TimeoutMillis = long
	return request
}

func (s Scene) describeConfigs(kind kmsg.ConfigResourceType, name string) *kmsg.DescribeConfigsRequest {
	return &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kind, ResourceName: name, ConfigNames: []string{"retention.ms", "consumer.session.timeout.ms", "log.retention.bytes"},
	}}}
}

func alterConfig(kind kmsg.ConfigResourceType, name, setting, value string) *kmsg.IncrementalAlterConfigsRequest {
	return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kind, ResourceName: name, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: setting, Value: &value}},
	}}}
}

func (s Scene) describeProducers() *kmsg.DescribeProducersRequest {
	return &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: s.Topic, Partitions: []int32{0}}}}
}

// join is of a version in which a newcomer needs no id.
func (s Scene) join() *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Version: 3, Group: s.Group, MemberID: s.Member, SessionTimeoutMillis: long, RebalanceTimeoutMillis: long, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: (&kmsg.ConsumerMemberMetadata{Topics: []string{s.Topic}}).AppendTo(nil)}},
	}
}

func (s Scene) sync() *kmsg.SyncGroupRequest {
	return &kmsg.SyncGroupRequest{
		Version: 5, Group: s.Group, MemberID: s.Member, Generation: 1, ProtocolType: new("consumer"), Protocol: new("range"),
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: s.Member, MemberAssignment: []byte("all")}},
	}
}

func (s Scene) enter(group string) *kmsg.ConsumerGroupHeartbeatRequest {
	return &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: group, MemberID: "member", RebalanceTimeoutMillis: long,
		SubscribedTopicNames: []string{s.Topic}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
}

func (s Scene) commit(offset int64) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{
		Version: 8, Group: s.Idle, Generation: -1, RetentionTimeMillis: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: s.Topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}}}},
	}
}

// offsets asks for all of the idle group's, and shows those that a transaction holds.
func (s Scene) offsets() *kmsg.OffsetFetchRequest {
	return &kmsg.OffsetFetchRequest{Version: 8, Group: s.Idle, Groups: []kmsg.OffsetFetchRequestGroup{{Group: s.Idle, MemberEpoch: -1}}, RequireStable: true}
}

func initialise(id *string) *kmsg.InitProducerIDRequest {
	request := rawclient.InitProducerID()
	request.TransactionalID, request.TransactionTimeoutMillis = id, long
	return request
}

func (s Scene) addPartition(index int32) *kmsg.AddPartitionsToTxnRequest {
	return &kmsg.AddPartitionsToTxnRequest{
		Version: 3, TransactionalID: s.Transaction, ProducerID: s.ProducerID, Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: s.Topic, Partitions: []int32{index}}},
	}
}

func (s Scene) addGroup() *kmsg.AddOffsetsToTxnRequest {
	return &kmsg.AddOffsetsToTxnRequest{Version: 3, TransactionalID: s.Transaction, ProducerID: s.ProducerID, Group: s.Idle}
}

func (s Scene) write(sequence int32) *kmsg.ProduceRequest {
	const transactional = 0x10
	b := batchtest.New(began, []byte("in a transaction"))
	b.Attributes, b.ProducerID, b.ProducerEpoch, b.FirstSequence = transactional, s.ProducerID, 0, sequence
	request := s.partition().Produce(rawclient.AcksAll, batchtest.Encode(b))
	request.TransactionID = &s.Transaction
	return request
}

// credential is one that no password fits, which spares the hashing.
func (s Scene) credential(mechanism int8, size int) kmsg.AlterUserSCRAMCredentialsRequestUpsertion {
	return kmsg.AlterUserSCRAMCredentialsRequestUpsertion{Name: s.User, Mechanism: mechanism, Iterations: 4096, Salt: []byte("salt"), SaltedPassword: bytes.Repeat([]byte{1}, size)}
}
