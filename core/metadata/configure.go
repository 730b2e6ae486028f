package metadata

import (
	"maps"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/refusal"
)

// Configure changes the settings of a topic, a consumer group or, with neither, those
// that can change while a broker runs. NoBroker stands for every broker.
type Configure struct {
	Topic  ident.UUID   `json:"topic"`
	Group  string       `json:"group,omitempty"`
	Broker ident.Broker `json:"broker"`
	// Replace first drops all that were set.
	Replace bool              `json:"replace,omitempty"`
	Set     map[string]string `json:"set,omitempty"`
	Delete  []string          `json:"delete,omitempty"`
}

// Trim hides a partition's records below an offset, for retention to delete.
type Trim struct {
	Topic     ident.UUID   `json:"topic"`
	Partition int32        `json:"partition"`
	Start     batch.Offset `json:"start"`
}

func (c *Configure) applied(to map[string]string) map[string]string {
	changed := map[string]string{}
	if !c.Replace {
		maps.Copy(changed, to)
	}
	maps.Copy(changed, c.Set)
	for _, name := range c.Delete {
		delete(changed, name)
	}
	return changed
}

// maxConfiguredGroups bounds the groups with settings of their own, which outlast the groups.
const maxConfiguredGroups = 10_000

func (d *draft) configureGroup(c *Configure) error {
	all := map[string]map[string]string{}
	maps.Copy(all, d.GroupSettings)
	if all[c.Group] = c.applied(all[c.Group]); len(all[c.Group]) == 0 {
		delete(all, c.Group)
	}
	if len(all) > maxConfiguredGroups {
		return refusal.New(kerr.PolicyViolation, "%d groups already have settings of their own, the most that can", maxConfiguredGroups)
	}
	d.GroupSettings = all
	return nil
}

func (d *draft) configure(c *Configure) error {
	if c.Group != "" {
		return d.configureGroup(c)
	}
	if c.Topic != (ident.UUID{}) {
		topic := d.TopicByID(c.Topic)
		if topic == nil {
			return refusal.New(kerr.UnknownTopicOrPartition, "the topic does not exist")
		}
		d.edit(topic.Name).Settings = c.applied(topic.Settings)
		return nil
	}
	if _, known := d.Brokers[c.Broker]; !known && c.Broker != ident.NoBroker {
		return refusal.New(kerr.InvalidRequest, "the cluster has no broker %d", c.Broker)
	}
	all := map[ident.Broker]map[string]string{}
	maps.Copy(all, d.Settings)
	all[c.Broker] = c.applied(all[c.Broker])
	d.Settings = all
	return nil
}

func (d *draft) trim(trims []Trim) {
	for _, t := range trims {
		if topic := d.TopicByID(t.Topic); topic.Partition(t.Partition) != nil {
			p := &d.edit(topic.Name).Partitions[t.Partition]
			p.Start = max(p.Start, t.Start)
		}
	}
}
