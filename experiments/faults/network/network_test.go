package network

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

const patience = 30 * time.Second

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// connected returns the two ends of a connection from broker 1 to broker 2.
func connected(t *testing.T) (n *Network, pass Pass, dialer, acceptor net.Conn) {
	n = must(New())
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	pass = n.Boot(1)
	n.Boot(2)
	n.Attach(2, Listeners{Peer: listener.Addr().String()})
	dialer = must(pass.Dial(t.Context(), PeerAddress(2)))
	acceptor = must(listener.Accept())
	t.Cleanup(func() {
		_, _, _ = dialer.Close(), acceptor.Close(), listener.Close()
		n.Close()
	})
	return n, pass, dialer, acceptor
}

func receive(conn net.Conn, within time.Duration) error {
	_ = conn.SetReadDeadline(time.Now().Add(within))
	_, err := io.ReadFull(conn, make([]byte, 1))
	return err
}

func wantHeld(t *testing.T, from, to net.Conn) {
	t.Helper()
	must(from.Write([]byte{1}))
	if err := receive(to, 50*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("a read that should hang gave %v", err)
	}
}

func wantEnded(t *testing.T, conn net.Conn) {
	t.Helper()
	if err := receive(conn, patience); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("a read that should fail gave %v", err)
	}
}

func TestOverlappingCutsHoldBytesUntilTheLastHeals(t *testing.T) {
	n, _, dialer, acceptor := connected(t)
	first, second := n.Cut(Cut{Dialer: 1, Acceptor: 2}), n.Cut(Cut{Dialer: 1, Acceptor: 2})
	first()
	wantHeld(t, dialer, acceptor)
	second()
	if err := receive(acceptor, patience); err != nil {
		t.Fatal(err)
	}
}

func TestOneWayCutsLetTheOtherWayThrough(t *testing.T) {
	n, _, dialer, acceptor := connected(t)
	n.Cut(Cut{Dialer: 2, Acceptor: 1}, Cut{Dialer: 1, Acceptor: 2, RepliesOnly: true})
	must(dialer.Write([]byte{1}))
	if err := receive(acceptor, patience); err != nil {
		t.Fatal(err)
	}
	wantHeld(t, acceptor, dialer)
	n.Reset(1, 2)
	wantEnded(t, dialer)
}

func TestNothingLeavesAKilledBroker(t *testing.T) {
	n, pass, dialer, acceptor := connected(t)
	n.Kill(1)
	_, _ = dialer.Write([]byte{1})
	wantEnded(t, acceptor)
	n.Boot(1)
	again := must(pass.Dial(t.Context(), PeerAddress(2)))
	defer again.Close() //nolint:errcheck // The network has closed it.
	wantEnded(t, again)
}

func TestABrokerWithoutPowerIsSilentUntilItBoots(t *testing.T) {
	n, _, dialer, acceptor := connected(t)
	n.Darken(2)
	wantHeld(t, acceptor, dialer)
	n.Boot(2)
	wantEnded(t, dialer)
}
