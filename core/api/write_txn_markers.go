package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/refusal"
)

// writeTxnMarkers lets an operator abort a transaction in a partition. Coordinators
// send their markers over the peer network, and only they may commit.
func (c call) writeTxnMarkers(request *kmsg.WriteTxnMarkersRequest, response *kmsg.WriteTxnMarkersResponse) {
	c, cancel := c.within(0)
	defer cancel()
	image := c.Cluster.Image()
	for _, asked := range request.Markers {
		marker := batch.Marker{Producer: batch.ProducerID(asked.ProducerID), Turn: batch.Turn{Epoch: asked.ProducerEpoch, Number: asked.CoordinatorEpoch}, Commit: asked.Committed}
		answers := kmsg.WriteTxnMarkersResponseMarker{ProducerID: asked.ProducerID}
		for _, topic := range asked.Topics {
			answer := kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: topic.Topic}
			for _, index := range topic.Partitions {
				err := c.forceMarker(marker, image.Topics[topic.Topic].Partition(index))
				answer.Partitions = append(answer.Partitions, kmsg.WriteTxnMarkersResponseMarkerTopicPartition{Partition: index, ErrorCode: refusal.Code(err)})
			}
			answers.Topics = append(answers.Topics, answer)
		}
		response.Markers = append(response.Markers, answers)
	}
}

func (c call) forceMarker(marker batch.Marker, assignment *metadata.Partition) error {
	switch {
	case assignment == nil:
		return kerr.UnknownTopicOrPartition
	case marker.Commit || marker.Producer < 0 || marker.Epoch < 0:
		return kerr.InvalidRequest
	case c.ctx.Err() != nil:
		return c.ctx.Err()
	}
	return c.Replicas.WriteMarkers(c.ctx, marker, true, []ident.Group{assignment.Group})[0]
}
