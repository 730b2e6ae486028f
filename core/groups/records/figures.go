package records

// Fullness is the part of its limit that the store has taken, from 0 to about 1.
func (s *Store) Fullness() float64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return float64(s.bytes) / maxBytes
}
