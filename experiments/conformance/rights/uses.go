package rights

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch/batchtest"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

const (
	read, write, create, remove   = kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationCreate, kmsg.ACLOperationDelete
	alter, describe               = kmsg.ACLOperationAlter, kmsg.ACLOperationDescribe
	alterConfigs, describeConfigs = kmsg.ACLOperationAlterConfigs, kmsg.ACLOperationDescribeConfigs

	topic, group, cluster, transaction = kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup, kmsg.ACLResourceTypeCluster, kmsg.ACLResourceTypeTransactionalId
)

// Right is one operation on one resource.
type Right struct {
	Operation kmsg.ACLOperation
	Kind      kmsg.ACLResourceType
	Name      string
}

// Refusal is the error of a request that lacks the right.
func (r Right) Refusal() *kerr.Error {
	return map[kmsg.ACLResourceType]*kerr.Error{
		topic: kerr.TopicAuthorizationFailed, group: kerr.GroupAuthorizationFailed,
		cluster: kerr.ClusterAuthorizationFailed, transaction: kerr.TransactionalIDAuthorizationFailed,
	}[r.Kind]
}

// For returns the ACL that gives a user the right.
func (r Right) For(user string) rawclient.ACL {
	return rawclient.Allow(user, r.Operation, r.Kind, r.Name)
}

// Use is a request that works in a scene, for a client that has all of some rights.
type Use struct {
	// Name tells the uses of one API apart, and is empty for the first.
	Name    string
	Request kmsg.Request
	Needs   []Right
	// Since is the first version that can make the request.
	Since int16
	// Changes is set if the scene's views show that it was served.
	Changes bool
	// Outcome is the error that it gets when it is served, if any.
	Outcome *kerr.Error
	// Shows, if not nil, is for a request that is refused by being told nothing.
	Shows func(kmsg.Response) bool
}

// Open is the APIs that need no login.
var Open = []kmsg.Key{kmsg.ApiVersions, kmsg.SASLHandshake, kmsg.SASLAuthenticate}

func onCluster(operation kmsg.ACLOperation) []Right {
	return []Right{{operation, cluster, "kafka-cluster"}}
}

// Uses has the same number of uses, in the same order, for every scene.
func (s Scene) Uses() []Use {
	return slices.Concat(s.recordUses(), s.topicUses(), s.groupUses(), s.transactionUses(), s.clusterUses())
}

func (s Scene) onTopic(operation kmsg.ACLOperation) []Right {
	return []Right{{operation, topic, s.Topic}}
}

func (s Scene) recordUses() []Use {
	p := s.partition()
	fetch := p.Fetch(0)
	fetch.Topics[0].TopicID = s.TopicID
	return []Use{
		{Request: p.Produce(rawclient.AcksAll, batchtest.Encode(batchtest.New(began, []byte("c")))), Needs: s.onTopic(write), Since: 3, Changes: true},
		{Name: "in a transaction", Request: s.write(1), Needs: []Right{{write, transaction, s.Transaction}, {write, topic, s.Topic}}, Since: 3, Changes: true},
		{Request: fetch, Needs: s.onTopic(read)},
		{Request: p.ListOffsets(rawclient.Latest), Needs: s.onTopic(describe)},
		{Request: p.EpochEnd(0), Needs: s.onTopic(describe)},
		{Request: s.describeProducers(), Needs: s.onTopic(read)},
		{Request: &kmsg.DeleteRecordsRequest{TimeoutMillis: long, Topics: []kmsg.DeleteRecordsRequestTopic{
			{Topic: s.Topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 1}}},
		}}, Needs: s.onTopic(remove), Changes: true},
	}
}

