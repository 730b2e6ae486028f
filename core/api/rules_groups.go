package api

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/acl"
	"github.com/millrace/millrace/core/refusal"
)

func (c call) screenFindCoordinator(request *kmsg.FindCoordinatorRequest, response *kmsg.FindCoordinatorResponse, serve func()) {
	check := func(key string) error {
		switch request.CoordinatorType {
		case groupKey:
			return c.need(acl.Describe, acl.Group, key)
		case transactionKey:
			return c.need(acl.Describe, acl.TransactionalID, key)
		}
		return nil // It is refused for everyone.
	}
	if request.Version < 4 {
		if err := check(request.CoordinatorKey); err != nil {
			response.ErrorCode, response.ErrorMessage, response.NodeID, response.Port = refusal.Code(err), refusal.Message(err), -1, -1
			return
		}
	}
	sift(&request.CoordinatorKeys, check, func(key string, err error) {
		response.Coordinators = append(response.Coordinators,
			kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: -1, Port: -1, ErrorCode: refusal.Code(err), ErrorMessage: refusal.Message(err)})
	})
	// Serving creates the coordination groups, which a client that may use none must not cause.
	if request.Version < 4 || len(request.CoordinatorKeys) > 0 {
		serve()
	}
}

func (c call) screenJoinGroup(request *kmsg.JoinGroupRequest, response *kmsg.JoinGroupResponse, serve func()) {
	if response.ErrorCode = refusal.Code(c.need(acl.Read, acl.Group, request.Group)); response.ErrorCode == 0 {
		serve()
	} else if response.Generation = -1; request.Version < 7 {
		response.Protocol = new("")
	}
}

func (c call) screenSyncGroup(request *kmsg.SyncGroupRequest, response *kmsg.SyncGroupResponse, serve func()) {
	if response.ErrorCode = refusal.Code(c.need(acl.Read, acl.Group, request.Group)); response.ErrorCode == 0 {
		serve()
	}
}

func (c call) screenHeartbeat(request *kmsg.HeartbeatRequest, response *kmsg.HeartbeatResponse, serve func()) {
	if response.ErrorCode = refusal.Code(c.need(acl.Read, acl.Group, request.Group)); response.ErrorCode == 0 {
		serve()
	}
}

func (c call) screenLeaveGroup(request *kmsg.LeaveGroupRequest, response *kmsg.LeaveGroupResponse, serve func()) {
	if response.ErrorCode = refusal.Code(c.need(acl.Read, acl.Group, request.Group)); response.ErrorCode == 0 {
		serve()
	}
}

// screenConsumerHeartbeat leaves a pattern to the group, which matches it against
// the topics that the member may describe.
func (c call) screenConsumerHeartbeat(request *kmsg.ConsumerGroupHeartbeatRequest, response *kmsg.ConsumerGroupHeartbeatResponse, serve func()) {
	err := c.need(acl.Read, acl.Group, request.Group)
	for i := 0; err == nil && i < len(request.SubscribedTopicNames); i++ {
		err = c.need(acl.Describe, acl.Topic, request.SubscribedTopicNames[i])
	}
	if response.ErrorCode, response.ErrorMessage = refusal.Code(err), refusal.Message(err); err == nil {
		serve()
	}
}

// screenListGroups lets a permission on the cluster stand for one on each group.
func (c call) screenListGroups(_ *kmsg.ListGroupsRequest, response *kmsg.ListGroupsResponse, serve func()) {
	if serve(); !c.mayOnCluster(acl.Describe) {
		response.Groups = slices.DeleteFunc(response.Groups, func(g kmsg.ListGroupsResponseGroup) bool { return !c.may(acl.Describe, acl.Group, g.Group) })
	}
}

func (c call) screenDescribeGroups(request *kmsg.DescribeGroupsRequest, response *kmsg.DescribeGroupsResponse, serve func()) {
	sift(&request.Groups, func(group string) error { return c.need(acl.Describe, acl.Group, group) }, func(group string, err error) {
		refused := kmsg.NewDescribeGroupsResponseGroup()
		refused.Group, refused.ErrorCode, refused.ErrorMessage = group, refusal.Code(err), refusal.Message(err)
		response.Groups = append(response.Groups, refused)
	})
	serve()
	for i, g := range response.Groups {
		response.Groups[i].AuthorizedOperations = c.allowedOf(g.AuthorizedOperations, acl.Group, g.Group)
	}
}

// screenConsumerDescribe refuses a group that is assigned a topic which the client may not see.
func (c call) screenConsumerDescribe(request *kmsg.ConsumerGroupDescribeRequest, response *kmsg.ConsumerGroupDescribeResponse, serve func()) {
	refused := func(group string, err error) kmsg.ConsumerGroupDescribeResponseGroup {
		g := kmsg.NewConsumerGroupDescribeResponseGroup()
		g.Group, g.ErrorCode, g.ErrorMessage = group, refusal.Code(err), refusal.Message(err)
		return g
	}
	sift(&request.Groups, func(group string) error { return c.need(acl.Describe, acl.Group, group) }, func(group string, err error) {
		response.Groups = append(response.Groups, refused(group, err))
	})
	serve()
	for i, g := range response.Groups {
		response.Groups[i].AuthorizedOperations = c.allowedOf(g.AuthorizedOperations, acl.Group, g.Group)
		if err := c.needToSee(g.Members); err != nil {
			response.Groups[i] = refused(g.Group, err)
		}
	}
}

