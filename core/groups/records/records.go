// Package records is the durable state of a share of the consumer groups: their
// members and their committed offsets. It changes only by applying
// commands, and does no I/O. Its encodings are part of the data format.
//
// It is internal to Millrace and not offered as API.
package records

import (
	"sync"
	"sync/atomic"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/replication"
)

// Generation is a group as of its last completed rebalance, from which a new
// coordinator goes on without another.
type Generation struct {
	Number       int32           `json:"number"`
	ProtocolType string          `json:"protocol_type,omitempty"`
	Protocol     string          `json:"protocol,omitempty"`
	Leader       string          `json:"leader,omitempty"`
	Members      []Member        `json:"members,omitempty"`
	Since        batch.Timestamp `json:"since"`
	// Unbalanced is set if the members' assignments may leave partitions out, so that it needs a rebalance.
	Unbalanced bool `json:"unbalanced,omitempty"`
}

// Member is one member of a generation.
type Member struct {
	ID              string     `json:"id"`
	Instance        *string    `json:"instance,omitempty"`
	ClientID        string     `json:"client_id"`
	ClientHost      string     `json:"client_host"`
	SessionMillis   int32      `json:"session_ms"`
	RebalanceMillis int32      `json:"rebalance_ms"`
	Protocols       []Protocol `json:"protocols"`
	Assignment      []byte     `json:"assignment,omitempty"`
}

// Protocol is a way of assigning that a member offers. The metadata is opaque.
type Protocol struct {
	Name     string `json:"name"`
	Metadata []byte `json:"metadata"`
}

// Key names a partition.
type Key struct {
	Topic     string `json:"t"`
	Partition int32  `json:"p"`
}

// Offset is a committed offset.
type Offset struct {
	Key
	// TopicID was the topic's in the metadata image of version Image. Once a
	// later image lacks it, the offset is void.
	TopicID   ident.UUID      `json:"id"`
	Image     uint64          `json:"v"`
	Offset    batch.Offset    `json:"o"`
	Epoch     batch.Epoch     `json:"e"`
	Metadata  string          `json:"m,omitempty"`
	Committed batch.Timestamp `json:"at"`
	// Expires is set only by old clients that choose their own retention.
	Expires batch.Timestamp `json:"until,omitempty"`
	// Order is set by the Store. It ranks the writes that overlap a transaction.
	Order int64 `json:"order,omitempty"`
}

// Command changes one group. Its parts apply in the order of the fields.
type Command struct {
	Group      string      `json:"group"`
	Generation *Generation `json:"generation,omitempty"`
	Roster     *Roster     `json:"roster,omitempty"`
	Commit     []Offset    `json:"commit,omitempty"`
	// Hold keeps offsets back until their transaction ends.
	Hold []Held `json:"hold,omitempty"`
	// Remove takes held offsets too.
	Remove []Key `json:"remove,omitempty"`
	// Expire removes offsets that have not been committed or held again since they were read.
	Expire []Offset `json:"expire,omitempty"`
	// Delete removes the group, and DeleteIfBare does if it has no offsets.
	Delete       bool `json:"delete,omitempty"`
	DeleteIfBare bool `json:"delete_if_bare,omitempty"`

	// End and ForgetEndsBefore concern every group.
	End              *End            `json:"end,omitempty"`
	ForgetEndsBefore batch.Timestamp `json:"forget_ends_before,omitempty"`
}

// Group is all that is stored of one group.
type Group struct {
	// Roster is nil for a classic group, and Generation is zero for any other.
	Generation Generation
	Roster     *Roster
	Offsets    map[Key]Offset
	held       map[batch.ProducerID]*holding
}

// Store implements replication.Machine, and is safe for concurrent use. The zero
// Store is empty.
type Store struct {
	// Guest is a second machine that shares the Raft group, or nil. It is set
	// before the first Restore, and is called without the Store's lock.
	Guest replication.Machine

	mu     sync.RWMutex
	groups map[string]*Group
	// holders has the groups in which each producer has offsets held, and ends
	// how its last transaction ended.
	holders map[batch.ProducerID]map[string]bool
	ends    map[batch.ProducerID]End
	// writes is the last Order given out.
	writes int64
	// bytes is about the size of a snapshot.
	bytes int
	// large is set while bytes is over smallBytes, and is read without mu.
	large atomic.Bool
}

// Read shows look the groups, which it must not change or keep.
func (s *Store) Read(look func(groups map[string]*Group)) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	look(s.groups)
}

// Apply takes an encoded Command, whose result is for Refusal, or what ForGuest made.
func (s *Store) Apply(encoded []byte) []byte {
	if len(encoded) > 0 && encoded[0] == guestFormat && s.Guest != nil {
		return s.Guest.Apply(encoded[1:])
	}
	var command Command
	if command.decode(encoded) != nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if late := s.checkTurns(&command); late != nil {
		return late
	}
	s.rank(&command)
	s.apply(&command)
	s.large.Store(s.bytes > smallBytes)
	return nil
}

func (s *Store) apply(command *Command) {
	if command.End != nil {
		s.end(*command.End)
	}
	if command.ForgetEndsBefore != 0 {
		s.forgetEnds(command.ForgetEndsBefore)
	}
	g := s.groups[command.Group]
	if g == nil && command.Generation == nil && command.Roster == nil && len(command.Commit)+len(command.Hold) == 0 {
		return
	}
	if s.groups == nil {
		s.groups = map[string]*Group{}
	}
	if g == nil {
		g = &Group{Offsets: map[Key]Offset{}}
		s.groups[command.Group] = g
		s.bytes += g.Generation.size(command.Group)
	}
	if command.Generation != nil {
		s.setGeneration(command.Group, *command.Generation)
	}
	if command.Roster != nil {
		s.changeRoster(command.Group, command.Roster)
	}
	for _, offset := range command.Commit {
		s.put(g.Offsets, offset)
	}
	for _, held := range command.Hold {
		s.hold(command.Group, held)
	}
	for _, key := range command.Remove {
		s.remove(g.Offsets, key)
		for _, h := range g.held {
			s.remove(h.offsets, key)
		}
	}
	for _, offset := range command.Expire {
		if g.Offsets[offset.Key] == offset && !g.Holds(offset.Key) {
			s.remove(g.Offsets, offset.Key)
		}
	}
	if command.Delete || command.DeleteIfBare && len(g.Offsets)+len(g.held) == 0 {
		for key := range g.Offsets {
			s.remove(g.Offsets, key)
		}
		for producer := range g.held {
			s.release(command.Group, producer)
		}
		s.setGeneration(command.Group, Generation{})
		s.bytes -= g.Generation.size(command.Group)
		delete(s.groups, command.Group)
	}
}

func (s *Store) put(offsets map[Key]Offset, offset Offset) {
	if old, stored := offsets[offset.Key]; stored {
		s.bytes -= old.size()
	}
	offsets[offset.Key], s.bytes = offset, s.bytes+offset.size()
}

func (s *Store) remove(offsets map[Key]Offset, key Key) {
	if offset, stored := offsets[key]; stored {
		s.bytes -= offset.size()
		delete(offsets, key)
	}
}
