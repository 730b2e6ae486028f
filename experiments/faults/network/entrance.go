package network

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"strings"
	"time"
)

// Pass is what one life of a broker needs to dial its peers from another process.
type Pass struct {
	Entrance string
	Broker   Node
	Life     Life
}

// preamble opens a connection to the entrance, and says who dials whom.
type preamble struct {
	Broker  Node
	Life    Life
	Address [64]byte
}

// Dial opens a TCP connection to a peer through the network. One that is
// refused is closed before its first byte.
func (p Pass) Dial(ctx context.Context, address string) (net.Conn, error) {
	opening := preamble{Broker: p.Broker, Life: p.Life}
	if copy(opening.Address[:], address) < len(address) {
		return nil, fmt.Errorf("address %q is too long for a fault run", address)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", p.Entrance)
	if err != nil {
		return nil, err
	}
	if err := binary.Write(conn, binary.BigEndian, opening); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func (n *Network) accept() {
	for {
		conn, err := n.entrance.Accept()
		if err != nil {
			return
		}
		n.running.Go(func() {
			var opening preamble
			_ = conn.SetReadDeadline(time.Now().Add(loopbackTime))
			if binary.Read(conn, binary.BigEndian, &opening) != nil || conn.SetReadDeadline(time.Time{}) != nil {
				_ = conn.Close()
				return
			}
			n.open(Pass{Broker: opening.Broker, Life: opening.Life}, strings.TrimRight(string(opening.Address[:]), "\x00"), conn)
		})
	}
}
