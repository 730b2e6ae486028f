package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/refusal"
)

func (c call) createPartitions(request *kmsg.CreatePartitionsRequest, response *kmsg.CreatePartitionsResponse) {
	c, cancel := c.within(request.TimeoutMillis)
	defer cancel()
	twice, answered := repeated(request.Topics, func(t kmsg.CreatePartitionsRequestTopic) string { return t.Topic }), map[string]bool{}
	for _, asked := range request.Topics {
		if answered[asked.Topic] {
			continue
		}
		answered[asked.Topic] = true
		err := refusal.New(kerr.InvalidRequest, "the request names the topic more than once")
		if !twice[asked.Topic] {
			err = c.growTopic(asked, request.ValidateOnly)
		}
		response.Topics = append(response.Topics, kmsg.CreatePartitionsResponseTopic{Topic: asked.Topic, ErrorCode: refusal.Code(err), ErrorMessage: refusal.Message(err)})
	}
}

func (c call) growTopic(asked kmsg.CreatePartitionsRequestTopic, validateOnly bool) error {
	topic := c.Cluster.Image().Topics[asked.Topic]
	if topic == nil {
		return refusal.New(kerr.UnknownTopicOrPartition, "the topic does not exist")
	}
	add := metadata.AddPartitions{Topic: topic.ID, From: len(topic.Partitions)}
	add.Partitions, add.Replicas = int(asked.Count)-add.From, len(topic.Partitions[0].Replicas)
	if add.Partitions <= 0 {
		return refusal.New(kerr.InvalidPartitions, "the topic has %d partitions, and can only grow, so %d is too few", add.From, asked.Count)
	}
	if asked.Assignment != nil && len(asked.Assignment) != add.Partitions {
		return refusal.New(kerr.InvalidReplicaAssignment, "%d partitions are added, and the assignment has %d", add.Partitions, len(asked.Assignment))
	}
	for _, p := range asked.Assignment {
		if len(p.Replicas) != add.Replicas {
			return refusal.New(kerr.InvalidReplicaAssignment, "the topic's partitions have %d replicas, and the assignment gives one %d", add.Replicas, len(p.Replicas))
		}
		add.Assignment = append(add.Assignment, convert[ident.Broker](p.Replicas))
	}
	if err := c.execute(metadata.Command{AddPartitions: &add}, validateOnly); err != nil || validateOnly {
		return err
	}
	return c.awaitLeaders(topic.ID)
}
