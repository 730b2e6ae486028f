package settings

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Source is where a setting's value came from.
type Source int8

// The sources, from the weakest. The last four can change while brokers run.
const (
	FromDefault Source = iota
	FromStart
	FromCluster
	FromBroker
	FromTopic
	FromGroup
)

// Type is a setting's type as clients are told it.
type Type int8

// The types.
const (
	Text Type = iota
	Flag
	Int
	Long
	Ratio
	Items
)

// Value is a setting's value in one source, under the name that it has there.
type Value struct {
	Name, Text string
	Source     Source
}

// Described is one setting as a client is shown it.
type Described struct {
	Name string
	Type Type
	// Live is set if it can be changed while brokers run.
	Live bool
	// Secret is set if its Values have been emptied of their text.
	Secret bool
	// Values has each source that sets it, the one in force first.
	Values []Value
}

// throttleNames can be changed live, beside the defaults for topics. Only the
// first has an effect, and Kafka's reassignment tool sets them all.
var throttleNames = []string{"leader.replication.throttled.rate", "follower.replication.throttled.rate", "replica.alter.log.dirs.io.max.bytes.per.second"}

// IsLive tells whether a broker setting can be changed while brokers run.
func IsLive(name string) bool {
	return name != "" && (slices.Contains(throttleNames, name) || slices.ContainsFunc(topicSettings, func(s topicSetting) bool { return s.brokerName == name }))
}

// IsList tells whether items can be added to a setting and taken from it.
func IsList(name string) bool {
	return strings.HasSuffix(name, "cleanup.policy") || strings.HasSuffix(name, ".throttled.replicas")
}

// CheckLive refuses a broker setting that cannot be changed to a value while brokers run.
func CheckLive(name, value string) error {
	if known := BrokerNames(); !IsLive(name) && !slices.Contains(known, name) && !isForeign(name) {
		return unknown(name, known)
	}
	if !IsLive(name) {
		return fmt.Errorf("setting %s cannot be changed while the broker runs", name)
	}
	_, err := ParseBroker(map[string]string{name: value})
	return err
}

// Live returns the settings with those of the cluster, and then of this broker,
// laid over them. It passes over any that a newer broker may have stored.
func (b *Broker) Live(cluster, own map[string]string) *Broker {
	given, layers := maps.Clone(b.given), map[Source]map[string]string{FromStart: b.given}
	for i, layer := range []map[string]string{cluster, own} {
		layer = maps.Clone(layer)
		maps.DeleteFunc(layer, func(name, value string) bool { return CheckLive(name, value) != nil })
		layers[FromCluster+Source(i)] = layer
		maps.Copy(given, layer)
	}
	live, err := ParseBroker(given)
	if err != nil {
		return b
	}
	live.layers = layers
	return live
}

func typeOf(name, fallback string) Type {
	number, err := strconv.ParseInt(fallback, 10, 64)
	switch {
	case IsList(name) || name == "group.consumer.assignors":
		return Items
	case fallback == "true" || fallback == "false":
		return Flag
	case strings.HasSuffix(name, ".ratio"):
		return Ratio
	case err != nil:
		return Text
	case strings.HasPrefix(name, "group."):
		return Int
	case strings.HasSuffix(name, ".ms") || strings.HasSuffix(name, "retention.bytes") || strings.HasSuffix(name, ".rate") || number > 1<<31-1:
		return Long
	}
	return Int
}

func (b *Broker) values(name, fallback string) (values []Value) {
	for source := FromBroker; source > FromDefault; source-- {
		if text, set := b.layers[source][name]; set {
			values = append(values, Value{name, text, source})
		}
	}
	return append(values, Value{name, fallback, FromDefault})
}

// DescribeTopic lists every setting of a topic that has these of its own.
func (b *Broker) DescribeTopic(own map[string]string) []Described {
	described := make([]Described, len(topicSettings))
	for i, s := range topicSettings {
		described[i] = Described{Name: s.name, Type: typeOf(s.name, s.fallback), Live: true, Values: b.values(s.brokerName, s.fallback)}
		if text, set := own[s.name]; set {
			described[i].Values = slices.Insert(described[i].Values, 0, Value{s.name, text, FromTopic})
		}
	}
	return described
}

// Describe lists the broker's settings, without the text of secrets. Those that have
// no meaning here are left out.
func (b *Broker) Describe() (described []Described) {
	add := func(name, fallback string) {
		d := Described{Name: name, Type: typeOf(name, fallback), Live: IsLive(name), Secret: IsSecret(name), Values: b.values(name, fallback)}
		for i := 0; d.Secret && i < len(d.Values); i++ {
			d.Values[i].Text = ""
		}
		described = append(described, d)
	}
	for _, s := range tlsSettings {
		if _, set := b.given[s.name]; set {
			add(s.name, s.fallback)
		}
	}
	for name := range b.given {
		if strings.HasPrefix(name, listenerPrefix) {
			add(name, "")
		}
	}
	for _, s := range brokerSettings {
		add(s.name, s.fallback)
	}
	for _, s := range topicSettings {
		if s.brokerName != "" {
			add(s.brokerName, s.fallback)
		}
	}
	for _, name := range placeNames {
		if _, set := b.given[name]; set {
			add(name, "")
		}
	}
	slices.SortFunc(described, func(x, y Described) int { return strings.Compare(x.Name, y.Name) })
	return described
}
