package api

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/acl"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/refusal"
)

// screenMetadata answers alike for a hidden topic and for one that is not there.
// autoCreate asks checkCreate itself, since only it knows what is missing.
func (c call) screenMetadata(request *kmsg.MetadataRequest, response *kmsg.MetadataResponse, serve func()) {
	if request.Version < 12 && slices.ContainsFunc(request.Topics, namedByID) {
		serve() // It refuses them all.
		return
	}
	everything := request.Topics == nil || request.Version == 0 && len(request.Topics) == 0
	var refused []kmsg.MetadataResponseTopic
	refuse := func(name *string, id ident.UUID, err error) {
		t := kmsg.NewMetadataResponseTopic()
		t.Topic, t.TopicID, t.ErrorCode = name, id, refusal.Code(err)
		refused = append(refused, t)
	}
	answered := map[string]bool{}
	sift(&request.Topics, func(t kmsg.MetadataRequestTopic) error {
		if namedByID(t) {
			return nil
		}
		return c.need(acl.Describe, acl.Topic, *t.Topic)
	}, func(t kmsg.MetadataRequestTopic, err error) {
		if !answered[*t.Topic] {
			answered[*t.Topic] = true
			refuse(t.Topic, ident.UUID{}, err)
		}
	})
	// In version 0 a list that was emptied asks for everything.
	if serve(); !everything && len(request.Topics) == 0 {
		response.Topics = nil
	}
	response.Topics = slices.DeleteFunc(response.Topics, func(t kmsg.MetadataResponseTopic) bool {
		if t.Topic == nil || c.may(acl.Describe, acl.Topic, *t.Topic) {
			return false
		}
		if !everything && request.Version >= 12 {
			refuse(nil, t.TopicID, c.need(acl.Describe, acl.Topic, *t.Topic))
		}
		return true
	})
	for i := range response.Topics {
		if t := &response.Topics[i]; t.Topic != nil {
			t.AuthorizedOperations = c.allowedOf(t.AuthorizedOperations, acl.Topic, *t.Topic)
		}
	}
	response.Topics, response.AuthorizedOperations = append(response.Topics, refused...), c.allowedOnCluster(response.AuthorizedOperations)
}

func (c call) screenCreateTopics(request *kmsg.CreateTopicsRequest, response *kmsg.CreateTopicsResponse, serve func()) {
	sift(&request.Topics, func(t kmsg.CreateTopicsRequestTopic) error { return c.checkCreate(t.Topic) }, func(t kmsg.CreateTopicsRequestTopic, err error) {
		result := kmsg.NewCreateTopicsResponseTopic()
		result.Topic, result.ErrorCode, result.ErrorMessage = t.Topic, refusal.Code(err), refusal.Message(err)
		response.Topics = append(response.Topics, result)
	})
	serve()
	for i := range response.Topics {
		if t := &response.Topics[i]; t.Configs != nil && !c.may(acl.DescribeConfigs, acl.Topic, t.Topic) {
			t.Configs, t.NumPartitions, t.ReplicationFactor, t.ConfigErrorCode = nil, -1, -1, kerr.TopicAuthorizationFailed.Code
		}
	}
}

func (c call) screenDeleteTopics(request *kmsg.DeleteTopicsRequest, response *kmsg.DeleteTopicsResponse, serve func()) {
	if c.mayOnCluster(acl.Delete) {
		serve()
		return
	}
	image := c.Cluster.Image()
	request.Topics = append(request.Topics, each(request.TopicNames, func(name string) kmsg.DeleteTopicsRequestTopic { return kmsg.DeleteTopicsRequestTopic{Topic: &name} })...)
	request.TopicNames = nil
	sift(&request.Topics, func(t kmsg.DeleteTopicsRequestTopic) error {
		switch topic := image.TopicByID(t.TopicID); {
		case t.Topic != nil && image.Topics[*t.Topic] == nil && c.may(acl.Describe, acl.Topic, *t.Topic) && !c.may(acl.Delete, acl.Topic, *t.Topic):
			return kerr.UnknownTopicOrPartition
		case t.Topic != nil:
			return c.needToDelete(*t.Topic)
		case topic != nil:
			return c.needToDelete(topic.Name)
		case t.TopicID == ident.UUID{}:
			return nil // It names nothing.
		}
		return kerr.UnknownTopicID
	}, func(t kmsg.DeleteTopicsRequestTopic, err error) {
		if topic := image.TopicByID(t.TopicID); t.Topic == nil && topic != nil && c.may(acl.Describe, acl.Topic, topic.Name) {
			t.Topic = &topic.Name
		}
		response.Topics = append(response.Topics, kmsg.DeleteTopicsResponseTopic{Topic: t.Topic, TopicID: t.TopicID, ErrorCode: refusal.Code(err), ErrorMessage: refusal.Message(err)})
	})
	serve()
}

