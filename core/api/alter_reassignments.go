package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/refusal"
)

// alterReassignments commits the request's valid moves as one command, and
// answers before any data has moved.
func (c call) alterReassignments(request *kmsg.AlterPartitionAssignmentsRequest, response *kmsg.AlterPartitionAssignmentsResponse) {
	c, cancel := c.within(request.TimeoutMillis)
	defer cancel()
	image, mayResize := c.Cluster.Image(), request.Version == 0 || request.AllowReplicationFactorChange
	response.AllowReplicationFactorChange = mayResize
	var moves []metadata.Reassignment
	for _, asked := range request.Topics {
		answers, topic := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: asked.Topic}, image.Topics[asked.Topic]
		for _, p := range asked.Partitions {
			move := metadata.Reassignment{Partition: p.Partition}
			if topic != nil {
				move.Topic = topic.ID
			}
			if p.Replicas != nil {
				move.Brokers = convert[ident.Broker](p.Replicas)
			}
			err := image.CheckReassignment(move)
			if err == nil && !mayResize && move.Brokers != nil && len(move.Brokers) != len(topic.Partitions[p.Partition].Replicas) {
				err = refusal.New(kerr.InvalidReplicationFactor, "the reassignment would change the replication factor, which the request forbids")
			}
			if err == nil {
				moves = append(moves, move)
			}
			answers.Partitions = append(answers.Partitions, kmsg.AlterPartitionAssignmentsResponseTopicPartition{
				Partition: p.Partition, ErrorCode: refusal.Code(err), ErrorMessage: refusal.Message(err),
			})
		}
		response.Topics = append(response.Topics, answers)
	}
	if len(moves) == 0 {
		return
	}
	if _, err := c.Cluster.Propose(c.ctx, metadata.Command{Reassign: moves}); err != nil {
		response.Topics, response.ErrorCode, response.ErrorMessage = nil, refusal.Code(err), refusal.Message(err)
	}
}
