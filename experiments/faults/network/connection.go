package network

import (
	"net"
	"slices"
	"time"
)

const (
	// chunkBytes is what a connection holds in each direction. More waits in the
	// sockets, and then holds back the sender.
	chunkBytes = 16 << 10
	// maxConnections bounds those that pile up behind a cut. More are refused.
	maxConnections = 1024
	// loopbackTime bounds a step that only waits for the kernel.
	loopbackTime = 10 * time.Second
)

// connection joins a dialer's end to a broker's port. The network's lock guards it.
type connection struct {
	dialer   Node
	acceptor port
	ends     []net.Conn
}

// open takes over a dialer's end, and tells whether it was let in.
func (n *Network) open(from Pass, address string, end net.Conn) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	to, known := n.ports[address]
	target := n.hosts[to.broker]
	if !known || n.closed || from.Life != n.hosts[from.Broker].life || len(n.connections) == maxConnections || !target.dark && target.listeners == (Listeners{}) {
		_ = end.Close()
		return false
	}
	c := &connection{dialer: from.Broker, acceptor: to, ends: []net.Conn{end}}
	n.connections[c] = true
	n.running.Go(func() { n.serve(c, end, target.listeners) })
	return true
}

func (n *Network) serve(c *connection, near net.Conn, listeners Listeners) {
	defer n.change(func() { n.end(func(other *connection) bool { return other == c }) })
	if !n.await(c, false) {
		return
	}
	address := listeners.Client
	if c.acceptor.peer {
		address = listeners.Peer
	}
	far, err := net.DialTimeout("tcp", address, loopbackTime)
	if err != nil {
		return
	}
	defer far.Close() //nolint:errcheck // The connection may have ended before it knew this end.
	n.change(func() { c.ends = append(c.ends, far) })
	n.running.Go(func() {
		n.pump(c, near, far, true)
		_ = near.Close()
	})
	n.pump(c, far, near, false)
}

// pump copies one direction. It looks for a cut after each read, so bytes written
// after a cut never pass it. The end of the stream is held like any byte.
func (n *Network) pump(c *connection, to, from net.Conn, replies bool) {
	chunk := make([]byte, chunkBytes)
	for {
		size, err := from.Read(chunk)
		if !n.await(c, replies) || err != nil {
			return
		}
		if _, err := to.Write(chunk[:size]); err != nil {
			return
		}
	}
}

// await waits until a direction is free, and tells whether the connection still exists.
func (n *Network) await(c *connection, replies bool) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	holds := func(cut Cut) bool {
		return cut.Dialer == c.dialer && cut.Acceptor == c.acceptor.broker && (replies || !cut.RepliesOnly)
	}
	for n.connections[c] && (n.hosts[c.dialer].dark || n.hosts[c.acceptor.broker].dark || slices.ContainsFunc(n.cuts, holds)) {
		n.changed.Wait()
	}
	return n.connections[c]
}

// end needs the lock.
func (n *Network) end(selected func(*connection) bool) {
	for c := range n.connections {
		if selected(c) {
			delete(n.connections, c)
			for _, end := range c.ends {
				_ = end.Close()
			}
		}
	}
}
