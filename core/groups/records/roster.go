package records

import (
	"bytes"
	"cmp"
	"strconv"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/ident"
)

// Roster is a group of Kafka 4's consumer protocol. In a Command it is a change:
// a member that is left out, or a part of one, stays as it is, and a nil member
// goes. What it points to is never changed, only replaced.
type Roster struct {
	Epochs
	// Whole is set on a change that replaces all members.
	Whole   bool                 `json:"whole,omitempty"`
	Members map[string]*Consumer `json:"members,omitempty"`
}

// Epochs is what a Roster has beside its members.
type Epochs struct {
	// Epoch rises whenever the group needs a new assignment, and Assigned is the
	// one that the members' targets were made for.
	Epoch    int32 `json:"epoch"`
	Assigned int32 `json:"assigned"`
	// Topics is a hash of the subscribed topics, in the metadata image of version Image.
	Topics uint64 `json:"topics"`
	Image  uint64 `json:"image"`
	// Emptied is when the last member left.
	Emptied batch.Timestamp `json:"emptied,omitempty"`
}

// Consumer is one member of a Roster, in two parts because one seldom changes.
type Consumer struct {
	Profile  *Profile  `json:"profile,omitempty"`
	Progress *Progress `json:"progress,omitempty"`
}

// Profile is what a member has said of itself.
type Profile struct {
	Instance        *string `json:"instance,omitempty"`
	Rack            *string `json:"rack,omitempty"`
	ClientID        string  `json:"client_id"`
	ClientHost      string  `json:"client_host"`
	RebalanceMillis int32   `json:"rebalance_ms"`
	// Topics is sorted, and has no repeats.
	Topics   []string `json:"topics,omitempty"`
	Pattern  string   `json:"pattern,omitempty"`
	Assignor string   `json:"assignor,omitempty"`
	// Principal, if not empty, confines Pattern to the topics that it may describe from ClientHost.
	Principal string `json:"principal,omitempty"`
	// Only a member that speaks the classic protocol has Protocols and SessionMillis.
	Protocols     []Protocol `json:"protocols,omitempty"`
	SessionMillis int32      `json:"session_ms,omitempty"`
}

// Progress is how far a member has come towards its target.
type Progress struct {
	Epoch int32 `json:"epoch"`
	// Previous is the epoch that the member has if it missed the answer that brought Epoch.
	Previous int32 `json:"previous"`
	// The member may use Assigned, and has yet to say that it gave up Revoking.
	// Each partition has the epoch since which it has been the member's.
	Assigned map[Partition]int32 `json:"assigned,omitempty"`
	Revoking map[Partition]int32 `json:"revoking,omitempty"`
	// Target is sorted.
	Target []Partition `json:"target,omitempty"`
}

// Partition names a partition by its topic's id.
type Partition struct {
	Topic ident.UUID
	Index int32
}

// Compare orders by topic, and then by index.
func (p Partition) Compare(other Partition) int {
	return cmp.Or(bytes.Compare(p.Topic[:], other.Topic[:]), cmp.Compare(p.Index, other.Index))
}

// MarshalText implements encoding.TextMarshaler.
func (p Partition) MarshalText() ([]byte, error) {
	return strconv.AppendInt([]byte(p.Topic.String()+":"), int64(p.Index), 10), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Partition) UnmarshalText(text []byte) error {
	topic, index, _ := bytes.Cut(text, []byte(":"))
	number, err := strconv.ParseInt(string(index), 10, 32)
	p.Index = int32(number)
	return cmp.Or(err, p.Topic.UnmarshalText(topic))
}

// changeRoster makes the group one of the consumer protocol, if it was not.
func (s *Store) changeRoster(id string, change *Roster) {
	g := s.groups[id]
	if g.Roster == nil || change.Whole {
		s.setGeneration(id, Generation{})
		g.Roster = &Roster{Whole: true, Members: map[string]*Consumer{}}
		s.bytes += overhead
	}
	g.Roster.Epochs = change.Epochs
	for member, changed := range change.Members {
		if old := g.Roster.Members[member]; old != nil {
			if s.bytes -= old.size(member); changed != nil {
				changed = &Consumer{cmp.Or(changed.Profile, old.Profile), cmp.Or(changed.Progress, old.Progress)}
			}
		}
		if changed == nil || changed.Profile == nil || changed.Progress == nil {
			delete(g.Roster.Members, member)
		} else {
			g.Roster.Members[member], s.bytes = changed, s.bytes+changed.size(member)
		}
	}
}

// setGeneration makes the group a classic one, if it was not.
func (s *Store) setGeneration(id string, generation Generation) {
	g := s.groups[id]
	if g.Roster != nil {
		s.bytes -= overhead
		for member, c := range g.Roster.Members {
			s.bytes -= c.size(member)
		}
	}
	s.bytes += generation.size(id) - g.Generation.size(id)
	g.Generation, g.Roster = generation, nil
}
