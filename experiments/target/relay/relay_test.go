package relay

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// silence is how long a test listens for bytes that must not come.
const silence = 50 * time.Millisecond

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is a relay in front of a stand-in for Kafka's broker 1.
type rig struct {
	*testing.T
	*Relay
	broker  net.Listener
	address string
}

func newRig(t *testing.T) rig {
	broker, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = broker.Close() })
	for attempt := 0; ; attempt++ {
		spare, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		must(t, spare.Close())
		r, err := Start(Config{Protocol: Kafka, Routes: []Route{{Broker: 1, Listen: spare.Addr().String(), To: broker.Addr().String()}}})
		if err == nil || attempt == 10 { // Another process may have taken the port.
			must(t, err)
			t.Cleanup(r.Close)
			return rig{t, r, broker, spare.Addr().String()}
		}
	}
}

func greeting(clientID string) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID)).AppendRequest(nil, kmsg.NewPtrApiVersionsRequest(), 7)
}

// connect returns both ends of a connection, whose greeting has arrived unchanged.
func (r rig) connect(clientID string) (near, far net.Conn) {
	near, err := net.Dial("tcp", r.address)
	must(r.T, err)
	r.Cleanup(func() { _ = near.Close() })
	r.send(near, greeting(clientID))
	far, err = r.broker.Accept()
	must(r.T, err)
	r.Cleanup(func() { _ = far.Close() })
	r.expect(far, greeting(clientID))
	return near, far
}

func (r rig) send(conn net.Conn, content []byte) {
	_, err := conn.Write(content)
	must(r.T, err)
}

func (r rig) expect(conn net.Conn, want []byte) {
	r.Helper()
	got := make([]byte, len(want))
	must(r.T, conn.SetReadDeadline(time.Now().Add(time.Minute)))
	if _, err := io.ReadFull(conn, got); err != nil || !bytes.Equal(got, want) {
		r.Fatalf("got %.40q, want %.40q: %v", got, want, err)
	}
}

func (r rig) expectSilence(conn net.Conn) {
	r.Helper()
	must(r.T, conn.SetReadDeadline(time.Now().Add(silence)))
	if n, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		r.Fatalf("%d bytes and %v crossed a cut", n, err)
	}
}

func TestACutHoldsBothDirectionsAndTheEndUntilItHeals(t *testing.T) {
	for _, isolated := range []int32{1, 2} {
		r := newRig(t)
		near, far := r.connect("broker-2-fetcher-0")
		must(t, r.Set(State{Isolated: []int32{isolated}}))
		r.send(near, []byte("request"))
		r.send(far, []byte("reply"))
		must(t, far.(*net.TCPConn).CloseWrite())
		r.expectSilence(near)
		r.expectSilence(far)
		must(t, r.Set(State{}))
		r.expect(far, []byte("request"))
		r.expect(near, []byte("reply"))
		if _, err := near.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("got %v, want the end", err)
		}
	}
}

func TestOtherPairsAndABrokersOwnTrafficAreSpared(t *testing.T) {
	r := newRig(t)
	must(t, r.Set(State{Isolated: []int32{3}}))
	r.connect("raft-client-2")
	must(t, r.Set(State{Isolated: []int32{1}, Delay: time.Hour}))
	r.connect("1")
}

func TestACutIsRefusedWhileAStrangerIsConnected(t *testing.T) {
	r := newRig(t)
	r.connect("somebody")
	if err := r.Set(State{Isolated: []int32{2}}); err == nil || !strings.Contains(err.Error(), "did not say which") {
		t.Errorf("got %v", err)
	}
}

func TestEachDirectionTakesHalfTheDelay(t *testing.T) {
	const delay = 20 * time.Millisecond
	r := newRig(t)
	near, far := r.connect("2")
	must(t, r.Set(State{Delay: delay}))
	for from, to := range map[net.Conn]net.Conn{near: far, far: near} {
		began := time.Now()
		r.send(from, []byte("x"))
		if r.expect(to, []byte("x")); time.Since(began) < delay/2 {
			t.Errorf("a byte took %v", time.Since(began))
		}
	}
}

func TestCloseDoesNotWaitOutADelay(t *testing.T) {
	r := newRig(t)
	near, far := r.connect("2")
	must(t, r.Set(State{Delay: time.Hour}))
	r.send(near, []byte("x"))
	r.expectSilence(far)
	closed := make(chan struct{})
	go func() {
		r.Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(time.Minute):
		panic("Close waits for a delayed byte") // So would the cleanup after a Fatal.
	}
}

func TestAFullRelayHoldsBackTheSenderAndLosesNothing(t *testing.T) {
	r := newRig(t)
	near, far := r.connect("2")
	must(t, r.Set(State{Isolated: []int32{2}}))
	block := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(block)
	var blocks, rest int
	for err := error(nil); err == nil; blocks++ {
		if blocks*len(block) > 8*maxChunks*chunkBytes {
			t.Fatal("the relay takes bytes without limit")
		}
		must(t, near.SetWriteDeadline(time.Now().Add(silence)))
		rest, err = near.Write(block)
	}
	must(t, r.Set(State{Delay: time.Millisecond}))
	for range blocks - 1 {
		r.expect(far, block)
	}
	r.expect(far, block[:rest])
}

func TestServeRefusesWhatItCannotCarry(t *testing.T) {
	for input, want := range map[string]string{
		`{"protocol": "amqp"}`: "must be millrace or kafka",
		`{"protocol": "kafka", "routes": [{"listen": "127.0.0.1:0", "to": "nowhere"}]}`: "on loopback",
		`routes`:                    "read the relay's routes",
		`{"protocol": "kafka"} "x"`: "read the relay's state",
	} {
		if err := Serve(strings.NewReader(input), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", input, err, want)
		}
	}
}
