package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/refusal"
)

// deleteRecords commits the new starts to the metadata, which every replica follows.
func (c call) deleteRecords(request *kmsg.DeleteRecordsRequest, response *kmsg.DeleteRecordsResponse) {
	c, cancel := c.within(request.TimeoutMillis)
	defer cancel()
	image := c.Cluster.Image()
	var trims []metadata.Trim
	var waiting []*kmsg.DeleteRecordsResponseTopicPartition
	var all byTopic[kmsg.DeleteRecordsRequestTopicPartition]
	for _, asked := range request.Topics {
		for _, p := range asked.Partitions {
			all.put(asked.Topic, p.Partition, p)
		}
	}
	for _, asked := range all.topics {
		answers, topic := make([]kmsg.DeleteRecordsResponseTopicPartition, len(asked.partitions)), image.Topics[asked.name]
		for i, p := range asked.partitions {
			start, moves, err := c.newStart(topic, p)
			answers[i] = kmsg.DeleteRecordsResponseTopicPartition{Partition: p.Partition, LowWatermark: int64(start), ErrorCode: refusal.Code(err)}
			if moves {
				trims, waiting = append(trims, metadata.Trim{Topic: topic.ID, Partition: p.Partition, Start: start}), append(waiting, &answers[i])
			}
		}
		response.Topics = append(response.Topics, kmsg.DeleteRecordsResponseTopic{Topic: asked.name, Partitions: answers})
	}
	if len(trims) == 0 {
		return
	}
	_, err := c.Cluster.Propose(c.ctx, metadata.Command{Trim: trims})
	if err == nil {
		err = c.Replicas.AwaitImage(c.ctx)
	}
	for _, answer := range waiting {
		if answer.ErrorCode = refusal.Code(err); err != nil {
			answer.LowWatermark = int64(batch.NoOffset)
		}
	}
}

func (c call) newStart(topic *metadata.Topic, asked kmsg.DeleteRecordsRequestTopicPartition) (start batch.Offset, moves bool, err error) {
	p, err := c.partition(topic, asked.Partition)
	if err != nil {
		return batch.NoOffset, false, err
	}
	view, err := p.View(batch.NoEpoch)
	if start = batch.Offset(asked.Offset); start == latestOffset {
		start = view.HighWatermark()
	}
	switch {
	case err != nil:
		return batch.NoOffset, false, err
	case !p.Settings().Delete && p.Settings().Compact:
		return batch.NoOffset, false, kerr.PolicyViolation
	case start < 0 || start > view.HighWatermark():
		return batch.NoOffset, false, kerr.OffsetOutOfRange
	}
	// A start past what a power loss leaves would hide the records that came next.
	if err := view.AwaitDurable(c.ctx); err != nil {
		return batch.NoOffset, false, err
	}
	return max(start, view.Start), start > view.Start, nil
}
