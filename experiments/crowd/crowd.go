package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

const (
	// dialers connect at once, which stays within the listener's backlog.
	dialers = 32
	// comeBack is how soon a member that was cut off connects again.
	comeBack = 100 * time.Millisecond
	// largestRequest is the default of socket.request.max.bytes.
	largestRequest = 100 << 20
)

// habit is what a member of the crowd sends before it falls silent.
type habit struct {
	stream []byte
	// deaf members have asked for responses, and never read.
	deaf bool
}

// habits are dealt out in turn.
func habits() []habit {
	stock := rawclient.Partition{Topic: stockTopic}
	produce := func(size int) []byte { return rawclient.Frame(stock.Produce(1, make([]byte, size)), 1) }
	large := produce(1_000_000)
	return []habit{
		{},
		{stream: large[:3]},
		{stream: produce(30_000)[:29_000]},
		{stream: large[:100]},
		{stream: large[:len(large)/2]},
		{stream: append(binary.BigEndian.AppendUint32(nil, largestRequest), large[4:100]...)},
		{stream: bytes.Repeat(rawclient.Frame(stock.Fetch(0), 1), 16), deaf: true},
		{stream: bytes.Repeat(rawclient.Frame(rawclient.Metadata(), 1), 1000), deaf: true},
	}
}

// crowd keeps up its number: a member that finds itself cut off comes back.
type crowd struct {
	address string
	tls     *tls.Config
	dialing chan struct{}
	// begun is closed to let the members start on their habits.
	begun   chan struct{}
	members sync.WaitGroup
	returns atomic.Int64
}

// gather returns once every member has connected. They are silent until begun, and stay until ctx ends.
func (c *crowd) gather(ctx context.Context, size int) {
	c.dialing, c.begun = make(chan struct{}, dialers), make(chan struct{})
	var connected sync.WaitGroup
	connected.Add(size)
	all := habits()
	for i := range size {
		c.members.Go(func() {
			arrived := sync.OnceFunc(connected.Done)
			defer arrived()
			for c.visit(ctx, all[i%len(all)], arrived); ctx.Err() == nil; c.visit(ctx, all[i%len(all)], arrived) {
				c.returns.Add(1)
				time.Sleep(comeBack)
			}
		})
	}
	connected.Wait()
}

func (c *crowd) visit(ctx context.Context, h habit, arrived func()) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn, err := c.dial(ctx)
	if arrived(); err != nil {
		return
	}
	select {
	case <-c.begun:
	case <-ctx.Done():
		return
	}
	if _, err := conn.Write(h.stream); err != nil {
		return
	}
	if !h.deaf {
		_, _ = io.Copy(io.Discard, conn)
		return
	}
	// Only a write can tell one that never reads that it was cut off.
	for request := rawclient.Frame(rawclient.Metadata(), 1); err == nil; _, err = conn.Write(request) {
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return
		}
	}
}

// dial returns a connection that closes when ctx ends.
func (c *crowd) dial(ctx context.Context) (net.Conn, error) {
	c.dialing <- struct{}{}
	defer func() { <-c.dialing }()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", c.address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	if c.tls == nil {
		return socket, nil
	}
	secured := tls.Client(socket, c.tls)
	return secured, secured.Handshake()
}
