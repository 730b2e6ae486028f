package peer

import (
	"container/list"
	"net"
	"sync"
	"time"
)

// strangerGrace takes the place of silenceLimit for a greeting while the port is full.
// At that pace, a kernel's whole backlog of silent callers passes before a broker behind them gives up.
const strangerGrace = 500 * time.Millisecond

// strangers lists the callers that have yet to greet, oldest first. It is safe for concurrent use.
type strangers struct {
	mu      sync.Mutex
	waiting list.List
}

type stranger struct {
	socket net.Conn
	came   time.Time
}

// add gives a caller silenceLimit to greet. Its deadline is not touched once leave has returned.
func (s *strangers) add(socket net.Conn) (leave func()) {
	now := time.Now()
	_ = socket.SetDeadline(now.Add(silenceLimit))
	s.mu.Lock()
	defer s.mu.Unlock()
	place := s.waiting.PushBack(stranger{socket, now})
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.waiting.Remove(place)
	}
}

// hurry leaves the oldest only its grace.
func (s *strangers) hurry() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if front := s.waiting.Front(); front != nil {
		oldest := s.waiting.Remove(front).(stranger)
		_ = oldest.socket.SetDeadline(oldest.came.Add(strangerGrace))
	}
}
