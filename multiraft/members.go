package multiraft

import (
	"slices"
	"time"

	"github.com/lni/dragonboat/v4/raftpb"

	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/replication"
	"github.com/millrace/millrace/multiraft/ledger"
	"github.com/millrace/millrace/multiraft/peer"
)

// The engine acts on a change of members only once it knows that the change is
// committed. So a leader that ends in the middle of one leaves replicas that
// disagree on who votes. This file keeps the group going from there.

func isMembership(e ledger.Entry) bool { return e.Kind == ledger.Membership }

// commitChange takes a committed change into the members.
func (g *Group) commitChange(entry ledger.Entry) {
	change := entry.Change()
	if g.leading != nil && change.Operation == replication.Promote && !g.members.Votes(change.Replica) {
		g.leading.promoted, g.leading.promotedAt = change.Replica, entry.Index
	}
	g.members = g.members.After(change)
	g.spec.Changed()
}

// counts tells whether the leader's engine has a follower as a voter. Until then
// it must not hear of that follower's flushes: it looks for a majority only when
// one is news to it, and not when a promotion makes an old one count.
func (g *Group) counts(replica ident.Replica) bool {
	return g.members.Votes(replica) && (replica != g.leading.promoted || g.applied >= g.leading.promotedAt)
}

func (g *Group) removed() bool { return slices.Contains(g.members.Removed, g.spec.Self) }

// retire follows the commit of this replica's own removal, at which the engine
// stops it without another update. No leader proposes its own removal, but a
// replica can be elected with it in its log, and may be the only one that can be.
// Its heartbeats need no engine, and would keep the others from electing for ever.
func (g *Group) retire() {
	if g.leading != nil {
		g.resign()
		g.greet()
	}
	g.leader = 0
	g.tickFrom(time.Time{})
	g.spec.Changed()
}

// sendWithMembers sends a Hello or an Election, with the place of the last
// committed change of members. Without a leader, nothing else spreads that.
func (g *Group) sendWithMembers(to ident.Replica, m peer.Message) {
	place := g.ledger.Base().Place
	for _, entry := range slices.Backward(g.ledger.From(0)) {
		if isMembership(entry) && entry.Index <= g.commit {
			place = entry.Place
			break
		}
	}
	m.Commit, m.LogTerm = place.Index, place.Term
	g.send(to, m)
}

// learnMembers commits the changes of members that a Hello or an Election shows
// to be committed. The engine takes that as an empty append from no leader. Its
// term is at least the sender's, so every leader of that term has those entries.
func (g *Group) learnMembers(m *peer.Message) {
	if g.leading != nil || m.Commit <= g.commit || !g.ledger.Holds(m.Commit, m.LogTerm) {
		return
	}
	if slices.ContainsFunc(g.ledger.From(g.commit+1), func(e ledger.Entry) bool { return isMembership(e) && e.Index <= m.Commit }) {
		g.inject(raftpb.Message{
			Type: raftpb.Replicate, Term: uint64(max(g.term, m.Term)),
			LogIndex: uint64(m.Commit), LogTerm: uint64(m.LogTerm), Commit: uint64(m.Commit),
		})
	}
}
