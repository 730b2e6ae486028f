package replication

import (
	"slices"

	"github.com/millrace/millrace/core/ident"
)

// Membership is who belongs to a group. Its JSON form is part of the data
// format. Its slices are never changed in place.
type Membership struct {
	Voters []ident.Replica `json:"voters"`
	// Learners copy the log and have no say.
	Learners []ident.Replica `json:"learners,omitempty"`
	// Removed can never come back.
	Removed []ident.Replica `json:"removed,omitempty"`
	// Revision is that of the newest assignment that a change has followed, so
	// that a leader with older metadata does not undo it.
	Revision uint64 `json:"revision,omitempty"`
}

// Operation is a kind of Change.
type Operation uint8

// A new replica is added as a learner, and promoted once it has caught up.
const (
	AddLearner Operation = iota + 1
	Promote
	Remove
)

// Change is one step from one membership to the next.
type Change struct {
	Operation Operation     `json:"operation"`
	Replica   ident.Replica `json:"replica"`
	Revision  uint64        `json:"revision"`
}

// Has tells whether a replica is a voter or a learner.
func (m Membership) Has(replica ident.Replica) bool {
	return m.Votes(replica) || slices.Contains(m.Learners, replica)
}

// Votes tells whether a replica is a voter.
func (m Membership) Votes(replica ident.Replica) bool { return slices.Contains(m.Voters, replica) }

// Majority is the fewest voters that can decide.
func (m Membership) Majority() int { return len(m.Voters)/2 + 1 }

// After returns the membership once a change is applied. It ignores exactly the
// changes that the Raft library rejects, since both must arrive at the same members.
func (m Membership) After(change Change) Membership {
	id := change.Replica
	without := func(replicas []ident.Replica) []ident.Replica {
		return slices.DeleteFunc(slices.Clone(replicas), func(r ident.Replica) bool { return r == id })
	}
	removed := slices.Contains(m.Removed, id)
	switch {
	case change.Operation == AddLearner && !removed && !m.Has(id):
		m.Learners = append(slices.Clone(m.Learners), id)
	case change.Operation == Promote && !removed && !m.Votes(id):
		m.Voters, m.Learners = append(slices.Clone(m.Voters), id), without(m.Learners)
	case change.Operation == Remove && !removed && (len(m.Voters) > 1 || !m.Votes(id)):
		m.Voters, m.Learners, m.Removed = without(m.Voters), without(m.Learners), append(slices.Clone(m.Removed), id)
	}
	m.Revision = max(m.Revision, change.Revision)
	return m
}
