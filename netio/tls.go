package netio

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"

	"github.com/millrace/millrace/core/buffer"
	"github.com/millrace/millrace/core/wire"
)

const (
	// stagingBytes of a response are gathered or read from files at a time, to be encrypted.
	stagingBytes = 32 << 10
	// recordBytes is about what crypto/tls holds while it writes.
	recordBytes = 18 << 10
)

// secure is the TLS of a connection. Such a connection never joins an event loop:
// a goroutine reads it, as one does a connection that waits for the budget.
type secure struct {
	stream *tls.Conn
	socket cipherSocket
}

// cipherSocket is what crypto/tls reads and writes.
type cipherSocket struct {
	net.Conn
	raw        syscall.RawConn
	connection *connection
	// These belong to the handshake, and are false once it is over. computing
	// is set while it has one of the server's places for that.
	shaking, computing bool
	received           int
}

func (s *cipherSocket) stopComputing() {
	if s.computing {
		s.computing = false
		<-s.connection.server.handshakes
	}
}

func (s *cipherSocket) Write(from []byte) (int, error) {
	s.stopComputing()
	return s.Conn.Write(from)
}

func (s *cipherSocket) Read(into []byte) (n int, err error) {
	s.stopComputing()
	if s.shaking && s.received > strangerBytes {
		return 0, fmt.Errorf("it sent more than %d bytes", strangerBytes)
	}
	if failure := s.raw.Read(func(uintptr) bool {
		for {
			if n, err = s.connection.readSocket(into); !errors.Is(err, syscall.EAGAIN) {
				return true
			}
			if !s.connection.ranDry() {
				return false
			}
		}
	}); failure != nil {
		return 0, failure
	}
	s.received += n
	return n, err
}

// handshake signs in one of few places, so that a storm of new clients leaves
// processors for those that are connected. No place is held while waiting for a client.
func (c *connection) handshake(current func() *tls.Config) error {
	socket := &c.secure.socket
	c.secure.stream = tls.Server(socket, &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		config := current()
		select {
		case c.server.handshakes <- struct{}{}:
			socket.computing = true
			return config, nil
		case <-c.ctx.Done():
			return nil, errEnded
		}
	}})
	socket.shaking = true
	err := c.secure.stream.Handshake()
	socket.shaking = false
	socket.stopComputing()
	if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
		return failedHandshake.because("it does not speak TLS, which this listener needs: %w", err)
	} else if err != nil {
		return failedHandshake.because("its TLS handshake failed: %w", err)
	}
	return nil
}

// openTLS shakes hands, and passes the reader's role to a new goroutine, since its own stack has grown large.
func (c *connection) openTLS(current func() *tls.Config, facts wire.Connection) {
	if err := c.handshake(current); err != nil {
		c.endStream(err)
		return
	}
	if chains := c.secure.stream.ConnectionState().VerifiedChains; len(chains) > 0 {
		facts.Certificate = chains[0][0]
	}
	c.open(facts)
	go c.readTLS()
}

// readTLS is the reader for the connection's life. It needs no buffer beside that of crypto/tls.
func (c *connection) readTLS() {
	var err error
	for head := make([]byte, headSize); err == nil; {
		err = c.readNext(head[c.reader.headRead:])
	}
	c.endStream(err)
}

func (s *secure) read(into []byte) (int, error) {
	n, err := s.stream.Read(into)
	if n > 0 {
		return n, nil // The error comes again.
	}
	if err == nil {
		err = io.ErrNoProgress
	}
	return 0, err
}

// sendTLS writes all the pieces, and may wait for the disk and the client.
func (c *connection) sendTLS() error {
	w := &c.writer
	var left int64
	for _, p := range w.pieces {
		left += int64(len(p.bytes)) + p.file.Length
	}
	if left == 0 {
		return nil
	}
	staging := buffer.Get(int(min(left, stagingBytes)))
	defer staging.Release()
	c.holdUnread(w.held + len(staging.Bytes) + min(len(staging.Bytes), recordBytes))
	defer c.holdUnread(0)
	if left > stagingBytes/2 {
		cork(c.socket, true)
		defer cork(c.socket, false)
	}
	for left > 0 {
		chunk := staging.Bytes[:min(left, stagingBytes)]
		if err := w.stage(chunk); err != nil {
			return err
		}
		if _, err := c.secure.stream.Write(chunk); err != nil {
			return err
		}
		c.touch()
		left -= int64(len(chunk))
	}
	return nil
}

// stage fills a chunk from the pieces, which must have that much left.
func (w *writer) stage(chunk []byte) error {
	for len(chunk) > 0 {
		switch p := &w.pieces[w.next]; {
		case p.file.Length > 0:
			n := min(p.file.Length, int64(len(chunk)))
			if err := p.file.CopyTo(chunk[:n]); err != nil {
				return err
			}
			chunk, p.file.Position, p.file.Length = chunk[n:], p.file.Position+n, p.file.Length-n
		case len(p.bytes) > 0:
			n := copy(chunk, p.bytes)
			chunk, p.bytes = chunk[n:], p.bytes[n:]
		default:
			w.next++
		}
	}
	return nil
}
