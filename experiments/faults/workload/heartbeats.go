package workload

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/experiments/faults/history"
)

// HeartbeatMillis is about how often a member of a KIP-848 group heartbeats.
const HeartbeatMillis = 300

// leaveEpoch is the member epoch of a heartbeat that leaves the group.
const leaveEpoch = -1

// heartbeats is a member's side of KIP-848's protocol. Claims hold member epochs.
type heartbeats struct {
	*member
	// joins numbers the ids, each of which is used for one join only.
	joins int
	// departed is the last claim of an id whose leave was acknowledged.
	departed history.Claim
	// owned is the last assignment, and since when each of its partitions has surely been owned.
	owned []kmsg.ConsumerGroupHeartbeatRequestTopic
	since map[history.Partition]time.Duration
	// doubted counts the changes of epoch until a heartbeat that had no answer is too old to be
	// taken. Until then it could arrive late, and give up a partition that came after it.
	doubted int
}

func (h *heartbeats) send(ctx context.Context, claim history.Claim) (*kmsg.ConsumerGroupHeartbeatResponse, error) {
	request := &kmsg.ConsumerGroupHeartbeatRequest{
		Group: history.Group, MemberID: claim.MemberID, MemberEpoch: int32(claim.Generation), RebalanceTimeoutMillis: rebalanceMillis,
		SubscribedTopicNames: []string{history.Topic}, Topics: append([]kmsg.ConsumerGroupHeartbeatRequestTopic{}, h.owned...),
	}
	response, err := call[*kmsg.ConsumerGroupHeartbeatResponse](ctx, h.line(), request)
	if err != nil {
		h.doubted = 2
		return nil, err
	}
	return response, kerr.ErrorForCode(response.ErrorCode)
}

// enter joins under a new id. The one before may have to wait for its session to end.
func (h *heartbeats) enter(ctx context.Context) error {
	h.own(nil)
	h.joins++
	claim := history.Claim{MemberID: fmt.Sprintf("member%d-%d", h.partition, h.joins)}
	response, err := h.send(ctx, claim)
	if err != nil {
		return err
	}
	h.held, h.synced, h.doubted = claim, true, 0
	h.accept(response)
	// Kafka takes an older epoch for a partition that the member has had since. It had none before it joined.
	h.stale = []history.Claim{{MemberID: claim.MemberID, Generation: h.held.Generation - 1}}
	if h.departed.MemberID != "" {
		h.stale = append(h.stale, h.departed)
	}
	return nil
}

func (h *heartbeats) stay(ctx context.Context) error {
	response, err := h.send(ctx, h.held)
	if err == nil {
		h.accept(response)
	}
	return err
}

func (h *heartbeats) depart(ctx context.Context) error {
	h.own(nil)
	_, err := h.send(ctx, history.Claim{MemberID: h.held.MemberID, Generation: leaveEpoch})
	if err == nil {
		h.departed = h.held
	}
	return err
}

func (h *heartbeats) accept(response *kmsg.ConsumerGroupHeartbeatResponse) {
	if epoch := history.Generation(response.MemberEpoch); epoch > h.held.Generation {
		h.held.Generation, h.doubted = epoch, max(h.doubted-1, 0)
	}
	if response.Assignment == nil {
		return
	}
	var assigned []kmsg.ConsumerGroupHeartbeatRequestTopic
	for _, topic := range response.Assignment.Topics {
		assigned = append(assigned, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: topic.TopicID, Partitions: topic.Partitions})
	}
	h.own(assigned)
}

// own takes up an assignment at once, and records the tenures that it ends.
func (h *heartbeats) own(assigned []kmsg.ConsumerGroupHeartbeatRequestTopic) {
	var partitions []int32
	for _, topic := range assigned {
		partitions = append(partitions, topic.Partitions...)
	}
	for partition, from := range h.since {
		if !slices.Contains(partitions, int32(partition)) {
			h.recorder.Tenure(history.Tenure{MemberID: h.held.MemberID, Partition: partition, From: from})
			delete(h.since, partition)
		}
	}
	for _, partition := range partitions {
		if _, owned := h.since[history.Partition(partition)]; !owned && h.doubted == 0 {
			h.since[history.Partition(partition)] = h.recorder.Now()
		}
	}
	h.owned = assigned
}

func (h *heartbeats) stop() { h.own(nil) }
