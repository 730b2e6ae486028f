package peer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"golang.org/x/time/rate"

	"github.com/millrace/millrace/core/buffer"
)

const (
	// maxIncoming bounds connections to the peer port. More wait in the kernel.
	maxIncoming = 1024
	// callLimit bounds the time that a call is served for.
	callLimit = 30 * time.Second
	// readAhead lets small messages share a read. A larger payload bypasses it.
	readAhead = 16 << 10
)

// Payload is the batches of a received message. It holds part of the network's
// byte budget until it is released.
type Payload struct {
	*buffer.Buffer
	network *Network
	weight  int64
}

// Release returns the memory. A nil Payload has none.
func (p *Payload) Release() {
	if p != nil {
		p.Buffer.Release()
		p.network.payloads.Release(p.weight)
	}
}

func (n *Network) accept() {
	failures := rate.Sometimes{Interval: complaintInterval}
	for n.ctx.Err() == nil {
		if len(n.places) == cap(n.places) {
			n.strangers.hurry()
		}
		n.places <- struct{}{}
		conn, err := n.listener.Accept()
		if err != nil {
			<-n.places
			if n.ctx.Err() == nil {
				failures.Do(func() { n.logger.Warn("cannot accept a peer", "error", err) })
				time.Sleep(lastPause)
			}
			continue
		}
		greeted := n.strangers.add(conn)
		n.running.Go(func() {
			ctx, cancel := context.WithCancel(n.ctx)
			defer cancel()
			context.AfterFunc(ctx, func() { _ = conn.Close() })
			secured, theirs, err := n.welcome(conn)
			if greeted(); err == nil {
				err = n.serve(ctx, conn, secured, theirs)
			}
			if err != nil {
				n.logger.Debug("a peer's connection ended", "from", conn.RemoteAddr(), "error", err)
			}
			<-n.places
		})
	}
}

// welcome secures a caller's socket, and exchanges greetings.
func (n *Network) welcome(socket net.Conn) (conn net.Conn, theirs greeting, err error) {
	if conn, err = n.secureIncoming(socket); err != nil {
		return nil, theirs, err
	}
	if theirs, err = readGreeting(conn); errors.Is(err, errSpeaksTLS) {
		n.complain(conn, err)
	}
	if err != nil {
		return nil, theirs, err
	}
	refusal := n.check(theirs, theirs.Purpose)
	return conn, theirs, errors.Join(n.greet(conn, "", refusal), refusal)
}

// serve takes a broker that has been welcomed. conn is its socket, or the TLS on that.
func (n *Network) serve(ctx context.Context, socket, conn net.Conn, theirs greeting) error {
	if theirs.Purpose == forCall {
		return n.serveCall(ctx, conn)
	}
	n.mu.Lock()
	l := n.ensureLink(theirs.Broker)
	n.mu.Unlock()
	if l == nil {
		return net.ErrClosed
	}
	// Otherwise the broker would go on being heard by a link that nobody asks.
	defer context.AfterFunc(l.ctx, func() { _ = socket.Close() })()
	_ = conn.SetDeadline(time.Time{})
	n.running.Go(func() { answerPings(ctx, conn) })
	if theirs.Purpose != forControl {
		return n.receive(ctx, conn, l, false)
	}
	l.learn(theirs.Address, true)
	signal(l.controlWake)
	signal(l.batchesWake)
	number := l.incoming.Add(1)
	err := n.receive(ctx, conn, l, true)
	if l.incoming.Load() == number && n.ctx.Err() == nil {
		l.heard.Store(0)
		n.replicas.Disconnected(l.broker)
	}
	return err
}

func (n *Network) serveCall(ctx context.Context, conn net.Conn) error {
	_ = conn.SetDeadline(time.Now().Add(callLimit))
	request, err := readFrame(conn, maxCall)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	return writeFrame(conn, n.broker.Answer(ctx, request))
}

func answerPings(ctx context.Context, conn net.Conn) {
	pings := time.NewTicker(pingInterval)
	defer pings.Stop()
	for pong := []byte{0}; ; {
		select {
		case <-pings.C:
			if _, err := conn.Write(pong); err != nil {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

// patientReader fails when nothing at all arrives for silenceLimit, however
// long a message takes on a slow link.
type patientReader struct{ net.Conn }

func (r patientReader) Read(into []byte) (int, error) {
	if err := r.SetReadDeadline(time.Now().Add(silenceLimit)); err != nil {
		return 0, err
	}
	return r.Conn.Read(into)
}

func (n *Network) receive(ctx context.Context, conn net.Conn, l *link, control bool) error {
	reader := bufio.NewReaderSize(patientReader{conn}, readAhead)
	header := make([]byte, headerSize)
	var m Message
	for {
		if _, err := io.ReadFull(reader, header); err != nil {
			return err
		}
		var dataSize, payloadSize int
		var err error
		if m, dataSize, payloadSize, err = decodeHeader(header); err != nil {
			return err
		}
		if control {
			l.heard.Store(int64(time.Since(l.started)))
		}
		m.Data = make([]byte, dataSize)
		if _, err := io.ReadFull(reader, m.Data); err != nil {
			return err
		}
		payload, err := n.readPayload(ctx, reader, payloadSize)
		switch {
		case err != nil:
			return err
		case m.Kind > Notice && m.From.Broker() == l.broker:
			n.replicas.Receive(&m, payload)
			continue
		case m.Kind == Notice:
			n.broker.Hear(l.broker, m.Data)
		}
		payload.Release()
	}
}

// readPayload waits for the byte budget, which holds the sender back through
// TCP. If that takes too long, the connection ends and the leaders start over.
func (n *Network) readPayload(ctx context.Context, from io.Reader, size int) (*Payload, error) {
	if size == 0 {
		return nil, nil
	}
	weight := int64(min(buffer.Footprint(size), payloadBudget))
	if !n.payloads.TryAcquire(weight) {
		ctx, cancel := context.WithTimeout(ctx, silenceLimit)
		defer cancel()
		if err := n.payloads.Acquire(ctx, weight); err != nil {
			return nil, fmt.Errorf("waiting for room for a leader's batches: %w", err)
		}
	}
	payload := &Payload{Buffer: buffer.Get(size), network: n, weight: weight}
	if _, err := io.ReadFull(from, payload.Bytes); err != nil {
		payload.Release()
		return nil, err
	}
	return payload, nil
}
