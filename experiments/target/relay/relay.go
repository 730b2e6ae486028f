// Package relay stands between the brokers of a cluster on loopback, and can
// delay their traffic or cut some of them off, without privileges.
//
// As in a real partition, nothing tells either side of a cut: connections stay
// open, and neither bytes nor their closing get through until it heals.
//
// It is internal to Millrace and not offered as API.
package relay

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// maxConnections bounds those of all routes together. More are closed at once.
const maxConnections = 4096

// Route is one listener of a broker.
type Route struct {
	Broker int32 `json:"broker"`
	// Listen is the relay's loopback address, which the broker announces, and To is the broker's own.
	Listen string `json:"listen"`
	To     string `json:"to"`
}

// Config says what a relay carries.
type Config struct {
	Protocol Protocol `json:"protocol"`
	Routes   []Route  `json:"routes"`
}

// State is what a relay does to traffic. It does nothing to that from a broker to itself.
type State struct {
	// Isolated brokers reach no other, and none reaches them.
	Isolated []int32 `json:"isolated"`
	// Delay is added to a round trip, half in each direction.
	Delay time.Duration `json:"delay"`
}

// era is a State until the next Set.
type era struct {
	State
	over chan struct{}
}

// Relay is safe for concurrent use.
type Relay struct {
	identify func(io.Reader) (int32, error)
	era      atomic.Pointer[era]
	// open counts connections, and strangers those whose dialler could not be told.
	open, strangers atomic.Int32

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Start returns a relay that listens, and neither cuts nor delays. The caller must Close it.
func Start(config Config) (*Relay, error) {
	r := &Relay{identify: identifiers[config.Protocol]}
	if r.identify == nil {
		return nil, fmt.Errorf("the protocol to relay is %q, and must be %s or %s", config.Protocol, Millrace, Kafka)
	}
	r.era.Store(&era{over: make(chan struct{})})
	r.ctx, r.cancel = context.WithCancel(context.Background())
	for _, route := range config.Routes {
		if err := r.listen(route); err != nil {
			r.Close()
			return nil, err
		}
	}
	return r, nil
}

func (r *Relay) listen(route Route) error {
	for _, address := range []string{route.Listen, route.To} {
		if parsed, err := netip.ParseAddrPort(address); err != nil || !parsed.Addr().IsLoopback() {
			return fmt.Errorf("a relay's addresses must be IP:PORT on loopback, and %q is not", address)
		}
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.MustParseAddrPort(route.Listen)))
	if err != nil {
		return err
	}
	r.running.Go(func() {
		<-r.ctx.Done()
		_ = listener.Close()
	})
	r.running.Go(func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			r.running.Go(func() { r.carry(conn, route) })
		}
	})
	return nil
}

// Set replaces the state. Nothing that is written after it returns crosses a
// new cut. It refuses a cut that it could not make whole.
func (r *Relay) Set(state State) error {
	if count := r.strangers.Load(); count > 0 && len(state.Isolated) > 0 {
		return fmt.Errorf("cannot cut a broker off: %d of the connections between brokers did not say which one opened them", count)
	}
	state.Isolated = slices.Clone(state.Isolated)
	close(r.era.Swap(&era{state, make(chan struct{})}).over)
	return nil
}

// Close ends every connection, and drops what they hold.
func (r *Relay) Close() {
	r.cancel()
	r.running.Wait()
}

// pair is the two brokers of a connection.
type pair struct {
	relay    *Relay
	from, to int32
}

func (p pair) cut(e *era) bool {
	return p.from != p.to && (slices.Contains(e.Isolated, p.from) || slices.Contains(e.Isolated, p.to))
}

// oneWay returns the delay in each direction.
func (p pair) oneWay(e *era) time.Duration {
	if p.from == p.to {
		return 0
	}
	return e.Delay / 2
}

// awaitOpen waits until the brokers can reach each other, or until they cannot and giveUp is closed.
func (p pair) awaitOpen(giveUp <-chan struct{}) (open bool) {
	for e := p.relay.era.Load(); p.cut(e); e = p.relay.era.Load() {
		select {
		case <-e.over:
		case <-giveUp:
			return false
		}
	}
	return true
}

// carry serves one connection, until both directions have ended or one has failed.
func (r *Relay) carry(dialler *net.TCPConn, route Route) {
	ctx, hangUp := context.WithCancel(r.ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = dialler.Close() })
	defer r.open.Add(-1)
	if r.open.Add(1) > maxConnections {
		return
	}
	// Every connection comes from loopback, so only its first bytes tell who dialled.
	var greeting bytes.Buffer
	from, err := r.identify(io.TeeReader(io.LimitReader(dialler, maxGreeting), &greeting))
	if err != nil {
		return
	}
	if from == stranger {
		r.strangers.Add(1)
		defer r.strangers.Add(-1)
	}
	brokers := pair{r, from, route.Broker}
	requests, replies := newStream(brokers), newStream(brokers)
	r.running.Go(func() { requests.fill(ctx, io.MultiReader(&greeting, dialler)) })
	// A connection that is opened and given up during a cut never reached the other side.
	if !brokers.awaitOpen(requests.filled) {
		return
	}
	dialled, err := new(net.Dialer).DialTCP(ctx, "tcp", netip.AddrPort{}, netip.MustParseAddrPort(route.To))
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = dialled.Close() })
	r.running.Go(func() { replies.fill(ctx, dialled) })

	var directions sync.WaitGroup
	for s, sink := range map[*stream]*net.TCPConn{requests: dialled, replies: dialler} {
		directions.Go(func() {
			if s.drain(ctx, sink) != nil {
				hangUp()
			}
		})
	}
	directions.Wait()
}
