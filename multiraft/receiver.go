package multiraft

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/lni/dragonboat/v4/raftpb"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/replication"
	"github.com/millrace/millrace/multiraft/ledger"
	"github.com/millrace/millrace/multiraft/peer"
)

// following is what a replica holds while it does not lead.
type following struct {
	// inbox holds the content of entries between the network and the log store.
	inbox []*delivery
	// matched is how far the log is known to match that of this term's leader.
	matched  ledger.Index
	reported [2]ledger.Index
	// copy is the leader's compacted segments on their way here, if any are.
	copy *incoming
	election
}

// delivery is the content of one Append or Install: the entries from first to
// last, as batches, as entries or as an offer.
type delivery struct {
	term, lastTerm ledger.Term
	first, last    ledger.Index
	batches        []batch.Batch
	payload        *peer.Payload
	entries        []ledger.Entry
	offer          *offer
	// copy is what the offer rests on, if anything.
	copy *incoming
}

// find returns an entry's content. Any delivery will do, because entries with
// the same index and term are the same.
func (f *following) find(index ledger.Index, term ledger.Term) (batch.Batch, ledger.Entry, bool) {
	for _, d := range f.inbox {
		switch {
		case index < d.first || index > d.last:
		case d.batches != nil && d.lastTerm == term:
			return d.batches[index-d.first], ledger.Entry{}, true
		case d.entries != nil && d.entries[index-d.first].Term == term:
			return nil, d.entries[index-d.first], true
		}
	}
	return nil, ledger.Entry{}, false
}

func (g *Group) release(done func(*delivery) bool) {
	g.following.inbox = slices.DeleteFunc(g.following.inbox, func(d *delivery) bool {
		if !done(d) {
			return false
		}
		d.payload.Release()
		g.letGo(d.copy)
		return true
	})
}

// unpack checks what a message carries. The CRC leaves out a batch's offset and
// epoch, so those are checked against the message.
func unpack(m *peer.Message, payload *peer.Payload) (*delivery, error) {
	d := &delivery{term: m.Term, lastTerm: m.LogTerm, first: m.Index + 1, last: m.Index, payload: payload}
	switch {
	case m.Kind == peer.Install:
		d.offer = new(offer)
		return d, json.Unmarshal(m.Data, d.offer)
	case payload != nil:
		for rest, offset := payload.Bytes, m.Offset; len(rest) > 0; d.last++ {
			b, after, err := batch.Cut(rest, offset)
			if err != nil {
				return nil, err
			}
			if ledger.Term(b.Epoch()) != m.LogTerm {
				return nil, fmt.Errorf("a batch of term %d has epoch %d", m.LogTerm, b.Epoch())
			}
			d.batches, rest, offset = append(d.batches, b), after, b.NextOffset()
		}
		return d, nil
	case len(m.Data) > 0:
		var err error
		d.entries, err = ledger.DecodeEntries(m.Data)
		for _, entry := range d.entries {
			if d.last, d.lastTerm = d.last+1, entry.Term; entry.Index != d.last {
				return nil, fmt.Errorf("entry %d came in the place of %d", entry.Index, d.last)
			}
		}
		return d, err
	}
	return nil, nil
}

// receive handles a message from another replica, and takes over the payload.
func (g *Group) receive(m *peer.Message, payload *peer.Payload) {
	var content *delivery
	var fault error
	if m.Kind == peer.Append || m.Kind == peer.Install {
		content, fault = unpack(m, payload)
	}
	now, kept := time.Now(), false
	g.mu.Lock()
	switch {
	case g.halted || !g.following.begun:
	case g.removed():
		// The engine is gone, and a candidate may still count on its vote.
		if m.Kind == peer.Election {
			g.sendWithMembers(m.From, peer.Message{Kind: peer.Hello})
		}
	case fault != nil:
		g.host.logger.Warn("a leader sent damaged data", "partition", g.folder, "leader", m.From.Broker(), "error", fault)
		g.send(m.From, peer.Message{Kind: peer.Damaged, Index: m.Index})
	case m.Kind == peer.Append || m.Kind == peer.Install:
		kept = g.receiveAppend(m, content, now)
	case m.Kind == peer.Election:
		g.learnMembers(m)
		var decoded raftpb.Message
		if decoded.Unmarshal(m.Data) == nil && isElection(decoded.Type) {
			g.inject(decoded)
		}
	case m.Kind == peer.Hello:
		g.learnMembers(m)
		g.receiveHello(m, now)
	case m.Term != g.term:
	case m.Kind == peer.Succeed && m.From == g.leader:
		g.campaign(now)
	case g.leading != nil:
		g.receiveAnswer(m, now)
	case m.Kind == peer.Copy && g.partition != nil:
		kept = g.receiveCopy(m, payload, now)
	}
	if g.partition != nil && !g.halted && m.Start > g.sharedStart() {
		g.partition.HideBefore(min(m.Start, g.endOffset()))
	}
	g.unlockAndPublish()
	if !kept {
		payload.Release()
	}
}

