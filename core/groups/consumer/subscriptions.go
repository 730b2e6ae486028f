package consumer

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"maps"

	"github.com/millrace/millrace/core/groups/assign"
	"github.com/millrace/millrace/core/groups/records"
)

// subscriptions is what a group's members subscribe to. Members that say the same
// share one entry, so that most work is done once and not for each of them.
type subscriptions struct {
	distinct map[string]*subscription
	patterns map[string]*pattern
	// topicsHash is the last result of hash, for hashed, which is nil if it is out of date.
	topicsHash uint64
	hashed     *Catalog
}

type subscription struct {
	key     string
	names   []string
	pattern *pattern
	members int
	// sight is nil if the pattern matches every topic that it fits.
	sight *sight
}

func newSubscriptions() subscriptions {
	return subscriptions{distinct: map[string]*subscription{}, patterns: map[string]*pattern{}}
}

func (all *subscriptions) subscribe(profile *records.Profile) *subscription {
	key := fmt.Sprintf("%q%q", profile.Pattern, profile.Topics)
	var confined *sight
	if profile.Principal != "" {
		confined = &sight{principal: profile.Principal, host: profile.ClientHost}
		key += fmt.Sprintf("%q%q", confined.principal, confined.host)
	}
	s := all.distinct[key]
	if s == nil {
		s = &subscription{key: key, names: profile.Topics, sight: confined}
		all.distinct[key], all.hashed = s, nil
		if text := profile.Pattern; text != "" {
			if all.patterns[text] == nil {
				all.patterns[text] = newPattern(text)
			}
			s.pattern = all.patterns[text]
			s.pattern.users++
		}
	}
	s.members++
	return s
}

func (all *subscriptions) unsubscribe(s *subscription) {
	if s.members--; s.members > 0 {
		return
	}
	delete(all.distinct, s.key)
	if all.hashed = nil; s.pattern != nil {
		if s.pattern.users--; s.pattern.users == 0 {
			delete(all.patterns, s.pattern.text)
		}
	}
}

// topics needs the pattern to be resolved.
func (s *subscription) topics(catalog *Catalog) (topics []assign.Topic) {
	matches := s.matches(catalog)
	for _, name := range s.names {
		if catalog.has(name) && !matches[name] {
			topics = append(topics, catalog.byName[name])
		}
	}
	for name := range matches {
		topics = append(topics, catalog.byName[name])
	}
	return topics
}

// hash changes when a subscribed topic is created, grows, is deleted or is hidden. It needs
// the patterns to be resolved, and is part of the data format.
func (all *subscriptions) hash(catalog *Catalog) uint64 {
	if all.hashed == catalog {
		return all.topicsHash
	}
	subscribed, sights := map[string]bool{}, uint64(0)
	for _, s := range all.distinct {
		for _, topic := range s.topics(catalog) {
			subscribed[topic.Name] = true
		}
		if s.sight != nil {
			sights += s.sight.hash
		}
	}
	hash := fnv.New64a()
	for _, topic := range catalog.topics {
		if subscribed[topic.Name] {
			_, _ = hash.Write(binary.BigEndian.AppendUint32(topic.ID[:], uint32(topic.Partitions)))
		}
	}
	all.topicsHash, all.hashed = hash.Sum64()+sights, catalog
	return all.topicsHash
}

// Subscribed returns a test of whether any member subscribes to a topic. While a
// pattern has topics left to match, every topic counts as subscribed to.
func (g *Group) Subscribed() func(topic string) bool {
	catalog, _ := g.environment.Catalog()
	resolved, topics := g.resolve(catalog), map[string]bool{}
	for _, s := range g.distinct {
		for _, name := range s.names {
			topics[name] = true
		}
	}
	for _, p := range g.patterns {
		maps.Copy(topics, p.matches)
	}
	return func(topic string) bool { return topics[topic] || !resolved }
}
