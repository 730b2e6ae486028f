package differential

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

func reconcileCases() []scenario {
	return slices.Concat(
		atVersions("consumers by range", func(c *client) { comingAndGoing(c, "range") }, 1),
		atVersions("consumers by uniform", func(c *client) { comingAndGoing(c, "uniform") }, 1),
		atVersions("consumers and topics", changingTopics, 1),
		atVersions("consumers by pattern", patterns, 1),
		atVersions("consumers that return", returning, 1),
		atVersions("consumers that are late", lateConsumers, 1),
		atVersions("consumers with settings", groupSettings, 1),
		atVersions("consumers vote", assignorVote, 1),
		atVersions("consumers in transactions", consumersInTransactions, 3, 4, 5),
	)
}

// knownTopic is as topic, but also waits for the group coordinator to know of it, and numbers its id.
func (c *client) knownTopic(short string, partitions int32) string {
	c.must(createTopic(c.name(short), partitions))
	c.must(rawclient.Metadata(c.name(short)))
	return c.name(short)
}

// reconcile has the members report in turn, as often as it takes to give up partitions and be given others.
func (c *client) reconcile(label string, members ...*consumer) {
	for round := range 3 {
		for _, m := range members {
			m.learn(c.ask(fmt.Sprintf("%s, %s reports %d", label, m.id, round), m.acknowledge()))
		}
		c.ask(fmt.Sprintf("%s, after round %d", label, round), c.describeConsumers())
	}
}

func comingAndGoing(c *client, assignor string) {
	// Which partitions the uniform assignor picks is not specified, only how many.
	c.names.CountPartitions = assignor == "uniform"
	topic := c.knownTopic("t", 6)
	var members []*consumer
	for _, id := range []string{"a", "b", "c"} {
		m := c.newConsumer(id)
		m.topic, m.assignor = topic, assignor
		m.learn(c.ask(id+" enters", m.enter()))
		c.ask(id+" has entered", c.describeConsumers())
		c.ask(id+" is listed", &kmsg.ListGroupsRequest{Version: 5, StatesFilter: []string{"reconciling"}})
		members = append(members, &m)
		c.reconcile("with "+id, members...)
	}
	c.ask("a leaves", members[0].exit(leaving))
	showConsumers(c)
	c.ask("is listed", &kmsg.ListGroupsRequest{Version: 5, StatesFilter: []string{"Assigning"}})
	c.reconcile("without a", members[1:]...)
}

func changingTopics(c *client) {
	first, second := c.knownTopic("first", 1), c.name("second")
	m := c.newConsumer("a")
	subscribe := func(label string, topics ...string) {
		m.learn(c.ask(label, with(m.beat(), func(r *kmsg.ConsumerGroupHeartbeatRequest) { r.SubscribedTopicNames = append([]string{}, topics...) })))
		c.reconcile(label, &m)
	}
	m.topic = first
	m = c.entered(m)
	subscribe("to a topic that is not there", first, second)
	c.knownTopic("second", 2)
	c.reconcile("it is made", &m)
	c.must(&kmsg.CreatePartitionsRequest{TimeoutMillis: patience, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: first, Count: 3}}})
	c.reconcile("the other grows", &m)
	subscribe("the same in another order", second, first)
	c.must(deleteTopic(second))
	c.reconcile("one is deleted", &m)
	subscribe("to nothing")
}

func patterns(c *client) {
	c.knownTopic("in1", 1)
	c.knownTopic("in2", 2)
	c.knownTopic("in2x", 1)
	named := c.knownTopic("named", 1)
	m := c.newConsumer("a")
	enter := func(pattern string, topics ...string) *kmsg.ConsumerGroupHeartbeatRequest {
		return with(m.enter(), func(r *kmsg.ConsumerGroupHeartbeatRequest) {
			r.SubscribedTopicNames, r.SubscribedTopicRegex = topics, &pattern
		})
	}
	for _, pattern := range []string{"(", "a(?=b)", `(a)\1`, "*"} {
		c.ask("malformed "+pattern, enter(pattern))
	}
	c.ask("after those", c.describeConsumers())

	// Kafka resolves a pattern in the background, so the steps and the epochs on the way depend on timing.
	c.names.HideEpochs = true
	m.learn(c.must(enter(regexp.QuoteMeta(c.name("in"))+`\d`, named)))
	await("the pattern to be resolved", func() bool {
		m.learn(c.must(m.acknowledge()))
		return m.partitions() > 1
	})
	c.reconcile("resolved", &m)
	c.ask("delete an offset of a matching topic", m.deleteOffset(c.name("in1")))
	c.ask("delete an offset of another", m.deleteOffset(c.name("in2x")))
	c.ask("change to a malformed one", with(m.beat(), func(r *kmsg.ConsumerGroupHeartbeatRequest) { r.SubscribedTopicRegex = new("(") }))
	m.learn(c.ask("drop it", with(m.beat(), func(r *kmsg.ConsumerGroupHeartbeatRequest) { r.SubscribedTopicRegex = new("") })))
	c.reconcile("dropped", &m)
}

