package differential

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The member epochs with which a consumer leaves: for good, and as a static member that means to return.
const leaving, pausing = -1, -2

// consumer builds the requests of a member of a KIP-848 group. Its generation is its member epoch.
type consumer struct {
	member
	// assignor is range unless a case changes it, since only range's result is specified.
	assignor string
	owned    []kmsg.ConsumerGroupHeartbeatRequestTopic
}

func (c *client) newConsumer(id string) consumer {
	m := c.newMember()
	m.id, m.generation, m.topic = id, 0, c.subscribed()
	return consumer{member: m, assignor: "range"}
}

func (c *client) newStaticConsumer(id, instance string) consumer {
	return *with(new(c.newConsumer(id)), func(m *consumer) { m.instance = &instance })
}

// beat is a heartbeat that says that nothing has changed.
func (m consumer) beat() *kmsg.ConsumerGroupHeartbeatRequest {
	return &kmsg.ConsumerGroupHeartbeatRequest{Version: 1, Group: m.group, MemberID: m.id, MemberEpoch: m.generation, InstanceID: m.instance, RebalanceTimeoutMillis: -1}
}

// acknowledge is a heartbeat that reports the partitions that the member has.
func (m consumer) acknowledge() *kmsg.ConsumerGroupHeartbeatRequest {
	return with(m.beat(), func(r *kmsg.ConsumerGroupHeartbeatRequest) {
		r.Topics = append([]kmsg.ConsumerGroupHeartbeatRequestTopic{}, m.owned...)
	})
}

// restate is a heartbeat with every field, as a member sends after an error.
func (m consumer) restate() *kmsg.ConsumerGroupHeartbeatRequest {
	return with(m.acknowledge(), func(r *kmsg.ConsumerGroupHeartbeatRequest) {
		r.RebalanceTimeoutMillis, r.SubscribedTopicNames, r.ServerAssignor = longTime, []string{m.topic}, &m.assignor
	})
}

func (m consumer) enter() *kmsg.ConsumerGroupHeartbeatRequest {
	m.generation, m.owned = 0, nil
	return m.restate()
}

func (m consumer) exit(epoch int32) *kmsg.ConsumerGroupHeartbeatRequest {
	m.generation = epoch
	return m.beat()
}

func (m consumer) store(offset int64) *kmsg.OffsetCommitRequest {
	return at(9, m.commit(m.topic, offset))
}

// load asks for the group's offsets in the member's name.
func (m consumer) load() *kmsg.OffsetFetchRequest {
	return with(at(9, m.offsets(m.topic)), func(r *kmsg.OffsetFetchRequest) { r.Groups[0].MemberID, r.Groups[0].MemberEpoch = &m.id, m.generation })
}

// learn takes the epoch and any assignment from the answer to a heartbeat.
func (m *consumer) learn(response kmsg.Response) {
	answer := as[*kmsg.ConsumerGroupHeartbeatResponse](response)
	if answer.ErrorCode != 0 {
		return
	}
	if m.generation = answer.MemberEpoch; answer.Assignment != nil {
		m.owned = nil
		for _, topic := range answer.Assignment.Topics {
			m.owned = append(m.owned, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: topic.TopicID, Partitions: slices.Sorted(slices.Values(topic.Partitions))})
		}
	}
}

func (m consumer) partitions() (count int) {
	for _, topic := range m.owned {
		count += len(topic.Partitions)
	}
	return count
}

// entered makes a consumer a member, which has acknowledged what it was given.
func (c *client) entered(m consumer) consumer {
	m.learn(c.must(m.enter()))
	m.learn(c.must(m.acknowledge()))
	return m
}

func (c *client) describeConsumers() *kmsg.ConsumerGroupDescribeRequest {
	return &kmsg.ConsumerGroupDescribeRequest{Version: 1, Groups: []string{c.name("g")}}
}

func showConsumers(c *client) { c.ask("the consumers", c.describeConsumers()) }

// unresolved matches the mutants whose effect depends on timing: Kafka resolves a regular expression in the background.
const unresolved = `^SubscribedTopicRegex=(unknown|illegal|long)$`

var consumerProbes = []probe{
	{api: kmsg.ConsumerGroupHeartbeat, effect: showConsumers, except: unresolved, prepare: func(c *client) kmsg.Request { return c.newConsumer("a").enter() }},
	{api: kmsg.ConsumerGroupHeartbeat, name: " again", effect: showConsumers, except: unresolved, prepare: func(c *client) kmsg.Request {
		return c.entered(c.newStaticConsumer("a", "i")).restate()
	}},
	{api: kmsg.ConsumerGroupHeartbeat, name: " to leave", effect: showConsumers, except: unresolved, prepare: func(c *client) kmsg.Request {
		return c.entered(c.newStaticConsumer("a", "i")).exit(pausing)
	}},
	{api: kmsg.ConsumerGroupDescribe, prepare: func(c *client) kmsg.Request {
		c.must(with(c.newStaticConsumer("a", "i").enter(), func(r *kmsg.ConsumerGroupHeartbeatRequest) { r.RackID = new("rack") }))
		return c.describeConsumers()
	}},
	{api: kmsg.OffsetCommit, name: " by a consumer", costly: true, effect: showOffsets, except: `^Topics|^Retention|^Group=`, prepare: func(c *client) kmsg.Request {
		return c.entered(c.newStaticConsumer("a", "i")).store(3)
	}},
	{api: kmsg.OffsetFetch, name: " by a consumer", costly: true, except: `Group=`, prepare: func(c *client) kmsg.Request {
		m := c.entered(c.newConsumer("a"))
		c.must(m.store(3))
		return m.load()
	}},
}

