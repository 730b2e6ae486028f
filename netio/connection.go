package netio

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// While others wait for the budget, a frame may take stallGrace, and a second
// more for each stallRate bytes that have come. A client that declares a frame
// and does not send it is cut off.
const (
	stallGrace = time.Second
	stallRate  = 256 << 10
)

var (
	errIdle    = errors.New("it made no progress for connections.max.idle.ms")
	errStalled = errors.New("it left a request half sent while others waited for memory")
)

// connection is one client.
type connection struct {
	server *Server
	// socket is the connection's own descriptor, open until it is finished. gnet
	// has another, and closes it whenever reading pauses.
	socket        int
	local, remote netip.AddrPort
	ctx           context.Context
	cancel        context.CancelFunc
	// active is the server's clock at the last byte in or out.
	active atomic.Int64
	reader reader
	writer writer

	mu sync.Mutex
	// changed is broadcast when a request leaves the queue or frees its frame,
	// and when the connection ends.
	changed sync.Cond
	// queue holds the requests whose responses have not been sent, in order, and
	// work those of them that await the worker.
	queue, work []*exchange
	wakeWorker  chan struct{}
	// filling is the frame being read.
	filling *exchange
	// barriers counts the requests in the queue that are not pipelined.
	barriers  int
	heldBytes int
	// reading, working and writing are set while a goroutine or the loop has that role.
	reading, working, writing bool
	// refusing is set when no more requests are to be started, and severed when
	// no more responses can be sent.
	refusing, severed, finished bool
}

// adopt takes over an accepted socket.
func (s *Server) adopt(socket net.Conn) error {
	tcp, isTCP := socket.(*net.TCPConn)
	if !isTCP {
		return errors.Join(errors.New("not a TCP connection"), socket.Close())
	}
	c := &connection{server: s, reading: true}
	c.local, c.remote = tcp.LocalAddr().(*net.TCPAddr).AddrPort(), tcp.RemoteAddr().(*net.TCPAddr).AddrPort()
	raw, err := tcp.SyscallConn()
	if err == nil {
		var failure error
		err = raw.Control(func(descriptor uintptr) { c.socket, failure = duplicate(int(descriptor)) })
		err = errors.Join(err, failure)
	}
	if err != nil {
		return errors.Join(err, socket.Close())
	}
	c.changed.L = &c.mu
	c.ctx, c.cancel = context.WithCancel(s.ctx)
	c.touch()
	s.open.Add(1)
	s.mu.Lock()
	s.connections[c] = struct{}{}
	s.mu.Unlock()
	if _, err = s.loops.EnrollContext(tcp, c); err != nil {
		c.stopReading(nil)
	}
	return err
}

func duplicate(descriptor int) (int, error) {
	return unix.FcntlInt(uintptr(descriptor), unix.F_DUPFD_CLOEXEC, 0)
}

// file returns another descriptor of the socket, in Go's poller.
func (c *connection) file() (*os.File, error) {
	descriptor, err := duplicate(c.socket)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(descriptor), "socket"), nil
}

func (c *connection) touch() { c.active.Store(c.server.clock.Load()) }

func (c *connection) busy() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.queue) > 0 && !c.severed
}

// checkProgress cuts off a client that is idle, has stopped reading, or has
// stopped in the middle of a frame. One that waits for the broker is none of these.
func (c *connection) checkProgress() {
	now := c.server.now()
	var cause error
	c.mu.Lock()
	if e := c.filling; e != nil && e.reservation.wanted() && now-e.began > stallGrace+time.Duration(e.filled.Load())*time.Second/stallRate {
		cause = errStalled
	} else if (len(c.queue) == 0 || c.writing) && now-time.Duration(c.active.Load()) > c.server.limits.Idle+sweepInterval {
		cause = errIdle
	}
	c.mu.Unlock()
	if cause != nil {
		c.cut(cause)
	}
}

// cut ends the connection at once. The reader and the writer notice, and let go.
func (c *connection) cut(cause error) {
	c.cancel()
	c.mu.Lock()
	first := !c.severed && !c.finished
	if first {
		_ = unix.Shutdown(c.socket, unix.SHUT_RDWR)
	}
	c.refusing, c.severed = true, true
	c.changed.Broadcast()
	c.mu.Unlock()
	if first {
		c.report(cause)
	}
}

func (c *connection) report(cause error) {
	if cause != nil && !errors.Is(cause, errIdle) && !errors.Is(cause, syscall.EPIPE) && !errors.Is(cause, syscall.ECONNRESET) {
		c.server.complain("closing a client's connection", "client", c.remote, "cause", cause)
	}
}

// stopReading ends the reader's role. Requests that came whole are still served,
// since a producer that wants no answer may close right after sending.
func (c *connection) stopReading(cause error) {
	c.report(cause)
	c.cancel()
	c.mu.Lock()
	partial := c.filling
	c.filling = nil
	c.mu.Unlock()
	if partial != nil {
		partial.ReleaseFrame()
	}
	c.mu.Lock()
	c.reading = false
	c.unlockAndFinish()
}

// unlockAndFinish closes the socket if nothing is left to do.
func (c *connection) unlockAndFinish() {
	finish := !c.reading && !c.writing && len(c.queue) == 0 && !c.finished
	if c.finished = c.finished || finish; finish && c.wakeWorker != nil {
		close(c.wakeWorker)
	}
	c.mu.Unlock()
	if finish {
		_ = unix.Close(c.socket)
		c.server.mu.Lock()
		delete(c.server.connections, c)
		c.server.mu.Unlock()
		c.server.open.Done()
	}
}
