package relay

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

// One direction of a connection holds at most maxChunks reads, or 32 MiB: over
// 6 GB/s at a round trip of 10 ms. More waits in the sockets, and holds back the sender.
const (
	chunkBytes = 128 << 10
	maxChunks  = 256
)

var buffers = sync.Pool{New: func() any { return new([chunkBytes]byte) }}

// chunk is the outcome of one read.
type chunk struct {
	buffer *[chunkBytes]byte
	size   int
	err    error // follows the bytes
	due    time.Time
}

// stream is one direction of a connection. Reading goes on while earlier chunks
// wait for their time, so a delay does not cost bandwidth.
type stream struct {
	pair
	queue chan chunk
	// filled is closed once nothing more will be queued.
	filled chan struct{}
}

func newStream(brokers pair) *stream {
	return &stream{brokers, make(chan chunk, maxChunks), make(chan struct{})}
}

// fill queues what source gives, up to its end, which travels like any byte.
func (s *stream) fill(ctx context.Context, source io.Reader) {
	defer close(s.filled)
	for {
		c := chunk{buffer: buffers.Get().(*[chunkBytes]byte)}
		c.size, c.err = source.Read(c.buffer[:])
		c.due = time.Now().Add(s.oneWay(s.relay.era.Load()))
		select {
		case s.queue <- c:
		case <-ctx.Done():
			return
		}
		if c.err != nil {
			return
		}
	}
}

// drain delivers each chunk when it is due and no cut holds it. It returns nil
// once it has passed on an orderly end.
func (s *stream) drain(ctx context.Context, sink *net.TCPConn) error {
	var clock alarm
	defer clock.close()
	for {
		var c chunk
		select {
		case c = <-s.queue:
		case <-ctx.Done():
			return ctx.Err()
		}
		if !clock.await(ctx, c.due) || !s.awaitOpen(ctx.Done()) {
			return ctx.Err()
		}
		_, err := sink.Write(c.buffer[:c.size])
		buffers.Put(c.buffer)
		switch {
		case err != nil:
			return err
		case errors.Is(c.err, io.EOF):
			return sink.CloseWrite()
		case c.err != nil:
			return c.err
		}
	}
}

// fineWait is the last part of a wait, which the alarm times and nothing interrupts.
const fineWait = 10 * time.Millisecond

// await returns true at the time given, or false if ctx ends long before it.
func (a *alarm) await(ctx context.Context, due time.Time) bool {
	if coarse := time.Until(due) - fineWait; coarse > 0 {
		select {
		case <-time.After(coarse):
		case <-ctx.Done():
			return false
		}
	}
	if wait := time.Until(due); wait > 0 {
		a.sleep(wait)
	}
	return true
}
