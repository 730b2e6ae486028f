package netio

import (
	"context"
	"encoding/binary"
	"net/netip"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/core/buffer"
	"github.com/millrace/millrace/core/wire"
)

// floodDepth requests queued behind one that is not pipelined are more than a client that awaits its answers has.
const floodDepth = 16

// exchange implements wire.Exchange.
type exchange struct {
	connection  *connection
	pipelined   bool
	bare        bool
	buffer      *buffer.Buffer
	footprint   int
	reservation reservation
	// The frame asked for the budget and began to be read at these times, and
	// filled bytes of it have come.
	asked, began time.Duration
	filled       atomic.Int64
	// For the meter: it was whole at came, and had this key and size.
	came time.Duration
	key  int16
	size int

	// The outcome, under the connection's mu.
	answered bool
	response wire.Response
	aborted  error
}

func (e *exchange) Frame() []byte                { return e.buffer.Bytes }
func (e *exchange) Context() context.Context     { return e.connection.ctx }
func (e *exchange) LocalAddress() netip.AddrPort { return e.connection.local }

func (e *exchange) RemoteAddress() netip.AddrPort { return e.connection.remote }

func (e *exchange) ReleaseFrame() {
	c, footprint := e.connection, e.footprint
	e.buffer.Release()
	e.buffer = nil
	c.server.budget.held.Add(-int64(footprint))
	e.reservation.release()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heldBytes -= footprint
	c.changed.Broadcast()
}

func (e *exchange) Defer(work func()) {
	if turn := e.connection.reader.turn; turn != nil {
		turn.add(e.connection, work)
	} else {
		work()
	}
}

func (e *exchange) Respond(response wire.Response) { e.conclude(response, response.Last) }
func (e *exchange) Abort(cause error)              { e.conclude(wire.Response{}, cause) }

func (e *exchange) conclude(response wire.Response, aborted error) {
	c := e.connection
	if c.noteAuthentication(); c.server.meter != nil && !e.bare {
		sent := len(response.Bytes)
		for _, splice := range response.Splices {
			sent += int(splice.Range.Length)
		}
		c.server.meter.Answered(e.key, time.Since(c.server.started)-e.came, lengthSize+e.size, sent, aborted != nil)
	}
	c.mu.Lock()
	e.answered, e.response, e.aborted = true, response, aborted
	c.refusing = c.refusing || aborted != nil
	write := !c.writing && c.queue[0].answered
	c.writing = c.writing || write
	c.mu.Unlock()
	if write {
		c.write(false)
	}
}

// dispatch starts a request that has come whole. Requests start in order: on the
// reader's own goroutine while they can, and otherwise on the connection's worker.
func (c *connection) dispatch(e *exchange) {
	if c.server.meter != nil {
		e.key, e.size, e.came = int16(binary.BigEndian.Uint16(e.Frame())), len(e.Frame()), time.Since(c.server.started)
	}
	c.mu.Lock()
	c.filling, c.queue = nil, append(c.queue, e)
	if !e.pipelined {
		c.barriers++
	}
	inline := (e.pipelined || len(c.queue) == 1) && !c.working && !c.refusing
	c.mu.Unlock()
	if inline && c.handler.TryServe(e) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.work = append(c.work, e); c.working {
		return
	}
	if c.working = true; c.wakeWorker == nil {
		// It stays for the connection's life, since a new goroutine must grow its stack again.
		c.wakeWorker = make(chan struct{}, 1)
		go func() {
			for range c.wakeWorker {
				c.runWorker()
			}
		}()
	}
	c.wakeWorker <- struct{}{}
}

func (c *connection) runWorker() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.work) > 0 {
		e := c.work[0]
		c.work[0], c.work = nil, c.work[1:]
		for !e.pipelined && c.queue[0] != e && !c.refusing {
			c.changed.Wait()
		}
		refusing, flooding := c.refusing, !e.pipelined && len(c.work) >= floodDepth
		c.mu.Unlock()
		if refusing {
			e.ReleaseFrame()
			e.Abort(errEnded)
		} else {
			if flooding && c.server.Connections() > fewConnections {
				c.server.giveWay()
			}
			c.handler.Serve(e)
		}
		c.mu.Lock()
	}
	c.working = false
}

// giveWay lets one caller go on for each round of Go's scheduler, which has no priorities.
// Hundreds of flooding clients would otherwise all be ahead of each step of any other client.
func (s *Server) giveWay() {
	s.turnstile <- struct{}{}
	runtime.Gosched()
	<-s.turnstile
}
