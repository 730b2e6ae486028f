package probe

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"golang.org/x/time/rate"
)

// narrowListener's connections share one limit on what they receive, and delay what they send.
type narrowListener struct {
	net.Listener
	limit *rate.Limiter
	delay time.Duration
}

type narrowConn struct {
	net.Conn
	narrowListener *narrowListener
}

func (l *narrowListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return narrowConn{conn, l}, err
}

func (c narrowConn) Read(buffer []byte) (int, error) {
	limit := c.narrowListener.limit
	size, err := c.Conn.Read(buffer[:min(len(buffer), limit.Burst())])
	_ = limit.WaitN(context.Background(), size)
	return size, err
}

func (c narrowConn) Write(buffer []byte) (int, error) {
	time.Sleep(c.narrowListener.delay)
	return c.Conn.Write(buffer)
}

const (
	narrowRate  = 2e6
	narrowDelay = 3 * time.Millisecond
)

func serveNarrowLink(t *testing.T) (address string) {
	t.Helper()
	listener, err := net.Listen("tcp", anyLoopbackPort)
	if err != nil {
		t.Fatal(err)
	}
	served := make(chan error)
	go func() {
		served <- ServeLink(t.Context(), &narrowListener{listener, rate.NewLimiter(narrowRate, 8<<10), narrowDelay}, "key")
	}()
	t.Cleanup(func() {
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	return listener.Addr().String()
}

// The sockets' buffers take megabytes at once, so a probe that counted at the
// sender would report many times the cap. A slow machine can only lower the figure.
func TestALinkIsNoFasterThanItsCap(t *testing.T) {
	path, err := MeasureLink(t.Context(), serveNarrowLink(t), "key", true)
	if err != nil {
		t.Fatal(err)
	}
	if got := path.Bandwidth; len(got.Samples) != 3 || got.Min <= 0 || got.Median > 1.5*narrowRate {
		t.Errorf("bandwidth %+v", got)
	}
	if got := path.RoundTripMicros; got.Min < float64(narrowDelay.Microseconds()) {
		t.Errorf("round trip %+v", got)
	}
}

func TestALinkServerRefusesStrangersAndGoesOn(t *testing.T) {
	address := serveNarrowLink(t)
	if _, err := MeasureLink(t.Context(), address, "wrong", true); err == nil || !strings.Contains(err.Error(), "another key") {
		t.Errorf("a wrong key: %v", err)
	}
	if _, err := dialLink(t.Context(), address, newGreeting("key"), streamRole); err == nil {
		t.Error("a stream of no session was accepted")
	}
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer closeWith(t.Context(), conn)()
	_, _ = io.WriteString(conn, strings.Repeat("GET / HTTP/1.1\r\n", 10))
	if answer, _ := io.ReadAll(conn); len(answer) > 0 {
		t.Errorf("another protocol was answered with %q", answer)
	}
	control, err := dialLink(t.Context(), address, newGreeting("key"), controlRole)
	if err != nil {
		t.Fatal(err)
	}
	defer closeWith(t.Context(), control)()
	if got, err := askTally(control); err != nil || got.Bytes != 0 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAnInterruptedLinkProbeSaysSo(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer time.AfterFunc(20*time.Millisecond, cancel).Stop()
	if _, err := MeasureLink(ctx, serveNarrowLink(t), "key", false); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
