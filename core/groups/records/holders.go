package records

import (
	"maps"
	"slices"

	"github.com/millrace/millrace/core/batch"
)

// Holder is a producer whose open transaction has offsets here, the last of them from Since.
type Holder struct {
	Producer batch.ProducerID
	Turn     batch.Turn
	Since    batch.Timestamp
}

// Holders lists them in the order of their ids.
func (s *Store) Holders() (all []Holder) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, producer := range slices.Sorted(maps.Keys(s.holders)) {
		holder := Holder{Producer: producer}
		for group := range s.holders[producer] {
			held := s.groups[group].held[producer]
			if held.turn.After(holder.Turn) {
				holder.Turn = held.turn
			}
			for _, offset := range held.offsets {
				holder.Since = max(holder.Since, offset.Committed)
			}
		}
		all = append(all, holder)
	}
	return all
}
