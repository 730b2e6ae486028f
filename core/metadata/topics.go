package metadata

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/refusal"
)

const (
	// maxNameLength leaves room for a partition's number in a folder's name.
	maxNameLength = 249
	// MaxPartitions bounds a topic.
	MaxPartitions = 10_000
	// MaxReplicas bounds a broker. Each takes a descriptor and a Raft group.
	MaxReplicas = 10_000
	// MaxClusterPartitions bounds a cluster, since every broker follows the leader of each.
	MaxClusterPartitions = 200_000
)

// CreateTopic makes a topic.
type CreateTopic struct {
	Name     string            `json:"name"`
	ID       ident.UUID        `json:"id"`
	Settings map[string]string `json:"settings,omitempty"`
	GrowTo   int               `json:"grow_to,omitempty"`
	Layout
}

// AddPartitions grows a topic that has From partitions.
type AddPartitions struct {
	Topic ident.UUID `json:"topic"`
	From  int        `json:"from"`
	Layout
}

// Layout says where new partitions go. If Assignment is nil, the controller
// fills it in from the two numbers before it proposes the command.
type Layout struct {
	Partitions int              `json:"partitions,omitempty"`
	Replicas   int              `json:"replicas,omitempty"`
	Assignment [][]ident.Broker `json:"assignment,omitempty"`
}

// CheckName refuses what Kafka does not take for a topic's name. A name that
// passes is safe as part of a folder's.
func CheckName(name string) error {
	legal := func(r rune) bool {
		return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '.' || r == '_' || r == '-'
	}
	switch {
	case name == "" || name == "." || name == "..":
		return refusal.New(kerr.InvalidTopicException, "a topic cannot be named %q", name)
	case len(name) > maxNameLength:
		return refusal.New(kerr.InvalidTopicException, "the topic's name has %d characters, and the limit is %d", len(name), maxNameLength)
	case strings.ContainsFunc(name, func(r rune) bool { return !legal(r) }):
		return refusal.New(kerr.InvalidTopicException, "topic name %q has a character other than ASCII letters, digits, '.', '_' and '-'", name)
	}
	return nil
}

// CheckNew refuses a name that no new topic can have.
func (i *Image) CheckNew(name string) error {
	if err := CheckName(name); err != nil {
		return err
	}
	if i.Topics[name] != nil {
		return refusal.New(kerr.TopicAlreadyExists, "Topic '%s' already exists.", name)
	}
	unified := strings.ReplaceAll(name, ".", "_")
	for other := range i.Topics {
		if len(other) == len(name) && strings.ReplaceAll(other, ".", "_") == unified {
			return refusal.New(kerr.InvalidTopicException, "topic %q collides with a topic whose name differs only in '.' and '_'", name)
		}
	}
	return nil
}

// CheckBrokers refuses a list of brokers that cannot be one partition's.
func (i *Image) CheckBrokers(brokers []ident.Broker) error {
	if len(brokers) == 0 {
		return refusal.New(kerr.InvalidReplicaAssignment, "a partition needs at least one replica")
	}
	for place, id := range brokers {
		if _, known := i.Brokers[id]; !known {
			return refusal.New(kerr.InvalidReplicaAssignment, "the assignment names broker %d, which is not registered", id)
		}
		if slices.Contains(brokers[:place], id) {
			return refusal.New(kerr.InvalidReplicaAssignment, "the assignment names broker %d twice for one partition", id)
		}
	}
	return nil
}

func (d *draft) createTopic(create *CreateTopic) error {
	if err := d.CheckNew(create.Name); err != nil {
		return err
	}
	topic := &Topic{Name: create.Name, ID: create.ID, Settings: create.Settings, GrowTo: create.GrowTo}
	d.Topics[topic.Name] = topic
	return d.grow(topic, create.Assignment)
}

func (d *draft) addPartitions(add *AddPartitions) error {
	topic := d.TopicByID(add.Topic)
	if topic == nil {
		return refusal.New(kerr.UnknownTopicOrPartition, "the topic does not exist")
	}
	if topic.Internal() {
		return refusal.New(kerr.InvalidPartitions, "%s cannot grow, since groups would lose their offsets", topic.Name)
	}
	if len(topic.Partitions) != add.From {
		return refusal.New(kerr.InvalidPartitions, "topic %q now has %d partitions", topic.Name, len(topic.Partitions))
	}
	return d.grow(d.edit(topic.Name), add.Assignment)
}

func (d *draft) grow(topic *Topic, assignment [][]ident.Broker) error {
	if total := len(topic.Partitions) + len(assignment); len(assignment) == 0 || total > MaxPartitions {
		return refusal.New(kerr.InvalidPartitions, "a topic has from 1 to %d partitions, not %d", MaxPartitions, total)
	}
	for _, brokers := range assignment {
		if err := d.CheckBrokers(brokers); err != nil {
			return err
		}
		if len(brokers) != len(assignment[0]) {
			return refusal.New(kerr.InvalidReplicaAssignment, "the assignment gives partitions different numbers of replicas")
		}
		d.LastGroup++
		p := Partition{Group: d.LastGroup, Revision: d.Version}
		for _, broker := range brokers {
			p.Replicas = append(p.Replicas, ident.NewReplica(broker, 1))
		}
		p.Founders = p.Replicas
		topic.Partitions = append(topic.Partitions, p)
	}
	total := 0
	for _, t := range d.Topics {
		total += len(t.Partitions)
	}
	if total > MaxClusterPartitions {
		return refusal.New(kerr.PolicyViolation, "the cluster would have %d partitions, and the limit is %d", total, MaxClusterPartitions)
	}
	return d.checkLoad()
}

func (d *draft) checkLoad() error {
	counts := d.ReplicaCounts()
	for _, broker := range d.SortedBrokers() {
		if counts[broker.ID] > MaxReplicas {
			return refusal.New(kerr.PolicyViolation, "broker %d would hold %d replicas, and the limit is %d", broker.ID, counts[broker.ID], MaxReplicas)
		}
	}
	return nil
}

func (d *draft) deleteTopic(id ident.UUID) error {
	topic := d.TopicByID(id)
	if topic == nil {
		return refusal.New(kerr.UnknownTopicID, "no topic has id %s", id)
	}
	if topic.Internal() {
		return refusal.New(kerr.InvalidRequest, "%s holds the consumer groups, and cannot be deleted", topic.Name)
	}
	delete(d.Topics, topic.Name)
	return nil
}
