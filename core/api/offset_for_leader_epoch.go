package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/partition"
	"github.com/millrace/millrace/core/refusal"
)

func (c call) offsetForLeaderEpoch(request *kmsg.OffsetForLeaderEpochRequest, response *kmsg.OffsetForLeaderEpochResponse) {
	image := c.Cluster.Image()
	for _, topic := range request.Topics {
		answers := kmsg.OffsetForLeaderEpochResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			epoch, end, err := c.endOfEpoch(image.Topics[topic.Topic], p)
			answers.Partitions = append(answers.Partitions, kmsg.OffsetForLeaderEpochResponseTopicPartition{
				Partition: p.Partition, ErrorCode: refusal.Code(err), LeaderEpoch: int32(epoch), EndOffset: int64(end),
			})
		}
		response.Topics = append(response.Topics, answers)
	}
}

func (c call) endOfEpoch(topic *metadata.Topic, asked kmsg.OffsetForLeaderEpochRequestTopicPartition) (batch.Epoch, batch.Offset, error) {
	p, err := c.partition(topic, asked.Partition)
	if err != nil {
		return batch.NoEpoch, batch.NoOffset, err
	}
	view, err := viewIn(p, batch.Epoch(asked.CurrentLeaderEpoch))
	if err != nil {
		return batch.NoEpoch, batch.NoOffset, err
	}
	if before := batch.Epoch(asked.LeaderEpoch); before < batch.NoEpoch {
		return before, view.Start, nil
	}
	epoch, end := view.EndOfEpoch(batch.Epoch(asked.LeaderEpoch))
	return epoch, end, nil
}

// viewIn takes an epoch below NoEpoch for a stale one, where a Fetch takes it for none.
func viewIn(p *partition.Partition, epoch batch.Epoch) (partition.View, error) {
	if epoch < batch.NoEpoch {
		return partition.View{}, kerr.FencedLeaderEpoch
	}
	return p.View(epoch)
}
