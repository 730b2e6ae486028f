package peer

import (
	"context"
	"log/slog"
	"net"
	"testing"
)

// echo answers a call with its request.
type echo struct{ Broker }

func (echo) Answer(_ context.Context, request []byte) []byte { return request }

// Two turns of silent callers would otherwise take twice as long as a broker waits.
func TestSilentCallersDoNotKeepABrokerOut(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	network, address := New(t.Context(), listener, nil, slog.New(slog.DiscardHandler)), listener.Addr().String()
	network.places = make(chan struct{}, 2)
	network.Serve(nil, echo{})
	defer network.Close()
	for range 2 * cap(network.places) {
		silent, err := net.Dial("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = silent.Close() })
	}
	if answer, err := network.Call(t.Context(), address, []byte("tea")); string(answer) != "tea" {
		t.Errorf("a call behind them got %q, %v", answer, err)
	}
}
