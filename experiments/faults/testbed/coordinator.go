package testbed

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/experiments/faults/history"
)

const (
	// OffsetsTopic lists the Raft groups that hold consumer groups and transactions.
	OffsetsTopic = "__consumer_offsets"
	// OffsetsPartitions is fewer than the default, and lets a transaction and its group have different coordinators.
	OffsetsPartitions = 2
	// OffsetsReplicas is the broker's default.
	OffsetsReplicas = 3
)

// AwaitCoordinator returns the broker that says it coordinates the group, or nil.
// The first call creates OffsetsTopic.
func (c *Cluster) AwaitCoordinator(ctx context.Context) (coordinator *Node) {
	c.Await(ctx, "the group to have a coordinator", func() error {
		named, err := c.anyMember().coordinator(ctx)
		if err != nil {
			return err
		}
		if own, err := named.coordinator(ctx); err != nil {
			return err
		} else if own != named {
			return fmt.Errorf("broker %d is named, and names broker %d", named.ID, own.ID)
		}
		coordinator = named
		return nil
	})
	return coordinator
}

func (n *Node) coordinator(ctx context.Context) (*Node, error) {
	response, err := ask[*kmsg.FindCoordinatorResponse](ctx, n, &kmsg.FindCoordinatorRequest{CoordinatorKey: history.Group})
	if err != nil {
		return nil, err
	}
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return nil, err
	}
	members := n.cluster.Members()
	i := slices.Index(IDs(members), history.Broker(response.NodeID))
	if i < 0 {
		return nil, fmt.Errorf("broker %d names broker %d, which is no member", n.ID, response.NodeID)
	}
	return members[i], nil
}
