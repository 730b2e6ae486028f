package api

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/refusal"
	"github.com/millrace/millrace/core/settings"
)

type (
	alteration     = kmsg.IncrementalAlterConfigsRequestResource
	alteredSetting = kmsg.IncrementalAlterConfigsRequestResourceConfig
)

// alterConfigs is the older request, which replaces all of a resource's settings.
func (c call) alterConfigs(request *kmsg.AlterConfigsRequest, response *kmsg.AlterConfigsResponse) {
	alterations := make([]alteration, len(request.Resources))
	for i, asked := range request.Resources {
		alterations[i] = alteration{ResourceType: asked.ResourceType, ResourceName: asked.ResourceName}
		for _, config := range asked.Configs {
			alterations[i].Configs = append(alterations[i].Configs, alteredSetting{Name: config.Name, Value: config.Value})
		}
	}
	for _, result := range c.alter(alterations, true, request.ValidateOnly) {
		response.Resources = append(response.Resources, kmsg.AlterConfigsResponseResource(result))
	}
}

func (c call) incrementalAlterConfigs(request *kmsg.IncrementalAlterConfigsRequest, response *kmsg.IncrementalAlterConfigsResponse) {
	response.Resources = append(response.Resources, c.alter(request.Resources, false, request.ValidateOnly)...)
}

// alter answers once the changes are in force on this broker.
func (c call) alter(alterations []alteration, replace, validateOnly bool) (results []kmsg.IncrementalAlterConfigsResponseResource) {
	c, cancel := c.within(0)
	defer cancel()
	type key struct {
		kind kmsg.ConfigResourceType
		name string
	}
	twice := repeated(alterations, func(a alteration) key { return key{a.ResourceType, a.ResourceName} })
	for _, asked := range alterations {
		change, err := c.planAlteration(asked, replace)
		if twice[key{asked.ResourceType, asked.ResourceName}] {
			err = refusal.New(kerr.InvalidRequest, "the request names the resource more than once")
		} else if err == nil {
			err = c.execute(metadata.Command{Configure: change}, validateOnly)
		}
		results = append(results, kmsg.IncrementalAlterConfigsResponseResource{
			ResourceType: asked.ResourceType, ResourceName: asked.ResourceName, ErrorCode: refusal.Code(err), ErrorMessage: refusal.Message(err),
		})
	}
	_ = c.Replicas.AwaitImage(c.ctx) // They are committed, and will be in force shortly if not now.
	return results
}

func (c call) planAlteration(asked alteration, replace bool) (*metadata.Configure, error) {
	if asked.ResourceType == kmsg.ConfigResourceTypeTopic && asked.ResourceName == "" {
		return nil, refusal.New(kerr.InvalidRequest, "the request names no topic")
	}
	r, err := c.resource(asked.ResourceType, asked.ResourceName)
	if err != nil {
		return nil, err
	}
	change := &metadata.Configure{Broker: r.broker, Replace: replace, Set: map[string]string{}}
	twice := repeated(asked.Configs, func(s alteredSetting) string { return s.Name })
	for _, s := range asked.Configs {
		switch {
		case twice[s.Name]:
			return nil, refusal.New(kerr.InvalidRequest, "the request names setting %q more than once", s.Name)
		case s.Op == kmsg.IncrementalAlterConfigOpDelete:
			change.Delete = append(change.Delete, s.Name)
		case s.Value == nil || s.Op < kmsg.IncrementalAlterConfigOpSet || s.Op > kmsg.IncrementalAlterConfigOpSubtract:
			return nil, refusal.New(kerr.InvalidRequest, "setting %q has no value, or an unknown operation", s.Name)
		case s.Op == kmsg.IncrementalAlterConfigOpSet:
			change.Set[s.Name] = *s.Value
		case !settings.IsList(s.Name):
			return nil, refusal.New(kerr.InvalidConfig, "setting %q is not a list", s.Name)
		default:
			change.Set[s.Name] = c.editList(r, s)
		}
	}
	if r.topic != nil {
		change.Topic = r.topic.ID
		return change, c.checkTopicSettings(settingsAfter(change, r.topic.Settings))
	}
	if change.Group = r.group; r.group != "" {
		if err := c.Settings.Consumer.CheckGroup(settingsAfter(change, c.Cluster.Image().GroupSettings[r.group])); err != nil {
			return nil, refusal.New(kerr.InvalidConfig, "%v", err)
		}
		return change, nil
	}
	for name, value := range change.Set {
		if err := settings.CheckLive(name, value); err != nil {
			return nil, refusal.New(kerr.InvalidRequest, "%v", err)
		}
	}
	return change, nil
}

// settingsAfter returns all that a resource would have of its own.
func settingsAfter(change *metadata.Configure, before map[string]string) map[string]string {
	after := map[string]string{}
	if !change.Replace {
		maps.Copy(after, before)
	}
	for _, name := range change.Delete {
		delete(after, name)
	}
	maps.Copy(after, change.Set)
	return after
}

// editList returns a list setting with items appended or subtracted.
func (c call) editList(r resource, s alteredSetting) string {
	var items []string
	for _, current := range c.describeResource(r) {
		if current.Name == s.Name {
			items = settings.List(current.Values[0].Text)
		}
	}
	present := repeated(items, func(item string) string { return item })
	given := settings.List(*s.Value)
	if s.Op == kmsg.IncrementalAlterConfigOpSubtract {
		subtracted := repeated(given, func(item string) string { return item })
		return strings.Join(slices.DeleteFunc(items, func(item string) bool { _, gone := subtracted[item]; return gone }), ",")
	}
	for _, item := range given {
		if _, has := present[item]; !has {
			items, present[item] = append(items, item), false
		}
	}
	return strings.Join(items, ",")
}

// checkTopicSettings checks all that a topic would have of its own.
func (c call) checkTopicSettings(own map[string]string) error {
	if _, err := c.Settings.Topic(own); err != nil {
		return refusal.New(kerr.InvalidConfig, "%v", err)
	}
	least, _ := strconv.ParseInt(strings.TrimSpace(own["min.compaction.lag.ms"]), 10, 64)
	if most, err := strconv.ParseInt(strings.TrimSpace(own["max.compaction.lag.ms"]), 10, 64); err == nil && least > most {
		return refusal.New(kerr.InvalidConfig, "min.compaction.lag.ms is more than max.compaction.lag.ms")
	}
	return nil
}
