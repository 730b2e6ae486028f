package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/acl"
	"github.com/millrace/millrace/core/refusal"
)

// screenDescribeCluster lets every client that has logged in find the brokers, as Metadata does.
func (c call) screenDescribeCluster(_ *kmsg.DescribeClusterRequest, response *kmsg.DescribeClusterResponse, serve func()) {
	serve()
	response.ClusterAuthorizedOperations = c.allowedOnCluster(response.ClusterAuthorizedOperations)
}

// allowedOnCluster tells nothing to a client that may not describe the cluster.
func (c call) allowedOnCluster(operations int32) int32 {
	if operations > 0 && !c.mayOnCluster(acl.Describe) {
		return 0
	}
	return c.allowedOf(operations, acl.Cluster, acl.ClusterName)
}

// refuseDescribeLogDirs leaves versions before 3, which have no error code, an empty list.
func refuseDescribeLogDirs(_ *kmsg.DescribeLogDirsRequest, response *kmsg.DescribeLogDirsResponse, err error) {
	response.ErrorCode = refusal.Code(err)
}

func refuseElectLeaders(request *kmsg.ElectLeadersRequest, response *kmsg.ElectLeadersResponse, err error) {
	response.ErrorCode = refusal.Code(err)
	for _, t := range request.Topics {
		response.Topics = append(response.Topics, kmsg.ElectLeadersResponseTopic{
			Topic: t.Topic, Partitions: each(t.Partitions, func(index int32) kmsg.ElectLeadersResponseTopicPartition {
				return kmsg.ElectLeadersResponseTopicPartition{Partition: index, ErrorCode: refusal.Code(err), ErrorMessage: refusal.Message(err)}
			}),
		})
	}
}

func refuseAlterReassignments(request *kmsg.AlterPartitionAssignmentsRequest, response *kmsg.AlterPartitionAssignmentsResponse, err error) {
	response.ErrorCode, response.ErrorMessage = refusal.Code(err), refusal.Message(err)
	for _, t := range request.Topics {
		response.Topics = append(response.Topics, kmsg.AlterPartitionAssignmentsResponseTopic{
			Topic: t.Topic, Partitions: each(t.Partitions, func(p kmsg.AlterPartitionAssignmentsRequestTopicPartition) kmsg.AlterPartitionAssignmentsResponseTopicPartition {
				return kmsg.AlterPartitionAssignmentsResponseTopicPartition{Partition: p.Partition, ErrorCode: response.ErrorCode, ErrorMessage: response.ErrorMessage}
			}),
		})
	}
}

func refuseListReassignments(request *kmsg.ListPartitionReassignmentsRequest, response *kmsg.ListPartitionReassignmentsResponse, err error) {
	response.ErrorCode, response.ErrorMessage = refusal.Code(err), refusal.Message(err)
	for _, t := range request.Topics {
		response.Topics = append(response.Topics, kmsg.ListPartitionReassignmentsResponseTopic{
			Topic: t.Topic, Partitions: each(t.Partitions, func(index int32) kmsg.ListPartitionReassignmentsResponseTopicPartition {
				return kmsg.ListPartitionReassignmentsResponseTopicPartition{Partition: index}
			}),
		})
	}
}

func refuseUnregisterBroker(_ *kmsg.UnregisterBrokerRequest, response *kmsg.UnregisterBrokerResponse, err error) {
	response.ErrorCode, response.ErrorMessage = refusal.Code(err), refusal.Message(err)
}
