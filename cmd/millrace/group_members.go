package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The protocols that a group or a member can follow, as group.protocol names them.
const classicProtocol, consumerProtocol = "classic", "consumer"

// deadGroup is the state that Kafka gives for a classic group that does not exist.
const deadGroup = "Dead"

// membership is who is in a group of either protocol, and what they read.
type membership struct {
	groupSummary
	assignor string
	members  []groupMember
	owners   map[partitionName]string
	// topics has those that are assigned or subscribed to by name, with repeats.
	topics []string
}

func (m *membership) add(member groupMember, subscribed []string, assigned kadm.TopicsSet) {
	assigned.Each(func(topic string, partition int32) {
		m.owners[partitionName{topic, partition}] = member.ID
		member.Partitions++
	})
	m.members, m.topics = append(m.members, member), append(append(m.topics, subscribed...), assigned.Topics()...)
}

// describeMembers fails with GROUP_ID_NOT_FOUND if neither protocol's request finds the group.
func describeMembers(ctx context.Context, admin clusterAdmin, name string) (*membership, error) {
	groups, err := admin.DescribeGroups(ctx, name)
	group := groups[name]
	if err = cmp.Or(err, group.Err); group.State == deadGroup || errors.Is(err, kerr.GroupIDNotFound) {
		return describeConsumers(ctx, admin, name)
	} else if err != nil {
		return nil, err
	}
	described := &membership{groupSummary{name, classicProtocol, group.State, group.Coordinator.NodeID}, group.Protocol, []groupMember{}, map[partitionName]string{}, nil}
	for _, m := range group.Members {
		var subscribed []string
		if subscription, is := m.Join.AsConsumer(); is {
			subscribed = subscription.Topics
		}
		member := groupMember{ID: m.MemberID, InstanceID: *cmp.Or(m.InstanceID, new("")), ClientID: m.ClientID, Host: m.ClientHost, Protocol: classicProtocol}
		described.add(member, subscribed, (&kadm.DescribedGroup{Members: []kadm.DescribedGroupMember{m}}).AssignedPartitions())
	}
	return described, nil
}

func describeConsumers(ctx context.Context, admin clusterAdmin, name string) (*membership, error) {
	groups, err := admin.DescribeConsumerGroups(ctx, name)
	group := groups[name]
	if errors.Is(group.Err, kerr.UnsupportedVersion) || err != nil && !servesConsumers(ctx, admin) {
		return nil, kerr.GroupIDNotFound
	}
	if err = cmp.Or(err, group.Err); err != nil {
		return nil, err
	}
	described := &membership{groupSummary{name, consumerProtocol, group.State, group.Coordinator.NodeID}, group.AssignorName, []groupMember{}, map[partitionName]string{}, nil}
	for _, m := range group.Members {
		member := groupMember{ID: m.MemberID, InstanceID: *cmp.Or(m.InstanceID, new("")), ClientID: m.ClientID, Host: m.ClientHost, Protocol: consumerProtocol}
		if m.MemberType == 0 {
			member.Protocol = classicProtocol
		}
		described.add(member, m.SubscribedTopics, m.Assignment)
	}
	return described, nil
}

// servesConsumers is false if a broker says that it does not know the consumer protocol.
func servesConsumers(ctx context.Context, admin clusterAdmin) bool {
	brokers, _ := admin.ApiVersions(ctx)
	for _, broker := range brokers {
		if _, serves := broker.KeyMaxVersion(kmsg.ConsumerGroupDescribe.Int16()); broker.Err == nil && !serves {
			return false
		}
	}
	return true
}
