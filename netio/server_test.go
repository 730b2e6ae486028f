package netio

import (
	"bytes"
	"encoding/binary"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"sync"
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
)

// echo answers each frame with itself. It answers nothing to one that must take
// its turn and was started while an earlier one had no answer.
type echo struct {
	// owed holds an *atomic.Int32 for each client's address.
	owed *sync.Map
}

func (h echo) owedTo(e wire.Exchange) *atomic.Int32 {
	count, _ := h.owed.LoadOrStore(e.RemoteAddress(), new(atomic.Int32))
	return count.(*atomic.Int32)
}

func (echo) Admit(key int16) wire.Admission {
	if key < atOnce || key > inTurn {
		return wire.Admission{}
	}
	return wire.Admission{MaxBytes: testFrameLimit, Pipelined: key != inTurn}
}

func (h echo) TryServe(e wire.Exchange) bool {
	switch e.Frame()[1] {
	case deferred:
		h.owedTo(e).Add(1)
		e.Defer(func() {
			h.owedTo(e).Add(-1)
			h.Serve(e)
		})
	case later:
		h.owedTo(e).Add(1)
		go func() {
			h.owedTo(e).Add(-1)
			h.Serve(e)
		}()
	default:
		h.Serve(e)
	}
	return true
}

func (h echo) Serve(e wire.Exchange) {
	response := append(binary.BigEndian.AppendUint32(nil, uint32(len(e.Frame()))), e.Frame()...)
	if e.Frame()[1] == inTurn && h.owedTo(e).Load() > 0 {
		response = nil
	}
	e.ReleaseFrame()
	e.Respond(wire.Response{Bytes: response})
}

// startEcho has a budget so small that most large frames must wait for it.
func startEcho(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	limits := Limits{FrameBytes: testFrameLimit, QueuedBytes: 256 << 10, Connections: 100, Idle: time.Hour}
	server, err := Serve(listener, echo{new(sync.Map)}, limits, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		server.Drain()
		if err := server.Close(); err != nil || server.BufferedBytes() != 0 {
			t.Errorf("closing gave %v, and left %d bytes held", err, server.BufferedBytes())
		}
	})
	return listener.Addr().String()
}

// exchangeStream sends a stream in pieces, and returns all that comes back.
func exchangeStream(t testing.TB, address string, stream []byte, piece func() int) []byte {
	conn, err := net.Dial("tcp", address)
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
		_ = conn.(*net.TCPConn).CloseWrite()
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
	address := startEcho(t)
	for seed := range uint64(8) {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			rng := rand.New(rand.NewPCG(seed, 0))
			var stream []byte
			for i := range 600 {
				stream = appendFrame(stream, rng.IntN(inTurn+1), leastFrame+rng.IntN(1<<rng.IntN(18)), byte(i))
			}
			if answer := exchangeStream(t, address, stream, func() int { return 1 + rng.IntN(1<<rng.IntN(20)) }); !bytes.Equal(answer, stream) {
				t.Errorf("seed %d: %d bytes came back, which are not the %d sent", seed, len(answer), len(stream))
			}
		})
	}
}

// BenchmarkEcho is the network layer's share of a request, with 64 in flight.
func BenchmarkEcho(b *testing.B) {
	conn, err := net.Dial("tcp", startEcho(b))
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
	address := startEcho(f)
	f.Fuzz(func(t *testing.T, stream []byte, piece uint8) {
		whole := 0
		for rest := stream; len(rest) >= headSize; rest = stream[whole:] {
			size, key := int(binary.BigEndian.Uint32(rest)), binary.BigEndian.Uint16(rest[lengthSize:])
			if size < leastFrame || size > min(testFrameLimit, len(rest)-lengthSize) || key > inTurn {
				break
			}
			whole += lengthSize + size
		}
		answer := exchangeStream(t, address, stream, func() int { return int(piece) + 1 })
		if !bytes.HasPrefix(stream[:whole], answer) || whole == len(stream) && len(answer) != whole {
			t.Errorf("%d bytes came back for %d bytes of whole frames", len(answer), whole)
		}
	})
}
