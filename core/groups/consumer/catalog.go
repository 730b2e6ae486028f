package consumer

import (
	"slices"
	"strings"

	"github.com/millrace/millrace/core/groups/assign"
	"github.com/millrace/millrace/core/groups/records"
	"github.com/millrace/millrace/core/ident"
)

// Catalog is the topics that exist at one time. It is never changed, so a group
// that is given the same one again knows that it has nothing to do.
type Catalog struct {
	topics []assign.Topic
	byName map[string]assign.Topic
	names  map[ident.UUID]string
	// describes is nil if every member may see every topic.
	describes func(principal, host, topic string) bool
}

// Update returns a catalog of the topics, which it keeps: c, if that is the same. c may be nil.
func (c *Catalog) Update(topics []assign.Topic) *Catalog {
	if c != nil && len(topics) == len(c.topics) && !slices.ContainsFunc(topics, func(t assign.Topic) bool { return c.byName[t.Name] != t }) {
		return c
	}
	slices.SortFunc(topics, func(a, b assign.Topic) int { return strings.Compare(a.Name, b.Name) })
	c = &Catalog{topics: topics, byName: make(map[string]assign.Topic, len(topics)), names: make(map[ident.UUID]string, len(topics))}
	for _, t := range topics {
		c.byName[t.Name], c.names[t.ID] = t, t.Name
	}
	return c
}

// Guarded returns a catalog in which a member's pattern matches only the topics that
// it may describe. The function must always give the same answers.
func (c *Catalog) Guarded(describes func(principal, host, topic string) bool) *Catalog {
	return &Catalog{c.topics, c.byName, c.names, describes}
}

func (c *Catalog) has(name string) bool { return c != nil && c.byName[name].Partitions > 0 }

// Share is some of one topic's partitions.
type Share struct {
	Topic      ident.UUID
	Name       string
	Partitions []int32
}

// ByTopic gathers sorted partitions. The shares have no names.
func ByTopic(partitions []records.Partition) (shares []Share) {
	for _, p := range partitions {
		if len(shares) == 0 || shares[len(shares)-1].Topic != p.Topic {
			shares = append(shares, Share{Topic: p.Topic})
		}
		shares[len(shares)-1].Partitions = append(shares[len(shares)-1].Partitions, p.Index)
	}
	return shares
}

// named gathers sorted partitions by their topics' names, and leaves out those of deleted topics.
func (c *Catalog) named(partitions []records.Partition) []Share {
	shares := ByTopic(partitions)
	for i := range shares {
		shares[i].Name = c.names[shares[i].Topic]
	}
	slices.SortFunc(shares, func(a, b Share) int { return strings.Compare(a.Name, b.Name) })
	return slices.DeleteFunc(shares, func(s Share) bool { return s.Name == "" })
}

// appendExisting adds those of a topic's partitions that exist.
func (c *Catalog) appendExisting(to []records.Partition, name string, indexes []int32) []records.Partition {
	topic := c.byName[name]
	for _, index := range indexes {
		if index >= 0 && index < topic.Partitions {
			to = append(to, records.Partition{Topic: topic.ID, Index: index})
		}
	}
	return to
}
