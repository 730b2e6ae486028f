package agent

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"
)

// session is all that one coordinator has started.
type session struct {
	*server
	conn    net.Conn
	address netip.Addr      // where brokers and link probes listen
	ctx     context.Context // ends with the session
	calls   sync.WaitGroup
	load    load
	// end stops everything and deletes the data. Every call of it waits for that.
	end func() error

	mu       sync.Mutex
	nodes    map[Slot]*node
	lastSlot Slot
	stopLink func() error
}

func newSession(agent *server, conn net.Conn) *session {
	ctx, cancel := context.WithCancel(context.Background())
	s := &session{server: agent, conn: conn, address: agent.BrokerAddress, ctx: ctx, nodes: map[Slot]*node{}}
	if local, ok := conn.LocalAddr().(*net.TCPAddr); ok && !s.address.IsValid() {
		s.address = local.AddrPort().Addr().Unmap()
	}
	s.end = sync.OnceValue(func() error {
		s.mu.Lock()
		cancel()
		s.mu.Unlock()
		s.calls.Wait() // Nothing can be started after this.
		_, loadErr := s.closeLoad(ctx, None{})
		_, linkErr := s.closeLink(ctx, None{})
		return errors.Join(loadErr, linkErr, s.stopNodes())
	})
	return s
}

// enter counts a call in, unless the session has ended.
func (s *session) enter() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	s.calls.Add(1)
	return true
}

func (s *session) readClock(context.Context, None) (time.Duration, error) {
	return s.clock(time.Now()), nil
}
