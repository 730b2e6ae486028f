package conformance

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

// These exercises cover what the cluster's APIs mean to a broker that is alone.

const absentBroker = 77

func exerciseCreatePartitions(c client, _ partition, version int16) {
	added := partition{Topic: c.newTopic(1, nil).Topic, Index: 1}
	request := at(version, kmsg.NewPtrCreatePartitionsRequest())
	request.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: added.Topic, Count: 2}}
	for _, want := range []*kerr.Error{nil, kerr.InvalidPartitions} {
		wantCode(c.t, "CreatePartitions", call[*kmsg.CreatePartitionsResponse](c, request).Topics[0].ErrorCode, want)
	}
	settle(c.t, func() bool { return c.fetch(added.Fetch(0)).ErrorCode == 0 })
	equal(c.t, "first offset in the new partition", c.append(added, batchOf("a")), 0)
}

func exerciseDescribeCluster(c client, _ partition, version int16) {
	response := call[*kmsg.DescribeClusterResponse](c, at(version, kmsg.NewPtrDescribeClusterRequest()))
	wantCode(c.t, "DescribeCluster", response.ErrorCode, nil)
	self := response.Brokers[0]
	equal(c.t, "address", fmt.Sprintf("%s:%d", self.Host, self.Port), c.RemoteAddr().String())
	equal(c.t, "controller", response.ControllerID, self.NodeID)
	equal(c.t, "cluster id", response.ClusterID, *call[*kmsg.MetadataResponse](c, rawclient.Metadata()).ClusterID)
}

func exerciseElectLeaders(c client, p partition, version int16) {
	request := at(version, kmsg.NewPtrElectLeadersRequest())
	request.Topics = []kmsg.ElectLeadersRequestTopic{{Topic: p.Topic, Partitions: []int32{0, 1}}}
	results := call[*kmsg.ElectLeadersResponse](c, request).Topics[0].Partitions
	wantCode(c.t, "a partition with its preferred leader", results[0].ErrorCode, kerr.ElectionNotNeeded)
	wantCode(c.t, "an unknown partition", results[1].ErrorCode, kerr.UnknownTopicOrPartition)
}

func exerciseAlterReassignments(c client, p partition, version int16) {
	self := c.describe(p.Topic).Partitions[0].Leader
	for want, replicas := range map[*kerr.Error][]int32{nil: {self}, kerr.InvalidReplicaAssignment: {absentBroker}, kerr.NoReassignmentInProgress: nil} {
		request := at(version, kmsg.NewPtrAlterPartitionAssignmentsRequest())
		request.Topics = []kmsg.AlterPartitionAssignmentsRequestTopic{{
			Topic: p.Topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: replicas}},
		}}
		wantCode(c.t, fmt.Sprint("moving to ", replicas), call[*kmsg.AlterPartitionAssignmentsResponse](c, request).Topics[0].Partitions[0].ErrorCode, want)
	}
}

func exerciseListReassignments(c client, _ partition, version int16) {
	response := call[*kmsg.ListPartitionReassignmentsResponse](c, at(version, kmsg.NewPtrListPartitionReassignmentsRequest()))
	wantCode(c.t, "ListPartitionReassignments", response.ErrorCode, nil)
	equal(c.t, "topics on the move", len(response.Topics), 0)
}

func exerciseUnregisterBroker(c client, _ partition, version int16) {
	request := at(version, kmsg.NewPtrUnregisterBrokerRequest())
	request.BrokerID = absentBroker
	wantCode(c.t, "UnregisterBroker", call[*kmsg.UnregisterBrokerResponse](c, request).ErrorCode, kerr.BrokerIDNotRegistered)
}
