package conformance

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/disk/simdisk"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

func exerciseFindCoordinator(c client, _ partition, version int16) {
	found := c.outsider().findCoordinator(version)
	equal(c.t, "address", fmt.Sprintf("%s:%d", found.Host, found.Port), c.RemoteAddr().String())
}

func exerciseJoinGroup(c client, p partition, version int16) {
	joined := c.outsider().join(version, p.Topic)
	equal(c.t, "generation, leader and members", []string{fmt.Sprint(joined.Generation), joined.LeaderID, joined.Members[0].MemberID}, []string{"1", joined.MemberID, joined.MemberID})
}

func exerciseSyncGroup(c client, p partition, version int16) {
	m := c.outsider()
	m.join(9, p.Topic)
	equal(c.t, "assignment", string(m.sync(version).MemberAssignment), "everything")
}

func exerciseHeartbeat(c client, p partition, version int16) {
	m := c.soleMember(p.Topic)
	wantCode(c.t, "Heartbeat", m.heartbeat(version), nil)
	m.generation++
	wantCode(c.t, "another generation", m.heartbeat(version), kerr.IllegalGeneration)
}

func exerciseLeaveGroup(c client, p partition, version int16) {
	m := c.soleMember(p.Topic)
	request := &kmsg.LeaveGroupRequest{Version: version, Group: m.group, MemberID: m.id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.id}}}
	wantCode(c.t, "LeaveGroup", call[*kmsg.LeaveGroupResponse](c, request).ErrorCode, nil)
	wantCode(c.t, "a heartbeat afterwards", m.heartbeat(4), kerr.UnknownMemberID)
}

func exerciseOffsets(c client, p partition, version int16) {
	m := c.outsider()
	equal(c.t, "before any commit", m.committed(version, p), -1)
	wantCode(c.t, "OffsetCommit", m.commit(max(version, 2), p, 7), nil)
	equal(c.t, "committed offset", m.committed(version, p), 7)
}

func exerciseListGroups(c client, p partition, version int16) {
	m := c.outsider()
	equal(c.t, "listed before any commit", m.listed(version), false)
	m.commit(8, p, 1)
	equal(c.t, "listed", m.listed(version), true)
}

func exerciseDescribeGroups(c client, p partition, version int16) {
	m := c.soleMember(p.Topic)
	g := call[*kmsg.DescribeGroupsResponse](c, &kmsg.DescribeGroupsRequest{Version: version, Groups: []string{m.group}}).Groups[0]
	equal(c.t, "group", []string{g.State, g.Protocol, g.Members[0].MemberID, string(g.Members[0].MemberAssignment)}, []string{"Stable", "range", m.id, "everything"})
}

func exerciseDeleteGroups(c client, p partition, version int16) {
	m := c.outsider()
	m.commit(8, p, 1)
	for _, want := range []*kerr.Error{nil, kerr.GroupIDNotFound} {
		wantCode(c.t, "DeleteGroups", call[*kmsg.DeleteGroupsResponse](c, &kmsg.DeleteGroupsRequest{Version: version, Groups: []string{m.group}}).Groups[0].ErrorCode, want)
	}
	equal(c.t, "offset of the deleted group", m.committed(8, p), -1)
}

func exerciseOffsetDelete(c client, p partition, _ int16) {
	m, other := c.soleMember(p.Topic), c.newTopic(1, nil)
	m.commit(8, p, 1)
	m.commit(8, other, 1)
	wantCode(c.t, "a subscribed topic", m.deleteOffset(p), kerr.GroupSubscribedToTopic)
	wantCode(c.t, "another topic", m.deleteOffset(other), nil)
	equal(c.t, "offsets", []int64{m.committed(8, p), m.committed(8, other)}, []int64{1, -1})
}

