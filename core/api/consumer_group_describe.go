package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/groups/consumer"
	"github.com/millrace/millrace/core/refusal"
)

// The types of member.
const classicMember, consumerMember = 0, 1

func (c call) consumerGroupDescribe(request *kmsg.ConsumerGroupDescribeRequest, response *kmsg.ConsumerGroupDescribeResponse) {
	answered := map[string]bool{}
	for _, group := range request.Groups {
		// Each copy could be as large as the whole group.
		if answered[group] {
			continue
		}
		answered[group] = true
		var g consumer.Description
		shard, id, err := c.memberCoordinator(group)
		if err == nil {
			g, err = shard.DescribeConsumers(id)
		}
		described := kmsg.NewConsumerGroupDescribeResponseGroup()
		described.Group, described.ErrorCode, described.ErrorMessage = group, refusal.Code(err), refusal.Message(err)
		described.State, described.Epoch, described.AssignmentEpoch, described.AssignorName = string(g.State), g.Epoch, g.Assigned, g.Assignor
		if request.IncludeAuthorizedOperations && err == nil {
			described.AuthorizedOperations = groupOperations
		}
		for _, m := range g.Members {
			member := kmsg.ConsumerGroupDescribeResponseGroupMember{
				MemberID: m.ID, InstanceID: m.Instance, RackID: m.Rack, MemberEpoch: m.Epoch, ClientID: m.ClientID, ClientHost: m.ClientHost, MemberType: consumerMember,
				SubscribedTopics: m.Topics, SubscribedTopicRegex: &m.Pattern, Assignment: describeShares(m.Assigned), TargetAssignment: describeShares(m.Target),
			}
			if m.Classic {
				member.MemberType = classicMember
			}
			described.Members = append(described.Members, member)
		}
		response.Groups = append(response.Groups, described)
	}
}

func describeShares(shares []consumer.Share) (described kmsg.Assignment) {
	for _, share := range shares {
		described.TopicPartitions = append(described.TopicPartitions, kmsg.AssignmentTopicPartition{TopicID: share.Topic, Topic: share.Name, Partitions: share.Partitions})
	}
	return described
}
