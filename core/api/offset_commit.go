package api

import (
	"context"
	"math"
	"time"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/groups/classic"
	"github.com/millrace/millrace/core/groups/records"
	"github.com/millrace/millrace/core/refusal"
)

// offsetCommit stores the request's valid offsets together, or none of them.
func (c call) offsetCommit(request *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse) {
	image := c.Cluster.Image()
	var offsets []records.Offset
	for _, asked := range request.Topics {
		answers, topic := kmsg.OffsetCommitResponseTopic{Topic: asked.Topic}, image.Topics[asked.Topic]
		for _, p := range asked.Partitions {
			answer := kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition}
			switch {
			case topic.Partition(p.Partition) == nil:
				answer.ErrorCode = kerr.UnknownTopicOrPartition.Code
			case p.Metadata != nil && tooLong(*p.Metadata, c.Settings.MaxOffsetMetadata):
				answer.ErrorCode = kerr.OffsetMetadataTooLarge.Code
			default:
				offset := records.Offset{
					Key: records.Key{Topic: topic.Name, Partition: p.Partition}, TopicID: topic.ID, Image: image.Version,
					Offset: batch.Offset(p.Offset), Epoch: batch.Epoch(p.LeaderEpoch),
				}
				if p.Metadata != nil {
					offset.Metadata = *p.Metadata
				}
				if request.Version <= 4 && request.RetentionTimeMillis != -1 {
					offset.Expires = batch.Timestamp(time.Now().UnixMilli() + min(request.RetentionTimeMillis, 1<<62))
				}
				offsets = append(offsets, offset)
			}
			answers.Partitions = append(answers.Partitions, answer)
		}
		if len(answers.Partitions) > 0 {
			response.Topics = append(response.Topics, answers)
		}
	}
	if len(offsets) == 0 {
		return
	}
	code := refusal.Code(c.commit(request, offsets))
	for _, answers := range response.Topics {
		for i := range answers.Partitions {
			if answer := &answers.Partitions[i]; answer.ErrorCode == 0 {
				answer.ErrorCode = code
			}
		}
	}
}

func (c call) commit(request *kmsg.OffsetCommitRequest, offsets []records.Offset) error {
	shard, id, err := c.coordinator(request.Group)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.ctx, c.Settings.CommitTimeout)
	defer cancel()
	return shard.Commit(ctx, id, classic.Identity{Member: request.MemberID, Instance: request.InstanceID}, request.Generation, offsets)
}

// tooLong counts UTF-16 units, as Kafka does although its setting says bytes. The
// text must also fit in every version of OffsetFetch.
func tooLong(text string, limit int) bool {
	return len(text) > limit && (len(text) > math.MaxInt16 || len(utf16.Encode([]rune(text))) > limit)
}
