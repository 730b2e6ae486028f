package api

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/groups/classic"
	"github.com/millrace/millrace/core/groups/consumer"
	"github.com/millrace/millrace/core/refusal"
)

// enlister makes sure that a group's shard is in a producer's open transaction,
// and says which transaction that is. Its error is ready for the client.
type enlister func(c call, transactionalID string, producer batch.ProducerID, epoch int16, group string, version int16) (batch.Turn, error)

func txnOffsetCommitRoute(enlist enlister) route {
	return route{kmsg.TxnOffsetCommit, 0, 5, listRequest, answer(func(c call, request *kmsg.TxnOffsetCommitRequest, response *kmsg.TxnOffsetCommitResponse) {
		c.txnOffsetCommit(request, response, enlist)
	}), screened(call.screenTxnOffsetCommit)}
}

// txnOffsetCommit holds the request's valid offsets together, or none of them.
func (c call) txnOffsetCommit(request *kmsg.TxnOffsetCommitRequest, response *kmsg.TxnOffsetCommitResponse, enlist enlister) {
	c, cancel := c.within(0)
	defer cancel()
	commit := consumer.Commit{Identity: classic.Identity{Member: request.MemberID, Instance: request.InstanceID}, Epoch: request.Generation}
	producer, image := batch.ProducerID(request.ProducerID), c.Cluster.Image()
	for _, asked := range request.Topics {
		answers := kmsg.TxnOffsetCommitResponseTopic{Topic: asked.Topic}
		for _, p := range asked.Partitions {
			offset, err := c.newOffset(image, image.Topics[asked.Topic], p.Partition, p.Offset, p.LeaderEpoch, p.Metadata)
			if err == nil {
				commit.Offsets = append(commit.Offsets, offset)
			}
			answers.Partitions = append(answers.Partitions, kmsg.TxnOffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: refusal.Code(err)})
		}
		if len(answers.Partitions) > 0 {
			response.Topics = append(response.Topics, answers)
		}
	}
	if len(commit.Offsets) == 0 {
		return
	}
	var turn batch.Turn
	shard, id, err := c.memberCoordinator(request.Group)
	if err == nil {
		turn, err = enlist(c, request.TransactionalID, producer, request.ProducerEpoch, request.Group, request.Version)
	}
	if err == nil {
		err = shard.Hold(c.ctx, id, commit, producer, turn)
	}
	for _, answers := range response.Topics {
		for i := range answers.Partitions {
			answers.Partitions[i].ErrorCode = cmp.Or(answers.Partitions[i].ErrorCode, refusal.Code(err))
		}
	}
}
