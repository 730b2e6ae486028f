package differential

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

var clusterProbes = []probe{
	{api: kmsg.ApiVersions, prepare: func(*client) kmsg.Request { return apiVersions() }},
	// Before version 4 an unknown topic is created, which autoCreation covers.
	{api: kmsg.Metadata, except: `Topic=unknown`, prepare: func(c *client) kmsg.Request { return rawclient.Metadata(c.topic("t", 2)) }},
	{api: kmsg.DescribeCluster, prepare: func(*client) kmsg.Request { return kmsg.NewPtrDescribeClusterRequest() }},
	{api: kmsg.FindCoordinator, prepare: func(c *client) kmsg.Request {
		return &kmsg.FindCoordinatorRequest{CoordinatorKey: c.name("g"), CoordinatorKeys: []string{c.name("g")}}
	}},
	{api: kmsg.FindCoordinator, name: " for transactions", except: `^CoordinatorType=`, prepare: func(c *client) kmsg.Request {
		return &kmsg.FindCoordinatorRequest{CoordinatorType: 1, CoordinatorKey: c.name("x"), CoordinatorKeys: []string{c.name("x")}}
	}},
	{api: kmsg.ElectLeaders, prepare: func(c *client) kmsg.Request {
		return &kmsg.ElectLeadersRequest{TimeoutMillis: patience, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: c.topic("t", 2), Partitions: []int32{0}}}}
	}},
	{api: kmsg.AlterPartitionAssignments, prepare: func(c *client) kmsg.Request {
		return &kmsg.AlterPartitionAssignmentsRequest{TimeoutMillis: patience, AllowReplicationFactorChange: true, Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{
			{Topic: c.topic("t", 2), Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: []int32{1}}}},
		}}
	}},
	{api: kmsg.ListPartitionReassignments, prepare: func(c *client) kmsg.Request {
		return &kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: patience, Topics: []kmsg.ListPartitionReassignmentsRequestTopic{{Topic: c.topic("t", 1), Partitions: []int32{0}}}}
	}},
	{api: kmsg.DescribeClientQuotas, prepare: func(c *client) kmsg.Request { return rawclient.DescribeQuotas(c.name("u")) }},
	{api: kmsg.DescribeClientQuotas, name: " of an address too", prepare: func(c *client) kmsg.Request {
		return with(rawclient.DescribeQuotas(c.name("u")), func(r *kmsg.DescribeClientQuotasRequest) {
			r.Components = append(r.Components, kmsg.DescribeClientQuotasRequestComponent{EntityType: "ip", MatchType: kmsg.QuotasMatchTypeAny})
		})
	}},
	// Kafka would remove its only broker.
	{api: kmsg.UnregisterBroker, except: `^BrokerID=1$`, prepare: func(*client) kmsg.Request { return &kmsg.UnregisterBrokerRequest{BrokerID: 9} }},
}

func clusterCases() []scenario {
	return slices.Concat(
		atVersions("unserved", unserved, 0),
		atVersions("lookups", lookups, 1, 4, 9, 10, 12),
		atVersions("auto-creation", autoCreation, 0, 3, 4, 12),
	)
}

func unserved(c *client) {
	c.ask("ApiVersions from the future", at(99, apiVersions()))
	c.ask("Metadata from the future", at(99, rawclient.Metadata(c.name("t"))))
	c.ask("Fetch from the past", at(3, part(c.name("t"), 0).Fetch(0)))
	c.ask("ListOffsets from the past", at(0, part(c.name("t"), 0).ListOffsets(0)))
	c.ask("CreateTopics from the past", at(1, createTopic(c.name("t"), 1)))
	c.ask("an API that is not advertised", kmsg.NewPtrAlterClientQuotasRequest())
	c.ask("an unknown tag", with(rawclient.Metadata(c.name("t")), func(r *kmsg.MetadataRequest) { r.UnknownTags.Set(77, []byte("x")) }))
}

func lookups(c *client) {
	topic, other := c.topic("t", 1), c.topic("other", 1)
	id := c.topicID(topic)
	ask := func(label string, topics ...kmsg.MetadataRequestTopic) {
		c.ask(label, &kmsg.MetadataRequest{Version: c.version, Topics: topics, IncludeTopicAuthorizedOperations: true})
	}
	ask("the offsets topic", kmsg.MetadataRequestTopic{Topic: new(offsetsTopic)})
	ask("a dot", kmsg.MetadataRequestTopic{Topic: new(".")})
	if c.version >= 4 {
		ask("unknown", kmsg.MetadataRequestTopic{Topic: new(c.name("unknown"))})
	}
	if c.version >= 10 {
		ask("by id", kmsg.MetadataRequestTopic{TopicID: id})
		ask("by id twice", kmsg.MetadataRequestTopic{TopicID: id}, kmsg.MetadataRequestTopic{TopicID: id})
		ask("by id and another's name", kmsg.MetadataRequestTopic{TopicID: id, Topic: &other})
		ask("one by id and one by name", kmsg.MetadataRequestTopic{TopicID: id}, kmsg.MetadataRequestTopic{Topic: &other})
	}
}

func autoCreation(c *client) {
	request := with(at(c.version, rawclient.Metadata(c.name("t"))), func(r *kmsg.MetadataRequest) { r.AllowAutoTopicCreation = true })
	c.ask("first", request)
	await("the topic", func() bool { return as[*kmsg.MetadataResponse](c.do(request)).Topics[0].ErrorCode == 0 })
	c.ask("later", request)
}
