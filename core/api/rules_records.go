package api

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/acl"
	"github.com/millrace/millrace/core/refusal"
)

// checkTransaction is the part of Produce's rule that refuses the whole request.
func (p *production) checkTransaction() error {
	if p.call.exempt || p.transactionalID == nil || !slices.ContainsFunc(p.batches, func(b producedBatch) bool { return isTransactional(b.records) }) {
		return nil
	}
	return p.call.need(acl.Write, acl.TransactionalID, string(p.transactionalID))
}

func (c call) screenListOffsets(request *kmsg.ListOffsetsRequest, response *kmsg.ListOffsetsResponse, serve func()) {
	sift(&request.Topics, func(t kmsg.ListOffsetsRequestTopic) error { return c.need(acl.Describe, acl.Topic, t.Topic) }, func(t kmsg.ListOffsetsRequestTopic, err error) {
		response.Topics = append(response.Topics, kmsg.ListOffsetsResponseTopic{
			Topic: t.Topic, Partitions: each(t.Partitions, func(p kmsg.ListOffsetsRequestTopicPartition) kmsg.ListOffsetsResponseTopicPartition {
				return kmsg.ListOffsetsResponseTopicPartition{Partition: p.Partition, ErrorCode: refusal.Code(err), Offset: -1, Timestamp: -1, LeaderEpoch: -1}
			}),
		})
	})
	serve()
}

func (c call) screenOffsetForLeaderEpoch(request *kmsg.OffsetForLeaderEpochRequest, response *kmsg.OffsetForLeaderEpochResponse, serve func()) {
	type asked = kmsg.OffsetForLeaderEpochRequestTopic
	if !c.mayOnCluster(acl.ClusterAction) {
		sift(&request.Topics, func(t asked) error { return c.need(acl.Describe, acl.Topic, t.Topic) }, func(t asked, err error) {
			response.Topics = append(response.Topics, kmsg.OffsetForLeaderEpochResponseTopic{
				Topic: t.Topic, Partitions: each(t.Partitions, func(p kmsg.OffsetForLeaderEpochRequestTopicPartition) kmsg.OffsetForLeaderEpochResponseTopicPartition {
					return kmsg.OffsetForLeaderEpochResponseTopicPartition{Partition: p.Partition, ErrorCode: refusal.Code(err), LeaderEpoch: -1, EndOffset: -1}
				}),
			})
		})
	}
	serve()
}

func (c call) screenDeleteRecords(request *kmsg.DeleteRecordsRequest, response *kmsg.DeleteRecordsResponse, serve func()) {
	sift(&request.Topics, func(t kmsg.DeleteRecordsRequestTopic) error { return c.need(acl.Delete, acl.Topic, t.Topic) }, func(t kmsg.DeleteRecordsRequestTopic, err error) {
		response.Topics = append(response.Topics, kmsg.DeleteRecordsResponseTopic{
			Topic: t.Topic, Partitions: each(t.Partitions, func(p kmsg.DeleteRecordsRequestTopicPartition) kmsg.DeleteRecordsResponseTopicPartition {
				return kmsg.DeleteRecordsResponseTopicPartition{Partition: p.Partition, ErrorCode: refusal.Code(err), LowWatermark: -1}
			}),
		})
	})
	serve()
}

func (c call) screenDescribeProducers(request *kmsg.DescribeProducersRequest, response *kmsg.DescribeProducersResponse, serve func()) {
	sift(&request.Topics, func(t kmsg.DescribeProducersRequestTopic) error { return c.need(acl.Read, acl.Topic, t.Topic) }, func(t kmsg.DescribeProducersRequestTopic, err error) {
		response.Topics = append(response.Topics, kmsg.DescribeProducersResponseTopic{
			Topic: t.Topic, Partitions: each(t.Partitions, func(index int32) kmsg.DescribeProducersResponseTopicPartition {
				return kmsg.DescribeProducersResponseTopicPartition{Partition: index, ErrorCode: refusal.Code(err), ErrorMessage: refusal.Message(err)}
			}),
		})
	})
	serve()
}
