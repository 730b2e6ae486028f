package multiraft

import (
	"errors"
	"time"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/segmentlog"
	"github.com/millrace/millrace/multiraft/ledger"
	"github.com/millrace/millrace/multiraft/peer"
)

const (
	// A follower is sent at most this much that it has not confirmed, in messages
	// of at most maxMessageBytes, or one batch if that is larger.
	maxBytesInFlight    = 8 << 20
	maxMessagesInFlight = 32
	maxMessageBytes     = 1 << 20
	// stallTime without progress means that what is in flight was lost.
	stallTime = 3 * time.Second
	// catchUpBurst lets the throttle keep its rate from one tick to the next.
	catchUpBurst = 8 << 20
)

// follower is the leader's view of another replica, under the group's mu.
type follower struct {
	group      *Group
	leadership *leadership
	replica    ident.Replica

	// What it last reported, and how much of that the engine was told.
	written, flushed, told ledger.Index
	offset                 batch.Offset
	heard, progressed      time.Time

	// Its log matches at agreed or, while probing, is being asked whether it does.
	// Sending goes on from next. round rises whenever next is set back.
	agreed, next ledger.Index
	probing      bool
	round        uint64
	inFlight     []flight
	offered      time.Time
	rechecking   bool
	// Entries up to throttledTo were in the log before its copy began.
	throttledTo ledger.Index
	copy        outgoing

	// caughtUp is the latest time at which the log held nothing that it lacks now.
	caughtUp, targetAt time.Time
	target             ledger.Index
	inSync             bool
}

type flight struct {
	last  ledger.Index
	bytes int64
}

// newFollower assumes that the replica has the log up to this term.
func newFollower(g *Group, replica ident.Replica) *follower {
	l, now := g.leading, time.Now()
	return &follower{group: g, leadership: l, replica: replica, agreed: l.first - 1, next: l.first, heard: now, progressed: now, target: l.first}
}

func (f *follower) current(now time.Time) bool {
	return !f.probing && now.Sub(f.heard) < 3*heartbeatInterval && now.Sub(f.caughtUp) < leaderSilence
}

// appendAfter returns an Append with nothing in it. No message carries a commit
// index that the leader's own disk does not back.
func (f *follower) appendAfter(index ledger.Index) peer.Message {
	g := f.group
	return peer.Message{
		Kind: peer.Append, Group: g.spec.Group, From: g.spec.Self, To: f.replica, Term: g.term,
		Index: index, LogTerm: g.ledger.Term(index), Commit: min(g.commit, g.flushed()), Flushed: f.flushed, Start: g.sharedStart(),
	}
}

func (f *follower) anchor() ledger.Index { return max(f.agreed, f.group.floor()) }

// heartbeat is also the probe. It asks about what is known to have arrived,
// because it can overtake what has not.
func (f *follower) heartbeat() { f.group.send(f.replica, f.appendAfter(f.anchor())) }

// probe forgets what is in flight, and asks whether the log matches at an index.
func (f *follower) probe(index ledger.Index) {
	f.agreed, f.probing, f.inFlight = index, true, f.inFlight[:0]
	f.round++
	f.heartbeat()
}

func (f *follower) progress(m *peer.Message, now time.Time) {
	g := f.group
	if m.Index > g.written {
		return
	}
	if m.Index > f.written || f.probing {
		f.progressed = now
	}
	f.heard, f.written, f.flushed, f.offset = now, m.Index, max(f.flushed, m.Flushed), m.Offset
	if f.probing {
		f.probing, f.next = false, 0
	}
	if f.copy.number != 0 && m.Index >= g.floor() {
		f.copy = outgoing{}
	}
	f.agreed, f.next = m.Index, max(f.next, m.Index+1)
	confirmed := 0
	for confirmed < len(f.inFlight) && f.inFlight[confirmed].last <= m.Index {
		confirmed++
	}
	f.inFlight = f.inFlight[:copy(f.inFlight, f.inFlight[confirmed:])]
	if m.Index >= f.target {
		if f.caughtUp = f.targetAt; m.Index == g.written {
			f.caughtUp = now
		}
		f.target, f.targetAt = g.written, now
	}
	f.schedule()
}

func (f *follower) rejected(m *peer.Message, now time.Time) {
	f.heard = now
	if f.probing && m.Index != f.anchor() {
		return // An answer to something older.
	}
	g := f.group
	// A follower that lost power may have less than it had written.
	f.written = min(f.written, m.Flushed)
	if guess := g.ledger.LastAtMost(m.Flushed, m.LogTerm); guess >= g.floor() {
		f.probe(guess)
		return
	}
	f.agreed, f.probing, f.inFlight = 0, true, f.inFlight[:0]
	f.round++
	// A follower passes over a copy that comes before it knows the term.
	if f.copy.number != 0 && !f.copy.begun {
		f.offered = time.Time{}
	}
	f.schedule()
}

