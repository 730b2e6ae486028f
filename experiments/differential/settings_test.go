package differential

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func showSettings(c *client) {
	c.ask("the settings", describeTopic(c.name("t"), "retention.ms", "segment.ms", "cleanup.policy"))
}

var settingProbes = []probe{
	{api: kmsg.DescribeConfigs, prepare: func(c *client) kmsg.Request {
		return describeTopic(c.topic("t", 1, "retention.ms", "100000"), "retention.ms")
	}},
	// Kafka never answers a resource that is named twice.
	{api: kmsg.AlterConfigs, except: `^Resources=repeated`, costly: true, effect: showSettings, prepare: func(c *client) kmsg.Request {
		return &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: c.topic("t", 1, "segment.ms", "200000"),
			Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "retention.ms", Value: new("100000")}},
		}}}
	}},
	{api: kmsg.IncrementalAlterConfigs, costly: true, effect: showSettings, prepare: func(c *client) kmsg.Request {
		return alterTopic(c.topic("t", 1, "segment.ms", "200000"), set("retention.ms", "100000"))
	}},
}

func settingCases() []scenario {
	return slices.Concat(atVersions("values", settingValues, 1), atVersions("lists", listSettings, 1), atVersions("resources", resources, 1))
}

// topicSettingNames are those of Kafka 4.4, and some that it has dropped.
var topicSettingNames = []string{
	"cleanup.policy", "compression.gzip.level", "compression.lz4.level", "compression.type", "compression.zstd.level",
	"delete.retention.ms", "errors.deadletterqueue.group.enable", "file.delete.delay.ms", "flush.messages", "flush.ms",
	"follower.replication.throttled.replicas", "index.interval.bytes", "leader.replication.throttled.replicas",
	"local.retention.bytes", "local.retention.ms", "max.compaction.lag.ms", "max.decompressed.message.bytes", "max.message.bytes",
	"message.downconversion.enable", "message.format.version", "message.timestamp.after.max.ms", "message.timestamp.before.max.ms",
	"message.timestamp.difference.max.ms", "message.timestamp.type", "min.cleanable.dirty.ratio", "min.compaction.lag.ms",
	"min.insync.replicas", "preallocate", "remote.copy.lag.bytes", "remote.copy.lag.ms", "remote.log.copy.disable",
	"remote.log.delete.on.disable", "remote.storage.enable", "retention.bytes", "retention.ms", "segment.bytes",
	"segment.index.bytes", "segment.jitter.ms", "segment.ms", "unclean.leader.election.enable",
}

func settingValues(c *client) {
	topic := c.topic("t", 1)
	try := func(label string, edits ...edit) {
		c.ask(label, with(alterTopic(topic, edits...), func(r *kmsg.IncrementalAlterConfigsRequest) { r.ValidateOnly = true }))
	}
	for _, name := range topicSettingNames {
		for _, value := range []string{"", "x", "TRUE", "False", "-3", "-2", "-1", "0", " 1 ", "0.5", "10", "1024", "1048576", "2147483647", "2147483648", "9223372036854775808"} {
			try(name+"="+value, set(name, value))
		}
	}
	for _, value := range []string{"*", "0:1", "0:1, 1:2", "0:1,*", "0:", "0:1,0:1"} {
		try("throttled "+value, set("leader.replication.throttled.replicas", value))
	}
	for _, value := range []string{"compact, delete", "compact delete", "delete,delete", "delete,", "Delete"} {
		try("policy "+value, set("cleanup.policy", value))
	}
	try("lags that cross", set("min.compaction.lag.ms", "10"), set("max.compaction.lag.ms", "5"))
	c.do(alterTopic(topic, set("retention.ms", " +0100000 "), set("preallocate", "FALSE"), set("cleanup.policy", "compact, delete"), set("min.cleanable.dirty.ratio", ".50")))
	c.ask("odd spellings", describeTopic(topic, "retention.ms", "preallocate", "cleanup.policy", "min.cleanable.dirty.ratio"))
	c.ask("every synonym", with(describeTopic(c.topic("plain", 1, "flush.ms", "1000")), func(r *kmsg.DescribeConfigsRequest) { r.IncludeSynonyms = true }))
}

