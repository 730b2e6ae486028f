package netio

import (
	"container/list"
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/wire"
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
	// secure is nil without TLS, and handler until the handshake is over.
	secure  *secure
	handler wire.Handler

	// opened is the server's clock when it was accepted, and stranger its place among
	// the server's strangers until it is authenticated.
	opened        time.Duration
	stranger      *list.Element
	authenticated atomic.Bool
	// midHead is set while part of a frame's head has come, and reported once a cause of the end is known.
	midHead, reported atomic.Bool
	// unread is the memory of the responses that the client has yet to make room for.
	unread atomic.Int64
	// unsentLimit is the socket's TCP_NOTSENT_LOWAT. It belongs to the writer.
	unsentLimit int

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

// attach finds the connection its descriptor.
func (c *connection) attach(tcp *net.TCPConn, encrypted bool) error {
	raw, err := tcp.SyscallConn()
	if err != nil {
		return err
	}
	var failure error
	err = raw.Control(func(descriptor uintptr) {
		if c.socket = int(descriptor); encrypted {
			c.secure = &secure{socket: cipherSocket{Conn: tcp, raw: raw, connection: c}}
		} else {
			c.socket, failure = duplicate(c.socket)
		}
	})
	return errors.Join(err, failure)
}

func (c *connection) address() netip.Addr { return c.remote.Addr().WithZone("") }

func duplicate(descriptor int) (int, error) {
	return unix.FcntlInt(uintptr(descriptor), unix.F_DUPFD_CLOEXEC, 0)
}

// file returns another descriptor of the socket, in Go's poller. It fails as if there were
// none before it takes the last, which clients that all stop reading would otherwise do.
func (c *connection) file() (*os.File, error) {
	descriptor, err := duplicate(c.socket)
	if err != nil {
		return nil, err
	}
	if descriptor >= disk.DescriptorCeiling() {
		return nil, errors.Join(unix.EMFILE, unix.Close(descriptor))
	}
	return os.NewFile(uintptr(descriptor), "socket"), nil
}

// pause stands in for the poller while file fails. It is longer for a client that has
// long been silent, so that thousands of those cost little.
func (c *connection) pause() { time.Sleep(min(descriptorPause+c.silence()/8, longestPause)) }

func (c *connection) touch() { c.active.Store(c.server.clock.Load()) }

func (c *connection) busy() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.queue) > 0 && !c.severed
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
		if c.secure != nil {
			_ = c.secure.socket.Close()
		} else {
			_ = unix.Close(c.socket)
		}
		c.server.remove(c)
	}
}