// consumerStates each bring a group to a state, and return its first member.
var consumerStates = []struct {
	name  string
	enter func(c *client, m consumer) consumer
}{
	{"absent", func(_ *client, m consumer) consumer { return *with(&m, func(m *consumer) { m.generation = 2 }) }},
	{"only offsets", func(c *client, m consumer) consumer {
		c.committed()
		return *with(&m, func(m *consumer) { m.generation = 2 })
	}},
	{"emptied", func(c *client, m consumer) consumer {
		m = c.entered(m)
		c.must(m.store(3))
		c.must(m.exit(leaving))
		return m
	}},
	{"stable", (*client).entered},
	{"behind", func(c *client, m consumer) consumer {
		m = c.entered(m)
		c.entered(c.newConsumer("b"))
		return m
	}},
	{"revoking", func(c *client, m consumer) consumer {
		m = c.entered(m)
		c.entered(c.newConsumer("b"))
		c.must(m.beat())
		return m
	}},
	{"advanced", func(c *client, m consumer) consumer {
		m = c.entered(m)
		c.entered(c.newConsumer("b"))
		m.learn(c.must(m.beat()))
		m.learn(c.must(m.acknowledge()))
		return m
	}},
	{"paused", func(c *client, m consumer) consumer {
		m = c.entered(m)
		c.do(m.exit(pausing))
		return m
	}},
}

// consumerClaims are the ways in which a request can say which consumer sent it.
var consumerClaims = []struct {
	name   string
	static bool
	change func(*consumer)
}{
	{"the member", false, func(*consumer) {}},
	{"the epoch before", false, func(m *consumer) { m.generation-- }},
	{"the epoch after", false, func(m *consumer) { m.generation++ }},
	{"an unknown id", false, func(m *consumer) { m.id = "c" }},
	{"no member", false, func(m *consumer) { m.id, m.generation = "", -1 }},
	{"an instance that it is not", false, func(m *consumer) { m.instance = new("other") }},
	{"the instance", true, func(*consumer) {}},
	{"the instance with another id", true, func(m *consumer) { m.id = "c" }},
	{"the instance's id alone", true, func(m *consumer) { m.instance = nil }},
}

// consumerStateCases send each request, under each claim, to a KIP-848 group in each state.
func consumerStateCases() (cases []scenario) {
	for _, state := range consumerStates {
		cases = append(cases, scenario{"consumers " + state.name, 1, func(c *client) {
			try := func(label string, static bool, request func(consumer) kmsg.Request) {
				c.within(label, func() {
					m := c.newConsumer("a")
					if static {
						m.instance = new("i")
					}
					c.ask("answer", request(state.enter(c, m)))
					showConsumers(c)
					showOffsets(c)
				})
			}
			for _, claim := range consumerClaims {
				claimed := func(m consumer) consumer { return *with(&m, claim.change) }
				try("enter as "+claim.name, claim.static, func(m consumer) kmsg.Request { return claimed(m).enter() })
				try("beat as "+claim.name, claim.static, func(m consumer) kmsg.Request { return claimed(m).beat() })
				try("acknowledge as "+claim.name, claim.static, func(m consumer) kmsg.Request { return claimed(m).acknowledge() })
				try("leave as "+claim.name, claim.static, func(m consumer) kmsg.Request { return claimed(m).exit(leaving) })
				try("pause as "+claim.name, claim.static, func(m consumer) kmsg.Request { return claimed(m).exit(pausing) })
				try("commit as "+claim.name, claim.static, func(m consumer) kmsg.Request { return claimed(m).store(5) })
				try("fetch as "+claim.name, claim.static, func(m consumer) kmsg.Request { return claimed(m).load() })
			}
			try("commit in an old version", false, func(m consumer) kmsg.Request { return at(8, m.store(5)) })
			try("classic heartbeat", false, func(m consumer) kmsg.Request { return m.heartbeat() })
			try("classic sync", false, func(m consumer) kmsg.Request { return m.sync() })
			try("classic leave", false, func(m consumer) kmsg.Request { return m.leave() })
			try("an operator removes the instance", true, func(consumer) kmsg.Request { return c.newStatic("i").leave() })
			try("classic describe", false, func(m consumer) kmsg.Request { return m.describe() })
			try("old classic describe", false, func(m consumer) kmsg.Request { return at(5, m.describe()) })
			try("delete", false, func(m consumer) kmsg.Request { return m.deleteGroup() })
			try("delete a subscribed offset", false, func(m consumer) kmsg.Request { return m.deleteOffset(m.topic) })
			try("delete another offset", false, func(m consumer) kmsg.Request { return m.deleteOffset(c.topic("other", 1)) })
			try("list", false, func(consumer) kmsg.Request {
				return &kmsg.ListGroupsRequest{Version: 5, TypesFilter: []string{"consumer"}}
			})
		}})
	}
	return cases
}