func (c call) needToSee(members []kmsg.ConsumerGroupDescribeResponseGroupMember) error {
	for _, m := range members {
		for _, share := range slices.Concat(m.Assignment.TopicPartitions, m.TargetAssignment.TopicPartitions) {
			if err := c.need(acl.Describe, acl.Topic, share.Topic); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c call) screenDeleteGroups(request *kmsg.DeleteGroupsRequest, response *kmsg.DeleteGroupsResponse, serve func()) {
	sift(&request.Groups, func(group string) error { return c.need(acl.Delete, acl.Group, group) }, func(group string, err error) {
		response.Groups = append(response.Groups, kmsg.DeleteGroupsResponseGroup{Group: group, ErrorCode: refusal.Code(err)})
	})
	serve()
}

// needToCommit takes the refusal of the whole request, if any, before that of a topic.
func (c call) needToCommit(whole error, topic string) error {
	if whole != nil {
		return whole
	}
	return c.need(acl.Read, acl.Topic, topic)
}

// screenOffsetCommit leaves no topic in a request whose group is refused.
func (c call) screenOffsetCommit(request *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, serve func()) {
	denied := c.need(acl.Read, acl.Group, request.Group)
	sift(&request.Topics, func(t kmsg.OffsetCommitRequestTopic) error { return c.needToCommit(denied, t.Topic) }, func(t kmsg.OffsetCommitRequestTopic, err error) {
		response.Topics = append(response.Topics, kmsg.OffsetCommitResponseTopic{
			Topic: t.Topic, Partitions: each(t.Partitions, func(p kmsg.OffsetCommitRequestTopicPartition) kmsg.OffsetCommitResponseTopicPartition {
				return kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: refusal.Code(err)}
			}),
		})
	})
	serve()
}

func (c call) screenOffsetDelete(request *kmsg.OffsetDeleteRequest, response *kmsg.OffsetDeleteResponse, serve func()) {
	if response.ErrorCode = refusal.Code(c.need(acl.Delete, acl.Group, request.Group)); response.ErrorCode != 0 {
		return
	}
	sift(&request.Topics, func(t kmsg.OffsetDeleteRequestTopic) error { return c.need(acl.Read, acl.Topic, t.Topic) }, func(t kmsg.OffsetDeleteRequestTopic, err error) {
		response.Topics = append(response.Topics, kmsg.OffsetDeleteResponseTopic{
			Topic: t.Topic, Partitions: each(t.Partitions, func(p kmsg.OffsetDeleteRequestTopicPartition) kmsg.OffsetDeleteResponseTopicPartition {
				return kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: refusal.Code(err)}
			}),
		})
	})
	if serve(); response.ErrorCode != 0 {
		response.Topics = nil
	}
}

// screenOffsetFetch refuses a hidden topic that was named, and leaves out one that was not.
func (c call) screenOffsetFetch(request *kmsg.OffsetFetchRequest, response *kmsg.OffsetFetchResponse, serve func()) {
	if request.Version >= 8 {
		c.screenGroupsOffsets(request, response, serve)
		return
	}
	denied := c.need(acl.Describe, acl.Group, request.Group)
	if response.ErrorCode = refusal.Code(denied); denied != nil && request.Version >= 2 {
		return
	}
	var refused []kmsg.OffsetFetchResponseTopic
	sift(&request.Topics, func(t kmsg.OffsetFetchRequestTopic) error {
		return cmp.Or(denied, c.need(acl.Describe, acl.Topic, t.Topic))
	}, func(t kmsg.OffsetFetchRequestTopic, err error) {
		refused = append(refused, kmsg.OffsetFetchResponseTopic{Topic: t.Topic, Partitions: each(t.Partitions, func(index int32) kmsg.OffsetFetchResponseTopicPartition {
			return kmsg.OffsetFetchResponseTopicPartition(refusedOffset(index, err))
		})})
	})
	if serve(); response.ErrorCode == 0 || request.Version < 2 {
		hidden := func(t kmsg.OffsetFetchResponseTopic) bool { return !c.may(acl.Describe, acl.Topic, t.Topic) }
		response.Topics = append(slices.DeleteFunc(response.Topics, hidden), refused...)
	}
}

func (c call) screenGroupsOffsets(request *kmsg.OffsetFetchRequest, response *kmsg.OffsetFetchResponse, serve func()) {
	var refused []kmsg.OffsetFetchResponseGroup
	sift(&request.Groups, func(g kmsg.OffsetFetchRequestGroup) error { return c.need(acl.Describe, acl.Group, g.Group) }, func(g kmsg.OffsetFetchRequestGroup, err error) {
		refused = append(refused, kmsg.OffsetFetchResponseGroup{Group: g.Group, ErrorCode: refusal.Code(err)})
	})
	serve()
	for i := range response.Groups {
		g := &response.Groups[i]
		if request.Groups[i].Topics == nil {
			g.Topics = slices.DeleteFunc(g.Topics, func(t kmsg.OffsetFetchResponseGroupTopic) bool { return !c.may(acl.Describe, acl.Topic, t.Topic) })
			continue
		}
		for _, t := range g.Topics {
			err := c.need(acl.Describe, acl.Topic, t.Topic)
			for p := 0; err != nil && p < len(t.Partitions); p++ {
				t.Partitions[p] = refusedOffset(t.Partitions[p].Partition, err)
			}
		}
	}
	response.Groups = append(response.Groups, refused...)
}

func refusedOffset(index int32, err error) kmsg.OffsetFetchResponseGroupTopicPartition {
	return kmsg.OffsetFetchResponseGroupTopicPartition{Partition: index, Offset: -1, LeaderEpoch: -1, Metadata: new(""), ErrorCode: refusal.Code(err)}
}
