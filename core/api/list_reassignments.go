package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/metadata"
)

func (c call) listReassignments(request *kmsg.ListPartitionReassignmentsRequest, response *kmsg.ListPartitionReassignmentsResponse) {
	image := c.Cluster.Image()
	if request.Topics == nil {
		for _, topic := range image.SortedTopics() {
			request.Topics = append(request.Topics, kmsg.ListPartitionReassignmentsRequestTopic{Topic: topic.Name, Partitions: allPartitions(topic)})
		}
	}
	for _, asked := range request.Topics {
		answers := kmsg.ListPartitionReassignmentsResponseTopic{Topic: asked.Topic}
		for _, index := range asked.Partitions {
			p := image.Topics[asked.Topic].Partition(index)
			if p == nil || p.Original == nil && len(p.Leaving) == 0 {
				continue
			}
			moving := kmsg.ListPartitionReassignmentsResponseTopicPartition{Partition: index, Replicas: brokerIDs(p.Hosts()), RemovingReplicas: brokerIDs(p.Leaving)}
			if p.Original != nil {
				moving.AddingReplicas = brokerIDs(metadata.Except(p.Replicas, p.Original))
			}
			answers.Partitions = append(answers.Partitions, moving)
		}
		if len(answers.Partitions) > 0 {
			response.Topics = append(response.Topics, answers)
		}
	}
}

func allPartitions(topic *metadata.Topic) []int32 {
	indexes := make([]int32, len(topic.Partitions))
	for i := range indexes {
		indexes[i] = int32(i)
	}
	return indexes
}
