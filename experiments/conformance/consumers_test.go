package conformance

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

// consumer is a member that speaks Kafka 4's consumer protocol. Its generation is its epoch.
type consumer struct {
	*member
	instance *string
	topics   []string
	pattern  *string
	owned    []kmsg.ConsumerGroupHeartbeatRequestTopic
}

// consumer has yet to join the member's group.
func (m *member) consumer(id string, topics ...string) *consumer {
	return &consumer{member: &member{client: m.client, group: m.group, id: id}, topics: topics}
}

// request says everything.
func (m *consumer) request() *kmsg.ConsumerGroupHeartbeatRequest {
	return &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: m.group, MemberID: m.id, MemberEpoch: m.generation, InstanceID: m.instance, RebalanceTimeoutMillis: 60_000,
		SubscribedTopicNames: m.topics, SubscribedTopicRegex: m.pattern, ServerAssignor: new("range"),
		Topics: append([]kmsg.ConsumerGroupHeartbeatRequestTopic{}, m.owned...),
	}
}

// send takes on what the answer says.
func (m *consumer) send(request *kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	answer := call[*kmsg.ConsumerGroupHeartbeatResponse](m.client, request)
	if answer.ErrorCode == 0 {
		m.id, m.generation = *answer.MemberID, answer.MemberEpoch
	}
	if answer.Assignment != nil {
		m.owned = nil
		for _, topic := range answer.Assignment.Topics {
			m.owned = append(m.owned, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: topic.TopicID, Partitions: topic.Partitions})
		}
	}
	return answer
}

// beat returns the indexes of the partitions that the member has afterwards.
func (m *consumer) beat() (indexes []int32) {
	m.t.Helper()
	wantCode(m.t, "a heartbeat of "+m.id, m.send(m.request()).ErrorCode, nil)
	for _, topic := range m.owned {
		indexes = append(indexes, topic.Partitions...)
	}
	return indexes
}

func (m *consumer) leave(epoch int32) {
	m.t.Helper()
	m.generation = epoch
	wantCode(m.t, "leaving", m.send(m.request()).ErrorCode, nil)
}

func (m *member) describeConsumers(version int16) kmsg.ConsumerGroupDescribeResponseGroup {
	return call[*kmsg.ConsumerGroupDescribeResponse](m.client, &kmsg.ConsumerGroupDescribeRequest{Version: version, Groups: []string{m.group}}).Groups[0]
}

func exerciseConsumerHeartbeat(c client, p partition, version int16) {
	m := c.outsider().consumer(map[int16]string{1: "own"}[version], p.Topic)
	wantCode(c.t, "joining", m.send(at(version, m.request())).ErrorCode, nil)
	settle(c.t, func() bool { return len(m.beat()) > 0 })
	equal(c.t, "partitions", m.beat(), []int32{0})
	m.generation++
	wantCode(c.t, "another epoch", m.send(at(version, m.request())).ErrorCode, kerr.FencedMemberEpoch)
}

func exerciseConsumerDescribe(c client, p partition, version int16) {
	m := c.outsider().consumer("a", p.Topic)
	wantCode(c.t, "before it exists", m.describeConsumers(version).ErrorCode, kerr.GroupIDNotFound)
	m.beat()
	settle(c.t, func() bool { return len(m.beat()) > 0 })
	g := m.describeConsumers(version)
	has := g.Members[0].Assignment.TopicPartitions[0]
	equal(c.t, "group", fmt.Sprint(g.State, " ", g.AssignorName, " ", g.Members[0].MemberID, has.Partitions, has.Topic), "Stable range a[0]"+p.Topic)
}

func TestAMovingPartitionKeepsOneOwnerThroughPowerLosses(t *testing.T) {
	t.Parallel()
	b, d := startSimulated(t, nil)
	p := b.connect(t).newTopic(2, nil)
	group, moving := b.connect(t).outsider(), partition{Topic: p.Topic, Index: 1}
	first, second := group.consumer("a", p.Topic), group.consumer("b", p.Topic)
	losePower := func() {
		d = d.PowerLoss(rand.New(rand.NewPCG(1, 0)))
		b = startOn(t, d, b.config)
		first.client, second.client = b.connect(t), b.connect(t)
	}
	equal(t, "the first member's", first.beat(), []int32{0, 1})
	losePower()
	equal(t, "the second's", second.beat(), nil)
	equal(t, "what the first may keep", first.beat(), []int32{0})
	losePower()
	equal(t, "the second's while the first revokes", second.beat(), nil)
	wantCode(t, "its last commit", first.commit(9, moving, 5), nil)
	before := *first.member
	first.beat()
	losePower()
	equal(t, "the second's afterwards", second.beat(), []int32{1})
	before.client = first.client
	wantCode(t, "a late commit of what has moved", before.commit(9, moving, 4), kerr.StaleMemberEpoch)
	wantCode(t, "a late commit of what has stayed", before.commit(9, p, 4), nil)
	equal(t, "state and offset", fmt.Sprint(second.describeConsumers(1).State, first.offset(moving)), "Stable5")
}

