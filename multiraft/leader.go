package multiraft

import (
	"fmt"
	"slices"
	"time"

	"github.com/lni/dragonboat/v4/raftpb"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/partition"
	"github.com/millrace/millrace/core/replication"
	"github.com/millrace/millrace/multiraft/ledger"
	"github.com/millrace/millrace/multiraft/peer"
)

// transferTime is how long a leader holds back writes for an heir to take over.
const transferTime = time.Second

// leadership is what a replica holds while Raft has it as leader, for one term.
type leadership struct {
	since time.Time
	// first is the blank entry that opens the term. The leader serves once that is durable.
	first     ledger.Index
	serving   bool
	followers []*follower
	// announced is the last commit index that the followers were told.
	announced ledger.Index
	// copies counts those opened for followers.
	copies uint64

	// proposed is when the one proposal now in the engine was made, or zero.
	// Whatever is queued meanwhile shares the next.
	proposed time.Time
	// changed is when a change of members was last proposed.
	changed time.Time
	// promoted is the last learner that became a voter in this term, by the entry at promotedAt.
	promoted   ident.Replica
	promotedAt ledger.Index

	heir                  *follower
	handOverBy, heirAsked time.Time
	// missed counts, for each heir, the hand-overs that ran out of time.
	missed map[ident.Replica]int

	// nextRound is when a machine's next commands may be proposed, and roundTimer is set to then.
	nextRound  time.Time
	roundTimer *time.Timer
	// commands wait for a round, submitted has those in the log, and unapplied counts both.
	commands  []submission
	submitted map[ledger.Index][]submission
	unapplied int
}

func (g *Group) resign() {
	ended := g.leading
	g.leading = nil
	if ended.unapplied > 0 {
		go ended.dropCommands()
	}
}

// Queued implements partition.Group.
func (g *Group) Queued() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.leading != nil {
		g.propose()
	}
}

// propose asks the engine for a slot for each queued batch, or for a round of commands.
func (g *Group) propose() {
	l := g.leading
	if !l.proposed.IsZero() || l.heir != nil {
		return
	}
	waiting := 0
	if g.partition != nil {
		waiting = g.partition.Waiting()
	} else if len(l.commands) > 0 && g.roundIsDue() {
		waiting = 1
	}
	if waiting == 0 {
		return
	}
	entries := make([]raftpb.Entry, min(waiting, maxSlots))
	for i := range entries {
		entries[i].Key = keyQueued
	}
	l.proposed = time.Now()
	g.proposeEntries(entries)
}

// proposeEntries names the term, so that the engine drops the entries, and does
// not forward them, if the leadership has ended.
func (g *Group) proposeEntries(entries []raftpb.Entry) {
	g.inject(raftpb.Message{Type: raftpb.Propose, From: uint64(g.spec.Self), Term: uint64(g.term), Entries: entries})
}

// takeQueued takes a batch from the partition's queue for each slot that was
// proposed for one, into the save in progress.
func (g *Group) takeQueued(entries []raftpb.Entry) []batch.Batch {
	wanted := 0
	for i := range entries {
		if entries[i].Key == keyQueued {
			wanted++
		}
	}
	if wanted == 0 || g.leading == nil {
		return nil
	}
	if g.leading.proposed = (time.Time{}); g.partition != nil {
		g.save.batches = g.partition.Take(g.save.batches, batch.Epoch(g.term), wanted)
	}
	return g.save.batches
}

// lead follows each save on the leader.
func (g *Group) lead() {
	l := g.leading
	if l.first == 0 {
		l.first = g.ledger.LastAtMost(g.written, g.term-1) + 1
	}
	g.trackMembers()
	// Most followers can wait for the next message to hear of a commit.
	announce := l.announced < g.commit && (g.spec.Watched || slices.ContainsFunc(g.ledger.From(l.announced+1), isMembership))
	l.announced = g.commit
	for _, f := range l.followers {
		if f.schedule(); announce {
			f.heartbeat()
		}
	}
	g.propose()
}

// trackMembers keeps one follower for each other member.
func (g *Group) trackMembers() {
	l := g.leading
	l.followers = slices.DeleteFunc(l.followers, func(f *follower) bool { return !g.members.Has(f.replica) })
	for _, replicas := range [...][]ident.Replica{g.members.Voters, g.members.Learners} {
		for _, replica := range replicas {
			if replica != g.spec.Self && l.follower(replica) == nil {
				l.followers = append(l.followers, newFollower(g, replica))
			}
		}
	}
}

func (l *leadership) follower(replica ident.Replica) *follower {
	for _, f := range l.followers {
		if f.replica == replica {
			return f
		}
	}
	return nil
}

