package api

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/refusal"
	"github.com/millrace/millrace/core/settings"
)

var configSources = map[settings.Source]kmsg.ConfigSource{
	settings.FromDefault: kmsg.ConfigSourceDefaultConfig,
	settings.FromStart:   kmsg.ConfigSourceStaticBrokerConfig,
	settings.FromCluster: kmsg.ConfigSourceDynamicDefaultBrokerConfig,
	settings.FromBroker:  kmsg.ConfigSourceDynamicBrokerConfig,
	settings.FromTopic:   kmsg.ConfigSourceDynamicTopicConfig,
	settings.FromGroup:   kmsg.ConfigSourceGroupConfig,
}

var configTypes = map[settings.Type]kmsg.ConfigType{
	settings.Text: kmsg.ConfigTypeString, settings.Flag: kmsg.ConfigTypeBoolean, settings.Int: kmsg.ConfigTypeInt,
	settings.Long: kmsg.ConfigTypeLong, settings.Ratio: kmsg.ConfigTypeDouble, settings.Items: kmsg.ConfigTypeList,
}

// irregularTypes has Kafka's type for the settings whose name and default suggest another.
var irregularTypes = map[string]kmsg.ConfigType{
	"remote.copy.lag.bytes": kmsg.ConfigTypeLong, "log.remote.copy.lag.bytes": kmsg.ConfigTypeLong,
	"offsets.commit.timeout.ms": kmsg.ConfigTypeInt,
}

// withoutDefault lists the settings whose default Kafka takes from another, and
// so does not show among the synonyms.
var withoutDefault = []string{"log.flush.interval.ms", "log.retention.ms", "log.roll.jitter.ms", "log.roll.ms"}

// maxDescribed bounds the resources in one request, each of which can cost kilobytes.
const maxDescribed = 2 * metadata.MaxReplicas

// maxConfiguredName bounds the id of a group that has settings, since every broker keeps those in memory.
const maxConfiguredName = 1024

// resource is what settings belong to: a topic, a group, a broker, or with NoBroker all brokers.
type resource struct {
	topic  *metadata.Topic
	group  string
	broker ident.Broker
}

func (c call) resource(kind kmsg.ConfigResourceType, name string) (resource, error) {
	switch id, err := strconv.ParseInt(name, 10, 32); {
	case kind == kmsg.ConfigResourceTypeTopic:
		if topic := c.Cluster.Image().Topics[name]; topic != nil {
			return resource{topic: topic}, nil
		}
		if err := metadata.CheckName(name); err != nil {
			return resource{}, err
		}
		return resource{}, refusal.New(kerr.UnknownTopicOrPartition, "topic %q does not exist", name)
	case kind == kmsg.ConfigResourceTypeGroupConfig:
		if name == "" || len(name) > maxConfiguredName || !utf8.ValidString(name) {
			return resource{}, refusal.New(kerr.InvalidRequest, "a group that has settings needs an id of 1 to %d bytes of UTF-8", maxConfiguredName)
		}
		return resource{group: name}, nil
	case kind != kmsg.ConfigResourceTypeBroker:
		return resource{}, refusal.New(kerr.InvalidRequest, "only topics, groups and brokers have settings, and not resources of type %d", kind)
	case name == "":
		return resource{broker: ident.NoBroker}, nil
	case err != nil || ident.Broker(id) != c.Cluster.Self():
		return resource{}, refusal.New(kerr.InvalidRequest, "this is broker %d, and the request is for broker %q", c.Cluster.Self(), name)
	}
	return resource{broker: c.Cluster.Self()}, nil
}

func (c call) describeResource(r resource) []settings.Described {
	live := c.Replicas.LiveSettings()
	if r.topic != nil {
		return live.DescribeTopic(r.topic.Settings)
	}
	if r.group != "" {
		return live.DescribeGroup(c.Cluster.Image().GroupSettings[r.group])
	}
	described := live.Describe()
	if r.broker != ident.NoBroker {
		return described
	}
	for i := range described {
		described[i].Values = slices.DeleteFunc(described[i].Values, func(v settings.Value) bool { return v.Source != settings.FromCluster })
	}
	return slices.DeleteFunc(described, func(d settings.Described) bool { return len(d.Values) == 0 })
}

func (c call) describeConfigs(request *kmsg.DescribeConfigsRequest, response *kmsg.DescribeConfigsResponse) {
	for i, asked := range request.Resources {
		r, err := c.resource(asked.ResourceType, asked.ResourceName)
		if i >= maxDescribed {
			err = refusal.New(kerr.InvalidRequest, "one request describes at most %d resources", maxDescribed)
		}
		result := kmsg.DescribeConfigsResponseResource{
			ResourceType: asked.ResourceType, ResourceName: asked.ResourceName, ErrorCode: refusal.Code(err), ErrorMessage: refusal.Message(err),
		}
		if err == nil {
			for _, s := range c.describeResource(r) {
				if len(asked.ConfigNames) == 0 || slices.Contains(asked.ConfigNames, s.Name) {
					result.Configs = append(result.Configs, describeSetting(s, request.IncludeSynonyms))
				}
			}
		}
		response.Resources = append(response.Resources, result)
	}
}

func describeSetting(s settings.Described, withSynonyms bool) kmsg.DescribeConfigsResponseResourceConfig {
	config := kmsg.DescribeConfigsResponseResourceConfig{
		Name: s.Name, Value: new(canonical(s)), ReadOnly: !s.Live, ConfigType: cmp.Or(irregularTypes[s.Name], configTypes[s.Type]),
		Source: configSources[s.Values[0].Source], IsDefault: s.Values[0].Source == settings.FromDefault,
	}
	for _, v := range s.Values {
		if withSynonyms && v.Name != "" && (v.Source != settings.FromDefault || !slices.Contains(withoutDefault, v.Name)) {
			config.ConfigSynonyms = append(config.ConfigSynonyms, kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{Name: v.Name, Value: &v.Text, Source: configSources[v.Source]})
		}
	}
	if s.Secret {
		config.Value, config.IsSensitive, config.ConfigType = nil, true, kmsg.ConfigTypePassword
		for i := range config.ConfigSynonyms {
			config.ConfigSynonyms[i].Value = nil
		}
	}
	return config
}

// canonical returns the value in force as Kafka spells it, whatever was typed.
// Tools that compare settings with those that they want rely on that.
func canonical(s settings.Described) string {
	text := strings.TrimSpace(s.Values[0].Text)
	switch s.Type {
	case settings.Flag:
		return strings.ToLower(text)
	case settings.Items:
		return strings.Join(settings.List(text), ",")
	case settings.Int, settings.Long:
		if number, err := strconv.ParseInt(text, 10, 64); err == nil {
			return strconv.FormatInt(number, 10)
		}
	case settings.Ratio:
		if ratio, err := strconv.ParseFloat(text, 64); err == nil && ratio == math.Trunc(ratio) {
			return strconv.FormatFloat(ratio, 'f', 1, 64)
		} else if err == nil {
			return strconv.FormatFloat(ratio, 'f', -1, 64)
		}
	}
	return text
}