func listSettings(c *client) {
	topic := c.topic("t", 1)
	try := func(label string, op kmsg.IncrementalAlterConfigOp, name string, value *string) {
		c.ask(label, alterTopic(topic, edit{Name: name, Op: op, Value: value}))
		c.ask(label+", then", describeTopic(topic, name))
	}
	try("append to the default", kmsg.IncrementalAlterConfigOpAppend, "cleanup.policy", new("compact"))
	try("append what is there", kmsg.IncrementalAlterConfigOpAppend, "cleanup.policy", new("compact"))
	try("append nonsense", kmsg.IncrementalAlterConfigOpAppend, "cleanup.policy", new("x"))
	try("subtract", kmsg.IncrementalAlterConfigOpSubtract, "cleanup.policy", new("delete"))
	try("subtract what is not there", kmsg.IncrementalAlterConfigOpSubtract, "cleanup.policy", new("x"))
	try("subtract the last", kmsg.IncrementalAlterConfigOpSubtract, "cleanup.policy", new("compact"))
	try("delete", kmsg.IncrementalAlterConfigOpDelete, "cleanup.policy", nil)
	try("delete again", kmsg.IncrementalAlterConfigOpDelete, "cleanup.policy", nil)
	try("delete an unknown name", kmsg.IncrementalAlterConfigOpDelete, "unknown", nil)
	try("append two", kmsg.IncrementalAlterConfigOpAppend, "leader.replication.throttled.replicas", new("0:1,1:1"))
}

func resources(c *client) {
	for label, kind := range map[string]kmsg.ConfigResourceType{"a broker": 4, "a logger": 8, "client metrics": 16, "a group": 32} {
		c.ask("describe "+label, describe(kind, "9", "unknown"))
		c.ask("alter "+label, with(alter(kind, "9", set("unknown", "1")), func(r *kmsg.IncrementalAlterConfigsRequest) { r.ValidateOnly = true }))
	}
}

// brokerSettingCases change what other cases see, and so run after them.
func brokerSettingCases() []scenario { return atVersions("broker settings", brokerSettings, 1) }

func brokerSettings(c *client) {
	const kind, name = kmsg.ConfigResourceTypeBroker, "message.max.bytes"
	topic := c.topic("t", 1)
	try := func(label string, request kmsg.Request) {
		c.ask(label, request)
		for suffix, described := range map[string]*kmsg.DescribeConfigsRequest{
			"the broker": describe(kind, "1", name), "the cluster": describe(kind, "", name), "a topic": describeTopic(topic, "max.message.bytes"),
		} {
			described.IncludeSynonyms = true
			c.ask(label+", then "+suffix, described)
		}
	}
	unset := edit{Name: name, Op: kmsg.IncrementalAlterConfigOpDelete}
	try("set for all", alter(kind, "", set(name, "68")))
	c.ask("produce too much", produce(topic, 0, batchOf(0, "a")))
	try("set for one", alter(kind, "1", set(name, "69")))
	c.ask("produce enough", produce(topic, 0, batchOf(0, "a")))
	try("a bad value", alter(kind, "1", set(name, "x")))
	try("replace with nothing", &kmsg.AlterConfigsRequest{Version: 2, Resources: []kmsg.AlterConfigsRequestResource{{ResourceType: kind, ResourceName: "1"}}})
	try("unset for all", alter(kind, "", unset))
	for _, e := range []edit{set("auto.create.topics.enable", "false"), set("unknown", "1"), set("leader.replication.throttled.rate", "1000"), set("num.io.threads", "8")} {
		c.ask("validate "+e.Name, with(alter(kind, "1", e), func(r *kmsg.IncrementalAlterConfigsRequest) { r.ValidateOnly = true }))
	}
	c.ask("others", describe(kind, "1", "auto.create.topics.enable", "group.min.session.timeout.ms", "delete.topic.enable", "log.segment.bytes", "num.io.threads"))
}
