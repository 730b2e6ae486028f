// Package producer decides whether an idempotent producer's batch is new, a
// repeat or out of order, and whether it may be part of a transaction. It does
// no I/O: a table is a function of the log.
//
// It is internal to Millrace and not offered as API.
package producer

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/refusal"
)

const (
	// remembered batches match the five requests that a client may have in flight.
	remembered = 5
	// MaxProducers bounds one partition's table. At the limit the tenth that
	// wrote longest ago is forgotten, and may start again at any sequence.
	// Those in a transaction, or just out of one, stay: the coordinators bound them.
	MaxProducers = 50_000
	evicted      = MaxProducers / 10
)

// Written is a batch that the log holds.
type Written struct {
	FirstSequence   int32           `json:"sequence"`
	LastOffsetDelta int32           `json:"delta"`
	BaseOffset      batch.Offset    `json:"offset"`
	AppendTime      batch.Timestamp `json:"time"`
}

// State is what is known of one producer. The zero State is a stranger's. Its
// JSON form is part of the data format.
type State struct {
	Epoch int16 `json:"epoch"`
	// Recent holds Count batches, the newest first.
	Recent [remembered]Written `json:"recent"`
	Count  int8                `json:"count"`
	// Seen is the broker's time at the last batch.
	Seen        batch.Timestamp `json:"seen"`
	Transaction `json:"transaction,omitzero"`
}

// Known tells a producer of whom the log has told from a stranger.
func (s *State) Known() bool { return s.Count > 0 || s.Ended > 0 || s.Open }

// Newest is the offset of the producer's last batch or marker.
func (s *State) Newest() batch.Offset { return max(s.Recent[0].BaseOffset, s.Ended-1) }

// LastSequence is that of the producer's last record in its epoch, or -1.
func (s *State) LastSequence() int32 {
	if s.Count == 0 {
		return -1
	}
	// Sequences wrap to 0 after the largest int32.
	return (s.Recent[0].FirstSequence + s.Recent[0].LastOffsetDelta) & math.MaxInt32
}

// Check returns a refusal if the batch may not follow, or its original if it
// is a repeat.
func (s *State) Check(b batch.Batch) (original Written, repeat bool, err error) {
	expected := int32(0)
	switch {
	case !s.Known():
		return original, false, nil
	case b.ProducerEpoch() < s.Epoch:
		return original, false, refusal.New(kerr.InvalidProducerEpoch, "producer %d sent epoch %d after epoch %d", b.ProducerID(), b.ProducerEpoch(), s.Epoch)
	case b.ProducerEpoch() == s.Epoch:
		for _, written := range s.Recent[:s.Count] {
			if written.FirstSequence == b.FirstSequence() && written.LastOffsetDelta == b.LastOffsetDelta() {
				return written, true, nil
			}
		}
		expected = (s.LastSequence() + 1) & math.MaxInt32
	}
	if b.FirstSequence() != expected {
		return original, false, refusal.New(kerr.OutOfOrderSequenceNumber, "producer %d sent sequence %d, and %d comes next", b.ProducerID(), b.FirstSequence(), expected)
	}
	return original, false, nil
}

// After returns the state once a stamped batch is in the log.
func (s State) After(b batch.Batch, now batch.Timestamp) State {
	if b.Control() {
		if marker, ok := b.Marker(); ok {
			s = s.afterMarker(marker, b.NextOffset())
		}
		s.Seen = now
		return s
	}
	if b.ProducerEpoch() != s.Epoch {
		s = State{Epoch: b.ProducerEpoch(), Transaction: s.Transaction}
	}
	// A batch that compaction has emptied may have outlived its marker.
	if b.Transactional() && !s.Open && b.RecordCount() > 0 {
		s.Open, s.First = true, b.BaseOffset()
	}
	copy(s.Recent[1:], s.Recent[:])
	s.Recent[0] = Written{b.FirstSequence(), b.LastOffsetDelta(), b.BaseOffset(), b.AppendTime()}
	s.Count, s.Seen = min(s.Count+1, remembered), now
	return s
}

// Table holds the producers of one partition.
type Table map[batch.ProducerID]State

// Record takes note of a stamped batch.
func (t Table) Record(b batch.Batch, now batch.Timestamp) {
	if b.ProducerID() < 0 {
		return
	}
	size := len(t)
	t[b.ProducerID()] = t[b.ProducerID()].After(b, now)
	// If too few could be forgotten, the next try comes a tenth later.
	if len(t) > size && size >= MaxProducers && size%evicted == 0 {
		t.evict(now)
	}
}

func (t Table) evict(now batch.Timestamp) {
	type candidate struct {
		id     batch.ProducerID
		newest batch.Offset
	}
	var candidates []candidate
	for id, s := range t {
		if !s.pinned(now) {
			candidates = append(candidates, candidate{id, s.Newest()})
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.newest, b.newest) })
	// The newest stays, since it may be the one that has just written.
	for _, c := range candidates[:max(min(len(candidates)-1, len(t)-1-MaxProducers+evicted), 0)] {
		delete(t, c.id)
	}
}

// Expire forgets the producers that have been idle for longer than so many milliseconds.
func (t Table) Expire(now batch.Timestamp, idle int64) {
	maps.DeleteFunc(t, func(_ batch.ProducerID, s State) bool { return int64(now-s.Seen) > idle && !s.pinned(now) })
}

// OpenFrom returns the first offset of each open transaction, in order.
func (t Table) OpenFrom() (firsts []batch.Offset) {
	for _, s := range t {
		if s.Open {
			firsts = append(firsts, s.First)
		}
	}
	slices.Sort(firsts)
	return firsts
}

// Before returns the table as far as it tells of batches below an offset. It is
// where a replica starts that copies the log from there. A transaction that has
// ended since then opens, for that replica, with the first of its batches that it copies.
func (t Table) Before(offset batch.Offset) Table {
	earlier := Table{}
	for id, s := range t {
		for s.Count > 0 && s.Recent[0].BaseOffset >= offset {
			copy(s.Recent[:], s.Recent[1:])
			s.Count--
		}
		clear(s.Recent[s.Count:])
		if s.Transaction = s.before(offset); s.Known() {
			earlier[id] = s
		}
	}
	return earlier
}
