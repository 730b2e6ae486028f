package netio

import (
	"bytes"
	"crypto/ed25519"
	cryptorand "crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/millrace/millrace/core/wire"
)

const (
	testFrameLimit = 200_000
	// Request types: answered at once, answered later from another goroutine,
	// at the end of the loop's turn, and not pipelined. Any other is refused.
	atOnce, later, deferred, inTurn = 0, 1, 2, 3
	// login is taken only from strangers, and answered slowly.
	login = 100
)

// echo answers each frame with itself. It answers nothing to one that must take
// its turn and was started while an earlier one had no answer.
type echo struct {
	owed, loggedIn atomic.Int32
}

// echoes gives each connection an echo. On a listener with SASL, that needs a login first.
type echoes struct{}

func (echoes) Open(c wire.Connection) wire.Handler {
	h := new(echo)
	if !c.Protocol.SASL() {
		h.loggedIn.Store(1)
	}
	return h
}

func (h *echo) Authenticated() bool { return h.loggedIn.Load() > 0 }

func (h *echo) Admit(key int16) wire.Admission {
	if !h.Authenticated() {
		return map[int16]wire.Admission{login: {MaxBytes: testFrameLimit, Bare: true}, inTurn: {MaxBytes: testFrameLimit}}[key]
	}
	if key < atOnce || key > inTurn {
		return wire.Admission{}
	}
	return wire.Admission{MaxBytes: testFrameLimit, Pipelined: key != inTurn}
}

func (h *echo) TryServe(e wire.Exchange) bool {
	switch e.Frame()[1] {
	case login:
		time.AfterFunc(time.Millisecond, func() {
			h.loggedIn.Store(1)
			h.Serve(e)
		})
	case deferred:
		h.owed.Add(1)
		e.Defer(func() {
			h.owed.Add(-1)
			h.Serve(e)
		})
	case later:
		h.owed.Add(1)
		go func() {
			h.owed.Add(-1)
			h.Serve(e)
		}()
	default:
		h.Serve(e)
	}
	return true
}

func (h *echo) Serve(e wire.Exchange) {
	response := append(binary.BigEndian.AppendUint32(nil, uint32(len(e.Frame()))), e.Frame()...)
	if e.Frame()[1] == inTurn && h.owed.Load() > 0 {
		response = nil
	}
	e.ReleaseFrame()
	e.Respond(wire.Response{Bytes: response})
}

// rig is a server of echoes.
type rig struct {
	*Server
	address string
	// client is nil without TLS.
	client *tls.Config
}

func selfSigned(t testing.TB) (server, client *tls.Config) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(time.Hour)}
	signed, err := x509.CreateCertificate(cryptorand.Reader, template, template, public, private)
	if err == nil {
		template, err = x509.ParseCertificate(signed)
	}
	if err != nil {
		t.Fatal(err)
	}
	client = &tls.Config{ServerName: "localhost", RootCAs: x509.NewCertPool()}
	client.RootCAs.AddCert(template)
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{signed}, PrivateKey: private}}}, client
}

// startEcho has a budget so small that most large frames must wait for it.
func startEcho(t testing.TB, protocol wire.Protocol, changes ...func(*Limits)) (r rig) {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	listener := Listener{Listener: socket, Protocol: protocol}
	if r.address = socket.Addr().String(); protocol.TLS() {
		var config *tls.Config
		config, r.client = selfSigned(t)
		listener.TLS = func() *tls.Config { return config }
	}
	limits := Limits{
		FrameBytes: testFrameLimit, QueuedBytes: 256 << 10, UnreadBytes: 1 << 30, Connections: 1000, PerAddress: 1000,
		Idle: time.Hour, RequestSilence: time.Hour, Authentication: time.Hour,
	}
	for _, change := range changes {
		change(&limits)
	}
	if r.Server, err = Serve([]Listener{listener}, echoes{}, limits, nil, slog.New(slog.DiscardHandler)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		r.Drain()
		if err := r.Close(); err != nil || r.BufferedBytes()+r.UnreadBytes() != 0 || len(r.addresses)+r.strangers.Len() != 0 {
			t.Errorf("closing gave %v, and left %d and %d bytes, %v and %d strangers", err, r.BufferedBytes(), r.UnreadBytes(), r.addresses, r.strangers.Len())
		}
	})
	return r
}

