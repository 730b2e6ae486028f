package cluster

import (
	"context"
	"sync"
	"time"
)

// recheckInterval covers what changes with time alone, such as who is alive.
const recheckInterval = 100 * time.Millisecond

// Signal wakes whoever waits for something to change. The zero Signal is ready.
type Signal struct {
	mu    sync.Mutex
	fired chan struct{}
}

// Next returns a channel that the next Fire closes. Take it before looking at the state.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fired == nil {
		s.fired = make(chan struct{})
	}
	return s.fired
}

// Fire never blocks.
func (s *Signal) Fire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fired != nil {
		close(s.fired)
		s.fired = nil
	}
}

// Await calls done now, after each Fire and at intervals, until it returns true
// or ctx ends.
func (s *Signal) Await(ctx context.Context, done func() bool) error {
	recheck := time.NewTicker(recheckInterval)
	defer recheck.Stop()
	for {
		next := s.Next()
		if done() {
			return nil
		}
		select {
		case <-next:
		case <-recheck.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
