package peer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/ident"
)

const (
	// maxQueued bounds the control messages waiting for one broker. Past it they
	// are dropped, as a network may drop them.
	maxQueued = 8 << 20
	// maxAddresses bounds the addresses tried for one broker.
	maxAddresses = 4
	// Redialling slows from the first pause to the last.
	firstPause, lastPause = 10 * time.Millisecond, 250 * time.Millisecond
	// Payloads up to copyBelow are copied, so that up to gatherBytes of small
	// messages share one write. Larger ones leave by sendfile.
	copyBelow, gatherBytes = 8 << 10, 64 << 10
)

// link is the two outgoing connections to one broker.
type link struct {
	network *Network
	broker  ident.Broker
	// ctx ends when the link is dropped, and with it the broker's incoming connections.
	ctx    context.Context
	cancel context.CancelFunc
	// heard is when the broker last sent a control message, as time since
	// started, or zero if its connection has ended.
	heard   atomic.Int64
	started time.Time
	// incoming numbers the broker's control connections, so that the end of an
	// old one is not taken for the broker's.
	incoming atomic.Uint64

	controlWake, batchesWake chan struct{}

	mu sync.Mutex
	// addresses are tried in turn, and the first is the likeliest.
	addresses            []string
	controlUp, batchesUp bool
	queued               []byte
	writing              bool
	sources              []Source
	scheduled            map[Source]bool
}

func (n *Network) startLink(broker ident.Broker) *link {
	ctx, cancel := context.WithCancel(n.ctx)
	l := &link{
		network: n, broker: broker, ctx: ctx, cancel: cancel, started: time.Now().Add(-time.Second),
		controlWake: make(chan struct{}, 1), batchesWake: make(chan struct{}, 1), scheduled: map[Source]bool{},
	}
	l.learn(n.seeds[broker], false)
	n.running.Go(func() { l.maintain(ctx, forControl, &l.controlUp, l.controlWake, l.writeControl) })
	n.running.Go(func() { l.maintain(ctx, forBatches, &l.batchesUp, l.batchesWake, l.writeBatches) })
	return l
}

func (l *link) alive() bool {
	heard := time.Duration(l.heard.Load())
	return heard != 0 && time.Since(l.started)-heard < aliveFor
}

// learn adds an address. A sure one, which has just worked or was just given
// by the broker itself, goes first.
func (l *link) learn(address string, sure bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if address == "" || !sure && slices.Contains(l.addresses, address) {
		return
	}
	others := slices.DeleteFunc(l.addresses, func(a string) bool { return a == address })
	others = others[:min(len(others), maxAddresses-1)]
	place := len(others)
	if sure {
		place = 0
	}
	l.addresses = slices.Insert(others, place, address)
}

