package multiraft

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/segmentlog"
	"github.com/millrace/millrace/multiraft/ledger"
	"github.com/millrace/millrace/multiraft/peer"
)

// Compacted batches are no longer Raft entries, since they cannot be counted. A
// follower that lacks any gets them outside Raft: the leader opens a copy, the
// follower says where it goes on from, the leader sends one piece for each answer,
// and at the floor it makes its offer. Until the follower has installed that, its
// log, its votes and its acknowledgements are what they were.
//
// Pieces are read by offset, so the leader's cleaner may work on beside the copy:
// whatever it removes is superseded by something that the follower has yet to get.
// The exception is a tombstone's removal. That waits for the copy, or else voids it.
const (
	pieceBytes = 4 << 20
	// copyPatience without progress ends a copy's claim on the leader's tombstones,
	// and without a message its claim on the follower's disk.
	copyPatience = 30 * time.Second
)

// copyData is the Data of a Copy. It has one of its fields.
type copyData struct {
	Opening *opening `json:"opening,omitempty"`
	Piece   *piece   `json:"piece,omitempty"`
}

type opening struct {
	Start  segmentlog.Mark `json:"start"`
	Floor  ledger.Index    `json:"floor"`
	Purged batch.Offset    `json:"purged"`
}

type piece struct {
	Digest segmentlog.Digest   `json:"digest"`
	Ends   *segmentlog.Summary `json:"ends,omitempty"`
}

// outgoing is the leader's view of a copy.
type outgoing struct {
	// number is 0 while there is none, and sent numbers its messages.
	number, sent uint64
	// purges is the group's count when the copy was opened.
	purges uint64
	// answered is set from the follower's answer, that it goes on from next, until the next message.
	answered bool
	// begun is set from its first answer on.
	begun bool
	// advanced is when next last passed furthest, so a follower that fails and
	// starts over again and again is not getting on.
	next, furthest batch.Offset
	advanced       time.Time
	// reopened is set if an earlier copy was outrun, which ends the throttle.
	reopened bool
}

// holds tells whether what the follower has of a copy is still a beginning of the leader's log.
func (c *outgoing) holds(g *Group) bool {
	return c.number != 0 && c.next >= g.ledger.Base().Mark.Offset && (c.purges == g.compacted.purges || c.next >= g.compacted.purged)
}

// copying tells whether a follower is getting on with a copy.
func (l *leadership) copying(now time.Time) bool {
	for _, f := range l.followers {
		if f.copy.number != 0 && now.Sub(f.copy.advanced) < copyPatience {
			return true
		}
	}
	return false
}

func (f *follower) copied(m *peer.Message, now time.Time) {
	if c := &f.copy; uint64(m.Index) == c.number && uint64(m.Flushed) == c.sent {
		if !c.begun || m.Offset > c.furthest {
			c.furthest, c.advanced = m.Offset, now
		}
		f.heard, c.begun, c.answered, c.next = now, true, true, m.Offset
		f.schedule()
	}
}

// nextOfCopy returns a copy's next message. It lets go of mu to read.
func (f *follower) nextOfCopy() (peer.Message, bool) {
	g, c := f.group, &f.copy
	switch {
	case !c.holds(g):
		g.leading.copies++
		*c = outgoing{number: g.leading.copies, purges: g.compacted.purges, next: g.ledger.Base().Mark.Offset, reopened: c.reopened || c.number != 0 && c.answered}
	case !c.answered:
	case c.next == g.compacted.end.Offset:
		return f.nextOffer(&copied{Number: c.number, End: g.compacted.end, Entries: g.ledger.UpTo(g.floor()), Purged: g.compacted.purged}), true
	case c.next > g.compacted.end.Offset:
		// The cleaner has swapped a segment, and is about to raise the floor.
		c.answered = false
		return peer.Message{}, false
	case c.reopened || g.host.catchUp.Tokens() > 0:
		return f.nextPiece()
	case time.Since(f.offered) <= stallTime:
		g.restless.Store(true)
		return peer.Message{}, false
	}
	// An opening that is sent again only asks where the copy has got to. It also
	// keeps the follower from giving up on a copy that waits for the throttle.
	return f.copyMessage(copyData{Opening: &opening{Start: g.ledger.Base().Mark, Floor: g.floor(), Purged: g.compacted.purged}}), true
}

func (f *follower) nextPiece() (peer.Message, bool) {
	g, c := f.group, &f.copy
	before := *c
	g.mu.Unlock()
	read, err := g.partition.Log().ReadPiece(before.next, pieceBytes)
	g.mu.Lock()
	if g.leading != f.leadership || *c != before || !c.holds(g) || err != nil {
		read.Release()
		if errors.Is(err, segmentlog.ErrDamaged) {
			go g.Damaged(err)
		}
		c.answered = c.answered && err == nil
		return peer.Message{}, false
	}
	if !c.reopened {
		g.host.catchUp.ReserveN(time.Now(), int(min(read.Length, catchUpBurst)))
	}
	m := f.copyMessage(copyData{Piece: &piece{Digest: read.Digest, Ends: read.Ends}})
	m.Batches = read.Range
	return m, true
}

func (f *follower) copyMessage(data copyData) peer.Message {
	g, c := f.group, &f.copy
	f.setBack()
	c.sent++
	m := peer.Message{
		Kind: peer.Copy, Group: g.spec.Group, From: g.spec.Self, To: f.replica, Term: g.term,
		Index: ledger.Index(c.number), Flushed: ledger.Index(c.sent), Offset: c.next, Start: g.sharedStart(),
	}
	m.Data, _ = json.Marshal(data)
	return m
}
