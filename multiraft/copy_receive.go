package multiraft

import (
	"encoding/json"
	"time"

	"github.com/millrace/millrace/core/partition"
	"github.com/millrace/millrace/multiraft/ledger"
	"github.com/millrace/millrace/multiraft/peer"
)

// incoming is a follower's side of a copy. Its fields are under the group's mu,
// but Copy belongs to the chore while busy is set, and to the save once offered is.
type incoming struct {
	*partition.Copy
	term   ledger.Term
	number uint64
	// floor is the leader's when it opened the copy.
	floor         ledger.Index
	touched       time.Time
	busy, offered bool
	// holders are the group, the chore and the offers in the inbox. The last deletes the files.
	holders int
}

// receiveCopy starts the chore that a Copy asks for, and tells whether that has
// taken over the payload. A message that is passed over comes again.
func (g *Group) receiveCopy(m *peer.Message, payload *peer.Payload, now time.Time) bool {
	var data copyData
	if json.Unmarshal(m.Data, &data) != nil || g.partition.DiskFull() {
		return false
	}
	c := g.following.copy
	if c == nil || c.term != m.Term || c.number != uint64(m.Index) || c.offered {
		if data.Opening == nil || data.Opening.Floor <= g.commit {
			return false
		}
		g.dropCopy()
		g.interruptCleaner()
		c = &incoming{term: m.Term, number: uint64(m.Index), floor: data.Opening.Floor, holders: 1}
		g.following.copy = c
	}
	if c.busy {
		return false
	}
	c.busy, c.touched = true, now
	c.holders++
	message := *m
	g.chores.Go(func() {
		defer payload.Release()
		err := g.storeCopy(c, &message, data, payload)
		g.mu.Lock()
		defer g.mu.Unlock()
		switch c.busy, c.touched = false, time.Now(); {
		case g.following.copy != c:
		case err != nil:
			g.complain("cannot copy the leader's compacted segments", err)
			g.dropCopy()
		case c.term == g.term:
			g.send(message.From, peer.Message{Kind: peer.Copied, Index: message.Index, Flushed: message.Flushed, Offset: c.Next()})
		}
		g.letGo(c)
	})
	return true
}

func (g *Group) storeCopy(c *incoming, m *peer.Message, data copyData, payload *peer.Payload) error {
	switch {
	case c.Copy == nil:
		// The cleaner has been interrupted, but may be in the middle of a swap.
		g.saving.Lock()
		defer g.saving.Unlock()
		c.Copy = g.partition.BeginCopy(data.Opening.Start, data.Opening.Purged)
	case data.Piece != nil && payload != nil && m.Offset == c.Next():
		return c.Add(payload.Bytes, data.Piece.Digest, data.Piece.Ends)
	}
	return nil
}

// attachCopy gives an offer the copy that it rests on, and returns false if that
// is not here. Raft must then not hear of the offer.
func (g *Group) attachCopy(m *peer.Message, d *delivery) bool {
	c := g.following.copy
	if c == nil || c.term != m.Term || c.number != d.offer.Copy.Number || c.busy || !c.Reaches(d.offer.Copy.End) {
		return false
	}
	d.copy, c.offered = c, true
	c.holders++
	return true
}

// expireCopy frees the space of a copy that nobody is going to finish.
func (g *Group) expireCopy(now time.Time) {
	if c := g.following.copy; c != nil && !c.busy && (c.term != g.term || c.floor <= g.commit || now.Sub(c.touched) > copyPatience) {
		g.dropCopy()
	}
}

func (g *Group) dropCopy() {
	g.letGo(g.following.copy)
	g.following.copy = nil
}

// letGo ends one hold on a copy, if there is one.
func (g *Group) letGo(c *incoming) {
	if c == nil {
		return
	}
	if c.holders--; c.holders == 0 && c.Copy != nil {
		g.chores.Go(c.Discard)
	}
}
