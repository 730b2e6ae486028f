package records

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
)

// Held is offsets that count only if their transaction commits.
type Held struct {
	Producer batch.ProducerID `json:"producer"`
	Turn     batch.Turn       `json:"turn"`
	Offsets  []Offset         `json:"offsets"`
}

// End is the end of a transaction. It is remembered for a while, so that neither
// offsets nor a copy of itself that it has overtaken can reach the next transaction.
type End struct {
	Marker batch.Marker    `json:"marker"`
	At     batch.Timestamp `json:"at"`
}

// holding is what one producer has held in one group.
type holding struct {
	turn    batch.Turn
	offsets map[Key]Offset
}

// Refusal returns the error in a Command's result, if there is one.
func Refusal(result []byte) error {
	if len(result) == 0 {
		return nil
	}
	return kerr.ErrorForCode(int16(binary.BigEndian.Uint16(result)))
}

// Holds tells whether an open transaction has an offset for a partition.
func (g *Group) Holds(key Key) bool {
	for _, h := range g.held {
		if _, held := h.offsets[key]; held {
			return true
		}
	}
	return false
}

// checkTurns refuses offsets whose transaction has ended since it was verified.
func (s *Store) checkTurns(command *Command) (result []byte) {
	for _, held := range command.Hold {
		last := s.ends[held.Producer].Marker.Turn
		late := !held.Turn.After(last)
		if g := s.groups[command.Group]; g != nil && g.held[held.Producer] != nil && g.held[held.Producer].turn.After(held.Turn) {
			last, late = g.held[held.Producer].turn, true
		}
		if late && held.Turn.Epoch < last.Epoch {
			return kbin.AppendInt16(nil, kerr.InvalidProducerEpoch.Code)
		} else if late {
			// A client that is still there tries again, and is verified again.
			return kbin.AppendInt16(nil, kerr.CoordinatorNotAvailable.Code)
		}
	}
	return nil
}

// rank numbers offsets, so that of those for one partition the last one written
// wins, in whichever order their transactions end. An offset that is committed
// while none is held needs no number: it is older than all that will be.
func (s *Store) rank(command *Command) {
	number := func(offsets []Offset) {
		for i := range offsets {
			s.writes++
			offsets[i].Order = s.writes
		}
	}
	if g := s.groups[command.Group]; g != nil && len(g.held) > 0 {
		number(command.Commit)
	}
	for _, held := range command.Hold {
		number(held.Offsets)
	}
}

func (s *Store) hold(group string, held Held) {
	g := s.groups[group]
	if g.held == nil {
		g.held = map[batch.ProducerID]*holding{}
	}
	if s.holders == nil {
		s.holders = map[batch.ProducerID]map[string]bool{}
	}
	if s.holders[held.Producer] == nil {
		s.holders[held.Producer] = map[string]bool{}
	}
	h := g.held[held.Producer]
	if h == nil {
		h = &holding{offsets: map[Key]Offset{}}
		g.held[held.Producer], s.holders[held.Producer][group], s.bytes = h, true, s.bytes+overhead
	}
	h.turn = held.Turn
	for _, offset := range held.Offsets {
		s.put(h.offsets, offset)
	}
}

// release drops what a producer has held in a group.
func (s *Store) release(group string, producer batch.ProducerID) {
	g := s.groups[group]
	for key := range g.held[producer].offsets {
		s.remove(g.held[producer].offsets, key)
	}
	s.bytes -= overhead
	delete(g.held, producer)
	if delete(s.holders[producer], group); len(s.holders[producer]) == 0 {
		delete(s.holders, producer)
	}
}

func (s *Store) end(end End) {
	marker := end.Marker
	last, known := s.ends[marker.Producer]
	if !marker.After(last.Marker.Turn) {
		return
	}
	if s.ends == nil {
		s.ends = map[batch.ProducerID]End{}
	}
	if s.ends[marker.Producer] = end; !known {
		s.bytes += endSize
	}
	for group := range s.holders[marker.Producer] {
		g := s.groups[group]
		h := g.held[marker.Producer]
		if h.turn.After(marker.Turn) {
			continue
		}
		for key, offset := range h.offsets {
			if marker.Commit && offset.Order > g.Offsets[key].Order {
				s.put(g.Offsets, offset)
			}
		}
		s.release(group, marker.Producer)
	}
}

func (s *Store) forgetEnds(before batch.Timestamp) {
	for producer, end := range s.ends {
		if end.At < before {
			delete(s.ends, producer)
			s.bytes -= endSize
		}
	}
}

// HasEndsBefore tells whether ForgetEndsBefore would forget any.
func (s *Store) HasEndsBefore(before batch.Timestamp) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, end := range s.ends {
		if end.At < before {
			return true
		}
	}
	return false
}
