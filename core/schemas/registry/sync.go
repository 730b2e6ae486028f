package registry

import (
	"context"
	"sync"
	"time"
)

// syncInterval spaces one broker's syncs, each of which is an entry in the metadata's log.
const syncInterval = 5 * time.Millisecond

// syncer lets requests that arrive together share a Store.Sync. One that is already
// under way cannot serve a new request, since it may miss a change answered meanwhile.
type syncer struct {
	store Store

	mu      sync.Mutex
	next    *round
	running bool
	last    time.Time
}

type round struct {
	done chan struct{}
	err  error
}

// join returns a round that has not begun.
func (s *syncer) join() *round {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = &round{done: make(chan struct{})}
	}
	if !s.running {
		s.running = true
		go s.run()
	}
	return s.next
}

// run ends when nobody waits.
func (s *syncer) run() {
	for running := true; running; {
		time.Sleep(syncInterval - time.Since(s.last))
		s.mu.Lock()
		r := s.next
		s.next, s.last = nil, time.Now()
		s.mu.Unlock()

		ctx, cancel := context.WithTimeout(context.Background(), requestTime)
		r.err = s.store.Sync(ctx)
		cancel()
		close(r.done)

		s.mu.Lock()
		running = s.next != nil
		s.running = running
		s.mu.Unlock()
	}
}

func (r *round) await(ctx context.Context) error {
	select {
	case <-r.done:
		if r.err == nil {
			return nil
		}
	case <-ctx.Done():
	}
	return errTimedOut
}