func (g *Group) receiveAnswer(m *peer.Message, now time.Time) {
	switch f := g.leading.follower(m.From); {
	case f == nil:
	case m.Kind == peer.Progress:
		f.progress(m, now)
	case m.Kind == peer.Reject:
		f.rejected(m, now)
	case m.Kind == peer.Copied:
		f.copied(m, now)
	case m.Kind == peer.Damaged && g.partition != nil:
		f.recheck(m.Index)
	}
}

// receiveAppend passes a leader's message to the engine, and tells whether its
// content is now in the inbox.
func (g *Group) receiveAppend(m *peer.Message, content *delivery, now time.Time) bool {
	f := &g.following
	message := raftpb.Message{
		Type: raftpb.Replicate, From: uint64(m.From), Term: uint64(m.Term),
		LogIndex: uint64(m.Index), LogTerm: uint64(m.LogTerm), Commit: uint64(m.Commit),
	}
	if m.Term < g.term {
		g.inject(message) // The engine tells the sender of the later term.
		return false
	}
	if m.Flushed > g.ledger.Last() {
		g.fail(fmt.Errorf("%w: it had flushed entry %d, and its log ends at %d", replication.ErrLost, m.Flushed, g.ledger.Last()))
		return false
	}
	if m.Index <= g.commit && !g.ledger.Holds(m.Index, m.LogTerm) {
		// This is not ErrLost, so the replica's files are kept for the operator.
		g.fail(fmt.Errorf("the leader has another entry %d than the one committed here, so a majority has lost data", m.Index))
		return false
	}
	settled := g.heardFromLeader(now) && m.Term == g.term && m.From == g.leader
	switch {
	case content == nil && settled && m.Index <= f.matched && min(m.Commit, m.Index) <= g.commit:
		// The engine would learn nothing, so an idle group never wakes it.
		g.report(true)
		return false
	case content == nil:
	case content.offer != nil:
		if content.offer.Copy != nil && !g.attachCopy(m, content) {
			return false
		}
		members := content.offer.ledger(m.Index).Members(m.Index)
		message.Type, message.Snapshot = raftpb.InstallSnapshot, g.host.workers.snapshotAt(g.spec.Group, m.Index, m.LogTerm, members)
	case !g.continues(m) || g.partition != nil && g.partition.DiskFull() && content.batches != nil:
		content = nil
	default:
		message.Entries = slots(nil, content.first, content.last, m.LogTerm, content.entries)
	}
	if content != nil {
		f.inbox = append(f.inbox, content)
	}
	g.inject(message)
	return content != nil
}

// continues tells whether the engine will find the entry that m follows. Content
// that it is going to reject must not sit in the inbox.
func (g *Group) continues(m *peer.Message) bool {
	return g.ledger.Holds(m.Index, m.LogTerm) || slices.ContainsFunc(g.following.inbox, func(d *delivery) bool {
		return d.last == m.Index && d.lastTerm == m.LogTerm
	})
}

// report tells the leader how far the log matches, and how much of that is
// flushed. Only the second ever reaches the leader's engine.
func (g *Group) report(always bool) {
	f := &g.following
	if g.leader == 0 || f.matched == 0 {
		return
	}
	progress := [2]ledger.Index{f.matched, min(f.matched, g.flushed())}
	if always || progress != f.reported {
		f.reported = progress
		g.send(g.leader, peer.Message{Kind: peer.Progress, Index: progress[0], Flushed: progress[1], Offset: g.endOffset(), Start: g.sharedStart()})
	}
}
