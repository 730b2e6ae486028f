package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"net"
	"sync"

	"github.com/millrace/millrace/experiments/target"
	"github.com/millrace/millrace/multiraft/peer"
)

// relay stands between the brokers of a lab, and can cut one off from the
// others without privileges. As in a real partition, nothing tells either side:
// connections stay open, and neither bytes nor their closing get through.
// Clients still reach every broker.
type relay struct {
	lab *lab
	ctx context.Context

	mutex    sync.Mutex
	changed  *sync.Cond
	isolated int // a broker's id, or 0
}

// relayPeers must be called before the brokers start. Each then announces its
// address among the voters, which is the relay's, and listens on another.
func (l *lab) relayPeers() *relay {
	ctx, cancel := context.WithCancel(context.Background())
	r := &relay{lab: l, ctx: ctx}
	r.changed = sync.NewCond(&r.mutex)
	l.t.Cleanup(func() {
		cancel()
		r.set(0)
	})
	for id, launch := range l.launches {
		listener, err := net.Listen("tcp", target.AnyPort)
		must(l.t, err)
		context.AfterFunc(ctx, func() { _ = listener.Close() })
		launch.Voters[id] = listener.Addr().String()
		go func(address string) {
			for {
				conn, err := listener.Accept()
				if err != nil {
					return
				}
				go r.carry(conn, id, address)
			}
		}(launch.PeerListen)
	}
	return r
}

func (r *relay) isolate(id int) {
	r.lab.absent[id] = true
	r.set(id)
}

func (r *relay) heal(id int) {
	delete(r.lab.absent, id)
	r.set(0)
}

func (r *relay) set(isolated int) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.isolated = isolated
	r.changed.Broadcast()
}

// awaitOpen returns once two brokers can reach each other.
func (r *relay) awaitOpen(from, to int) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for r.isolated == from || r.isolated == to {
		r.changed.Wait()
	}
}

// carry serves one connection. All come from loopback, so it learns which
// broker dialled from the greeting: a length, and then a peer.Identity in JSON.
func (r *relay) carry(dialler net.Conn, to int, address string) {
	ctx, hangUp := context.WithCancel(r.ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = dialler.Close() })
	var seen bytes.Buffer
	var length uint32
	var from peer.Identity
	if greeting := io.TeeReader(dialler, &seen); binary.Read(greeting, binary.BigEndian, &length) != nil || json.NewDecoder(greeting).Decode(&from) != nil {
		return
	}
	dialled, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = dialled.Close() })
	forward := func(source io.Reader, sink io.Writer) {
		defer hangUp()
		for buffer := make([]byte, 64<<10); ; {
			n, err := source.Read(buffer)
			r.awaitOpen(int(from.Broker), to)
			if _, unsent := sink.Write(buffer[:n]); err != nil || unsent != nil {
				return
			}
		}
	}
	go forward(dialled, dialler)
	forward(io.MultiReader(&seen, dialler), dialled)
}