func (s Scene) topicUses() []Use {
	const ofTopic, ofGroup, ofBroker = kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeGroupConfig, kmsg.ConfigResourceTypeBroker
	named := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &s.Topic}}, IncludeTopicAuthorizedOperations: true, IncludeClusterAuthorizedOperations: true}
	lists := func(response kmsg.Response) bool {
		return slices.ContainsFunc(response.(*kmsg.MetadataResponse).Topics, func(t kmsg.MetadataResponseTopic) bool { return *t.Topic == s.Topic })
	}
	deletion := rawclient.DeleteTopic(s.Topic)
	deletion.TimeoutMillis = long
	return []Use{
		{Request: named, Needs: s.onTopic(describe)},
		{Name: "of all", Request: rawclient.Metadata(), Needs: s.onTopic(describe), Shows: lists},
		{Name: "by id", Request: &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{TopicID: s.TopicID}}}, Needs: s.onTopic(describe), Since: 12},
		{
			Name: "that creates", Request: &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &s.Fresh}}, AllowAutoTopicCreation: true},
			Needs: []Right{{describe, topic, s.Fresh}, {create, topic, s.Fresh}}, Changes: true,
		},
		{Request: createTopic(s.Fresh), Needs: []Right{{create, topic, s.Fresh}}, Changes: true},
		{Request: deletion, Needs: s.onTopic(remove), Changes: true},
		{Name: "by id", Request: &kmsg.DeleteTopicsRequest{TimeoutMillis: long, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: s.TopicID}}}, Needs: s.onTopic(remove), Since: 6, Changes: true},
		{Request: &kmsg.CreatePartitionsRequest{TimeoutMillis: long, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: s.Topic, Count: 3}}}, Needs: s.onTopic(alter), Changes: true},
		{Request: s.describeConfigs(ofTopic, s.Topic), Needs: s.onTopic(describeConfigs)},
		{Name: "of a group", Request: s.describeConfigs(ofGroup, s.Group), Needs: []Right{{describeConfigs, group, s.Group}}},
		{Name: "of the brokers", Request: s.describeConfigs(ofBroker, ""), Needs: onCluster(describeConfigs)},
		{Request: &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{
			{ResourceType: ofTopic, ResourceName: s.Topic, Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "retention.ms", Value: new("987654321")}}},
		}}, Needs: s.onTopic(alterConfigs), Changes: true},
		{Request: alterConfig(ofTopic, s.Topic, "retention.ms", "987654321"), Needs: s.onTopic(alterConfigs), Changes: true},
		{Name: "of a group", Request: alterConfig(ofGroup, s.Group, "consumer.session.timeout.ms", "50000"), Needs: []Right{{alterConfigs, group, s.Group}}, Changes: true},
		{Name: "of the brokers", Request: alterConfig(ofBroker, "", "log.retention.bytes", "987654321"), Needs: onCluster(alterConfigs), Changes: true},
	}
}

func (s Scene) groupUses() []Use {
	member, named := []Right{{read, group, s.Group}}, s.offsets()
	named.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: s.Topic, Partitions: []int32{0}}}
	named.Groups[0].Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: s.Topic, Partitions: []int32{0}}}
	hasOffsets := func(response kmsg.Response) bool {
		r := response.(*kmsg.OffsetFetchResponse)
		return len(r.Topics) > 0 || len(r.Groups) > 0 && len(r.Groups[0].Topics) > 0
	}
	lists := func(response kmsg.Response) bool {
		return slices.ContainsFunc(response.(*kmsg.ListGroupsResponse).Groups, func(g kmsg.ListGroupsResponseGroup) bool { return g.Group == s.Group })
	}
	return []Use{
		{Request: &kmsg.FindCoordinatorRequest{CoordinatorKey: s.Group, CoordinatorKeys: []string{s.Group}}, Needs: []Right{{describe, group, s.Group}}},
		{Request: s.join(), Needs: member, Changes: true},
		{Request: s.sync(), Needs: member},
		{Request: &kmsg.HeartbeatRequest{Group: s.Group, MemberID: s.Member, Generation: 1}, Needs: member},
		{Request: &kmsg.LeaveGroupRequest{Group: s.Group, MemberID: s.Member, Members: []kmsg.LeaveGroupRequestMember{{MemberID: s.Member}}}, Needs: member, Changes: true},
		{Request: s.commit(2), Needs: []Right{{read, group, s.Idle}, {read, topic, s.Topic}}, Changes: true},
		{Request: named, Needs: []Right{{describe, group, s.Idle}, {describe, topic, s.Topic}}},
		{Name: "of all", Request: s.offsets(), Needs: []Right{{describe, group, s.Idle}, {describe, topic, s.Topic}}, Since: 2, Shows: hasOffsets},
		{Request: &kmsg.OffsetDeleteRequest{Group: s.Idle, Topics: []kmsg.OffsetDeleteRequestTopic{
			{Topic: s.Topic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{}}},
		}}, Needs: []Right{{remove, group, s.Idle}, {read, topic, s.Topic}}, Changes: true},
		{Request: &kmsg.DescribeGroupsRequest{Groups: []string{s.Group}, IncludeAuthorizedOperations: true}, Needs: []Right{{describe, group, s.Group}}},
		{Request: kmsg.NewPtrListGroupsRequest(), Needs: []Right{{describe, group, s.Group}}, Shows: lists},
		{Request: &kmsg.DeleteGroupsRequest{Groups: []string{s.Idle}}, Needs: []Right{{remove, group, s.Idle}}, Changes: true},
		{Request: s.enter(s.Fresh), Needs: []Right{{read, group, s.Fresh}, {describe, topic, s.Topic}}, Changes: true},
		{
			Request: &kmsg.ConsumerGroupDescribeRequest{Groups: []string{s.Consumers}, IncludeAuthorizedOperations: true},
			Needs:   []Right{{describe, group, s.Consumers}, {describe, topic, s.Topic}},
		},
	}
}

