package netio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"

	"golang.org/x/sys/unix"

	"github.com/millrace/millrace/core/buffer"
	"github.com/millrace/millrace/core/wire"
)

const (
	// A frame is a four-byte length, and then at least a key, a version and a
	// correlation id. The key is read with the length, to choose the size limit.
	lengthSize, headSize, leastFrame = 4, 6, 8

	// maxInFlight bounds one connection's requests that are not yet answered.
	maxInFlight = 256
	// freeBytes of frames per connection need no share of the budget, so that
	// small requests are served however busy the producers are.
	freeBytes = 32 << 10
	// connectionShare of the budget, at most, goes to one connection.
	connectionShare = 2
)

var (
	// errMustWait says that the next frame cannot be taken in yet.
	errMustWait = errors.New("no room for the next frame")
	errEnded    = errors.New("the connection has ended")
)

// reader is the state of the incoming stream. It belongs to the event loop or,
// while reading is paused, to the goroutine that waits for room.
type reader struct {
	head     [headSize]byte
	headRead int
	frame    *exchange
	// unread is what the loop had read past the frame that had to wait.
	unread  []byte
	outcome error
	// turn is that of the loop which reads, and nil while none does.
	turn *turn
}

// readable takes what the loop has read, and tells whether the connection stays on the loop.
func (c *connection) readable(data []byte) bool {
	r := &c.reader
	data, r.outcome = c.feed(data, false)
	if r.outcome == nil && r.frame != nil {
		if r.outcome = c.readRest(); errors.Is(r.outcome, unix.EAGAIN) {
			r.outcome = nil
		}
	}
	r.unread = bytes.Clone(data)
	return r.outcome == nil
}

// leftLoop follows gnet's closing of its descriptor. gnet cannot pause reading,
// so leaving the loop is how a connection makes TCP hold its client back.
func (c *connection) leftLoop() {
	c.reader.turn = nil
	if errors.Is(c.reader.outcome, errMustWait) {
		go c.readPaused()
	} else {
		c.endStream(c.reader.outcome)
	}
}

func (c *connection) endStream(cause error) {
	if errors.Is(cause, errEnded) || errors.Is(cause, io.EOF) {
		cause = nil
	}
	c.stopReading(cause)
}

// readPaused reads at the pace of the budget, and returns the connection to the
// loop once the client has nothing more waiting.
func (c *connection) readPaused() {
	r := &c.reader
	scratch := buffer.Get(loopBuffer)
	defer scratch.Release()
	_, err := c.feed(r.unread, true)
	for r.unread, r.outcome = nil, nil; err == nil; {
		if r.frame != nil {
			err = c.readRest()
			continue
		}
		var n int
		if n, err = c.read(scratch.Bytes); err == nil {
			_, err = c.feed(scratch.Bytes[:n], true)
		}
	}
	if errors.Is(err, unix.EAGAIN) {
		c.backdateStall()
		err = c.rejoinLoop()
	}
	if err != nil {
		c.endStream(err)
	}
}

// backdateStall counts a frame's wait for the budget against a client that sent
// next to nothing meanwhile, since TCP was not holding that one back. Otherwise a
// row of such clients would each get their grace in turn.
func (c *connection) backdateStall() {
	if e := c.reader.frame; e != nil && e.filled.Load() < loopBuffer {
		c.mu.Lock()
		e.began = e.asked
		c.mu.Unlock()
		c.checkProgress()
	}
}

func (c *connection) rejoinLoop() error {
	file, err := c.file()
	if err != nil {
		return err
	}
	socket, err := net.FileConn(file)
	_ = file.Close()
	if err != nil {
		return err
	}
	if socket.RemoteAddr() == nil { // The client has gone, and gnet would panic on that.
		return errors.Join(errEnded, socket.Close())
	}
	_, err = c.server.loops.EnrollContext(socket, c)
	return err
}

func (c *connection) read(into []byte) (int, error) {
	for {
		n, err := unix.Read(c.socket, into)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return 0, err
		case n == 0:
			return 0, io.EOF
		default:
			return n, nil
		}
	}
}

