package api

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/refusal"
)

func (c call) deleteTopics(request *kmsg.DeleteTopicsRequest, response *kmsg.DeleteTopicsResponse) {
	c, cancel := c.within(request.TimeoutMillis)
	defer cancel()
	for _, name := range request.TopicNames {
		request.Topics = append(request.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	keyOf := func(asked kmsg.DeleteTopicsRequestTopic) topicKey {
		if asked.Topic == nil {
			return topicKey{id: asked.TopicID}
		}
		return topicKey{*asked.Topic, asked.TopicID}
	}
	twice, answered := repeated(request.Topics, keyOf), map[topicKey]bool{}
	// A topic that is named once by id and once by name is answered once, with both.
	for i, asked := range request.Topics {
		if topic := c.Cluster.Image().TopicByID(asked.TopicID); topic != nil && asked.Topic == nil {
			if _, named := twice[topicKey{name: topic.Name}]; named {
				request.Topics[i].Topic, answered[topicKey{name: topic.Name}], twice[topicKey{topic.Name, topic.ID}] = &topic.Name, true, true
			}
		}
	}
	for _, asked := range request.Topics {
		if answered[keyOf(asked)] {
			continue
		}
		answered[keyOf(asked)] = true
		result := kmsg.DeleteTopicsResponseTopic{Topic: asked.Topic, TopicID: asked.TopicID}
		err := refusal.New(kerr.InvalidRequest, "the request names the topic more than once")
		if !twice[keyOf(asked)] {
			err = c.deleteTopic(&result, request.Version)
		}
		result.ErrorCode, result.ErrorMessage = refusal.Code(err), refusal.Message(err)
		response.Topics = append(response.Topics, result)
	}
	// A client that goes on to use the topic here must find it gone.
	_ = c.Replicas.AwaitImage(c.ctx)
}

// deleteTopic deletes the topic that result names, and completes its name and id.
func (c call) deleteTopic(result *kmsg.DeleteTopicsResponseTopic, version int16) error {
	image, byName := c.Cluster.Image(), result.Topic != nil
	topic, missing := image.TopicByID(result.TopicID), kerr.UnknownTopicID
	if byName {
		topic, missing = image.Topics[*result.Topic], kerr.UnknownTopicOrPartition
	}
	switch {
	case !c.Settings.DeleteTopics && version < 3:
		return kerr.InvalidRequest
	case !c.Settings.DeleteTopics:
		return refusal.New(kerr.TopicDeletionDisabled, "delete.topic.enable is false")
	case byName == (result.TopicID != ident.UUID{}):
		return refusal.New(kerr.InvalidRequest, "a topic is named by its name or by its id, and not by both")
	case topic == nil:
		return refusal.New(missing, "the topic does not exist")
	}
	result.Topic, result.TopicID = &topic.Name, topic.ID
	_, err := c.Cluster.Propose(c.ctx, metadata.Command{DeleteTopic: &topic.ID})
	if errors.Is(err, kerr.UnknownTopicID) {
		return refusal.New(missing, "the topic does not exist")
	}
	return err
}