// halfCloser is a connection, with or without TLS.
type halfCloser interface {
	net.Conn
	CloseWrite() error
}

func (r rig) dial() (halfCloser, error) {
	conn, err := net.Dial("tcp", r.address)
	if err != nil {
		return nil, err
	}
	if r.client != nil {
		return tls.Client(conn, r.client), nil
	}
	return conn.(*net.TCPConn), nil
}

// exchangeStream sends a stream in pieces, and returns all that comes back.
func exchangeStream(t testing.TB, server rig, stream []byte, piece func() int) []byte {
	conn, err := server.dial()
	if err != nil {
		t.Error(err)
		return nil
	}
	defer func() { _ = conn.Close() }()
	go func() {
		for len(stream) > 0 {
			n := min(piece(), len(stream))
			_, _ = conn.Write(stream[:n])
			stream = stream[n:]
		}
		_ = conn.CloseWrite()
	}()
	_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
	answer, _ := io.ReadAll(conn)
	return answer
}

func appendFrame(stream []byte, key, size int, fill byte) []byte {
	stream = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(stream, uint32(size)), uint16(key))
	return append(stream, bytes.Repeat([]byte{fill}, size-2)...)
}

func TestResponsesKeepTheirOrderHoweverTheStreamIsCut(t *testing.T) {
	servers := []rig{startEcho(t, wire.Plaintext), startEcho(t, wire.SSL)}
	for seed := range uint64(12) {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			rng := rand.New(rand.NewPCG(seed, 0))
			var stream []byte
			for i := range 600 {
				stream = appendFrame(stream, rng.IntN(inTurn+1), leastFrame+rng.IntN(1<<rng.IntN(18)), byte(i))
			}
			if answer := exchangeStream(t, servers[seed/8], stream, func() int { return 1 + rng.IntN(1<<rng.IntN(20)) }); !bytes.Equal(answer, stream) {
				t.Errorf("seed %d: %d bytes came back, which are not the %d sent", seed, len(answer), len(stream))
			}
		})
	}
}

// BenchmarkEcho is the network layer's share of a request, with 64 in flight.
func BenchmarkEcho(b *testing.B) {
	conn, err := startEcho(b, wire.Plaintext).dial()
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	stream := bytes.Repeat(appendFrame(nil, atOnce, 200, 1), 64)
	b.SetBytes(int64(len(stream)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err = conn.Write(stream); err == nil {
			_, err = io.ReadFull(conn, stream)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}

// FuzzFrames sends any stream. What comes back must be its well-formed frames:
// all of them, unless the broker had to close the connection on unread bytes.
func FuzzFrames(f *testing.F) {
	f.Add(appendFrame(appendFrame(nil, later, 9, 1), inTurn, 40, 2), uint8(3))
	f.Add(appendFrame(nil, 9, 20, 1), uint8(0))
	f.Add([]byte{0xff, 0xff, 0xff, 0xff, 0, 0}, uint8(1))
	f.Add(appendFrame(nil, atOnce, 30, 1)[:20], uint8(200))
	server := startEcho(f, wire.Plaintext)
	f.Fuzz(func(t *testing.T, stream []byte, piece uint8) {
		whole := 0
		for rest := stream; len(rest) >= headSize; rest = stream[whole:] {
			size, key := int(binary.BigEndian.Uint32(rest)), binary.BigEndian.Uint16(rest[lengthSize:])
			if size < leastFrame || size > min(testFrameLimit, len(rest)-lengthSize) || key > inTurn {
				break
			}
			whole += lengthSize + size
		}
		answer := exchangeStream(t, server, stream, func() int { return int(piece) + 1 })
		if !bytes.HasPrefix(stream[:whole], answer) || whole == len(stream) && len(answer) != whole {
			t.Errorf("%d bytes came back for %d bytes of whole frames", len(answer), whole)
		}
	})
}