func signal(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// maintain keeps one connection open, and runs write on it whenever woken.
func (l *link) maintain(ctx context.Context, p purpose, up *bool, wake chan struct{}, write func(net.Conn, *[]byte) error) {
	var complaint string
	for attempt, pause := 0, firstPause; ctx.Err() == nil; attempt++ {
		began := time.Now()
		err := l.use(ctx, attempt, p, up, wake, write)
		if errors.Is(err, ErrRefused) && !errors.Is(err, errNotJoined) && p == forControl && err.Error() != complaint {
			complaint = err.Error()
			l.network.logger.Warn("cannot use a peer", "broker", l.broker, "error", err)
		}
		if pause = min(2*pause, lastPause); time.Since(began) > silenceLimit {
			attempt, pause = -1, firstPause
		}
		select {
		case <-time.After(pause):
		case <-wake:
		case <-ctx.Done():
		}
	}
}

func (l *link) use(ctx context.Context, attempt int, p purpose, up *bool, wake chan struct{}, write func(net.Conn, *[]byte) error) error {
	l.mu.Lock()
	addresses := slices.Clone(l.addresses)
	l.mu.Unlock()
	if len(addresses) == 0 {
		return nil
	}
	address := addresses[attempt%len(addresses)]
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn, theirs, err := l.network.connect(ctx, address, p)
	if err != nil {
		return err
	}
	if theirs.Broker != l.broker {
		return fmt.Errorf("%w: %s is broker %d, not %d", ErrRefused, address, theirs.Broker, l.broker)
	}
	l.learn(address, true)
	l.network.running.Go(func() {
		defer cancel()
		for pong := make([]byte, 64); conn.SetReadDeadline(time.Now().Add(silenceLimit)) == nil; {
			if _, err := conn.Read(pong); err != nil {
				return
			}
		}
	})
	l.setUp(up, true)
	defer l.setUp(up, false)
	l.network.replicas.Connected(l.broker)

	pings := time.NewTicker(pingInterval)
	defer pings.Stop()
	var scratch []byte
	for _, err = conn.Write(pingMessage); err == nil; {
		select {
		case <-wake:
			err = write(conn, &scratch)
		case <-pings.C:
			_, err = conn.Write(pingMessage)
		case <-ctx.Done():
			return nil
		}
	}
	return err
}

var pingMessage = (&Message{Kind: ping}).appendTo(nil)

func (l *link) setUp(up *bool, value bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	*up = value
	if !l.controlUp {
		l.queued = nil
	}
	if !l.batchesUp {
		l.sources = nil
		clear(l.scheduled)
	}
}

func (l *link) send(m *Message) (queued bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if queued = l.controlUp && len(l.queued) < maxQueued; queued {
		l.queued = m.appendTo(l.queued)
		signal(l.controlWake)
	}
	return queued
}

func (l *link) writeControl(conn net.Conn, spare *[]byte) error {
	l.mu.Lock()
	*spare, l.queued, l.writing = l.queued, (*spare)[:0], true
	l.mu.Unlock()
	_, err := conn.Write(*spare)
	l.mu.Lock()
	l.writing = false
	l.mu.Unlock()
	return err
}

// drain waits briefly for the queued control messages to be written.
func (l *link) drain() {
	for range 20 {
		l.mu.Lock()
		empty := len(l.queued) == 0 && !l.writing
		l.mu.Unlock()
		if empty {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

func (l *link) schedule(source Source) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.batchesUp && !l.scheduled[source] {
		l.scheduled[source], l.sources = true, append(l.sources, source)
		signal(l.batchesWake)
	}
}

func (l *link) nextSource() Source {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.sources) == 0 {
		return nil
	}
	source := l.sources[0]
	l.sources[0], l.sources = nil, l.sources[1:]
	delete(l.scheduled, source)
	return source
}

func (l *link) writeBatches(conn net.Conn, gathered *[]byte) error {
	flush := func() (err error) {
		if len(*gathered) > 0 {
			_, err = conn.Write(*gathered)
		}
		if *gathered = (*gathered)[:0]; cap(*gathered) > 4*gatherBytes {
			*gathered = nil
		}
		return err
	}
	for source := l.nextSource(); source != nil; source = l.nextSource() {
		m, ready := source.Next()
		if !ready {
			continue
		}
		*gathered = m.appendTo(*gathered)
		var err error
		if size := int(m.Batches.Length); size > copyBelow {
			if err = flush(); err == nil {
				err = sendRange(conn, m.Batches)
			}
		} else if size > 0 {
			start := len(*gathered)
			*gathered = slices.Grow(*gathered, size)[:start+size]
			err = m.Batches.CopyTo((*gathered)[start:])
		}
		m.Batches.Release()
		if err == nil && len(*gathered) >= gatherBytes {
			err = flush()
		}
		if err != nil {
			return err
		}
	}
	return flush()
}

func sendRange(conn net.Conn, bytes disk.Range) error {
	socket, isSocket := conn.(syscall.Conn)
	if !isSocket {
		return copyRange(conn, bytes)
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var failure error
	err = raw.Write(func(descriptor uintptr) bool {
		for failure = nil; failure == nil && bytes.Length > 0; {
			failure = bytes.SendSome(int(descriptor))
		}
		return !errors.Is(failure, syscall.EAGAIN)
	})
	return errors.Join(err, failure)
}
