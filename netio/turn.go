package netio

import (
	"context"
	"slices"
	"time"

	"github.com/panjf2000/gnet/v2"
)

const (
	// maxDeferral is how long a loop that always finds more to read puts work off.
	maxDeferral = 5 * time.Millisecond
	// After a turn with crowd clients, one that follows at once lasts that long even if the loop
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
	// clients lists up to crowd of those that have deferred work. crowded is when
	// the last turn ended, if it had that many.
	clients []*connection
	crowded time.Time
}

func (t *turn) add(c *connection, work func()) {
	if len(t.deferred) == 0 {
		t.since = time.Now()
	}
	t.deferred = append(t.deferred, work)
	if len(t.clients) < crowd && !slices.Contains(t.clients, c) {
		t.clients = append(t.clients, c)
	}
	if !t.queued {
		if t.queued = t.loop.Execute(context.Background(), t) == nil; !t.queued {
			t.finish()
		}
	}
}

// Run implements gnet.Runnable.
func (t *turn) Run(context.Context) error {
	if wait := t.lasts() - time.Since(t.since); len(t.deferred) > 0 && wait > 0 {
		time.AfterFunc(wait, func() { _ = t.loop.Execute(context.Background(), t) }) // A loop stops only once its requests have ended.
		return nil
	}
	t.queued = false
	t.finish()
	return nil
}

// lasts is the least time that the turn takes.
func (t *turn) lasts() time.Duration {
	if t.since.Sub(t.crowded) < maxDeferral {
		return maxDeferral
	}
	return 0
}

func (t *turn) finishIfOverdue() {
	if len(t.deferred) > 0 && time.Since(t.since) >= maxDeferral {
		t.finish()
	}
}

func (t *turn) finish() {
	if len(t.clients) == crowd {
		t.crowded = time.Now()
	} else if len(t.clients) > 0 {
		t.crowded = time.Time{}
	}
	clear(t.clients)
	t.clients = t.clients[:0]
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
