package conformance

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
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