func (s Scene) transactionUses() []Use {
	own, seen := Right{write, transaction, s.Transaction}, []Right{{describe, transaction, s.Transaction}}
	lists := func(response kmsg.Response) bool {
		return len(response.(*kmsg.ListTransactionsResponse).TransactionStates) > 0
	}
	namesTopic := func(response kmsg.Response) bool {
		return len(response.(*kmsg.DescribeTransactionsResponse).TransactionStates[0].Topics) > 0
	}
	described := &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{s.Transaction}}
	return []Use{
		{Name: "of a transaction", Request: &kmsg.FindCoordinatorRequest{CoordinatorType: 1, CoordinatorKey: s.Transaction, CoordinatorKeys: []string{s.Transaction}}, Needs: seen, Since: 1},
		{Request: initialise(nil), Needs: onCluster(kmsg.ACLOperationIdempotentWrite)},
		{Name: "of a transaction", Request: initialise(&s.Fresh), Needs: []Right{{write, transaction, s.Fresh}}, Changes: true},
		{Request: s.addPartition(1), Needs: []Right{own, {write, topic, s.Topic}}, Changes: true},
		{Request: s.addGroup(), Needs: []Right{own, {read, group, s.Idle}}},
		{Request: &kmsg.TxnOffsetCommitRequest{TransactionalID: s.Transaction, Group: s.Idle, ProducerID: s.ProducerID, Generation: -1, Topics: []kmsg.TxnOffsetCommitRequestTopic{
			{Topic: s.Topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: 2, LeaderEpoch: -1}}},
		}}, Needs: []Right{own, {read, group, s.Idle}, {read, topic, s.Topic}}, Changes: true},
		{Request: &kmsg.EndTxnRequest{TransactionalID: s.Transaction, ProducerID: s.ProducerID, Commit: true}, Needs: []Right{own}, Changes: true},
		{Request: &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{
			{ProducerID: s.ProducerID, CoordinatorEpoch: 1000, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: s.Topic, Partitions: []int32{0}}}},
		}}, Needs: onCluster(alter), Changes: true},
		{Request: described, Needs: seen},
		{Name: "with its topics", Request: described, Needs: append(s.onTopic(describe), seen...), Shows: namesTopic},
		{Request: kmsg.NewPtrListTransactionsRequest(), Needs: seen, Shows: lists},
	}
}

func (s Scene) clusterUses() []Use {
	hasRights := func(response kmsg.Response) bool {
		return response.(*kmsg.DescribeClusterResponse).ClusterAuthorizedOperations > 0
	}
	// The folders' sizes differ from broker to broker, so this asks for none.
	logDirs := &kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: s.Fresh, Partitions: []int32{0}}}}
	hasDirs := func(response kmsg.Response) bool { return len(response.(*kmsg.DescribeLogDirsResponse).Dirs) > 0 }
	return []Use{
		{Request: &kmsg.DescribeClusterRequest{EndpointType: 1, IncludeClusterAuthorizedOperations: true}, Needs: onCluster(describe), Shows: hasRights},
		{Request: logDirs, Needs: onCluster(describe), Shows: hasDirs},
		{Request: &kmsg.ElectLeadersRequest{TimeoutMillis: long, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: s.Topic, Partitions: []int32{0}}}}, Needs: onCluster(alter), Outcome: kerr.ElectionNotNeeded},
		{Request: &kmsg.AlterPartitionAssignmentsRequest{TimeoutMillis: long, AllowReplicationFactorChange: true, Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{
			{Topic: s.Topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: []int32{1}}}},
		}}, Needs: onCluster(alter)},
		{Request: &kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: long, Topics: []kmsg.ListPartitionReassignmentsRequestTopic{{Topic: s.Topic, Partitions: []int32{0}}}}, Needs: onCluster(describe)},
		{Request: &kmsg.UnregisterBrokerRequest{BrokerID: 9}, Needs: onCluster(alter), Outcome: kerr.BrokerIDNotRegistered},
		{Request: rawclient.DescribeACLs(s.User), Needs: onCluster(describe)},
		{Request: rawclient.CreateACLs(rawclient.Allow(s.User, write, topic, s.Topic)), Needs: onCluster(alter), Changes: true},
		{Request: rawclient.DeleteACLs(s.User), Needs: onCluster(alter), Changes: true},
		{Request: rawclient.DescribeUsers(s.User), Needs: onCluster(describe)},
		{Request: rawclient.DescribeQuotas(s.User), Needs: onCluster(describeConfigs)},
		{Request: &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{s.credential(rawclient.Scram512, 64)}}, Needs: onCluster(alter), Changes: true},
	}
}
