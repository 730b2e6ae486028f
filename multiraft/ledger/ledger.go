// Package ledger maps a Raft log onto a segment log. One batch is one entry,
// and batches are not listed here: the ledger holds the other entries, and the
// index and term of every batch follow from counting. It does no I/O.
//
// It is internal to Millrace and not offered as API.
package ledger

import (
	"encoding/json"
	"slices"
	"sort"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/replication"
	"github.com/millrace/millrace/core/segmentlog"
)

// Index is an entry's place in a Raft log, from 1.
type Index uint64

// Term is a Raft term.
type Term uint64

// Kind says what an entry holds.
type Kind uint8

// Every term begins with a Blank, so a batch has the term of the entry before it.
const (
	Blank Kind = iota
	// Membership holds a replication.Change as JSON.
	Membership
	// Command holds a round of a state machine's commands.
	Command
)

// Place is an entry's position in both logs.
type Place struct {
	Index Index `json:"index"`
	Term  Term  `json:"term"`
	// Mark is the end of the segment log as of the entry.
	Mark segmentlog.Mark `json:"mark"`
}

// Entry is an entry that is not a batch.
type Entry struct {
	Place
	Kind Kind
	Data []byte
}

// Change decodes a Membership entry. Anything else changes nothing.
func (e Entry) Change() (change replication.Change) {
	if e.Kind == Membership {
		_ = json.Unmarshal(e.Data, &change)
	}
	return change
}

// Base stands for all entries up to its place, which are committed and gone.
// Its JSON form is part of the data format.
type Base struct {
	Place
	Members replication.Membership `json:"members"`
	// State is a state machine's snapshot.
	State []byte `json:"state,omitempty"`
}

// Ledger is not safe for concurrent use.
type Ledger struct {
	base    Base
	entries []Entry
	last    Index
}

// New returns a ledger that ends with the last of its entries, which it keeps.
func New(base Base, entries []Entry) *Ledger {
	l := &Ledger{base: base, entries: entries, last: base.Index}
	if len(entries) > 0 {
		l.last = entries[len(entries)-1].Index
	}
	return l
}

// Base stands for the entries that are gone.
func (l *Ledger) Base() Base { return l.base }

// Last is the index of the last entry, batch or not.
func (l *Ledger) Last() Index { return l.last }

// Held is how many entries the ledger keeps in memory.
func (l *Ledger) Held() int { return len(l.entries) }

// leading counts the entries for which a condition holds, given that those come first.
func (l *Ledger) leading(holds func(Place) bool) int {
	return sort.Search(len(l.entries), func(i int) bool { return !holds(l.entries[i].Place) })
}

// latest returns the last place for which a condition holds, or else the base's.
func (l *Ledger) latest(holds func(Place) bool) Place {
	if n := l.leading(holds); n > 0 {
		return l.entries[n-1].Place
	}
	return l.base.Place
}

func upTo(index Index) func(Place) bool { return func(p Place) bool { return p.Index <= index } }

func within(count segmentlog.Count) func(Place) bool {
	return func(p Place) bool { return p.Mark.Batches <= count }
}

// Term returns an entry's term. Entries that are gone get the base's.
func (l *Ledger) Term(index Index) Term { return l.latest(upTo(index)).Term }

// Batches counts the batches up to and including an index.
func (l *Ledger) Batches(index Index) segmentlog.Count {
	p := l.latest(upTo(index))
	return p.Mark.Batches + segmentlog.Count(max(index, p.Index)-p.Index)
}

// Through returns the highest index that needs only the first count batches.
func (l *Ledger) Through(count segmentlog.Count) Index {
	return min(l.through(count), l.last)
}

func (l *Ledger) through(count segmentlog.Count) Index {
	p := l.latest(within(count))
	return p.Index + Index(max(count-p.Mark.Batches, 0))
}

// OfBatch returns the index of the batch that makes up a count, or the base's if it is gone.
func (l *Ledger) OfBatch(count segmentlog.Count) Index {
	p := l.latest(func(p Place) bool { return p.Mark.Batches < count })
	return p.Index + Index(max(count-p.Mark.Batches, 0))
}

// LeastBatchesAt is a count for the end of a batch, for when the true one is lost.
// It is no higher than that, and keeps every entry that came before the batch.
func (l *Ledger) LeastBatchesAt(end batch.Offset) segmentlog.Count {
	return l.latest(func(p Place) bool { return p.Mark.Offset < end }).Mark.Batches + 1
}

