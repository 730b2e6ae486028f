package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var promptGroups = settings{"group.initial.rebalance.delay.ms": "0"}

// member is a client's place in a group.
type member struct {
	client
	group, id  string
	generation int32
}

// outsider has found a new group's coordinator, and has not joined.
func (c client) outsider() *member {
	m := &member{client: c, group: newName(), generation: -1}
	settle(c.t, func() bool { return m.findCoordinator(4).ErrorCode == 0 && m.heartbeat(4) == kerr.UnknownMemberID.Code })
	wantCode(c.t, "FindCoordinator", m.findCoordinator(4).ErrorCode, nil)
	return m
}

func (m *member) findCoordinator(version int16) kmsg.FindCoordinatorResponseCoordinator {
	response := call[*kmsg.FindCoordinatorResponse](m.client, &kmsg.FindCoordinatorRequest{Version: version, CoordinatorKey: m.group, CoordinatorKeys: []string{m.group}})
	if version >= 4 {
		return response.Coordinators[0]
	}
	return kmsg.FindCoordinatorResponseCoordinator{ErrorCode: response.ErrorCode, Host: response.Host, Port: response.Port}
}

func (m *member) join(version int16, topic string) *kmsg.JoinGroupResponse {
	m.t.Helper()
	subscription := (&kmsg.ConsumerMemberMetadata{Topics: []string{topic}}).AppendTo(nil)
	response := call[*kmsg.JoinGroupResponse](m.client, &kmsg.JoinGroupRequest{
		Version: version, Group: m.group, MemberID: m.id, SessionTimeoutMillis: 60_000, RebalanceTimeoutMillis: 60_000,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription}},
	})
	if m.id, m.generation = response.MemberID, response.Generation; response.ErrorCode == kerr.MemberIDRequired.Code && version >= 4 {
		return m.join(version, topic)
	}
	wantCode(m.t, "JoinGroup", response.ErrorCode, nil)
	return response
}

func (m *member) sync(version int16) *kmsg.SyncGroupResponse {
	return call[*kmsg.SyncGroupResponse](m.client, &kmsg.SyncGroupRequest{
		Version: version, Group: m.group, MemberID: m.id, Generation: m.generation, ProtocolType: new("consumer"), Protocol: new("range"),
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: m.id, MemberAssignment: []byte("everything")}},
	})
}

// soleMember is the only member of a stable group that is subscribed to a topic.
func (c client) soleMember(topic string) *member {
	m := c.outsider()
	m.join(9, topic)
	wantCode(c.t, "SyncGroup", m.sync(5).ErrorCode, nil)
	return m
}

func (m *member) heartbeat(version int16) int16 {
	return call[*kmsg.HeartbeatResponse](m.client, &kmsg.HeartbeatRequest{Version: version, Group: m.group, MemberID: m.id, Generation: m.generation}).ErrorCode
}

func (m *member) commitRequest(version int16, p partition, offset int64) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{
		Version: version, Group: m.group, MemberID: m.id, Generation: m.generation, RetentionTimeMillis: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: p.Topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: p.Index, Offset: offset, LeaderEpoch: -1}}}},
	}
}

func (m *member) commit(version int16, p partition, offset int64) int16 {
	return call[*kmsg.OffsetCommitResponse](m.client, m.commitRequest(version, p, offset)).Topics[0].Partitions[0].ErrorCode
}

func (m *member) committed(version int16, p partition) int64 {
	response := call[*kmsg.OffsetFetchResponse](m.client, &kmsg.OffsetFetchRequest{
		Version: version, Group: m.group, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: p.Topic, Partitions: []int32{p.Index}}},
		Groups: []kmsg.OffsetFetchRequestGroup{{Group: m.group, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: p.Topic, Partitions: []int32{p.Index}}}}},
	})
	if version >= 8 {
		return response.Groups[0].Topics[0].Partitions[0].Offset
	}
	return response.Topics[0].Partitions[0].Offset
}

func (m *member) listed(version int16) bool {
	for _, g := range call[*kmsg.ListGroupsResponse](m.client, &kmsg.ListGroupsRequest{Version: version}).Groups {
		if g.Group == m.group {
			return true
		}
	}
	return false
}

func (m *member) deleteOffset(p partition) int16 {
	return call[*kmsg.OffsetDeleteResponse](m.client, &kmsg.OffsetDeleteRequest{
		Group: m.group, Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: p.Topic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: p.Index}}}},
	}).Topics[0].Partitions[0].ErrorCode
}

// startWithGroups spares Millrace the wait for a new group's members.
func startWithGroups(t *testing.T) *broker {
	if foreignBroker != "" {
		return start(t, nil)
	}
	return start(t, promptGroups)
}
