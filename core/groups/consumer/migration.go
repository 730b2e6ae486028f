package consumer

import (
	"encoding/binary"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/groups/classic"
	"github.com/millrace/millrace/core/groups/records"
	"github.com/millrace/millrace/core/refusal"
)

// ProtocolType is that of the classic groups that can move to this protocol.
const ProtocolType = "consumer"

// newestFormat is the last known version of a classic consumer's subscription and assignment.
const newestFormat = 3

// Upgrade returns a classic group as one of this protocol, whose members have what
// they had. Its first Changes replace whatever is stored.
func Upgrade(from records.Generation, environment Environment, now time.Time) (*Group, error) {
	refuse := func(cause string) (*Group, error) {
		return nil, refusal.New(kerr.GroupIDNotFound, "this classic group cannot move to the consumer protocol: %s", cause)
	}
	if from.ProtocolType != ProtocolType {
		return refuse("its members are not consumers")
	}
	catalog, _ := environment.Catalog()
	epoch := max(from.Number, firstEpoch)
	roster := &records.Roster{Epochs: records.Epochs{Epoch: epoch, Assigned: epoch}, Members: map[string]*records.Consumer{}}
	for _, m := range from.Members {
		profile, owned, err := readMember(m, from.Protocol, catalog)
		if err != nil {
			return refuse("a member's subscription cannot be read")
		}
		var assignment kmsg.ConsumerMemberAssignment
		if len(m.Assignment) > 0 && assignment.ReadFrom(m.Assignment) != nil {
			return refuse("a member's assignment cannot be read")
		}
		if len(assignment.UserData) > 0 {
			return refuse("its assignor sends data of its own, which the broker's would not")
		}
		progress := &records.Progress{Epoch: from.Number, Previous: from.Number, Assigned: map[records.Partition]int32{}, Revoking: map[records.Partition]int32{}}
		for _, topic := range assignment.Topics {
			for _, p := range catalog.appendExisting(nil, topic.Topic, topic.Partitions) {
				progress.Assigned[p] = from.Number
			}
		}
		// A cooperative member keeps what it joined with until it joins again.
		for _, p := range owned {
			if _, stays := progress.Assigned[p]; !stays {
				progress.Revoking[p] = from.Number
			}
		}
		progress.Target = sorted(progress.Assigned)
		roster.Members[m.ID] = &records.Consumer{Profile: profile, Progress: progress}
	}
	g := Restore(roster, environment, now)
	g.outdate()
	g.Rewrite()
	return g, nil
}

// Downgrade returns the group as a classic one, if it has members, at most so
// many, and all of them speak that protocol. They must also have reached one epoch,
// which becomes the generation, or those behind would lose their last commits.
func (g *Group) Downgrade(maxSize int, now time.Time) (to records.Generation, possible bool) {
	if len(g.members) == 0 || len(g.members) > maxSize {
		return to, false
	}
	for _, m := range g.members {
		if !m.isClassic() || m.Epoch != g.epochs.Assigned {
			return to, false
		}
	}
	catalog, _ := g.environment.Catalog()
	members := g.sortedMembers()
	to = records.Generation{
		Number: g.epochs.Assigned, ProtocolType: ProtocolType, Protocol: members[0].Protocols[0].Name, Leader: members[0].id,
		Since: batch.Timestamp(now.UnixMilli()), Unbalanced: !g.swapped || g.State() != Stable,
	}
	for _, m := range members {
		// Each was told its own first protocol, and may be about to sync with it. If those differ, a rebalance must choose.
		if m.Protocols[0].Name != to.Protocol {
			to.Protocol, to.Unbalanced = "", true
		}
		to.Members = append(to.Members, records.Member{
			ID: m.id, Instance: m.Instance, ClientID: m.ClientID, ClientHost: m.ClientHost, SessionMillis: m.SessionMillis,
			RebalanceMillis: m.RebalanceMillis, Protocols: m.Protocols, Assignment: writeAssignment(m, catalog),
		})
	}
	return to, true
}

// readMember reads the subscription that a classic member gave for a protocol, or
// else for its first. owned is never nil.
func readMember(m records.Member, protocol string, catalog *Catalog) (profile *records.Profile, owned []records.Partition, err error) {
	metadata := classic.Metadata(m, protocol)
	if len(metadata) == 0 && len(m.Protocols) > 0 {
		metadata = m.Protocols[0].Metadata
	}
	var subscription kmsg.ConsumerMemberMetadata
	if subscription.ReadFrom(metadata) != nil || subscription.Version < 0 {
		return nil, nil, kerr.InconsistentGroupProtocol
	}
	owned = []records.Partition{}
	for _, topic := range subscription.OwnedPartitions {
		owned = catalog.appendExisting(owned, topic.Topic, topic.Partitions)
	}
	profile = &records.Profile{
		Instance: m.Instance, ClientID: m.ClientID, ClientHost: m.ClientHost, RebalanceMillis: m.RebalanceMillis,
		Topics: distinct(subscription.Topics), Protocols: m.Protocols, SessionMillis: m.SessionMillis,
	}
	if rack := subscription.Rack; rack != nil && *rack != "" {
		profile.Rack = rack
	}
	return profile, owned, nil
}

// writeAssignment uses the version of the member's subscription.
func writeAssignment(m *member, catalog *Catalog) []byte {
	var assignment kmsg.ConsumerMemberAssignment
	if metadata := m.Protocols[0].Metadata; len(metadata) >= 2 {
		assignment.Version = int16(min(binary.BigEndian.Uint16(metadata), newestFormat))
	}
	for _, share := range catalog.named(sorted(m.Assigned)) {
		assignment.Topics = append(assignment.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: share.Name, Partitions: share.Partitions})
	}
	return assignment.AppendTo(nil)
}
