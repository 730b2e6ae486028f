package probe

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// A probe of a link is one control connection and several streams. Each begins
// with a greeting, which the server answers with one byte if it accepts it.
//
//	0         8                  40        56     57
//	| version | SHA-256 of the key | session | role |
//
// The server counts and discards what a stream carries. It answers each byte on
// the control connection with its session's count and its own clock, as two
// big-endian 64-bit numbers. Bandwidth is thus what arrived, on the receiver's
// clock, and bytes that wait in buffers on the way do not count.
const (
	linkVersion = "MRLINK01"

	controlRole byte = 'c'
	streamRole  byte = 's'
)

const (
	// maxConnections bounds the server's buffers. One more is closed at once.
	maxConnections = 64
	// linkPatience is how long either side waits for a greeting or an answer.
	linkPatience = 5 * time.Second
	// maxConnectionAge frees the place of a client that vanished.
	maxConnectionAge = 2 * time.Minute
	// streamBuffer is large enough to hide the cost of a system call, and fits a core's cache.
	streamBuffer = 256 << 10
)

type session [16]byte

type greeting struct {
	Version [len(linkVersion)]byte
	Key     [sha256.Size]byte
	Session session
	Role    byte
}

func newGreeting(key string) greeting {
	return greeting{Version: [len(linkVersion)]byte([]byte(linkVersion)), Key: sha256.Sum256([]byte(key))}
}

// tally is the answer on a control connection.
type tally struct {
	Bytes int64
	Clock time.Duration
}

type linkServer struct {
	expected greeting
	began    time.Time

	mutex    sync.Mutex
	received map[session]*atomic.Int64 // while the session's control connection is open
}

// ServeLink answers the probes that reach listener and know key, until ctx
// ends. It closes listener, and returns nil once every connection is closed.
func ServeLink(ctx context.Context, listener net.Listener, key string) error {
	server := &linkServer{expected: newGreeting(key), began: time.Now(), received: map[session]*atomic.Int64{}}
	var serving sync.WaitGroup
	defer serving.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	serving.Go(func() {
		<-ctx.Done()
		_ = listener.Close()
	})
	places := make(chan struct{}, maxConnections)
	for {
		conn, err := listener.Accept()
		if err != nil {
			if ctx.Err() != nil {
				return nil
			}
			return fmt.Errorf("serve link probes: %w", err)
		}
		select {
		case places <- struct{}{}:
			serving.Go(func() {
				defer func() { <-places }()
				defer closeWith(ctx, conn)()
				server.serve(conn)
			})
		default:
			_ = conn.Close()
		}
	}
}

// closeWith closes a socket when ctx ends, or when the function that it returns is called.
func closeWith(ctx context.Context, socket io.Closer) (closeNow func()) {
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	return func() {
		stop()
		_ = socket.Close()
	}
}

// serve returns at the first error, which the client sees as a closed connection.
func (s *linkServer) serve(conn net.Conn) {
	_ = conn.SetDeadline(time.Now().Add(linkPatience))
	var hello greeting
	if binary.Read(conn, binary.BigEndian, &hello) != nil || hello.Version != s.expected.Version ||
		subtle.ConstantTimeCompare(hello.Key[:], s.expected.Key[:]) != 1 {
		return
	}
	received, leave := s.join(hello)
	if received == nil {
		return
	}
	defer leave()
	_ = conn.SetDeadline(time.Now().Add(maxConnectionAge))
	_, err := conn.Write([]byte{hello.Role})
	buffer := make([]byte, streamBuffer)
	for err == nil {
		var size int
		if size, err = conn.Read(buffer); hello.Role == streamRole {
			received.Add(int64(size))
		} else if err == nil {
			err = binary.Write(conn, binary.BigEndian, tally{received.Load(), time.Since(s.began)})
		}
	}
}

// join returns the counter of a greeting's session, or nil if the greeting is out of turn.
func (s *linkServer) join(hello greeting) (received *atomic.Int64, leave func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	received = s.received[hello.Session]
	switch {
	case hello.Role == streamRole:
		return received, func() {}
	case hello.Role != controlRole || received != nil:
		return nil, nil
	}
	received = new(atomic.Int64)
	s.received[hello.Session] = received
	return received, func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		delete(s.received, hello.Session)
	}
}
