package netio

import (
	"context"
	"time"

	"github.com/panjf2000/gnet/v2"
)

const (
	// maxDeferral is how long a loop that always finds more to read puts work off.
	maxDeferral = 5 * time.Millisecond
	// After a turn of crowd requests, the next lasts that long even if the loop
	// runs dry, since more are surely coming. Fewer clients never wait for a timer.
	crowd = 4
)

// turn holds the work that one event loop has put off until it has read the
// requests that are ready. It belongs to that loop.
type turn struct {
	loop     gnet.EventLoop
	deferred []func()
	since    time.Time
	// queued is set while the loop has Run among its tasks, which follow its next poll.
	queued bool
	// crowded is set if the last turn had crowd requests.
	crowded bool
}

func (t *turn) add(work func()) {
	if len(t.deferred) == 0 {
		t.since = time.Now()
	}
	t.deferred = append(t.deferred, work)
	if !t.queued {
		if t.queued = t.loop.Execute(context.Background(), t) == nil; !t.queued {
			t.finish()
		}
	}
}

// Run implements gnet.Runnable.
func (t *turn) Run(context.Context) error {
	if wait := maxDeferral - time.Since(t.since); t.crowded && len(t.deferred) > 0 && wait > 0 {
		time.AfterFunc(wait, func() { _ = t.loop.Execute(context.Background(), t) }) // A loop stops only once its requests have ended.
		return nil
	}
	t.queued = false
	t.finish()
	return nil
}

func (t *turn) finishIfOverdue() {
	if len(t.deferred) > 0 && time.Since(t.since) >= maxDeferral {
		t.finish()
	}
}

func (t *turn) finish() {
	if len(t.deferred) > 0 {
		t.crowded = len(t.deferred) >= crowd
	}
	for _, work := range t.deferred {
		work()
	}
	clear(t.deferred)
	t.deferred = t.deferred[:0]
}

// turnOf returns the one turn of a loop.
func (s *Server) turnOf(loop gnet.EventLoop) *turn {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.turns[loop] == nil {
		s.turns[loop] = &turn{loop: loop}
	}
	return s.turns[loop]
}
