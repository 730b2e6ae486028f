package api

import (
	"math"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/groups/classic"
	"github.com/millrace/millrace/core/groups/consumer"
	"github.com/millrace/millrace/core/groups/records"
	"github.com/millrace/millrace/core/refusal"
)

func (c call) consumerGroupHeartbeat(request *kmsg.ConsumerGroupHeartbeatRequest, response *kmsg.ConsumerGroupHeartbeatResponse) {
	answer, err := c.beat(request)
	if response.ErrorCode, response.ErrorMessage = refusal.Code(err), refusal.Message(err); err != nil {
		return
	}
	response.MemberID, response.MemberEpoch, response.HeartbeatIntervalMillis = &answer.Member, answer.Epoch, int32(answer.Interval.Milliseconds())
	if answer.Assigned != nil {
		response.Assignment = &kmsg.ConsumerGroupHeartbeatResponseAssignment{}
	}
	for _, share := range consumer.ByTopic(answer.Assigned) {
		response.Assignment.Topics = append(response.Assignment.Topics, kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{TopicID: share.Topic, Partitions: share.Partitions})
	}
}

func (c call) beat(request *kmsg.ConsumerGroupHeartbeatRequest) (consumer.Answer, error) {
	if strings.TrimSpace(request.Group) == "" || len(request.Group) > math.MaxInt16 {
		return consumer.Answer{}, refusal.New(kerr.InvalidRequest, "a group's id must have from 1 to %d bytes", math.MaxInt16)
	}
	heartbeat := consumer.Heartbeat{
		Identity: classic.Identity{Member: request.MemberID, Instance: request.InstanceID}, Epoch: request.MemberEpoch,
		ClientID: c.clientID, ClientHost: c.clientHost(), Rack: request.RackID, RebalanceMillis: request.RebalanceTimeoutMillis,
		Topics: request.SubscribedTopicNames, Pattern: request.SubscribedTopicRegex, Assignor: request.ServerAssignor, NeedsID: request.Version == 0,
	}
	if !c.exempt {
		heartbeat.Principal = c.client.Principal
	}
	if request.Topics != nil {
		heartbeat.Owned = []records.Partition{}
	}
	for _, topic := range request.Topics {
		for _, index := range topic.Partitions {
			heartbeat.Owned = append(heartbeat.Owned, records.Partition{Topic: topic.TopicID, Index: index})
		}
	}
	if err := heartbeat.Check(c.Settings.Consumer.Assignors); err != nil {
		return consumer.Answer{}, err
	}
	shard, id, err := c.coordinator(request.Group)
	if err != nil {
		return consumer.Answer{}, err
	}
	return shard.ConsumerHeartbeat(c.ctx, id, heartbeat)
}
