package consumer

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/groups/classic"
	"github.com/millrace/millrace/core/groups/records"
)

// Commit is a request to commit offsets.
type Commit struct {
	classic.Identity
	Epoch   int32
	Offsets []records.Offset
	// KnowsEpochs says that the request's version is one for this protocol.
	KnowsEpochs   bool
	Transactional bool
}

// CheckCommit refuses a commit from anyone but a member. An empty group takes one
// from a client that is no member.
//
// A member's epoch can rise while its commit is on the way, so an earlier one will
// do for the partitions that have been the member's ever since.
func (g *Group) CheckCommit(c Commit) error {
	if c.Epoch < 0 && (len(g.members) == 0 || c.Transactional && c.Identity == classic.Identity{}) {
		return nil
	}
	m := g.members[c.Member]
	switch {
	case m == nil:
		return kerr.UnknownMemberID
	case !m.isClassic() && !c.KnowsEpochs && !c.Transactional:
		return kerr.UnsupportedVersion
	case c.Epoch == m.Epoch:
		return nil
	}
	for _, offset := range c.Offsets {
		if since, has := m.since(records.Partition{Topic: offset.TopicID, Index: offset.Partition}); !has || c.Epoch < since || c.Epoch > m.Epoch {
			return stale(m.isClassic() || c.Transactional)
		}
	}
	return nil
}

// CheckFetch refuses to show offsets to a member that is out of date. Anyone who
// does not claim to be one may see them.
func (g *Group) CheckFetch(member *string, epoch int32) error {
	switch {
	case member == nil && epoch < 0:
		return nil
	case member == nil || g.members[*member] == nil:
		return kerr.UnknownMemberID
	case epoch != g.members[*member].Epoch:
		return stale(g.members[*member].isClassic())
	}
	return nil
}

func stale(inClassicTerms bool) error {
	if inClassicTerms {
		return kerr.IllegalGeneration
	}
	return kerr.StaleMemberEpoch
}
