package differential

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

func showTopic(c *client) { c.ask("the topic", rawclient.Metadata(c.name("t"))) }

var topicProbes = []probe{
	{api: kmsg.CreateTopics, costly: true, effect: showTopic, prepare: func(c *client) kmsg.Request { return createTopic(c.name("t"), 2, "retention.ms", "100000") }},
	{api: kmsg.CreateTopics, name: " assigned", costly: true, effect: showTopic, except: `Topic=|^T\w+=|^V`, prepare: func(c *client) kmsg.Request {
		return with(createTopic(c.name("t"), -1), func(r *kmsg.CreateTopicsRequest) {
			r.Topics[0].ReplicationFactor, r.Topics[0].ReplicaAssignment = -1, []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{1}}}
		})
	}},
	{api: kmsg.DeleteTopics, costly: true, effect: showTopic, prepare: func(c *client) kmsg.Request { return deleteTopic(c.topic("t", 1)) }},
	// Kafka would try to make two billion partitions.
	{api: kmsg.CreatePartitions, costly: true, effect: showTopic, except: `Count=most`, prepare: func(c *client) kmsg.Request {
		return &kmsg.CreatePartitionsRequest{TimeoutMillis: patience, Topics: []kmsg.CreatePartitionsRequestTopic{
			{Topic: c.topic("t", 1), Count: 2, Assignment: []kmsg.CreatePartitionsRequestTopicAssignment{{Replicas: []int32{1}}}},
		}}
	}},
}

func topicCases() []scenario {
	return slices.Concat(atVersions("topic names", topicNames, 4), atVersions("deleting by id", deletingByID, 6))
}

func deleteTopic(name string) *kmsg.DeleteTopicsRequest {
	return with(rawclient.DeleteTopic(name), func(r *kmsg.DeleteTopicsRequest) { r.TimeoutMillis = patience })
}

func topicNames(c *client) {
	c.topic("a.b", 1)
	try := func(label, name string, partitions int32) {
		c.ask(label, with(at(c.version, createTopic(name, partitions)), func(r *kmsg.CreateTopicsRequest) { r.ValidateOnly = true }))
	}
	try("taken", c.name("a.b"), 1)
	try("taken, with no partitions", c.name("a.b"), 0)
	try("colliding", c.name("a_b"), 1)
	try("one dot", ".", 1)
	try("two dots", "..", 1)
	try("the longest", c.name(strings.Repeat("x", 249))[:249], 1)
	try("the offsets topic", offsetsTopic, 1)
	try("the metadata topic", "__cluster_metadata", 1)
	c.ask("taken, with a bad setting", at(c.version, createTopic(c.name("a.b"), 1, "retention.ms", "x")))
	c.ask("no partitions and a bad setting", at(c.version, createTopic(c.name("n"), 0, "retention.ms", "x")))
}

func deletingByID(c *client) {
	topic := c.topic("t", 1)
	id := c.topicID(topic)
	try := func(label string, topics ...kmsg.DeleteTopicsRequestTopic) {
		c.ask(label, &kmsg.DeleteTopicsRequest{Version: c.version, TimeoutMillis: patience, Topics: topics})
	}
	byID := kmsg.DeleteTopicsRequestTopic{TopicID: id}
	try("twice", byID, byID)
	try("once by id and once by name", byID, kmsg.DeleteTopicsRequestTopic{Topic: &topic})
	try("by id", byID)
	try("once more", byID)
	c.do(rawclient.Metadata(topic))
	c.topic("t", 1)
	try("the id of its forerunner", byID)
	showTopic(c)
}
