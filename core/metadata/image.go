// Package metadata is the cluster's replicated state: its brokers, its topics,
// where their replicas belong, users, ACLs and schemas. It changes only by applying commands, and
// does no I/O. Its JSON forms are part of the data format.
//
// It is internal to Millrace and not offered as API.
package metadata

import (
	"fmt"
	"maps"
	"slices"

	"github.com/millrace/millrace/core/acl"
	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/sasl"
	"github.com/millrace/millrace/core/schemas"
	"github.com/millrace/millrace/core/settings"
)

// Image is the metadata after some number of commands. Nothing in it is changed
// once it has been shared.
type Image struct {
	// Version counts the commands applied.
	Version uint64                  `json:"version"`
	Cluster ident.UUID              `json:"cluster"`
	Brokers map[ident.Broker]Broker `json:"brokers"`
	Topics  map[string]*Topic       `json:"topics"`
	// Settings has what was changed while brokers ran, with NoBroker's for all of them.
	Settings map[ident.Broker]map[string]string `json:"settings,omitempty"`
	// GroupSettings has the settings of those consumer groups that have any of their own.
	GroupSettings map[string]map[string]string `json:"group_settings,omitempty"`
	// Voters is how many brokers vote on metadata, when there are that many.
	Voters int `json:"voters"`
	// Retired lists the data folders that were replaced or removed, and may not return.
	Retired []ident.UUID `json:"retired,omitempty"`

	// Users and ACLs are nil until there have been any.
	Users *sasl.Users `json:"users,omitempty"`
	ACLs  *acl.Set    `json:"acls,omitempty"`
	// Schemas is the schema registry's state.
	Schemas schemas.State `json:"schemas,omitzero"`

	LastGroup       ident.Group      `json:"last_group"`
	LastIncarnation uint32           `json:"last_incarnation"`
	NextProducer    batch.ProducerID `json:"next_producer"`
	// Recent lets a command that is retried after a change of controller apply once.
	Recent []Result `json:"recent,omitempty"`

	byID map[ident.UUID]*Topic
}

// Broker is a registered broker, running or not.
type Broker struct {
	ID ident.Broker `json:"id"`
	// Folder is its data folder. All of its replicas are bound to that.
	Folder ident.UUID `json:"folder"`
	// Client has no host if the broker is alone and listens on every interface.
	Client settings.Endpoint `json:"client"`
	Peer   string            `json:"peer,omitempty"`
	Rack   string            `json:"rack,omitempty"`
	// Listeners has the address of each listener for clients by name, if there are several.
	Listeners map[string]settings.Endpoint `json:"listeners,omitempty"`
	// Member is its replica of the metadata group, and Voter whether that should vote.
	Member ident.Replica `json:"member"`
	Voter  bool          `json:"voter,omitempty"`
}

// Topic is a topic and its own settings.
type Topic struct {
	Name       string            `json:"name"`
	ID         ident.UUID        `json:"id"`
	Settings   map[string]string `json:"settings,omitempty"`
	Partitions []Partition       `json:"partitions"`
	// GrowTo gives each broker that joins a replica of the partitions that have fewer than this.
	GrowTo int `json:"grow_to,omitempty"`
}

// Partition says where a partition's replicas belong. Its leader brings the
// Raft group into line, so a move needs nothing of the controller that began it.
type Partition struct {
	Group ident.Group `json:"group"`
	// Replicas are the ones wanted. The first is the preferred leader.
	Replicas []ident.Replica `json:"replicas"`
	// Leaving keep their data until the group has let them go.
	Leaving []ident.Replica `json:"leaving,omitempty"`
	// Original is what Replicas was before a reassignment that is still under way.
	Original []ident.Replica `json:"original,omitempty"`
	// Revision is the image's version at the last change.
	Revision uint64 `json:"revision"`

	// Start is the first offset that has not been deleted on request.
	Start batch.Offset `json:"start,omitempty"`

	// See replication.Spec.
	Founders   []ident.Replica `json:"founders"`
	Generation uint32          `json:"generation,omitempty"`
	Salvage    bool            `json:"salvage,omitempty"`
	Epoch      batch.Epoch     `json:"epoch,omitempty"`
}

// Hosts lists every replica that should be running.
func (p *Partition) Hosts() []ident.Replica {
	if len(p.Leaving) == 0 {
		return p.Replicas
	}
	return slices.Concat(p.Replicas, p.Leaving)
}

// OffsetsTopic is the name under which the Raft groups that hold consumer groups
// are placed, moved and listed, like any partitions. It has no records.
const OffsetsTopic = "__consumer_offsets"

// Internal tells whether the topic, which may be nil, is OffsetsTopic.
func (t *Topic) Internal() bool { return t != nil && t.Name == OffsetsTopic }

// Folder is the name of a partition's folder.
func (t *Topic) Folder(partition int) string { return fmt.Sprintf("%s-%d", t.Name, partition) }

// Partition returns a partition, or nil if the topic is nil or has no such one.
func (t *Topic) Partition(index int32) *Partition {
	if t == nil || index < 0 || int(index) >= len(t.Partitions) {
		return nil
	}
	return &t.Partitions[index]
}

// Found returns the first image of a cluster, whose founders are all voters.
func Found(cluster ident.UUID, founders []Broker, voters int) *Image {
	image := &Image{
		Cluster: cluster, Brokers: map[ident.Broker]Broker{}, Topics: map[string]*Topic{},
		Voters: voters, LastGroup: ident.MetadataGroup, LastIncarnation: 1,
	}
	for _, founder := range founders {
		founder.Member, founder.Voter = ident.NewReplica(founder.ID, 1), true
		image.Brokers[founder.ID] = founder
	}
	return image
}

// TopicByID returns a topic, or nil.
func (i *Image) TopicByID(id ident.UUID) *Topic { return i.byID[id] }

// SortedTopics lists the topics by name.
func (i *Image) SortedTopics() []*Topic {
	topics := make([]*Topic, 0, len(i.Topics))
	for _, name := range slices.Sorted(maps.Keys(i.Topics)) {
		topics = append(topics, i.Topics[name])
	}
	return topics
}

// SortedBrokers lists the brokers by id.
func (i *Image) SortedBrokers() []Broker {
	brokers := make([]Broker, 0, len(i.Brokers))
	for _, id := range slices.Sorted(maps.Keys(i.Brokers)) {
		brokers = append(brokers, i.Brokers[id])
	}
	return brokers
}

// Members lists the replicas that the metadata group should have.
func (i *Image) Members() (voters, learners []ident.Replica) {
	for _, broker := range i.SortedBrokers() {
		if broker.Voter {
			voters = append(voters, broker.Member)
		} else {
			learners = append(learners, broker.Member)
		}
	}
	return voters, learners
}

// ReplicaCounts tells how many partition replicas each broker holds.
func (i *Image) ReplicaCounts() map[ident.Broker]int {
	counts := map[ident.Broker]int{}
	for _, topic := range i.Topics {
		for p := range topic.Partitions {
			for _, replica := range topic.Partitions[p].Hosts() {
				counts[replica.Broker()]++
			}
		}
	}
	return counts
}
