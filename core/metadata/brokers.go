package metadata

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/refusal"
)

// MaxBrokers bounds a cluster, in which every broker connects to every other.
const MaxBrokers = 128

// FolderRetired begins the refusal of a data folder that may not return.
const FolderRetired = "the cluster has removed or replaced this data folder"

// maxNamed bounds the partitions that a refusal lists.
const maxNamed = 5

// Registration is a broker as it starts, with what its operator asks of the cluster.
type Registration struct {
	Broker
	// Voters raises the number of brokers that vote on metadata. It never lowers it.
	Voters int `json:"voters,omitempty"`
	// DiscardLastCopies lets a new data folder replace one that has a partition's only replica.
	DiscardLastCopies bool `json:"discard_last_copies,omitempty"`
}

// register adds a broker or updates its addresses. A broker that comes back with
// another data folder has lost all it had, so each of its replicas is replaced.
func (d *draft) register(r Registration) (ident.Replica, error) {
	broker := r.Broker
	if slices.Contains(d.Retired, broker.Folder) {
		return 0, refusal.New(kerr.BrokerIDNotRegistered, FolderRetired+" of broker %d: start with an empty one to join again", broker.ID)
	}
	old, known := d.Brokers[broker.ID]
	if !known && len(d.Brokers) >= MaxBrokers {
		return 0, refusal.New(kerr.PolicyViolation, "the cluster already has the most brokers that it can, %d", MaxBrokers)
	}
	broker.Member, broker.Voter = old.Member, old.Voter
	if old.Folder != broker.Folder {
		broker.Member = d.newReplica(broker.ID)
	}
	if known && old.Folder != broker.Folder {
		if last := d.lastCopies(broker.ID); len(last) > 0 && !r.DiscardLastCopies {
			return 0, refuseToDiscard(broker.ID, last)
		}
		d.Retired = append(slices.Clone(d.Retired), old.Folder)
		for _, topic := range d.SortedTopics() {
			for i := range topic.Partitions {
				if lost := ident.On(topic.Partitions[i].Hosts(), broker.ID); lost != 0 {
					d.replace(&d.edit(topic.Name).Partitions[i], lost)
				}
			}
		}
	}
	d.Brokers[broker.ID], d.Voters = broker, max(d.Voters, r.Voters)
	d.fillVoters()
	if !known {
		d.growOffsets(broker.ID)
	}
	return broker.Member, nil
}

// lastCopies names the partitions that no other broker is known to hold whole.
// During a move, the new replicas may have nothing yet, or the old ones may be gone.
func (d *draft) lastCopies(id ident.Broker) (folders []string) {
	alone := func(replicas []ident.Replica) bool { return len(replicas) == 1 && replicas[0].Broker() == id }
	for _, topic := range d.SortedTopics() {
		for i, p := range topic.Partitions {
			if alone(p.Replicas) || alone(p.Original) {
				folders = append(folders, topic.Folder(i))
			}
		}
	}
	return folders
}

func refuseToDiscard(id ident.Broker, folders []string) error {
	named := strings.Join(folders[:min(len(folders), maxNamed)], ", ")
	if len(folders) > maxNamed {
		named += fmt.Sprintf(" and %d more", len(folders)-maxNamed)
	}
	return refusal.New(kerr.PolicyViolation, "this data folder is new, and broker %d's own has the only copy of %s: "+
		"start with that folder or, if it is lost, with discard.last.copies=true", id, named)
}

// growOffsets lets consumer groups that began on too few brokers gain their replicas.
func (d *draft) growOffsets(newcomer ident.Broker) {
	if d.Topics[OffsetsTopic] == nil {
		return
	}
	topic := d.edit(OffsetsTopic)
	for i := range topic.Partitions {
		if p := &topic.Partitions[i]; len(p.Replicas) < topic.GrowTo {
			d.move(p, slices.Insert(ident.Brokers(p.Replicas), i%(len(p.Replicas)+1), newcomer))
		}
	}
}

func (d *draft) unregister(id ident.Broker) error {
	broker, known := d.Brokers[id]
	switch held := d.ReplicaCounts()[id]; {
	case !known:
		return refusal.New(kerr.BrokerIDNotRegistered, "the cluster has no broker %d", id)
	case held > 0:
		return refusal.New(kerr.InvalidRequest, "broker %d still holds %d replicas: move them first", id, held)
	case len(d.Brokers) == 1:
		return refusal.New(kerr.InvalidRequest, "broker %d is the last one", id)
	}
	delete(d.Brokers, id)
	d.Settings = maps.Clone(d.Settings)
	delete(d.Settings, id)
	d.Retired = append(slices.Clone(d.Retired), broker.Folder)
	d.fillVoters()
	return nil
}

// fillVoters gives the votes that are vacant to the brokers with the lowest ids.
func (d *draft) fillVoters() {
	voters, learners := d.Members()
	for _, member := range learners[:min(max(d.Voters-len(voters), 0), len(learners))] {
		broker := d.Brokers[member.Broker()]
		broker.Voter = true
		d.Brokers[broker.ID] = broker
	}
}