func TestAGroupAndItsOffsetsSurviveAPowerLoss(t *testing.T) {
	t.Parallel()
	b, d := startSimulated(t, promptGroups)
	p := b.connect(t).newTopic(1, nil)
	m := b.connect(t).soleMember(p.Topic)
	// Enough to be replaced by a snapshot more than once.
	request := m.commitRequest(8, p, 0)
	request.Topics[0].Partitions[0].Metadata = new(string(make([]byte, 2000)))
	for offset := range int64(600) {
		request.Topics[0].Partitions[0].Offset = offset
		wantCode(t, "OffsetCommit", call[*kmsg.OffsetCommitResponse](m.client, request).Topics[0].Partitions[0].ErrorCode, nil)
		if offset%200 == 199 {
			d = d.PowerLoss(rand.New(rand.NewPCG(uint64(offset), 0)))
			b = startOn(t, d, b.config)
			m.client = b.connect(t)
			equal(t, "committed offset", m.committed(8, p), offset)
			wantCode(t, "a heartbeat in the same generation", m.heartbeat(4), nil)
		}
	}
	m.generation--
	wantCode(t, "a commit from an earlier generation", m.commit(8, p, 0), kerr.IllegalGeneration)
}

func TestCommitsWaitForAFlushAndShareIt(t *testing.T) {
	t.Parallel()
	b, d := startSimulated(t, nil)
	const committers = 30
	p, first := b.connect(t).newTopic(committers, nil), b.connect(t).outsider()
	first.commit(8, p, 0)
	var flushes atomic.Int32
	isFlush := func(op simdisk.Op) bool { return op.Kind == simdisk.Flush }
	gate := simdisk.NewGate(isFlush)
	t.Cleanup(gate.Open)
	d.SetHook(func(op simdisk.Op) error {
		if isFlush(op) {
			flushes.Add(1)
		}
		return gate.Hook(op)
	})
	var waiting []client
	for i := range int32(committers) {
		waiting = append(waiting, b.connect(t))
		check(t, waiting[i].Send(first.commitRequest(8, partition{Topic: p.Topic, Index: i}, 5)))
	}
	await(t, "a flush begins", gate.Reached())
	eventually(t, "every commit has been read", func() bool {
		return b.metric("millrace_connections") >= committers && b.metric("millrace_request_buffer_bytes") == 0
	})
	waiting[0].wantSilence("a commit that is not flushed")
	gate.Open()
	for _, c := range waiting {
		wantCode(t, "OffsetCommit", receive[*kmsg.OffsetCommitResponse](c, first.commitRequest(8, p, 5)).Topics[0].Partitions[0].ErrorCode, nil)
	}
	if flushes.Load() >= committers {
		t.Errorf("%d commits took %d flushes", committers, flushes.Load())
	}
}

func TestOffsetsGoWithTheirTopicAndExpireUnlessTheyAreInUse(t *testing.T) {
	t.Parallel()
	c := start(t, settings{"group.initial.rebalance.delay.ms": "0", "offsets.retention.check.interval.ms": "10"}).connect(t)
	used, unused, deleted := c.newTopic(1, nil), c.newTopic(1, nil), c.newTopic(1, nil)
	m, alone := c.soleMember(used.Topic), c.outsider()
	for _, p := range []partition{used, unused} {
		request := m.commitRequest(2, p, 3)
		request.RetentionTimeMillis = 1
		wantCode(t, "OffsetCommit", call[*kmsg.OffsetCommitResponse](c, request).Topics[0].Partitions[0].ErrorCode, nil)
	}
	eventually(t, "the unused offset expires", func() bool { return m.committed(8, unused) == -1 })
	equal(t, "the offset in use", m.committed(8, used), 3)

	alone.commit(8, deleted, 4)
	call[*kmsg.DeleteTopicsResponse](c, rawclient.DeleteTopic(deleted.Topic))
	c.namedTopic(deleted.Topic, 1, nil)
	equal(t, "the offset in a topic that was created again", alone.committed(8, deleted), -1)
	eventually(t, "the group with nothing left goes", func() bool { return !alone.listed(4) })
}
