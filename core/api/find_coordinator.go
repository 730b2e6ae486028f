package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/refusal"
)

// The kinds of key. Both are shared out among the same coordination groups.
const groupKey, transactionKey = 0, 1

func (c call) findCoordinator(request *kmsg.FindCoordinatorRequest, response *kmsg.FindCoordinatorResponse) {
	c, cancel := c.within(0)
	defer cancel()
	if request.CoordinatorType == groupKey || request.CoordinatorType == transactionKey {
		c.ensureShards()
	}
	if request.Version < 4 {
		found := c.locateCoordinator(request.CoordinatorType, request.CoordinatorKey)
		response.ErrorCode, response.ErrorMessage = found.ErrorCode, found.ErrorMessage
		response.NodeID, response.Host, response.Port = found.NodeID, found.Host, found.Port
	}
	for _, key := range request.CoordinatorKeys {
		response.Coordinators = append(response.Coordinators, c.locateCoordinator(request.CoordinatorType, key))
	}
}

func (c call) locateCoordinator(kind int8, key string) kmsg.FindCoordinatorResponseCoordinator {
	found := kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: -1, Port: -1}
	leader := ident.NoBroker
	if assignment, _ := c.shardOf(key); assignment != nil {
		leader = c.Cluster.Leaders.Of(assignment.Group).Leader
	}
	switch broker, known := c.Cluster.Image().Brokers[leader]; {
	case kind != groupKey && kind != transactionKey:
		err := refusal.New(kerr.InvalidRequest, "this broker coordinates consumer groups and transactions, and no share groups")
		found.ErrorCode, found.ErrorMessage = refusal.Code(err), refusal.Message(err)
	case !known:
		found.ErrorCode = kerr.CoordinatorNotAvailable.Code
	default:
		found.NodeID = int32(leader)
		found.Host, found.Port = c.endpoint(broker)
	}
	return found
}