// needToDelete also needs Describe, which Delete gives unless it is denied, since the answer names the topic.
func (c call) needToDelete(topic string) error {
	if err := c.need(acl.Delete, acl.Topic, topic); err != nil {
		return err
	}
	return c.need(acl.Describe, acl.Topic, topic)
}

func (c call) screenCreatePartitions(request *kmsg.CreatePartitionsRequest, response *kmsg.CreatePartitionsResponse, serve func()) {
	sift(&request.Topics, func(t kmsg.CreatePartitionsRequestTopic) error { return c.need(acl.Alter, acl.Topic, t.Topic) }, func(t kmsg.CreatePartitionsRequestTopic, err error) {
		response.Topics = append(response.Topics, kmsg.CreatePartitionsResponseTopic{Topic: t.Topic, ErrorCode: refusal.Code(err), ErrorMessage: refusal.Message(err)})
	})
	serve()
}

// needOnSettings takes the settings of anything but a topic or a group for the cluster's.
func (c call) needOnSettings(operation acl.Operation, kind kmsg.ConfigResourceType, name string) error {
	switch kind {
	case kmsg.ConfigResourceTypeTopic:
		return c.need(operation, acl.Topic, name)
	case kmsg.ConfigResourceTypeGroupConfig:
		return c.need(operation, acl.Group, name)
	default:
		return c.need(operation, acl.Cluster, acl.ClusterName)
	}
}

func (c call) screenDescribeConfigs(request *kmsg.DescribeConfigsRequest, response *kmsg.DescribeConfigsResponse, serve func()) {
	sift(&request.Resources, func(r kmsg.DescribeConfigsRequestResource) error {
		return c.needOnSettings(acl.DescribeConfigs, r.ResourceType, r.ResourceName)
	}, func(r kmsg.DescribeConfigsRequestResource, err error) {
		response.Resources = append(response.Resources, kmsg.DescribeConfigsResponseResource{
			ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: refusal.Code(err), ErrorMessage: refusal.Message(err),
		})
	})
	serve()
}

func (c call) screenAlterConfigs(request *kmsg.AlterConfigsRequest, response *kmsg.AlterConfigsResponse, serve func()) {
	sift(&request.Resources, func(r kmsg.AlterConfigsRequestResource) error {
		return c.needOnSettings(acl.AlterConfigs, r.ResourceType, r.ResourceName)
	}, func(r kmsg.AlterConfigsRequestResource, err error) {
		response.Resources = append(response.Resources, kmsg.AlterConfigsResponseResource{
			ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: refusal.Code(err), ErrorMessage: refusal.Message(err),
		})
	})
	serve()
}

func (c call) screenIncrementalAlterConfigs(request *kmsg.IncrementalAlterConfigsRequest, response *kmsg.IncrementalAlterConfigsResponse, serve func()) {
	sift(&request.Resources, func(r alteration) error { return c.needOnSettings(acl.AlterConfigs, r.ResourceType, r.ResourceName) }, func(r alteration, err error) {
		response.Resources = append(response.Resources, kmsg.IncrementalAlterConfigsResponseResource{
			ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: refusal.Code(err), ErrorMessage: refusal.Message(err),
		})
	})
	serve()
}
