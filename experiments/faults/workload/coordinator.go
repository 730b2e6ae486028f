package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/experiments/faults/history"
)

const (
	// SessionMillis outlasts a failover, and not every overlap of faults.
	SessionMillis   = 5000
	rebalanceMillis = 2000
	// requestTime bounds any request, a JoinGroup that waits for others too.
	requestTime = 4 * time.Second
	// answerTime bounds the wait for an answer that needs no other member.
	answerTime = 2 * time.Second

	protocolType, protocol = "faults", "fixed"
)

// coordinator is one member's line to the group's coordinator. It sends each
// request once, so that one event in the history is one request on the wire.
type coordinator struct {
	client    *kgo.Client
	recorder  *history.Recorder
	partition history.Partition
	broker    history.Broker
	found     bool
}

func call[R kmsg.Response](ctx context.Context, to kmsg.Requestor, request kmsg.Request) (response R, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	answer, err := to.Request(ctx, request)
	if err != nil {
		return response, err
	}
	return answer.(R), nil
}

func (c *coordinator) line() *kgo.Broker { return c.client.Broker(int(c.broker)) }

func (c *coordinator) forget() { c.found = false }

// find must succeed before any other request.
func (c *coordinator) find(ctx context.Context) error {
	if c.found {
		return nil
	}
	response, err := call[*kmsg.FindCoordinatorResponse](ctx, c.client, &kmsg.FindCoordinatorRequest{CoordinatorKey: history.Group})
	if err != nil {
		return err
	}
	c.broker, c.found = history.Broker(response.NodeID), response.ErrorCode == 0
	return kerr.ErrorForCode(response.ErrorCode)
}

// join returns the generation's member ids to its leader alone.
func (c *coordinator) join(ctx context.Context, id string) (claim history.Claim, peers []string, err error) {
	response, err := call[*kmsg.JoinGroupResponse](ctx, c.line(), &kmsg.JoinGroupRequest{
		Group: history.Group, MemberID: id, SessionTimeoutMillis: SessionMillis, RebalanceTimeoutMillis: rebalanceMillis,
		ProtocolType: protocolType, Protocols: []kmsg.JoinGroupRequestProtocol{{Name: protocol}},
	})
	if err != nil {
		return claim, nil, err
	}
	for _, peer := range response.Members {
		peers = append(peers, peer.MemberID)
	}
	return history.Claim{MemberID: response.MemberID, Generation: history.Generation(response.Generation)}, peers, kerr.ErrorForCode(response.ErrorCode)
}

func (c *coordinator) sync(ctx context.Context, claim history.Claim, peers []string) error {
	request := &kmsg.SyncGroupRequest{
		Group: history.Group, MemberID: claim.MemberID, Generation: int32(claim.Generation),
		ProtocolType: new(protocolType), Protocol: new(protocol),
	}
	for _, id := range peers {
		request.GroupAssignment = append(request.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: id, MemberAssignment: []byte(id)})
	}
	response, err := call[*kmsg.SyncGroupResponse](ctx, c.line(), request)
	if err != nil {
		return err
	}
	if response.ErrorCode == 0 {
		c.recorder.Sync(claim)
	}
	return kerr.ErrorForCode(response.ErrorCode)
}

func (c *coordinator) heartbeat(ctx context.Context, claim history.Claim) error {
	response, err := call[*kmsg.HeartbeatResponse](ctx, c.line(), &kmsg.HeartbeatRequest{Group: history.Group, MemberID: claim.MemberID, Generation: int32(claim.Generation)})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.ErrorCode)
}

func (c *coordinator) leave(ctx context.Context, claim history.Claim) error {
	response, err := call[*kmsg.LeaveGroupResponse](ctx, c.line(), &kmsg.LeaveGroupRequest{Group: history.Group, Members: []kmsg.LeaveGroupRequestMember{{MemberID: claim.MemberID}}})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.ErrorCode)
}

// commit sends a claim and an offset, and records them with the outcome.
func (c *coordinator) commit(ctx context.Context, commit history.Commit) error {
	commit.Broker, commit.Partition, commit.Invoked = c.broker, c.partition, c.recorder.Now()
	response, err := call[*kmsg.OffsetCommitResponse](ctx, c.line(), &kmsg.OffsetCommitRequest{
		Group: history.Group, MemberID: commit.MemberID, Generation: int32(commit.Generation),
		Topics: []kmsg.OffsetCommitRequestTopic{{
			Topic:      history.Topic,
			Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: int32(c.partition), Offset: int64(commit.Offset), LeaderEpoch: -1}},
		}},
	})
	if err == nil {
		err = kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	}
	switch {
	case err == nil:
		commit.Outcome = history.Accepted
	case errors.Is(err, kerr.IllegalGeneration), errors.Is(err, kerr.UnknownMemberID), errors.Is(err, kerr.StaleMemberEpoch):
		commit.Outcome, commit.Error = history.Fenced, err.Error()
	default:
		commit.Outcome, commit.Error = history.Unknown, err.Error()
	}
	c.recorder.Commit(commit)
	return err
}

// fetch records the partition's committed offset.
func (c *coordinator) fetch(ctx context.Context, final bool) error {
	invoked := c.recorder.Now()
	response, err := call[*kmsg.OffsetFetchResponse](ctx, c.line(), &kmsg.OffsetFetchRequest{
		Group: history.Group, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: history.Topic, Partitions: []int32{int32(c.partition)}}},
	})
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil || len(response.Topics) == 0 {
		return cmp.Or(err, fmt.Errorf("broker %d left the topic out of an OffsetFetch", c.broker))
	}
	p := response.Topics[0].Partitions[0]
	if p.ErrorCode == 0 {
		c.recorder.Fetch(history.Fetch{Broker: c.broker, Partition: c.partition, Offset: history.Offset(p.Offset), Invoked: invoked, Final: final})
	}
	return kerr.ErrorForCode(p.ErrorCode)
}
