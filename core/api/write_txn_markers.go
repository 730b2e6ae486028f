package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/refusal"
)

type markedPartition = kmsg.WriteTxnMarkersResponseMarkerTopicPartition

// writeTxnMarkers lets an operator abort a transaction in a partition. Coordinators
// send their markers over the peer network, and only they may commit.
func (c call) writeTxnMarkers(request *kmsg.WriteTxnMarkersRequest, response *kmsg.WriteTxnMarkersResponse) {
	c, cancel := c.within(0)
	defer cancel()
	var producers []int64
	image, answers := c.Cluster.Image(), map[int64]*byTopic[markedPartition]{}
	for _, asked := range request.Markers {
		marker := batch.Marker{Producer: batch.ProducerID(asked.ProducerID), Turn: batch.Turn{Epoch: asked.ProducerEpoch, Number: asked.CoordinatorEpoch}, Commit: asked.Committed}
		for _, topic := range asked.Topics {
			for _, index := range topic.Partitions {
				if answers[asked.ProducerID] == nil {
					answers[asked.ProducerID], producers = &byTopic[markedPartition]{}, append(producers, asked.ProducerID)
				}
				err := c.forceMarker(marker, image.Topics[topic.Topic].Partition(index))
				answers[asked.ProducerID].put(topic.Topic, index, markedPartition{Partition: index, ErrorCode: refusal.Code(err)})
			}
		}
	}
	for _, id := range producers {
		answer := kmsg.WriteTxnMarkersResponseMarker{ProducerID: id}
		for _, topic := range answers[id].topics {
			answer.Topics = append(answer.Topics, kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: topic.name, Partitions: topic.partitions})
		}
		response.Markers = append(response.Markers, answer)
	}
}

func (c call) forceMarker(marker batch.Marker, assignment *metadata.Partition) error {
	switch {
	case assignment == nil:
		return kerr.UnknownTopicOrPartition
	case marker.Commit || marker.Producer < 0:
		return kerr.InvalidRequest
	case marker.Epoch < 0:
		return kerr.InvalidProducerEpoch
	case c.ctx.Err() != nil:
		return c.ctx.Err()
	}
	return c.Replicas.WriteMarkers(c.ctx, marker, true, []ident.Group{assignment.Group})[0]
}