// advance is the flush gate, and computes the marks.
//
// The engine counts the leader's entries as soon as they are appended. So it
// hears of a follower's flush only as far as the leader has flushed too, and its
// commit index means "flushed on a majority". A group of one commits at once,
// which is why durable is also capped by the leader's own flush.
func (g *Group) advance(status *partition.Status, now time.Time) {
	l, own := g.leading, g.flushed()
	if l.first == 0 {
		return
	}
	var room [2][8]ledger.Index
	written, flushed := append(room[0][:0], g.written), append(room[1][:0], own)
	inSync, copied := 1, g.written
	for _, f := range l.followers {
		if safe := min(f.flushed, own); safe > f.told && g.counts(f.replica) {
			f.told = safe
			g.inject(raftpb.Message{Type: raftpb.ReplicateResp, From: uint64(f.replica), Term: uint64(g.term), LogIndex: uint64(safe)})
		}
		votes := g.members.Votes(f.replica)
		if votes {
			written, flushed = append(written, f.written), append(flushed, f.flushed)
		}
		if is := votes && now.Sub(f.caughtUp) <= g.host.settings.ReplicaLagTime; is != f.inSync {
			f.inSync = is
			g.spec.Changed()
		}
		if f.inSync {
			inSync, copied = inSync+1, min(copied, f.written)
		}
	}
	durable := min(g.commit, own)
	if !l.serving && durable >= l.first {
		l.serving = true
		g.spec.Changed()
	}
	g.handOver(durable, now)
	if status.Leading = l.serving; !l.serving || g.partition == nil {
		return
	}
	least := g.partition.Settings().MinInSyncReplicas
	if least > len(written) {
		// A replica is being rebuilt, and counts only once it votes.
		status.Shortfall = least - inSync
		return
	}
	needed := max(least, len(written)/2+1)
	slices.Sort(written)
	slices.Sort(flushed)
	status.Copied = g.ledger.Batches(copied)
	status.Replicated = g.ledger.Batches(written[len(written)-needed])
	status.Durable = g.ledger.Batches(min(durable, flushed[len(flushed)-needed]))
	// A new leader has yet to hear from followers that are perfectly in sync.
	if now.Sub(l.since) > leaderSilence {
		status.Shortfall = max(least-inSync, 0)
	}
}

func (g *Group) describeLeadership(state *replication.State, now time.Time) {
	l, end := g.leading, g.endOffset()
	state.Leading, state.Changing, state.InSync = l.serving, g.changing(now), []ident.Replica{g.spec.Self}
	for _, f := range l.followers {
		if f.inSync {
			state.InSync = append(state.InSync, f.replica)
		}
		state.Followers = append(state.Followers, replication.Follower{
			Replica: f.replica, Lag: int64(max(end-f.offset, 0)), Current: f.current(now), Missed: l.missed[f.replica],
		})
	}
	if state.Changing {
		state.Awaits = g.awaits()
	}
}

// changing tells whether the engine would refuse a change of members now.
func (g *Group) changing(now time.Time) bool {
	pending := slices.ContainsFunc(g.ledger.From(g.applied+1), isMembership)
	return pending || g.leading.heir != nil || now.Sub(g.leading.changed) < heartbeatInterval
}

// awaits says what a hand-over or a change of members needs next.
func (g *Group) awaits() string {
	switch l, last := g.leading, g.ledger.Last(); {
	case l.heir != nil && l.heir.written < last:
		return fmt.Sprintf("heir %s to get entry %d, after %d", l.heir.replica, last, l.heir.written)
	case g.commit < last:
		return fmt.Sprintf("a majority to flush entry %d, after %d", last, g.commit)
	case l.heir != nil && l.proposed.IsZero():
		return fmt.Sprintf("heir %s to campaign", l.heir.replica)
	}
	return fmt.Sprintf("the Raft engine, which has applied entry %d of %d", g.applied, g.commit)
}

// ChangeMembers implements replication.Group.
func (g *Group) ChangeMembers(change replication.Change) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if now := time.Now(); g.leading != nil && g.leading.serving && !g.changing(now) {
		g.leading.changed = now
		entries := make([]raftpb.Entry, 1)
		makeChange(&entries[0], change)
		g.proposeEntries(entries)
	}
}

// Transfer implements replication.Group.
func (g *Group) Transfer(to ident.Replica) {
	g.mu.Lock()
	defer g.unlockAndPublish()
	if l := g.leading; l != nil && l.serving && l.heir == nil && g.members.Votes(to) && l.follower(to) != nil {
		l.heir, l.handOverBy = l.follower(to), time.Now().Add(transferTime)
		g.restless.Store(true)
	}
}

// handOver asks the heir to campaign once it has the whole log, and all of that
// has been answered for, so that no producer is left in doubt. The heir may
// ignore that while it is applying, so it is asked at each tick.
func (g *Group) handOver(durable ledger.Index, now time.Time) {
	l := g.leading
	switch last := g.ledger.Last(); {
	case l.heir == nil:
	case now.After(l.handOverBy):
		if l.missed == nil {
			l.missed = map[ident.Replica]int{}
		}
		if l.missed[l.heir.replica]++; l.missed[l.heir.replica] == 1 {
			g.host.logger.Info("a hand-over ran out of time", "group", g.spec.Group, "partition", g.folder, "epoch", g.term, "awaits", g.awaits())
		}
		l.heir = nil
		g.propose()
	case l.proposed.IsZero() && l.heir.written == last && (durable == last || g.writeCaching()) && now.Sub(l.heirAsked) >= tickInterval/2:
		l.heirAsked = now
		l.heir.heartbeat()
		g.send(l.heir.replica, peer.Message{Kind: peer.Succeed})
	}
}