// UpTo returns the entries up to and including an index, batches left out. They must not be changed.
func (l *Ledger) UpTo(index Index) []Entry { return l.entries[:l.leading(upTo(index))] }

// From returns the entries from an index on, batches left out. They must not be changed.
func (l *Ledger) From(index Index) []Entry {
	return l.entries[l.leading(func(p Place) bool { return p.Index < index }):]
}

// Holds tells whether the log has, or had committed, an entry.
func (l *Ledger) Holds(index Index, term Term) bool {
	return index < l.base.Index || index <= l.last && l.Term(index) == term
}

// LastAtMost returns the last index, not above the given one, whose term is not
// above term. Logs that agree anywhere up to there agree no later than that.
func (l *Ledger) LastAtMost(index Index, term Term) Index {
	if l.base.Term > term {
		return min(index, l.base.Index-1)
	}
	if n := l.leading(func(p Place) bool { return p.Term <= term }); n < len(l.entries) {
		return min(index, l.entries[n].Index-1)
	}
	return min(index, l.last)
}

// Members returns the membership as of an index.
func (l *Ledger) Members(index Index) replication.Membership {
	members := l.base.Members
	for _, e := range l.UpTo(index) {
		if e.Kind == Membership {
			members = members.After(e.Change())
		}
	}
	return members
}

// AppendBatch counts one more batch.
func (l *Ledger) AppendBatch() { l.last++ }

// Append adds an entry after the batches that end at offset, and returns it.
func (l *Ledger) Append(term Term, offset batch.Offset, kind Kind, data []byte) Entry {
	mark := segmentlog.Mark{Batches: l.Batches(l.last), Offset: offset}
	l.last++
	e := Entry{Place: Place{Index: l.last, Term: term, Mark: mark}, Kind: kind, Data: data}
	l.entries = append(l.entries, e)
	return e
}

// Truncate removes the entries after an index.
func (l *Ledger) Truncate(last Index) {
	l.entries, l.last = slices.Clip(l.UpTo(last)), last
}

// Recover ends the ledger where a recovered segment log of count batches ends.
// Entries that lie past a missing batch go.
func (l *Ledger) Recover(count segmentlog.Count) { l.Truncate(l.through(count)) }

// Trim makes a committed index the base. offset is where the segment log stood
// then, and state the machine's snapshot.
func (l *Ledger) Trim(index Index, offset batch.Offset, state []byte) {
	place := Place{Index: index, Term: l.Term(index), Mark: segmentlog.Mark{Batches: l.Batches(index), Offset: offset}}
	l.base = Base{Place: place, Members: l.Members(index), State: state}
	l.entries = slices.Clone(l.From(index + 1))
}

// Refound makes the given members the only ones that the log has ever had.
func (l *Ledger) Refound(members replication.Membership) {
	l.base.Members, l.entries = members, slices.Clone(l.entries)
	for i, e := range l.entries {
		if e.Kind == Membership {
			l.entries[i] = Entry{Place: e.Place}
		}
	}
}

// EpochOfBatch returns the epoch of the batch after a count, or NoEpoch if it is gone.
func (l *Ledger) EpochOfBatch(count segmentlog.Count) batch.Epoch {
	if count < l.base.Mark.Batches {
		return batch.NoEpoch
	}
	return batch.Epoch(l.latest(within(count)).Term)
}

// EpochAt returns the epoch in which an offset was, or will be, written.
func (l *Ledger) EpochAt(offset batch.Offset) batch.Epoch {
	return batch.Epoch(l.latest(func(p Place) bool { return p.Mark.Offset <= offset }).Term)
}

// EndOfEpoch returns the latest epoch not above the given one, and the offset at
// which the next began, or NoOffset. An epoch older than the log ends where the
// log starts.
func (l *Ledger) EndOfEpoch(epoch batch.Epoch) (batch.Epoch, batch.Offset) {
	if Term(epoch) < l.base.Term {
		return epoch, l.base.Mark.Offset
	}
	notLater := func(p Place) bool { return p.Term <= Term(epoch) }
	found := batch.Epoch(l.latest(notLater).Term)
	if n := l.leading(notLater); n < len(l.entries) {
		return found, l.entries[n].Mark.Offset
	}
	return found, batch.NoOffset
}