func returning(c *client) {
	a, b := c.entered(c.newStaticConsumer("a", "i")), c.entered(c.newStaticConsumer("b", "j"))
	c.reconcile("at first", &a, &b)
	heir := c.newStaticConsumer("heir", "i")
	c.ask("too early", heir.enter())
	c.ask("a pauses", a.exit(pausing))
	c.ask("a pauses again", a.exit(pausing))
	c.reconcile("paused", &b)
	heir.learn(c.ask("its heir enters", heir.enter()))
	c.ask("a is fenced", a.beat())
	c.ask("and cannot commit", a.store(1))
	c.reconcile("replaced", &heir, &b)

	c.ask("b pauses", b.exit(pausing))
	b.id, b.topic = "b2", c.knownTopic("other", 1)
	b.learn(c.ask("b returns with another subscription", b.enter()))
	c.reconcile("changed", &heir, &b)
}

// lateConsumers only waits for a timeout to run out, and never needs to be quicker than one.
func lateConsumers(c *client) {
	a := c.newConsumer("a")
	a.learn(c.must(with(a.enter(), func(r *kmsg.ConsumerGroupHeartbeatRequest) { r.RebalanceTimeoutMillis = 100 })))
	b := c.entered(c.newConsumer("b"))
	c.ask("a is told to give one up", a.beat())
	await("a to be removed", func() bool {
		return len(as[*kmsg.ConsumerGroupDescribeResponse](c.do(c.describeConsumers())).Groups[0].Members) == 1
	})
	c.ask("a reports too late", a.acknowledge())
	c.reconcile("without a", &b)
}

func groupSettings(c *client) {
	const kind, session, heartbeat = kmsg.ConfigResourceTypeGroupConfig, "consumer.session.timeout.ms", "consumer.heartbeat.interval.ms"
	group := c.name("g")
	try := func(label string, request kmsg.Request) {
		c.ask(label, request)
		c.ask(label+", then", with(describe(kind, group, session, heartbeat), func(r *kmsg.DescribeConfigsRequest) { r.IncludeSynonyms = true }))
	}
	for _, name := range []string{session, heartbeat, "consumer.assignment.interval.ms"} {
		for _, value := range []string{"", "x", "-1", "0", "9", "10", "99", "5000", " 5001 ", "15000", "15001", "60000", "60001", "2147483648"} {
			c.ask(name+"="+value, with(alter(kind, group, set(name, value)), func(r *kmsg.IncrementalAlterConfigsRequest) { r.ValidateOnly = true }))
		}
	}
	c.ask("a share group's", with(alter(kind, group, set("share.auto.offset.reset", "earliest")), func(r *kmsg.IncrementalAlterConfigsRequest) { r.ValidateOnly = true }))
	c.ask("all", describe(kind, group))
	c.ask("alter no group", alter(kind, "", set(session, "50000")))
	c.ask("describe no group", describe(kind, "", session))
	try("append", alter(kind, group, edit{Name: session, Op: kmsg.IncrementalAlterConfigOpAppend, Value: new("1")}))
	try("set before there is a group", alter(kind, group, set(heartbeat, "7000")))
	c.ask("that makes no group", c.describeConsumers())
	m := c.newStaticConsumer("a", "i")
	m.learn(c.ask("enter", m.enter()))
	try("unset", alter(kind, group, edit{Name: heartbeat, Op: kmsg.IncrementalAlterConfigOpDelete}))
	c.ask("beat", m.beat())

	try("a short session", alter(kind, group, set(session, "100"), set(heartbeat, "10")))
	c.ask("the last beat", m.beat())
	await("the session to end", func() bool {
		return as[*kmsg.ConsumerGroupDescribeResponse](c.do(c.describeConsumers())).Groups[0].State == "Empty"
	})
	showConsumers(c)
	c.ask("too late", m.beat())
	try("delete the group", m.deleteGroup())
	try("replace all", &kmsg.AlterConfigsRequest{Version: 2, Resources: []kmsg.AlterConfigsRequestResource{{
		ResourceType: kind, ResourceName: group, Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: session, Value: new("50000")}},
	}}})
}

func assignorVote(c *client) {
	c.names.CountPartitions = true
	for i, assignor := range []*string{nil, new("range"), new("range"), new("uniform"), new("Range")} {
		id := fmt.Sprint("m", i)
		c.must(rawclient.Metadata(c.subscribed()))
		c.ask(id+" enters", with(c.newConsumer(id).enter(), func(r *kmsg.ConsumerGroupHeartbeatRequest) {
			r.ServerAssignor, r.SubscribedTopicNames = assignor, []string{c.name("none")}
		}))
		c.ask("with "+id, c.describeConsumers())
	}
}

// consumersInTransactions commits in a version of TxnOffsetCommit, under each claim of membership.
func consumersInTransactions(c *client) {
	for _, claim := range consumerClaims {
		c.within(claim.name, func() {
			p, m := c.newProducer("x", c.subscribed(), c.version >= 5), c.newConsumer("a")
			if claim.static {
				m.instance = new("i")
			}
			m = c.entered(m)
			claim.change(&m)
			c.must(p.addGroup(m.group))
			c.ask("commit", at(c.version, p.commitOffset(m.member, 3)))
			c.finish(&p, true)
			showOffsets(c)
		})
	}
}
