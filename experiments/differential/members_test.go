package differential

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

// longTime is a timeout, in milliseconds, that never runs out during a case.
const longTime = 600_000

// member builds the requests of one member of a group, in their newest versions.
type member struct {
	group, id  string
	instance   *string
	generation int32
	// topic is what it subscribes to.
	topic string
}

func (c *client) newMember() member {
	return member{group: c.name("g"), generation: -1, topic: c.prefix + "subscribed"}
}

func (c *client) newStatic(instance string) member {
	m := c.newMember()
	m.instance = &instance
	return m
}

func (m member) join(protocols ...string) *kmsg.JoinGroupRequest {
	request := &kmsg.JoinGroupRequest{
		Version: 9, Group: m.group, MemberID: m.id, InstanceID: m.instance, ProtocolType: "consumer", SessionTimeoutMillis: longTime, RebalanceTimeoutMillis: longTime,
	}
	if protocols == nil {
		protocols = []string{"range"}
	}
	for _, name := range protocols {
		subscription := kmsg.ConsumerMemberMetadata{Topics: []string{m.topic}, UserData: []byte(name)}
		request.Protocols = append(request.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: subscription.AppendTo(nil)})
	}
	return request
}

// sync gives each of the members an assignment.
func (m member) sync(members ...member) *kmsg.SyncGroupRequest {
	request := &kmsg.SyncGroupRequest{
		Version: 5, Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation, ProtocolType: new("consumer"), Protocol: new("range"),
	}
	for i, other := range members {
		request.GroupAssignment = append(request.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: other.id, MemberAssignment: []byte{'a' + byte(i)}})
	}
	return request
}

func (m member) heartbeat() *kmsg.HeartbeatRequest {
	return &kmsg.HeartbeatRequest{Version: 4, Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation}
}

func (m member) leave() *kmsg.LeaveGroupRequest {
	return &kmsg.LeaveGroupRequest{Version: 5, Group: m.group, MemberID: m.id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.id, InstanceID: m.instance}}}
}

func (m member) commit(topic string, offset int64) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{
		Version: 8, Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation, RetentionTimeMillis: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: 4, Metadata: new("note")}}}},
	}
}

// offsets asks for the first partitions of topics or, with none, for all.
func (m member) offsets(topics ...string) *kmsg.OffsetFetchRequest {
	request := &kmsg.OffsetFetchRequest{Version: 8, Group: m.group, Groups: []kmsg.OffsetFetchRequestGroup{{Group: m.group, MemberEpoch: -1}}}
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.OffsetFetchRequestTopic{Topic: topic, Partitions: []int32{0}})
		request.Groups[0].Topics = append(request.Groups[0].Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: topic, Partitions: []int32{0}})
	}
	return request
}

func (m member) deleteOffset(topic string) *kmsg.OffsetDeleteRequest {
	return &kmsg.OffsetDeleteRequest{Group: m.group, Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: topic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{}}}}}
}

func (m member) describe() *kmsg.DescribeGroupsRequest {
	return &kmsg.DescribeGroupsRequest{Version: 6, Groups: []string{m.group}}
}

func (m member) deleteGroup() *kmsg.DeleteGroupsRequest {
	return &kmsg.DeleteGroupsRequest{Version: 2, Groups: []string{m.group}}
}

// learn takes the id and the generation from the answer to a join.
func (m *member) learn(response kmsg.Response) {
	joined := as[*kmsg.JoinGroupResponse](response)
	m.id, m.generation = joined.MemberID, joined.Generation
}

// identified gets a dynamic member the id that it must join with.
func (c *client) identified(m member) member {
	if m.instance == nil {
		response := c.do(m.join())
		c.names.Answer(response) // Ids are numbered in the order in which they were given.
		m.learn(response)
	}
	return m
}

// founder makes a member the only one of its group, which then waits for its assignment.
func (c *client) founder(m member) member {
	m = c.identified(m)
	response := c.do(m.join())
	c.names.Answer(response)
	m.learn(response)
	return m
}

// stable makes a member the only one of a stable group.
func (c *client) stable(m member) member {
	m = c.founder(m)
	c.do(m.sync(m))
	return m
}

func (c *client) awaitGroup(state string, members int) {
	await("the group to be "+state, func() bool {
		g := as[*kmsg.DescribeGroupsResponse](c.do(c.newMember().describe())).Groups[0]
		return g.State == state && len(g.Members) == members
	})
}

func showGroup(c *client) { c.ask("the group", c.newMember().describe()) }

var memberProbes = []probe{
	// A rebalance with no time at all races with the sync that would end it, and
	// Kafka never answers a join that offers a protocol twice.
	{api: kmsg.JoinGroup, effect: showGroup, except: `^RebalanceTimeoutMillis=(least|-?\d)$|^Protocols=repeated`, prepare: func(c *client) kmsg.Request { return c.newStatic("i").join() }},
	{api: kmsg.JoinGroup, name: " again", costly: true, effect: showGroup, except: `^RebalanceTimeoutMillis=(least|-?\d)$|^Protocols=repeated|^MemberID=empty`, prepare: func(c *client) kmsg.Request {
		return c.stable(c.newMember()).join()
	}},
	{api: kmsg.SyncGroup, effect: showGroup, prepare: func(c *client) kmsg.Request {
		m := c.founder(c.newStatic("i"))
		return m.sync(m)
	}},
	{api: kmsg.Heartbeat, prepare: func(c *client) kmsg.Request { return c.stable(c.newStatic("i")).heartbeat() }},
	{api: kmsg.LeaveGroup, effect: showGroup, prepare: func(c *client) kmsg.Request { return c.stable(c.newStatic("i")).leave() }},
}
