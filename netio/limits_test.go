package netio

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/millrace/millrace/core/buffer"
	"github.com/millrace/millrace/core/wire"
)

const patience = 30 * time.Second

// send opens a connection for the rest of the test, and writes in the background.
func (r rig) send(t *testing.T, stream []byte) net.Conn {
	t.Helper()
	conn, err := r.dial()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = conn.SetDeadline(time.Now())
		_ = conn.Close()
	})
	_ = conn.SetDeadline(time.Now().Add(patience))
	go func() { _, _ = conn.Write(stream) }()
	return conn
}

func (r rig) wantServed(t *testing.T, stream []byte) net.Conn {
	t.Helper()
	conn, answer := r.send(t, stream), make([]byte, len(stream))
	if _, err := io.ReadFull(conn, answer); err != nil || !bytes.Equal(answer, stream) {
		t.Fatalf("a good client got %v, and the broker has closed %v", err, r.Closed())
	}
	return conn
}

func await(t *testing.T, what string, met func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !met(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// wantClosed returns what came before the end.
func (r rig) wantClosed(t *testing.T, conn net.Conn, reason string) []byte {
	t.Helper()
	answer, err := io.ReadAll(conn)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the connection was not closed for %s", reason)
	}
	await(t, "the reason "+reason, func() bool { return r.Closed()[reason] > 0 })
	return answer
}

var hello, logIn = appendFrame(nil, atOnce, 20, 1), appendFrame(nil, login, 2, 0)

func TestEachLimitClosesItsClientAndSparesOthers(t *testing.T) {
	t.Parallel()
	brief := func(field func(*Limits) *time.Duration) func(*Limits) {
		return func(l *Limits) { *field(l) = 50 * time.Millisecond }
	}
	briefIdle, briefRequest := brief(func(l *Limits) *time.Duration { return &l.Idle }), brief(func(l *Limits) *time.Duration { return &l.RequestSilence })
	briefLogin, usual := brief(func(l *Limits) *time.Duration { return &l.Authentication }), func(*Limits) {}
	large := appendFrame(nil, atOnce, 100_000, 1)
	for name, c := range map[string]struct {
		sasl   bool
		limit  func(*Limits)
		stream []byte
		reason string
	}{
		"idle":                 {false, briefIdle, hello, "idle"},
		"half a head":          {false, briefRequest, hello[:3], "stalled"},
		"half a small frame":   {false, briefRequest, hello[:12], "stalled"},
		"half a large frame":   {false, briefRequest, large[:50_000], "stalled"},
		"too short":            {false, usual, appendFrame(nil, atOnce, 4, 1), "bad_request"},
		"too long":             {false, usual, appendFrame(nil, atOnce, testFrameLimit+1, 1)[:20], "bad_request"},
		"no login":             {true, briefLogin, appendFrame(nil, inTurn, 20, 1), "unauthenticated"},
		"work before login":    {true, usual, hello, "unauthenticated"},
		"a large login":        {true, usual, appendFrame(nil, login, freeBytes+1, 1)[:20], "unauthenticated"},
		"much before login":    {true, usual, bytes.Repeat(appendFrame(nil, inTurn, 1000, 1), 70), "unauthenticated"},
		"half a login's frame": {true, briefLogin, logIn[:5], "unauthenticated"},
	} {
		protocols, good := []wire.Protocol{wire.Plaintext, wire.SSL}, large
		if c.sasl {
			// What follows a login in the same packet is judged by its outcome.
			protocols, good = []wire.Protocol{wire.SASLPlaintext, wire.SASLSSL}, slices.Concat(logIn, large, hello)
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			servers := []rig{startEcho(t, protocols[0], c.limit), startEcho(t, protocols[1], c.limit)}
			for i, conn := range []net.Conn{servers[0].send(t, c.stream), servers[1].send(t, c.stream)} {
				if answer := servers[i].wantClosed(t, conn, c.reason); bytes.Contains(answer, hello) != (c.reason == "idle") {
					t.Errorf("%s: %d bytes came back", protocols[i], len(answer))
				}
				servers[i].wantServed(t, good)
			}
		})
	}
}

func TestHandshakesAreBounded(t *testing.T) {
	t.Parallel()
	secured := startEcho(t, wire.SSL, func(l *Limits) { l.Authentication = 500 * time.Millisecond })
	bare := rig{Server: secured.Server, address: secured.address}
	silent, authenticated := bare.send(t, nil), secured.wantServed(t, hello)
	if answer := bare.wantClosed(t, bare.send(t, hello), "handshake"); bytes.Contains(answer, hello) {
		t.Error("a plain request was answered on a TLS port")
	}
	bare.wantClosed(t, silent, "unauthenticated")
	if _, err := authenticated.Write(hello); err != nil {
		t.Error(err)
	} else if _, err := io.ReadFull(authenticated, slices.Clone(hello)); err != nil {
		t.Errorf("the time for a handshake also ended a client that had finished: %v", err)
	}

	plain := startEcho(t, wire.Plaintext)
	plain.client = secured.client
	plain.wantClosed(t, plain.send(t, hello), "handshake")
}

