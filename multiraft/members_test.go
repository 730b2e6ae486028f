package multiraft

import (
	"slices"
	"testing"

	"github.com/lni/dragonboat/v4/raftpb"

	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/replication"
	"github.com/millrace/millrace/multiraft/ledger"
	"github.com/millrace/millrace/multiraft/peer"
)

func (r *rig) isRemoved(id ident.Broker) bool {
	return slices.Contains(r.groups[id].State().Members.Removed, on(id))
}

func asksForVotes(m *peer.Message) bool {
	var decoded raftpb.Message
	return m.Kind == peer.Election && decoded.Unmarshal(m.Data) == nil && (decoded.Type == raftpb.RequestPreVote || decoded.Type == raftpb.RequestVote)
}

// inheritOwnRemoval has broker 2 elected while its log ends with its own
// removal, which it therefore commits. From the election on, also filters too.
func (r *rig) inheritOwnRemoval(also func(m *peer.Message, removal ledger.Index) bool) {
	r.pass(func(m *peer.Message) bool { return m.Kind != peer.Progress })
	removal := r.propose(replication.Remove, 2)
	r.await("the removal to reach its replica", func() bool { return r.written(2) == removal })
	r.pass(func(m *peer.Message) bool {
		return (m.Kind != peer.Progress || m.To == on(2)) && (m.From == on(2) || !asksForVotes(m)) && also(m, removal)
	})
	r.start(1)
	r.await("broker 2 to commit its removal", func() bool { return r.isRemoved(2) })
}

func TestALeaderThatCommitsItsOwnRemovalGivesWay(t *testing.T) {
	r := newRig(t, 3, 3)
	r.inheritOwnRemoval(func(*peer.Message, ledger.Index) bool { return true })
	r.pass(everything)
	r.await("another leader", func() bool { return r.leads(1) || r.leads(3) })
	if state := r.groups[2].State(); state.Leading || state.Leader != 0 || state.Err != nil {
		t.Errorf("the removed replica's state is %+v", state)
	}
}

// The voter that is left needs the other's vote until it learns of the removal.
func TestTheLastVoterLearnsOfARemovalFromTheRemovedReplica(t *testing.T) {
	r := newRig(t, 2, 2)
	r.inheritOwnRemoval(func(m *peer.Message, removal ledger.Index) bool { return m.From != on(2) || m.Commit < removal })
	r.start(2)
	if voters := r.groups[1].State().Members.Voters; len(voters) != 2 {
		t.Fatalf("broker 1 already has the voters %v", voters)
	}
	r.pass(everything)
	r.await("the last voter to lead", func() bool { return r.leads(1) })
}

// Broker 3 has the longest log, so it refuses its vote. It must stand itself.
func TestALearnerHearsOfItsPromotionFromACandidate(t *testing.T) {
	r := newRig(t, 2, 3)
	r.addLearner(3)
	promotion := r.written(1) + 1
	r.pass(func(m *peer.Message) bool {
		if m.From == on(1) && m.To == on(3) {
			m.Commit = min(m.Commit, promotion-1)
		}
		return m.To != on(2) || m.Index < promotion || len(m.Data) == 0
	})
	r.propose(replication.Promote, 3)
	r.await("broker 2 to learn of the promotion", func() bool { return r.groups[2].State().Members.Votes(on(3)) })
	epoch, _ := r.groups[1].Leads()
	r.groups[1].Submit(epoch, []byte("command"), func([]byte, error) {})
	r.await("broker 3 to get ahead", func() bool { return r.written(3) > promotion })

	r.pass(without(1))
	r.await("broker 3 to lead", func() bool { return r.leads(3) })
}

// The engine looks for a majority only when an acknowledgement is news to it.
func TestWhatALearnerAcknowledgedCountsOnceItVotes(t *testing.T) {
	r := newRig(t, 2, 3)
	r.addLearner(3)
	promotion, leader := r.written(1)+1, r.groups[1]
	secondStopsAt := func(last ledger.Index) filter {
		return func(m *peer.Message) bool {
			if m.Kind == peer.Progress && m.From == on(2) {
				m.Index, m.Flushed = min(m.Index, last), min(m.Flushed, last)
			}
			return true
		}
	}
	r.pass(secondStopsAt(promotion - 1))
	r.propose(replication.Promote, 3)
	leader.mu.Lock()
	leader.proposeEntries(make([]raftpb.Entry, 1))
	leader.mu.Unlock()
	r.await("the learner's acknowledgement", func() bool {
		leader.mu.Lock()
		defer leader.mu.Unlock()
		return leader.leading != nil && leader.leading.follower(on(3)).flushed > promotion
	})

	r.pass(secondStopsAt(promotion))
	r.await("the entry after the promotion to commit", func() bool {
		_, commit := r.marks(1)
		return commit > promotion
	})
}

func TestAMovePassesOverAnHeirThatDoesNotTakeOver(t *testing.T) {
	r := newRig(t, 3, 3)
	r.pass(func(m *peer.Message) bool { return m.Kind != peer.Succeed || m.To != on(2) })
	goal := replication.Goal{Voters: []ident.Replica{on(2), on(3)}, Leaving: []ident.Replica{on(1)}}
	r.await("the move to finish", func() (done bool) {
		for _, g := range r.groups {
			step := replication.Steer(g.State(), goal)
			step.Take(g)
			done = done || step.Done
		}
		return done
	})
}
