package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/groups/records"
	"github.com/millrace/millrace/core/refusal"
)

func (c call) offsetDelete(request *kmsg.OffsetDeleteRequest, response *kmsg.OffsetDeleteResponse) {
	c, cancel := c.within(0)
	defer cancel()
	var keys []records.Key
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			keys = append(keys, records.Key{Topic: topic.Topic, Partition: p.Partition})
		}
	}
	var inUse func(string) bool
	shard, id, err := c.memberCoordinator(request.Group)
	if err == nil {
		inUse, err = shard.DeleteOffsets(c.ctx, id, keys)
	}
	if response.ErrorCode = refusal.Code(err); err != nil {
		return
	}
	image := c.Cluster.Image()
	for _, topic := range request.Topics {
		answers := kmsg.OffsetDeleteResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			answer := kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition}
			if image.Topics[topic.Topic].Partition(p.Partition) == nil {
				answer.ErrorCode = kerr.UnknownTopicOrPartition.Code
			} else if inUse(topic.Topic) {
				answer.ErrorCode = kerr.GroupSubscribedToTopic.Code
			}
			answers.Partitions = append(answers.Partitions, answer)
		}
		if len(answers.Partitions) > 0 {
			response.Topics = append(response.Topics, answers)
		}
	}
}
