package api

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/refusal"
)

type activeProducer = kmsg.DescribeProducersResponseTopicPartitionActiveProducer

// describeProducers answers each partition once, however often it is named, since a table can be large.
func (c call) describeProducers(request *kmsg.DescribeProducersRequest, response *kmsg.DescribeProducersResponse) {
	var asked byTopic[kmsg.DescribeProducersResponseTopicPartition]
	for _, topic := range request.Topics {
		if len(topic.Partitions) == 0 {
			response.Topics = append(response.Topics, kmsg.DescribeProducersResponseTopic{Topic: topic.Topic})
		}
		for _, index := range topic.Partitions {
			asked.put(topic.Topic, index, kmsg.DescribeProducersResponseTopicPartition{Partition: index})
		}
	}
	image := c.Cluster.Image()
	for _, topic := range asked.topics {
		for i := range topic.partitions {
			p := &topic.partitions[i]
			active, err := c.producersOf(image.Topics[topic.name], p.Partition)
			if errors.Is(err, kerr.UnknownTopicOrPartition) {
				err = cmp.Or(metadata.CheckName(topic.name), err)
			}
			p.ActiveProducers, p.ErrorCode, p.ErrorMessage = active, refusal.Code(err), refusal.Message(err)
		}
		response.Topics = append(response.Topics, kmsg.DescribeProducersResponseTopic{Topic: topic.name, Partitions: topic.partitions})
	}
}

func (c call) producersOf(topic *metadata.Topic, index int32) (active []activeProducer, err error) {
	p, err := c.partition(topic, index)
	if errors.Is(err, errInternalTopic) {
		return c.holdersOf(topic.Partition(index))
	}
	if err != nil {
		return nil, err
	}
	table, err := p.Producers()
	for _, id := range slices.Sorted(maps.Keys(table)) {
		state := table[id]
		described := activeProducer{
			ProducerID: int64(id), ProducerEpoch: int32(state.Epoch), LastSequence: state.LastSequence(), LastTimestamp: int64(state.Seen),
			CoordinatorEpoch: state.CoordinatorEpoch(), CurrentTxnStartOffset: -1,
		}
		if state.Open {
			described.CurrentTxnStartOffset = int64(state.First)
		}
		active = append(active, described)
	}
	return active, err
}

// holdersOf lists the transactions that have offsets in a coordination group, with
// the coordinator epoch that a marker needs to end them. Kafka's tool aborts the first
// that has the start offset it is given, so the producer's id stands for that.
func (c call) holdersOf(assignment *metadata.Partition) (active []activeProducer, err error) {
	replica := c.Replicas.Replica(assignment.Group)
	if replica == nil || !replica.Coordinator.Leads() {
		return nil, kerr.NotLeaderForPartition
	}
	for _, h := range replica.Shard.Store.Holders() {
		active = append(active, activeProducer{
			ProducerID: int64(h.Producer), ProducerEpoch: int32(h.Turn.Epoch), LastSequence: -1, LastTimestamp: int64(h.Since), CoordinatorEpoch: h.Turn.Number,
			CurrentTxnStartOffset: int64(h.Producer),
		})
	}
	return active, nil
}