// offset asks in the member's name.
func (m *consumer) offset(p partition) int64 {
	g := call[*kmsg.OffsetFetchResponse](m.client, &kmsg.OffsetFetchRequest{Version: 9, Groups: []kmsg.OffsetFetchRequestGroup{{
		Group: m.group, MemberID: &m.id, MemberEpoch: m.generation, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: p.Topic, Partitions: []int32{p.Index}}},
	}}}).Groups[0]
	check(m.t, kerr.ErrorForCode(g.ErrorCode))
	return g.Topics[0].Partitions[0].Offset
}

func TestConsumersKeepTheirGroupAndTheOffsetsThatTheyUse(t *testing.T) {
	t.Parallel()
	c := start(t, settings{"offsets.retention.check.interval.ms": "10"}).connect(t)
	used, unused, group := c.newTopic(1, nil), c.newTopic(1, nil), c.outsider()
	m := group.consumer("a")
	m.pattern = new(used.Topic + ".*")
	m.beat()
	wantCode(t, "OffsetCommit", m.commit(9, used, 3), nil)
	wantCode(t, "deleting the offset", m.deleteOffset(used), kerr.GroupSubscribedToTopic)
	deleteGroup := func() int16 {
		return call[*kmsg.DeleteGroupsResponse](c, &kmsg.DeleteGroupsRequest{Version: 2, Groups: []string{m.group}}).Groups[0].ErrorCode
	}
	wantCode(t, "deleting the group", deleteGroup(), kerr.NonEmptyGroup)
	for kind, want := range map[string]int{"Consumer": 1, "classic": 0} {
		equal(t, "groups of type "+kind, len(call[*kmsg.ListGroupsResponse](c, &kmsg.ListGroupsRequest{Version: 5, TypesFilter: []string{kind}}).Groups), want)
	}
	grown := c.namedTopic(used.Topic+"-more", 1, nil)
	equal(t, "partitions once another topic matches", m.beat(), []int32{0, 0})
	call[*kmsg.DeleteTopicsResponse](c, rawclient.DeleteTopic(grown.Topic))
	equal(t, "partitions once that is deleted", m.beat(), []int32{0})

	m.leave(-1)
	request := group.commitRequest(2, unused, 3)
	request.RetentionTimeMillis = 1
	wantCode(t, "an outsider's commit", call[*kmsg.OffsetCommitResponse](c, request).Topics[0].Partitions[0].ErrorCode, nil)
	eventually(t, "the short-lived offset expires", func() bool { return group.committed(8, unused) == -1 })
	equal(t, "the other offset", group.committed(8, used), 3)
	wantCode(t, "deleting the empty group", deleteGroup(), nil)

	m = group.consumer("b", used.Topic)
	m.beat()
	equal(t, "the offset in the new group", m.offset(used), -1)
	m.leave(-1)
	eventually(t, "the group with nothing left goes", func() bool { return !group.listed(5) })
}

func TestAGroupsOwnSettingsSetItsPace(t *testing.T) {
	t.Parallel()
	c := start(t, settings{"group.consumer.min.session.timeout.ms": "1", "group.consumer.min.heartbeat.interval.ms": "1"}).connect(t)
	m := c.outsider().consumer("a", c.newTopic(1, nil).Topic)
	set := func(name, value string) int16 {
		return call[*kmsg.IncrementalAlterConfigsResponse](c, &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: m.group, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: &value}},
		}}}).Resources[0].ErrorCode
	}
	wantCode(t, "a session within the heartbeat", set("consumer.session.timeout.ms", "20"), kerr.InvalidConfig)
	wantCode(t, "a setting of topics", set("retention.ms", "20"), kerr.InvalidConfig)
	wantCode(t, "the heartbeat", set("consumer.heartbeat.interval.ms", "7"), nil)
	wantCode(t, "the session", set("consumer.session.timeout.ms", "20"), nil)
	equal(t, "the interval", m.send(m.request()).HeartbeatIntervalMillis, 7)
	eventually(t, "the session ends", func() bool { return m.describeConsumers(1).State == "Empty" })
	wantCode(t, "a heartbeat afterwards", m.send(m.request()).ErrorCode, kerr.UnknownMemberID)
}

func TestTheMigrationPolicyIsKept(t *testing.T) {
	t.Parallel()
	for policy, want := range map[string]string{"bidirectional": "true PreparingRebalance", "upgrade": "true Dead", "downgrade": "false PreparingRebalance", "disabled": "false Dead"} {
		b := start(t, settings{"group.initial.rebalance.delay.ms": "0", "group.consumer.migration.policy": policy})
		c := b.connect(t)
		topic, old := c.newTopic(1, nil).Topic, c.outsider()
		old.join(9, topic)
		fresh := old.consumer("a", topic)
		upgraded := fresh.send(fresh.request()).ErrorCode == 0

		old = c.outsider()
		fresh = old.consumer("a", topic)
		fresh.beat()
		old.join(9, topic)
		fresh.leave(-1)
		// The rebalance that shares out the leaver's partitions must outlast the coordinator.
		described := call[*kmsg.DescribeGroupsResponse](b.restart().connect(t), &kmsg.DescribeGroupsRequest{Groups: []string{old.group}}).Groups[0]
		equal(t, policy, fmt.Sprint(upgraded, " ", described.State), want)
	}
}
