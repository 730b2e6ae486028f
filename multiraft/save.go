package multiraft

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/lni/dragonboat/v4/raftpb"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/multiraft/ledger"
	"github.com/millrace/millrace/multiraft/peer"
	"github.com/millrace/millrace/multiraft/store"
)

// save is one update on its way to disk, from stage to finish.
//
// The order is what lets batches be found by counting. A truncation is durable
// in the segments, and then the other entries are durable in the store, before
// any later batch is written. A crash may leave a stored entry past a batch that
// never arrived, and recovery drops it.
type save struct {
	batches []batch.Batch
	commit  ledger.Index
	// dirty is set if the replica's state must be stored, listed if an entry
	// that is no batch was added, and membership if one changes the members.
	dirty, listed, membership bool
}

// stage takes an update into the ledger and adds to changes what the store must
// have before finish. A halted replica keeps up its ledger alone, because the
// engine reads it until it has stopped.
func (g *Group) stage(update *raftpb.Update, changes *store.Changes) {
	g.saving.Lock()
	g.mu.Lock()
	g.save = save{batches: g.save.batches[:0], commit: max(g.commit, ledger.Index(update.Commit)), dirty: !g.recorded}
	g.takeRole(update, time.Now())
	g.unlockAndPublish()

	if update.Snapshot.Index > 0 {
		g.install(update.Snapshot)
	}
	if len(update.EntriesToSave) > 0 {
		g.truncate(ledger.Index(update.EntriesToSave[0].Index)-1, changes)
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	if len(update.EntriesToSave) > 0 {
		g.fill(update.EntriesToSave, changes)
	}
	// A restart must not bring back members or metadata that were acted upon.
	for _, entry := range g.ledger.From(g.commit + 1) {
		if entry.Index > g.save.commit {
			break
		}
		g.save.dirty = g.save.dirty || entry.Kind == ledger.Membership || entry.Kind == ledger.Command && g.spec.Watched
	}
	if g.halted || !g.save.dirty {
		return
	}
	state := g.storedState()
	state.Commit = g.save.commit
	changes.SetState(g.spec.Group, state)
	if !g.recorded {
		changes.SetBase(g.spec.Group, g.ledger.Base(), false)
		g.recorded = true
	}
}

// takeRole follows the engine's term, vote and leader.
func (g *Group) takeRole(update *raftpb.Update, now time.Time) {
	term, vote, leader := g.term, g.vote, g.leader
	if !raftpb.IsEmptyState(update.State) {
		term, vote = ledger.Term(update.Term), ident.Replica(update.Vote)
	}
	if update.LeaderUpdate.Term != 0 && !g.halted && !g.removed() {
		leader = ident.Replica(update.LeaderUpdate.LeaderID)
	}
	g.save.dirty = g.save.dirty || term != g.term || vote != g.vote
	if g.vote = vote; term == g.term && leader == g.leader {
		return
	}
	if g.leading != nil {
		g.resign()
		if term == g.term {
			g.greet()
		}
	}
	if term != g.term {
		g.following.matched = 0
	}
	g.term, g.leader = term, leader
	if leader == g.spec.Self {
		g.leading = &leadership{since: now}
	}
	g.leaderChanged(now)
	g.spec.Changed()
}

// truncate removes the entries after last. The log goes first, so that no
// reader finds a batch whose epoch the ledger has forgotten.
func (g *Group) truncate(last ledger.Index, changes *store.Changes) {
	g.mu.Lock()
	needed, count, halted := last < g.ledger.Last(), g.ledger.Batches(last), g.halted
	g.written = min(g.written, last)
	g.mu.Unlock()
	if !needed {
		return
	}
	var err error
	if g.partition != nil && !halted {
		err = g.partition.Truncate(count)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ledger.Truncate(last); err != nil {
		g.fail(err)
	} else if !halted {
		changes.RemoveEntriesAfter(g.spec.Group, last)
	}
}

// fill gives each slot its content.
func (g *Group) fill(entries []raftpb.Entry, changes *store.Changes) {
	s, offset := &g.save, g.endOffset()
	queued := g.takeQueued(entries)
	for i := range entries {
		entry := &entries[i]
		index, term := ledger.Index(entry.Index), ledger.Term(entry.Term)
		var b batch.Batch
		var other ledger.Entry
		switch {
		case g.halted:
		case entry.Key == keyReceived:
			var found bool
			if b, other, found = g.following.find(index, term); !found {
				g.fail(fmt.Errorf("entry %d of term %d was accepted without its content", index, term))
			} else if b != nil {
				s.batches = append(s.batches, b)
			}
		case entry.Type == raftpb.ConfigChangeEntry:
			other.Kind = ledger.Membership
			other.Data, _ = json.Marshal(changeIn(entry))
		case entry.Key == keyQueued && len(queued) > 0:
			b, queued = queued[0], queued[1:]
		case entry.Key == keyQueued:
			other = g.takeRound(index)
		}
		if b != nil {
			g.ledger.AppendBatch()
			offset = b.NextOffset()
			continue
		}
		added := g.ledger.Append(term, offset, other.Kind, other.Data)
		s.dirty, s.listed, s.membership = true, true, s.membership || added.Kind == ledger.Membership
		if !g.halted {
			changes.AddEntry(g.spec.Group, added)
		}
	}
}

// finish writes the batches, applies what is committed, and only then lets the
// update's messages out. stored is the outcome of the store's write.
func (g *Group) finish(update *raftpb.Update, stored error) {
	defer g.saving.Unlock()
	g.mu.Lock()
	if stored != nil {
		g.fail(stored)
	}
	halted := g.halted
	g.mu.Unlock()

	var err error
	switch {
	case halted && g.partition != nil:
		g.partition.Abandon()
	case g.partition != nil:
		err = g.writeBatches()
	case !halted:
		g.applyCommands()
	}
	clear(g.save.batches)

	g.mu.Lock()
	defer g.unlockAndPublish()
	if err != nil {
		g.fail(err)
	}
	if g.halted {
		return
	}
	g.written, g.applied = g.ledger.Last(), max(g.applied, ledger.Index(update.LastApplied))
	g.commitTo(g.save.commit)
	g.release(func(d *delivery) bool { return d.term < g.term || g.ledger.Holds(d.last, d.lastTerm) })
	g.route(update.Messages)
	if g.leading != nil {
		g.lead()
	}
	if g.leader != 0 && g.removed() {
		g.retire()
	}
}

func (g *Group) writeBatches() error {
	if err := g.partition.Write(g.save.batches); err != nil {
		return err
	}
	// A group of one acts on a change of members at once, so no crash may undo it.
	if g.save.membership {
		return g.partition.Log().Flush()
	}
	if g.save.listed {
		g.partition.RequestFlush()
	}
	return nil
}

func (g *Group) commitTo(commit ledger.Index) {
	for _, entry := range g.ledger.From(g.commit + 1) {
		if entry.Index > commit {
			break
		}
		if entry.Kind == ledger.Membership {
			g.commitChange(entry)
		}
	}
	g.commit = max(g.commit, commit)
}

// route sends the engine's messages. Its Replicate, Heartbeat and
// InstallSnapshot messages are dropped: the leadership sends the log itself.
func (g *Group) route(messages []raftpb.Message) {
	answered := false
	for i := range messages {
		m := &messages[i]
		switch index := ledger.Index(m.LogIndex); {
		case isElection(m.Type):
			g.sendWithMembers(ident.Replica(m.To), peer.Message{Kind: peer.Election, Data: raftpb.MustMarshal(m)})
		case m.Type != raftpb.ReplicateResp || ledger.Term(m.Term) != g.term:
		case m.Reject:
			hint := min(index-1, g.written)
			g.send(ident.Replica(m.To), peer.Message{Kind: peer.Reject, Index: index, Flushed: hint, LogTerm: g.ledger.Term(hint)})
		default:
			g.following.matched, answered = max(g.following.matched, index), true
		}
	}
	// Unless write.caching wants to know sooner, the flush will report these batches.
	if answered && (len(g.save.batches) == 0 || g.writeCaching() || g.flushed() == g.written) {
		g.report(true)
	}
}
