package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/refusal"
)

// kafkaMetadataTopic is the log of Kafka's controllers, which tools take for no topic.
const kafkaMetadataTopic = "__cluster_metadata"

// createTopics answers only when the new partitions take writes.
func (c call) createTopics(request *kmsg.CreateTopicsRequest, response *kmsg.CreateTopicsResponse) {
	c, cancel := c.within(request.TimeoutMillis)
	defer cancel()
	twice, answered := repeated(request.Topics, func(t kmsg.CreateTopicsRequestTopic) string { return t.Topic }), map[string]bool{}
	for _, asked := range request.Topics {
		if answered[asked.Topic] {
			continue
		}
		answered[asked.Topic] = true
		result := kmsg.NewCreateTopicsResponseTopic()
		create, err := c.planTopic(asked)
		if twice[asked.Topic] {
			err = refusal.New(kerr.InvalidRequest, "the request names the topic more than once")
		} else if err == nil {
			err = c.execute(metadata.Command{CreateTopic: create}, request.ValidateOnly)
		}
		if result.Topic, result.ErrorCode, result.ErrorMessage = asked.Topic, refusal.Code(err), refusal.Message(err); err == nil {
			result.NumPartitions, result.ReplicationFactor = int32(create.Partitions), int16(create.Replicas)
			for _, s := range c.Replicas.LiveSettings().DescribeTopic(create.Settings) {
				result.Configs = append(result.Configs, kmsg.CreateTopicsResponseTopicConfig{Name: s.Name, Value: new(canonical(s)), Source: int8(configSources[s.Values[0].Source])})
			}
			result.TopicID = create.ID
		}
		response.Topics = append(response.Topics, result)
	}
	for i := range response.Topics {
		if result := &response.Topics[i]; result.ErrorCode == 0 {
			result.ErrorCode = refusal.Code(c.awaitLeaders(result.TopicID))
		}
	}
}

// execute commits a command, or only tries it on this broker's image.
func (c call) execute(command metadata.Command, validateOnly bool) error {
	if !validateOnly {
		_, err := c.Cluster.Propose(c.ctx, command)
		return err
	}
	if err := c.Cluster.Prepare(&command); err != nil {
		return err
	}
	command.ID = ident.NewUUID()
	_, result := c.Cluster.Image().After(command)
	return result.Err()
}

func (c call) planTopic(asked kmsg.CreateTopicsRequestTopic) (*metadata.CreateTopic, error) {
	create := &metadata.CreateTopic{Name: asked.Topic, ID: ident.NewUUID(), Settings: map[string]string{}}
	if err := metadata.CheckName(asked.Topic); err != nil {
		return nil, err
	}
	switch {
	case c.Cluster.Image().Topics[asked.Topic] != nil:
		return nil, refusal.New(kerr.TopicAlreadyExists, "topic %q already exists", asked.Topic)
	case asked.Topic == kafkaMetadataTopic:
		return nil, refusal.New(kerr.InvalidRequest, "the name %s is reserved", asked.Topic)
	case asked.Topic == metadata.OffsetsTopic:
		return nil, refusal.New(kerr.InvalidRequest, "%s is created by the broker, when a group first needs it", asked.Topic)
	}
	for _, config := range asked.Configs {
		if config.Value == nil {
			return nil, refusal.New(kerr.InvalidConfig, "setting %q has no value", config.Name)
		}
		create.Settings[config.Name] = *config.Value
	}
	if err := c.checkTopicSettings(create.Settings); err != nil {
		return nil, err
	}
	create.Partitions, create.Replicas = int(asked.NumPartitions), int(asked.ReplicationFactor)
	if len(asked.ReplicaAssignment) == 0 {
		if create.Partitions == -1 {
			create.Partitions = int(c.Settings.Partitions)
		}
		if create.Replicas == -1 {
			create.Replicas = int(c.Settings.ReplicationFactor)
		}
		return create, nil
	}
	if create.Partitions != -1 || create.Replicas != -1 {
		return nil, refusal.New(kerr.InvalidRequest, "with an assignment, the number of partitions and the replication factor must be -1")
	}
	create.Assignment = make([][]ident.Broker, len(asked.ReplicaAssignment))
	for _, p := range asked.ReplicaAssignment {
		if p.Partition < 0 || int(p.Partition) >= len(create.Assignment) || create.Assignment[p.Partition] != nil {
			return nil, refusal.New(kerr.InvalidReplicaAssignment, "the assignment must name each partition from 0 to %d once", len(create.Assignment)-1)
		}
		create.Assignment[p.Partition] = convert[ident.Broker](p.Replicas)
	}
	create.Partitions, create.Replicas = len(create.Assignment), len(create.Assignment[0])
	return create, nil
}
