package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/placement"
)

// clusterView is a cluster as one broker described it. Its JSON form is the
// output of `broker list`.
type clusterView struct {
	ClusterID string       `json:"cluster_id"`
	Brokers   []brokerView `json:"brokers"` // in order of id

	partitions []partitionView // in order of topic and index
}

type brokerView struct {
	ID         ident.Broker `json:"id"`
	Address    string       `json:"address"`
	Rack       string       `json:"rack"`
	Up         bool         `json:"up"`
	Controller bool         `json:"controller"`
	// Replicas includes those that are arriving or leaving.
	Replicas int `json:"replicas"`
	Leaders  int `json:"leaders"`
}

type partitionName struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

func (n partitionName) String() string { return fmt.Sprintf("%s-%d", n.Topic, n.Partition) }

type partitionView struct {
	partitionName
	leader ident.Broker
	moving bool
	// before and after are the replicas at each end of the move, and the same if there is none.
	before, after placement.Replicas
}

// broker returns nil for an id that is not registered.
func (v *clusterView) broker(id ident.Broker) *brokerView {
	if i := slices.IndexFunc(v.Brokers, func(b brokerView) bool { return b.ID == id }); i >= 0 {
		return &v.Brokers[i]
	}
	return nil
}

func (v *clusterView) up(id ident.Broker) bool {
	broker := v.broker(id)
	return broker != nil && broker.Up
}

// down returns those of the brokers that are not running.
func (v *clusterView) down(brokers []ident.Broker) []ident.Broker {
	return slices.DeleteFunc(slices.Clone(brokers), v.up)
}

func readView(ctx context.Context, broker kmsg.Requestor) (*clusterView, error) {
	view, err := readBrokers(ctx, broker)
	if err != nil {
		return nil, err
	}
	// Moves are read first. One that ended after Metadata was read would leave
	// its old and new replicas looking like a larger replication factor.
	moves, err := readMoves(ctx, broker)
	if err != nil {
		return nil, err
	}
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	for _, topic := range metadata.Topics {
		for _, described := range topic.Partitions {
			name := partitionName{*topic.Topic, described.Partition}
			move, moving := moves[name]
			if !moving {
				move.Replicas = described.Replicas
			}
			view.partitions = append(view.partitions, partitionView{
				partitionName: name, leader: ident.Broker(described.Leader), moving: moving,
				before: brokersExcept(move.Replicas, move.AddingReplicas), after: brokersExcept(move.Replicas, move.RemovingReplicas),
			})
			for i := range view.Brokers {
				if host := &view.Brokers[i]; slices.Contains(move.Replicas, int32(host.ID)) {
					if host.Replicas++; int32(host.ID) == described.Leader {
						host.Leaders++
					}
				}
			}
		}
	}
	slices.SortFunc(view.partitions, func(a, b partitionView) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return view, nil
}

func readBrokers(ctx context.Context, broker kmsg.Requestor) (*clusterView, error) {
	request := kmsg.NewPtrDescribeClusterRequest()
	request.IncludeFencedBrokers = true
	response, err := request.RequestWith(ctx, broker)
	if err == nil {
		err = refusalOf(response.ErrorCode, response.ErrorMessage)
	}
	if err != nil {
		return nil, err
	}
	view := &clusterView{ClusterID: response.ClusterID}
	for _, b := range response.Brokers {
		view.Brokers = append(view.Brokers, brokerView{
			ID: ident.Broker(b.NodeID), Address: net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))), Rack: *cmp.Or(b.Rack, new("")),
			Up: !b.IsFenced, Controller: b.NodeID == response.ControllerID,
		})
	}
	slices.SortFunc(view.Brokers, func(a, b brokerView) int { return cmp.Compare(a.ID, b.ID) })
	return view, nil
}

type listedMoves = map[partitionName]kmsg.ListPartitionReassignmentsResponseTopicPartition

func readMoves(ctx context.Context, broker kmsg.Requestor) (listedMoves, error) {
	response, err := kmsg.NewPtrListPartitionReassignmentsRequest().RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	moves := listedMoves{}
	for _, topic := range response.Topics {
		for _, move := range topic.Partitions {
			moves[partitionName{topic.Topic, move.Partition}] = move
		}
	}
	return moves, refusalOf(response.ErrorCode, response.ErrorMessage)
}

func brokersExcept(ids, except []int32) (brokers []ident.Broker) {
	for _, id := range ids {
		if !slices.Contains(except, id) {
			brokers = append(brokers, ident.Broker(id))
		}
	}
	return brokers
}
