package netio

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/wire"
)

const (
	// descriptorPause, and at most longestPause, follows an attempt that found no descriptor free.
	descriptorPause, longestPause = 20 * time.Millisecond, 500 * time.Millisecond
	// strangerBytes is what a client may send in its TLS handshake, and again in
	// requests before it has logged in. Both usually take under 8 KiB.
	strangerBytes = 64 << 10
	// strangerGrace is how long a client that has yet to authenticate is sure of its place.
	strangerGrace = time.Second
	// maxEnrolling new connections wait for an event loop together, with a third descriptor each.
	// One at a time, a busy loop would take a turn for every client in the kernel's backlog.
	maxEnrolling = 32
)

// Listener is one TCP port for clients.
type Listener struct {
	net.Listener
	Name     string
	Protocol wire.Protocol
	// TLS gives the configuration for each new connection, if the protocol has TLS.
	TLS func() *tls.Config
}

func (s *Server) accept(l Listener) {
	for {
		socket, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			s.complain("cannot accept a client", err)
			time.Sleep(descriptorPause)
		} else if err := s.adopt(l, socket); err != nil {
			s.complain("refusing a client", err, "client", socket.RemoteAddr())
		}
	}
}

// adopt takes over an accepted socket.
func (s *Server) adopt(l Listener, socket net.Conn) error {
	tcp, isTCP := socket.(*net.TCPConn)
	if !isTCP {
		return errors.Join(errors.New("not a TCP connection"), socket.Close())
	}
	c := &connection{server: s, reading: true, opened: s.now()}
	c.local, c.remote = tcp.LocalAddr().(*net.TCPAddr).AddrPort(), tcp.RemoteAddr().(*net.TCPAddr).AddrPort()
	c.remote = netip.AddrPortFrom(c.remote.Addr().Unmap(), c.remote.Port()) // A port on every interface gives IPv4 as IPv6.
	s.adopting.Lock()
	defer s.adopting.Unlock()
	err := s.makeRoom(c.address())
	if err == nil {
		err = c.attach(tcp, l.Protocol.TLS())
	}
	if err != nil {
		return errors.Join(err, socket.Close())
	}
	c.changed.L = &c.mu
	c.ctx, c.cancel = context.WithCancel(s.ctx)
	c.touch()
	s.add(c)
	facts := wire.Connection{Listener: l.Name, Protocol: l.Protocol, Local: c.local, Remote: c.remote}
	if c.secure != nil {
		go c.openTLS(l.TLS, facts)
		return nil
	}
	s.enrolling <- struct{}{}
	s.running.Go(func() {
		defer func() { <-s.enrolling }()
		c.open(facts)
		if _, err := s.loops.EnrollContext(tcp, c); err != nil {
			c.stopReading(err)
		}
	})
	return nil
}

// makeRoom refuses a client that is over a limit. Where all places are taken, it
// frees that of the oldest stranger, so that strangers cannot lock users out.
func (s *Server) makeRoom(address netip.Addr) error {
	limit, special := s.limits.PerAddressOverrides[address]
	if !special {
		limit = s.limits.PerAddress
	}
	var full error
	if s.Connections() >= s.limits.Connections {
		full = tooManyConnections.because("max.connections is %d", s.limits.Connections)
	} else if disk.DescriptorsScarce() {
		full = noDescriptors.because("the broker is short of file descriptors: raise its limit (ulimit -n, LimitNOFILE)")
	}
	var displaced *connection
	s.mu.Lock()
	tooMany := s.addresses[address] >= limit
	if oldest := s.strangers.Front(); full != nil && !tooMany && oldest != nil && s.now()-oldest.Value.(*connection).opened > strangerGrace {
		displaced = s.strangers.Remove(oldest).(*connection)
	}
	s.mu.Unlock()
	switch {
	case tooMany:
		return tooManyFromAddress.because("max.connections.per.ip is %d for its address", limit)
	case displaced != nil:
		displaced.cut(errDisplaced)
		return nil
	}
	return full
}

func (s *Server) add(c *connection) {
	s.open.Add(1)
	s.count.Add(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.connections[c] = struct{}{}
	s.addresses[c.address()]++
	c.stranger = s.strangers.PushBack(c)
}

func (s *Server) remove(c *connection) {
	s.mu.Lock()
	delete(s.connections, c)
	if s.addresses[c.address()]--; s.addresses[c.address()] == 0 {
		delete(s.addresses, c.address())
	}
	s.strangers.Remove(c.stranger)
	s.mu.Unlock()
	s.count.Add(-1)
	s.open.Done()
}

// open gives the connection its handler.
func (c *connection) open(facts wire.Connection) {
	c.handler = c.server.service.Open(facts)
	c.noteAuthentication()
}

// noteAuthentication lifts the limits for strangers once the handler knows the client.
func (c *connection) noteAuthentication() {
	if !c.authenticated.Load() && c.handler.Authenticated() {
		c.authenticated.Store(true)
		c.server.mu.Lock()
		defer c.server.mu.Unlock()
		c.server.strangers.Remove(c.stranger)
	}
}

// awaitTurn holds a stranger's frame back until the one before it is answered,
// since that answer decides what may follow.
func (c *connection) awaitTurn(wait bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.queue) > 0 && !c.refusing {
		if !wait {
			return errMustWait
		}
		c.changed.Wait()
	}
	if c.refusing {
		return errEnded
	}
	return nil
}
