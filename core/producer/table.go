// Package producer decides whether an idempotent producer's batch is new, a
// repeat or out of order. It does no I/O: a table is a function of the log.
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
	MaxProducers = 50_000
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
	Seen batch.Timestamp `json:"seen"`
}

// Check returns a refusal if the batch may not follow, or its original if it
// is a repeat.
func (s *State) Check(b batch.Batch) (original Written, repeat bool, err error) {
	expected := int32(0)
	switch {
	case s.Count == 0:
		return original, false, nil
	case b.ProducerEpoch() < s.Epoch:
		return original, false, refusal.New(kerr.InvalidProducerEpoch, "producer %d sent epoch %d after epoch %d", b.ProducerID(), b.ProducerEpoch(), s.Epoch)
	case b.ProducerEpoch() == s.Epoch:
		for _, written := range s.Recent[:s.Count] {
			if written.FirstSequence == b.FirstSequence() && written.LastOffsetDelta == b.LastOffsetDelta() {
				return written, true, nil
			}
		}
		// Sequences wrap to 0 after the largest int32.
		expected = (s.Recent[0].FirstSequence + s.Recent[0].LastOffsetDelta + 1) & math.MaxInt32
	}
	if b.FirstSequence() != expected {
		return original, false, refusal.New(kerr.OutOfOrderSequenceNumber, "producer %d sent sequence %d, and %d comes next", b.ProducerID(), b.FirstSequence(), expected)
	}
	return original, false, nil
}

// After returns the state once a stamped batch is in the log.
func (s State) After(b batch.Batch, now batch.Timestamp) State {
	if b.ProducerEpoch() != s.Epoch {
		s = State{Epoch: b.ProducerEpoch()}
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
	t[b.ProducerID()] = t[b.ProducerID()].After(b, now)
	if len(t) > MaxProducers {
		oldestFirst := slices.SortedFunc(maps.Keys(t), func(a, b batch.ProducerID) int {
			return cmp.Compare(t[a].Recent[0].BaseOffset, t[b].Recent[0].BaseOffset)
		})
		for _, id := range oldestFirst[:MaxProducers/10] {
			delete(t, id)
		}
	}
}

// Expire forgets the producers that were last seen before a time.
func (t Table) Expire(before batch.Timestamp) {
	maps.DeleteFunc(t, func(_ batch.ProducerID, s State) bool { return s.Seen < before })
}

// Before returns the table as far as it tells of batches below an offset. It is
// where a replica starts that copies the log from there.
func (t Table) Before(offset batch.Offset) Table {
	earlier := Table{}
	for id, s := range t {
		for s.Count > 0 && s.Recent[0].BaseOffset >= offset {
			copy(s.Recent[:], s.Recent[1:])
			s.Count--
		}
		if s.Count > 0 {
			earlier[id] = s
		}
	}
	return earlier
}