// readRest reads the rest of the frame straight into its buffer.
func (c *connection) readRest() error {
	for e := c.reader.frame; c.reader.frame != nil; {
		n, err := c.read(e.buffer.Bytes[e.filled.Load():])
		if err != nil {
			return err
		}
		c.touch()
		c.advance(n)
	}
	return nil
}

// feed takes bytes of the stream. Unless it may wait, it returns errMustWait
// and the bytes that it has not taken.
func (c *connection) feed(data []byte, wait bool) ([]byte, error) {
	r := &c.reader
	c.touch()
	for {
		if r.frame == nil {
			n := copy(r.head[r.headRead:], data)
			r.headRead, data = r.headRead+n, data[n:]
			if begun, err := c.begin(wait); !begun {
				return data, err
			}
		}
		n := copy(r.frame.buffer.Bytes[r.frame.filled.Load():], data)
		data = data[n:]
		if c.advance(n); len(data) == 0 {
			return nil, nil
		}
	}
}

// begin starts a frame, once its head is read and there is room for it.
func (c *connection) begin(wait bool) (bool, error) {
	r := &c.reader
	if r.headRead < lengthSize {
		return false, nil
	}
	size := int(int32(binary.BigEndian.Uint32(r.head[:])))
	if size < leastFrame || size > c.server.limits.FrameBytes {
		return false, fmt.Errorf("it declared a request of %d bytes, and socket.request.max.bytes is %d", size, c.server.limits.FrameBytes)
	}
	if r.headRead < headSize {
		return false, nil
	}
	key := int16(binary.BigEndian.Uint16(r.head[lengthSize:]))
	admission := c.server.handler.Admit(key)
	if admission.MaxBytes == 0 {
		return false, fmt.Errorf("it sent request type %d, which is not served", key)
	}
	if size > admission.MaxBytes {
		return false, fmt.Errorf("it declared %d bytes for request type %d, whose limit is %d", size, key, admission.MaxBytes)
	}
	e, err := c.admit(size, admission, wait)
	if err != nil {
		return false, err
	}
	r.frame, r.headRead = e, 0
	e.filled.Store(int64(copy(e.buffer.Bytes, r.head[lengthSize:])))
	return true, nil
}

// admit finds room for a frame, in the connection and then in the budget.
func (c *connection) admit(size int, admission wire.Admission, wait bool) (*exchange, error) {
	footprint, budget := buffer.Footprint(size), c.server.budget
	small := func() bool { return c.heldBytes+footprint <= freeBytes }
	// A large frame must not hold the budget while it waits on this client.
	fits := func() bool {
		return len(c.queue) < maxInFlight && (small() || c.barriers == 0 && (admission.Pipelined || len(c.queue) == 0) &&
			(c.heldBytes == 0 || c.heldBytes+footprint <= budget.size/connectionShare))
	}
	c.mu.Lock()
	for wait && !c.refusing && !fits() {
		c.changed.Wait()
	}
	refusing, room, free := c.refusing || c.server.ctx.Err() != nil, fits(), small()
	c.mu.Unlock()
	if refusing {
		return nil, errEnded
	}
	if !room {
		return nil, errMustWait
	}
	var share reservation
	asked := c.server.now()
	if !free {
		if share = budget.share(footprint); !wait && !share.tryTake() {
			return nil, errMustWait
		} else if wait && !share.take(c.ctx) {
			return nil, errEnded
		}
	}
	e := &exchange{connection: c, pipelined: admission.Pipelined, buffer: buffer.Get(size), footprint: footprint, reservation: share, asked: asked, began: c.server.now()}
	budget.held.Add(int64(footprint))
	c.mu.Lock()
	c.heldBytes, c.filling = c.heldBytes+footprint, e
	c.mu.Unlock()
	return e, nil
}

// advance counts bytes into the frame, and starts the request when it is whole.
func (c *connection) advance(n int) {
	if e := c.reader.frame; int(e.filled.Add(int64(n))) == len(e.buffer.Bytes) {
		c.reader.frame = nil
		c.dispatch(e)
	}
}
