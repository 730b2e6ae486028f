package api

import (
	"cmp"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/refusal"
)

// What a client may do where there are no ACLs, as Kafka's bit sets of operations.
const (
	topicOperations   = 0b1101_1111_1000
	clusterOperations = 0b1_1111_1010_0000
)

// maxAutoCreated bounds the topics that one request creates. The client asks again for the rest.
const maxAutoCreated = 100

func (c call) metadata(request *kmsg.MetadataRequest, response *kmsg.MetadataResponse) {
	if request.Version < 12 && slices.ContainsFunc(request.Topics, namedByID) {
		refuseIDs(request, response)
		return
	}
	var refused map[string]error
	if c.Settings.AutoCreateTopics && (request.Version < 4 || request.AllowAutoTopicCreation) {
		refused = c.autoCreate(request.Topics)
	}
	image := c.Cluster.Image()
	brokers, controller := c.runningBrokers(image)
	response.ClusterID, response.ControllerID = new(image.Cluster.String()), int32(controller)
	for _, broker := range brokers {
		described := kmsg.MetadataResponseBroker{NodeID: int32(broker.ID), Rack: optional(broker.Rack)}
		described.Host, described.Port = c.endpoint(broker)
		response.Brokers = append(response.Brokers, described)
	}
	if request.IncludeClusterAuthorizedOperations {
		response.AuthorizedOperations = clusterOperations
	}
	if request.Topics == nil || request.Version == 0 && len(request.Topics) == 0 {
		for _, topic := range image.SortedTopics() {
			response.Topics = append(response.Topics, c.describeTopic(request, topic, brokers))
		}
		return
	}
	type key struct {
		name string
		id   ident.UUID
	}
	answered := map[key]bool{}
	for _, asked := range request.Topics {
		k, topic, missing := key{id: asked.TopicID}, image.TopicByID(asked.TopicID), kmsg.NewMetadataResponseTopic()
		if namedByID(asked) {
			missing.TopicID, missing.ErrorCode = asked.TopicID, kerr.UnknownTopicID.Code
		} else {
			k.name, topic, missing.Topic = *asked.Topic, image.Topics[*asked.Topic], asked.Topic
			missing.ErrorCode = refusal.Code(errors.Join(metadata.CheckName(k.name), refused[k.name], kerr.UnknownTopicOrPartition))
			if request.IncludeTopicAuthorizedOperations {
				missing.AuthorizedOperations = topicOperations
			}
		}
		switch {
		case answered[k]:
		case topic == nil:
			response.Topics = append(response.Topics, missing)
		default:
			response.Topics = append(response.Topics, c.describeTopic(request, topic, brokers))
		}
		answered[k] = true
	}
}

func namedByID(asked kmsg.MetadataRequestTopic) bool {
	return asked.TopicID != (ident.UUID{}) || asked.Topic == nil
}

// refuseIDs refuses all of a request whose version has room for topic ids and may not use them.
func refuseIDs(request *kmsg.MetadataRequest, response *kmsg.MetadataResponse) {
	for _, asked := range request.Topics {
		refused := kmsg.NewMetadataResponseTopic()
		refused.Topic, refused.TopicID, refused.ErrorCode = cmp.Or(asked.Topic, new("")), asked.TopicID, kerr.InvalidRequest.Code
		response.Topics = append(response.Topics, refused)
	}
}

// autoCreate creates the topics that are missing, and returns why any cannot be.
func (c call) autoCreate(topics []kmsg.MetadataRequestTopic) map[string]error {
	c, cancel := c.within(0)
	defer cancel()
	refused := map[string]error{}
	var created []ident.UUID
	for _, asked := range topics {
		if namedByID(asked) || c.Cluster.Image().Topics[*asked.Topic] != nil || metadata.CheckName(*asked.Topic) != nil {
			continue
		}
		if len(created)+len(refused) == maxAutoCreated {
			break
		}
		if err := c.checkCreate(*asked.Topic); err != nil {
			refused[*asked.Topic] = err
			continue
		}
		if *asked.Topic == metadata.OffsetsTopic {
			c.ensureShards()
			continue
		}
		create := metadata.CreateTopic{
			Name: *asked.Topic, ID: ident.NewUUID(),
			Layout: metadata.Layout{Partitions: int(c.Settings.Partitions), Replicas: int(c.Settings.ReplicationFactor)},
		}
		_, err := c.Cluster.Propose(c.ctx, metadata.Command{CreateTopic: &create})
		if topic := c.Cluster.Image().Topics[create.Name]; topic != nil {
			created = append(created, topic.ID)
		} else if c.ctx.Err() == nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			refused[create.Name] = err
		}
	}
	for _, id := range created {
		_ = c.awaitLeaders(id) // A partition without one says so in the response.
	}
	return refused
}

func (c call) describeTopic(request *kmsg.MetadataRequest, topic *metadata.Topic, running []metadata.Broker) kmsg.MetadataResponseTopic {
	described := kmsg.NewMetadataResponseTopic()
	described.Topic, described.TopicID, described.IsInternal = &topic.Name, topic.ID, topic.Internal()
	if request.IncludeTopicAuthorizedOperations {
		described.AuthorizedOperations = topicOperations
	}
	runs := func(id int32) bool {
		return slices.ContainsFunc(running, func(broker metadata.Broker) bool { return int32(broker.ID) == id })
	}
	for i := range topic.Partitions {
		lead := c.Cluster.Leaders.Of(topic.Partitions[i].Group)
		p := kmsg.MetadataResponseTopicPartition{
			Partition: int32(i), Leader: int32(lead.Leader), LeaderEpoch: int32(lead.Epoch),
			Replicas: brokerIDs(topic.Partitions[i].Hosts()), ISR: convert[int32](lead.InSync),
		}
		p.OfflineReplicas = slices.DeleteFunc(slices.Clone(p.Replicas), runs)
		p.ISR = slices.DeleteFunc(p.ISR, func(id int32) bool { return !slices.Contains(p.Replicas, id) })
		if !runs(p.Leader) {
			p.Leader, p.ErrorCode = int32(ident.NoBroker), kerr.LeaderNotAvailable.Code
		}
		described.Partitions = append(described.Partitions, p)
	}
	return described
}
