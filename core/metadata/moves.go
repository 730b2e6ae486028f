package metadata

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/refusal"
)

// Reassignment sets a partition's brokers. With none, it goes back to those
// that it had before the reassignment under way.
type Reassignment struct {
	Topic     ident.UUID     `json:"topic"`
	Partition int32          `json:"partition"`
	Brokers   []ident.Broker `json:"brokers"`
}

// Repair is a replica's report on its partition. It is ignored if the partition
// has changed since Revision. With neither Replace nor Refound, it says that
// the group's members are now the ones wanted.
type Repair struct {
	Topic     ident.UUID `json:"topic"`
	Partition int32      `json:"partition"`
	Revision  uint64     `json:"revision"`
	// Replace gives a replica that has lost data a new, empty incarnation.
	Replace ident.Replica `json:"replace,omitempty"`
	// Refound starts the group again from one replica's log, at Epoch or later,
	// and replaces all the others.
	Refound ident.Replica `json:"refound,omitempty"`
	Epoch   batch.Epoch   `json:"epoch,omitempty"`
	// Unclean says that the founder's log may end below offsets that were given out.
	Unclean bool `json:"unclean,omitempty"`
}

// CheckReassignment refuses a reassignment that cannot be applied.
func (i *Image) CheckReassignment(r Reassignment) error {
	switch p := i.TopicByID(r.Topic).Partition(r.Partition); {
	case p == nil:
		return refusal.New(kerr.UnknownTopicOrPartition, "the topic or its partition %d does not exist", r.Partition)
	case r.Brokers != nil:
		return i.CheckBrokers(r.Brokers)
	case p.Original == nil:
		return refusal.New(kerr.NoReassignmentInProgress, "partition %d is not being reassigned", r.Partition)
	}
	return nil
}

func (d *draft) reassign(reassignments []Reassignment) error {
	for _, r := range reassignments {
		if err := d.CheckReassignment(r); err != nil {
			return err
		}
		d.move(&d.edit(d.TopicByID(r.Topic).Name).Partitions[r.Partition], r.Brokers)
	}
	return d.checkLoad()
}

func (d *draft) move(p *Partition, brokers []ident.Broker) {
	original, hosts := p.Original, p.Hosts()
	if original == nil {
		original = p.Replicas
	}
	if brokers == nil {
		brokers = ident.Brokers(original)
	}
	p.Replicas = nil
	for _, broker := range brokers {
		replica := ident.On(hosts, broker)
		if replica == 0 {
			replica = d.newReplica(broker)
		}
		p.Replicas = append(p.Replicas, replica)
	}
	p.Leaving, p.Original, p.Revision = Except(hosts, p.Replicas), original, d.Version
	if len(original) == len(p.Replicas) && len(Except(original, p.Replicas)) == 0 {
		p.Original = nil
	}
}

// Except returns the replicas that are not among others.
func Except(replicas, others []ident.Replica) []ident.Replica {
	return slices.DeleteFunc(slices.Clone(replicas), func(r ident.Replica) bool { return slices.Contains(others, r) })
}

func (d *draft) repair(repairs []Repair) {
	for _, r := range repairs {
		topic := d.TopicByID(r.Topic)
		if topic.Partition(r.Partition) == nil {
			continue
		}
		switch p := &d.edit(topic.Name).Partitions[r.Partition]; {
		case p.Revision != r.Revision:
		case r.Replace != 0:
			d.replace(p, r.Replace)
		case r.Refound != 0:
			d.refound(p, r)
		default:
			p.Leaving, p.Original, p.Revision = nil, nil, d.Version
		}
	}
}

func (d *draft) replace(p *Partition, lost ident.Replica) {
	successor := d.newReplica(lost.Broker())
	for _, replicas := range []*[]ident.Replica{&p.Replicas, &p.Leaving, &p.Original} {
		if place := slices.Index(*replicas, lost); place >= 0 {
			*replicas = slices.Replace(slices.Clone(*replicas), place, place+1, successor)
		}
	}
	p.Revision = d.Version
}

func (d *draft) refound(p *Partition, r Repair) {
	founder := r.Refound
	if !slices.Contains(p.Hosts(), founder) {
		return
	}
	for _, other := range Except(p.Hosts(), []ident.Replica{founder}) {
		d.replace(p, other)
	}
	p.Founders, p.Generation, p.Epoch, p.Revision = []ident.Replica{founder}, p.Generation+1, max(p.Epoch, r.Epoch), d.Version
	if p.Salvage = r.Unclean; r.Unclean {
		p.Start = 0
	}
}
