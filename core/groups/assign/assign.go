// Package assign shares partitions out among the members of a group. Its
// functions do no I/O, and give the same result for the same input.
//
// It is internal to Millrace and not offered as API.
package assign

import (
	"cmp"
	"slices"
	"strings"

	"github.com/millrace/millrace/core/groups/records"
	"github.com/millrace/millrace/core/ident"
)

// Topic is a topic that exists.
type Topic struct {
	Name       string
	ID         ident.UUID
	Partitions int32
}

// Member is one member of a group.
type Member struct {
	ID       string
	Instance *string
	// Had is what it was assigned last time, and may name what no longer exists.
	Had []records.Partition
	// Gets is the result, sorted.
	Gets []records.Partition
}

// Cohort is members that subscribe to the same topics, each of which it lists once.
type Cohort struct {
	Topics  []Topic
	Members []*Member
}

// Assignor gives each partition of the cohorts' topics to one member that subscribes to it.
type Assignor func(cohorts []Cohort)

// ByName has the assignors under the names that clients ask for.
var ByName = map[string]Assignor{"uniform": Uniform, "range": Range}

// pool is the topics that have the same subscribers.
type pool struct {
	topics      []Topic
	subscribers []*Member
}

// pools sorts the topics of each pool by name, its subscribers by inOrder, and the pools by their first topics.
func pools(cohorts []Cohort) []*pool {
	type key struct {
		parent *pool
		cohort int
	}
	// Each cohort splits every pool into the topics that it subscribes to, and the rest.
	poolOf, children, cohortsOf := map[Topic]*pool{}, map[key]*pool{}, map[*pool]key{}
	for i, cohort := range cohorts {
		if len(cohort.Members) == 0 {
			continue
		}
		for _, topic := range cohort.Topics {
			k := key{poolOf[topic], i}
			if children[k] == nil {
				children[k] = &pool{}
				cohortsOf[children[k]] = k
			}
			poolOf[topic] = children[k]
		}
	}
	var all []*pool
	for topic, p := range poolOf {
		if p.topics = append(p.topics, topic); len(p.topics) == 1 {
			all = append(all, p)
		}
	}
	byName := func(a, b Topic) int { return strings.Compare(a.Name, b.Name) }
	for _, p := range all {
		for at := p; at != nil; at = cohortsOf[at].parent {
			p.subscribers = append(p.subscribers, cohorts[cohortsOf[at].cohort].Members...)
		}
		slices.SortFunc(p.topics, byName)
		slices.SortFunc(p.subscribers, inOrder)
	}
	slices.SortFunc(all, func(a, b *pool) int { return byName(a.topics[0], b.topics[0]) })
	return all
}

// inOrder puts static members first, by their instances, so that their places outlast their ids.
func inOrder(a, b *Member) int {
	switch {
	case a.Instance != nil && b.Instance != nil:
		return cmp.Or(strings.Compare(*a.Instance, *b.Instance), strings.Compare(a.ID, b.ID))
	case a.Instance != nil:
		return -1
	case b.Instance != nil:
		return 1
	}
	return strings.Compare(a.ID, b.ID)
}

func sortResults(cohorts []Cohort) {
	for _, cohort := range cohorts {
		for _, m := range cohort.Members {
			slices.SortFunc(m.Gets, records.Partition.Compare)
		}
	}
}

// Range gives each subscriber of a topic a run of its partitions, the longer runs
// first. So topics with the same subscribers and as many partitions are split
// alike, which joins rely on.
func Range(cohorts []Cohort) {
	for _, p := range pools(cohorts) {
		members := int32(len(p.subscribers))
		for _, topic := range p.topics {
			for i, next := int32(0), int32(0); next < topic.Partitions; i++ {
				m, run := p.subscribers[i], (topic.Partitions-i+members-1)/members
				for end := next + run; next < end; next++ {
					m.Gets = append(m.Gets, records.Partition{Topic: topic.ID, Index: next})
				}
			}
		}
	}
	sortResults(cohorts)
}