// beat is the leader's heartbeat to this follower.
func (f *follower) beat(now time.Time) {
	if len(f.inFlight) > 0 && now.Sub(f.progressed) > stallTime {
		f.probe(f.agreed)
		return
	}
	// The engine's queue can drop an acknowledgement.
	if f.told > f.group.commit {
		f.told = 0
	}
	f.heartbeat()
	f.schedule()
}

func (f *follower) needsOffer() bool {
	behind := f.probing && f.agreed == 0 || !f.probing && f.next <= f.group.floor()
	return behind && (f.copy.answered || time.Since(f.offered) > stallTime)
}

func (f *follower) canAppend() bool {
	bytes := int64(0)
	for _, sent := range f.inFlight {
		bytes += sent.bytes
	}
	return !f.probing && f.next > f.group.floor() && f.next <= f.group.written &&
		len(f.inFlight) < maxMessagesInFlight && bytes < maxBytesInFlight
}

func (f *follower) schedule() {
	if f.canAppend() || f.needsOffer() {
		f.group.host.network.Schedule(f.replica.Broker(), f)
	}
}

// Next implements peer.Source.
func (f *follower) Next() (peer.Message, bool) {
	g := f.group
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.leading != f.leadership:
		return peer.Message{}, false
	case f.needsOffer() && g.floor() > g.ledger.Base().Index:
		return f.nextOfCopy()
	case f.needsOffer():
		return f.nextOffer(nil), true
	case !f.canAppend():
		return peer.Message{}, false
	case f.next <= f.throttledTo && g.host.catchUp.Tokens() <= 0:
		g.restless.Store(true)
		return peer.Message{}, false
	}
	m, listed := f.appendAfter(f.next-1), g.ledger.From(f.next)
	last := min(g.written, f.next+maxSlots-1)
	if len(listed) > 0 && listed[0].Index == f.next {
		for i := 0; i < len(listed) && listed[i].Index == f.next && f.next <= last && len(m.Data) < maxMessageBytes; i++ {
			m.Data = listed[i].AppendTo(m.Data)
			f.next++
		}
	} else {
		if len(listed) > 0 {
			last = min(last, listed[0].Index-1)
		}
		if !f.readBatches(&m, last) {
			return peer.Message{}, false
		}
	}
	if len(f.inFlight) == 0 {
		f.progressed = time.Now()
	}
	f.inFlight = append(f.inFlight, flight{last: f.next - 1, bytes: m.Batches.Length + int64(len(m.Data))})
	f.schedule()
	return m, true
}

// readBatches puts batches from next on into m. It lets go of mu to read.
func (f *follower) readBatches(m *peer.Message, last ledger.Index) bool {
	g, round, next := f.group, f.round, f.next
	from, limit := g.ledger.Batches(next-1), segmentlog.Limit{Before: g.ledger.Batches(last), Bytes: maxMessageBytes, AtLeastOne: true}
	g.mu.Unlock()
	run, err := g.partition.Log().ReadFromCount(from, limit)
	g.mu.Lock()
	if g.leading != f.leadership || f.round != round || f.next != next || run.Length == 0 {
		run.Release()
		if errors.Is(err, segmentlog.ErrDamaged) && g.leading == f.leadership {
			go g.Damaged(err)
		}
		return false
	}
	if next <= f.throttledTo {
		g.host.catchUp.ReserveN(time.Now(), int(min(run.Length, catchUpBurst)))
	}
	m.Batches, m.Offset = run.Range, run.From.Offset
	f.next += ledger.Index(run.To.Batches - run.From.Batches)
	return true
}

// recheck reads the batches that a follower found damaged. The fault may be the
// network's, so only the leader's own reading condemns its log.
func (f *follower) recheck(after ledger.Index) {
	g := f.group
	if f.rechecking {
		return
	}
	f.rechecking = true
	from, before := g.ledger.Batches(after), g.ledger.Batches(min(g.written, f.next-1, after+maxSlots))
	go func() {
		err := g.partition.Log().Scan(from, before, func(batch.Batch) {})
		g.mu.Lock()
		f.rechecking = false
		leading := g.leading == f.leadership
		g.mu.Unlock()
		if leading && errors.Is(err, segmentlog.ErrDamaged) {
			g.Damaged(err)
		}
	}()
}
