package netio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"

	"golang.org/x/sys/unix"

	"github.com/millrace/millrace/core/buffer"
	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/wire"
)

const (
	// A frame is a four-byte length, and then at least a key, a version and a
	// correlation id. The key is read with the length, to choose the size limit.
	lengthSize, headSize, leastFrame = 4, 6, 8
	// tlsGreeting is how a TLS handshake starts.
	tlsGreeting = "\x16\x03"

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
	// declared counts the bytes of frames before authentication.
	declared int
	// proven is set once a frame that needed the budget has come whole.
	proven bool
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
	if streamEnded(cause) {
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
		if err = c.readNext(scratch.Bytes); !errors.Is(err, unix.EAGAIN) {
			continue
		}
		if c.ranDry() {
			err = nil
		} else if err = c.rejoinLoop(); err == nil {
			return
		} else if disk.OutOfDescriptors(err) {
			c.pause()
			err = nil
		}
	}
	c.endStream(err)
}

// readNext reads the rest of a frame, or else what follows into scratch. It may wait for room.
func (c *connection) readNext(scratch []byte) error {
	if c.reader.frame != nil {
		return c.readRest()
	}
	n, err := c.read(scratch)
	if err == nil {
		_, err = c.feed(scratch[:n], true)
	}
	return err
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
	if c.secure != nil {
		return c.secure.read(into)
	}
	return c.readSocket(into)
}

func (c *connection) readSocket(into []byte) (int, error) {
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
	if midHead := r.headRead > 0 && r.headRead < headSize; midHead != c.midHead.Load() {
		c.midHead.Store(midHead)
	}
	if r.headRead < lengthSize {
		return false, nil
	}
	size := int(int32(binary.BigEndian.Uint32(r.head[:])))
	if size < headSize-lengthSize || size > c.server.limits.FrameBytes {
		if bytes.HasPrefix(r.head[:], []byte(tlsGreeting)) {
			return false, failedHandshake.because("it speaks TLS, which this listener does not")
		}
		return false, badRequest.because("it declared a request of %d bytes, and socket.request.max.bytes is %d", size, c.server.limits.FrameBytes)
	}
	if r.headRead < headSize {
		return false, nil
	}
	admission, err := c.admission(size, int16(binary.BigEndian.Uint16(r.head[lengthSize:])), wait)
	if err != nil {
		return false, err
	}
	e, err := c.admit(size, admission, wait)
	if err != nil {
		return false, err
	}
	r.frame, r.headRead = e, 0
	e.filled.Store(int64(copy(e.buffer.Bytes, r.head[lengthSize:])))
	return true, nil
}

// admission decides whether a frame is taken at all.
func (c *connection) admission(size int, key int16, wait bool) (admission wire.Admission, err error) {
	if !c.authenticated.Load() {
		if err := c.awaitTurn(wait); err != nil {
			return admission, err
		}
	}
	stranger := !c.authenticated.Load()
	if stranger {
		c.reader.declared += lengthSize + size
	}
	switch admission = c.handler.Admit(key); {
	case stranger && admission.MaxBytes == 0:
		err = unauthenticated.because("it sent request type %d before it had authenticated", key)
	case stranger && (size > freeBytes || c.reader.declared > strangerBytes):
		err = errLongLogin
	case admission.MaxBytes == 0:
		err = badRequest.because("it sent request type %d, which is not served", key)
	case size > admission.MaxBytes:
		err = badRequest.because("it declared %d bytes for request type %d, whose limit is %d", size, key, admission.MaxBytes)
	case size < leastFrame && !admission.Bare:
		err = badRequest.because("it declared a request of %d bytes, which is too short for a header", size)
	}
	return admission, err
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
		} else if wait && c.stalledInQueue(size, share, asked) {
			share.release()
			return nil, errStalled
		}
	}
	e := &exchange{connection: c, pipelined: admission.Pipelined, bare: admission.Bare, buffer: buffer.GetDeclared(size), footprint: footprint, reservation: share, asked: asked, began: c.server.now()}
	budget.held.Add(int64(footprint))
	c.touch()
	c.mu.Lock()
	c.heldBytes, c.filling = c.heldBytes+footprint, e
	c.mu.Unlock()
	return e, nil
}

// advance counts bytes into the frame, and starts the request when it is whole.
func (c *connection) advance(n int) {
	if e := c.reader.frame; int(e.filled.Add(int64(n))) == len(e.buffer.Bytes) {
		c.reader.frame, c.reader.proven = nil, c.reader.proven || e.reservation.lane != nil
		c.dispatch(e)
	}
}