func TestAHandshakeThatNeverEndsIsCutByItsBytes(t *testing.T) {
	t.Parallel()
	// A ClientHello that declares 65,535 bytes, of which a sixth come, one in each record.
	const beginning, oneByte = "\x16\x03\x01\x00\x04" + "\x01\x00\xff\xff", "\x16\x03\x01\x00\x01" + "\x00"
	stream := append([]byte(beginning), bytes.Repeat([]byte(oneByte), strangerBytes/len(oneByte)+1)...)
	secured := startEcho(t, wire.SSL)
	bare := rig{Server: secured.Server, address: secured.address}
	bare.wantClosed(t, bare.send(t, stream), "handshake")
	secured.wantServed(t, hello)
}

func TestConnectionsAreCountedInAllAndByAddress(t *testing.T) {
	t.Parallel()
	loopback := netip.MustParseAddr("127.0.0.1")
	for i, c := range []struct {
		limit  func(*Limits)
		reason string
	}{
		{func(l *Limits) { l.Connections = 2 }, "max_connections"},
		{func(l *Limits) { l.PerAddress = 2 }, "max_connections_per_ip"},
		{func(l *Limits) { l.PerAddress, l.PerAddressOverrides = 0, map[netip.Addr]int{loopback: 2} }, "max_connections_per_ip"},
	} {
		server := startEcho(t, wire.Plaintext, c.limit)
		first, _ := server.wantServed(t, hello), server.wantServed(t, hello)
		if answer := server.wantClosed(t, server.send(t, hello), c.reason); len(answer) > 0 {
			t.Errorf("case %d: a third client was answered", i)
		}
		_ = first.Close()
		await(t, "a free place", func() bool { return server.Connections() == 1 })
		server.wantServed(t, hello)
	}
}

func TestAStrangerGivesItsPlaceToANewClient(t *testing.T) {
	t.Parallel()
	server := startEcho(t, wire.SASLPlaintext, func(l *Limits) { l.Connections = 2 })
	server.wantServed(t, logIn)
	stranger := server.wantServed(t, appendFrame(nil, inTurn, 20, 1))
	since := server.now()
	await(t, "the stranger's grace to end", func() bool { return server.now()-since > strangerGrace })
	server.wantServed(t, logIn)
	server.wantClosed(t, stranger, "unauthenticated")
	await(t, "two users", func() bool { return server.Connections() == 2 })
	server.wantClosed(t, server.send(t, logIn), "max_connections")
}

func TestClientsThatDoNotReadAreShedOnlyPastTheLimit(t *testing.T) {
	t.Parallel()
	flood := bytes.Repeat(appendFrame(nil, inTurn, testFrameLimit, 1), 80)
	for _, protocol := range []wire.Protocol{wire.Plaintext, wire.SSL} {
		t.Run(string(protocol), func(t *testing.T) {
			t.Parallel()
			server := startEcho(t, protocol, func(l *Limits) { l.UnreadBytes = testFrameLimit * 3 / 2 })
			for range 3 {
				server.send(t, flood)
			}
			await(t, "two to be cut", func() bool { return server.Closed()["unread"] >= 2 && server.Connections() <= 1 })
			server.wantServed(t, hello)
			if closed := server.Closed(); closed["unread"] != 2 {
				t.Errorf("closed %v, although one response fits", closed)
			}
		})
	}
}

// Each of these would take a second's grace in turn, which is more than the test's patience.
func TestARowOfStalledFramesDoesNotHoldUpOneBehindIt(t *testing.T) {
	t.Parallel()
	large := appendFrame(nil, atOnce, testFrameLimit, 1)
	for _, protocol := range []wire.Protocol{wire.Plaintext, wire.SSL} {
		t.Run(string(protocol), func(t *testing.T) {
			t.Parallel()
			const crowd = 35
			server := startEcho(t, protocol)
			for range crowd {
				server.send(t, large[:40_000])
			}
			await(t, "the crowd to queue", func() bool { return server.WaitingForBudget()+int(server.Closed()["stalled"]) >= crowd-1 })
			// This one is written whole, so it must not be taken for one of them.
			server.wantServed(t, large)
		})
	}
}

func TestInACrowdOnlyAFloodingClientGivesWay(t *testing.T) {
	t.Parallel()
	server, request := startEcho(t, wire.Plaintext), appendFrame(nil, inTurn, 20, 1)
	for range fewConnections {
		server.wantServed(t, request)
	}
	// The first is answered only once the loop has read the others, so that they queue.
	flood := slices.Concat(appendFrame(nil, deferred, 20, 1), bytes.Repeat(request, 3*floodDepth))
	server.turnstile <- struct{}{}
	open := sync.OnceFunc(func() { <-server.turnstile })
	defer open()
	flooder := server.send(t, flood)
	await(t, "the flood to queue", func() bool { return server.BufferedBytes() > floodDepth*int64(buffer.Footprint(20)) })
	server.wantServed(t, bytes.Repeat(request, floodDepth))
	if server.BufferedBytes() == 0 {
		t.Error("the flood was served without giving way")
	}
	open()
	if _, err := io.ReadFull(flooder, slices.Clone(flood)); err != nil {
		t.Error(err)
	}
}
