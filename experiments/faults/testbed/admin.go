package testbed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
	"github.com/millrace/millrace/experiments/faults/history"
	"github.com/millrace/millrace/experiments/faults/network"
)

// requestTime bounds one request of the operator's, who then tries again.
const requestTime = 5 * time.Second

func ask[R kmsg.Response](ctx context.Context, n *Node, request kmsg.Request) (response R, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	conn, err := n.cluster.Network.Dial(ctx, network.Operator, network.ClientAddress(n.ID))
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		response, err = rawclient.Call[R](&rawclient.Conn{Conn: conn}, request)
	}
	if err != nil {
		err = fmt.Errorf("%s to broker %d: %w", kmsg.NameForKey(request.Key()), n.ID, err)
	}
	return response, err
}

// anyMember spreads requests, since every broker must take them.
func (c *Cluster) anyMember() *Node {
	members := c.Members()
	return members[rand.IntN(len(members))]
}

// except passes over the error that a request gets when an earlier try worked.
func except(code int16, echo error) error {
	if err := kerr.ErrorForCode(code); !errors.Is(err, echo) {
		return err
	}
	return nil
}

// CreateTopic creates a topic unless it exists.
func (c *Cluster) CreateTopic(ctx context.Context, topic Topic) bool {
	request := rawclient.CreateTopic(topic.Name, int32(topic.Partitions), topic.Settings)
	request.Topics[0].ReplicationFactor = int16(c.ReplicationFactor)
	return c.Await(ctx, "the creation of topic "+topic.Name, func() error {
		response, err := ask[*kmsg.CreateTopicsResponse](ctx, c.anyMember(), request)
		if err != nil {
			return err
		}
		return except(response.Topics[0].ErrorCode, kerr.TopicAlreadyExists)
	})
}

// Assignment has the brokers of each partition of some topics.
type Assignment map[string][][]history.Broker

func reassignment(name string, partitions [][]history.Broker) kmsg.AlterPartitionAssignmentsRequestTopic {
	topic := kmsg.AlterPartitionAssignmentsRequestTopic{Topic: name}
	for i, brokers := range partitions {
		topic.Partitions = append(topic.Partitions, kmsg.AlterPartitionAssignmentsRequestTopicPartition{Partition: int32(i), Replicas: convert[int32](brokers)})
	}
	return topic
}

// Reassign gives each partition its brokers, and does not wait for the moves. It
// returns the broker that took the request, or nil.
func (c *Cluster) Reassign(ctx context.Context, assignment Assignment) (taker *Node) {
	request := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	for topic, partitions := range assignment {
		request.Topics = append(request.Topics, reassignment(topic, partitions))
	}
	if !c.Await(ctx, "a reassignment to be accepted", func() error {
		taker = c.anyMember()
		response, err := ask[*kmsg.AlterPartitionAssignmentsResponse](ctx, taker, request)
		if err != nil {
			return err
		}
		err = kerr.ErrorForCode(response.ErrorCode)
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
			}
		}
		return err
	}) {
		return nil
	}
	return taker
}

// ElectLeaders asks, once, that the first broker of each partition should lead it.
func (c *Cluster) ElectLeaders(ctx context.Context, assignment Assignment) error {
	request := kmsg.NewPtrElectLeadersRequest()
	request.Version, request.TimeoutMillis = 2, int32(requestTime.Milliseconds())
	for name, partitions := range assignment {
		topic := kmsg.ElectLeadersRequestTopic{Topic: name}
		for i := range partitions {
			topic.Partitions = append(topic.Partitions, int32(i))
		}
		request.Topics = append(request.Topics, topic)
	}
	response, err := ask[*kmsg.ElectLeadersResponse](ctx, c.anyMember(), request)
	if err != nil {
		return err
	}
	err = kerr.ErrorForCode(response.ErrorCode)
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			err = cmp.Or(err, except(p.ErrorCode, kerr.ElectionNotNeeded))
		}
	}
	return err
}

// Moving asks one broker whether a reassignment is under way.
func (n *Node) Moving(ctx context.Context) (bool, error) {
	response, err := ask[*kmsg.ListPartitionReassignmentsResponse](ctx, n, kmsg.NewPtrListPartitionReassignmentsRequest())
	if err != nil {
		return false, err
	}
	return len(response.Topics) > 0, kerr.ErrorForCode(response.ErrorCode)
}

// Remove unregisters a broker that holds no replicas, and shuts it down.
func (c *Cluster) Remove(ctx context.Context, n *Node) bool {
	request := kmsg.NewPtrUnregisterBrokerRequest()
	request.BrokerID = int32(n.ID)
	n.removed.Store(true)
	defer n.Shutdown()
	return c.Await(ctx, fmt.Sprint("the removal of broker ", n.ID), func() error {
		response, err := ask[*kmsg.UnregisterBrokerResponse](ctx, c.anyMember(), request)
		if err != nil {
			return err
		}
		return except(response.ErrorCode, kerr.BrokerIDNotRegistered)
	})
}
