// Package peer connects brokers to one another.
//
// A broker dials each other broker twice, and only sends on those connections:
// one for batches, and one for everything else, so that bulk data cannot delay
// a heartbeat. Calls each get a connection of their own. Messages may be lost,
// and are never repeated or reordered within a connection.
//
// It is internal to Millrace and not offered as API.
package peer

import (
	"context"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/millrace/millrace/core/ident"
)

const (
	// pingInterval is how often each end of a connection shows that it is there.
	pingInterval = 250 * time.Millisecond
	// silenceLimit ends a connection. TCP alone can take minutes to notice a
	// partition, and as long again to notice that it has healed.
	silenceLimit = 3 * time.Second
	// aliveFor is how long after its last message a broker counts as alive.
	aliveFor = 2 * time.Second
	// payloadBudget bounds the batches that are received and not yet written.
	payloadBudget = 32 << 20
)

// Identity is who a broker says it is.
type Identity struct {
	// Cluster is zero until the broker has founded or joined one.
	Cluster ident.UUID   `json:"cluster"`
	Broker  ident.Broker `json:"broker"`
	// Member is the broker's replica of the metadata group, which is bound to
	// its data folder.
	Member ident.Replica `json:"member"`
	// Address is where its peers reach it.
	Address string `json:"address"`
}

// Replicas receives what concerns Raft groups. No method may block on I/O.
type Replicas interface {
	// Receive takes over the payload, which may be nil.
	Receive(m *Message, payload *Payload)
	// Connected says that messages to a broker may have been lost, and can be sent again.
	Connected(ident.Broker)
	// Disconnected says that a broker's connection has ended, as when its process dies.
	Disconnected(ident.Broker)
}

// Broker receives what concerns the broker as a whole.
type Broker interface {
	// Admit refuses a peer of this cluster whose data folder has been replaced.
	Admit(Identity) error
	Answer(ctx context.Context, request []byte) []byte
	Hear(from ident.Broker, notice []byte)
}

// Dialer opens a connection.
type Dialer func(ctx context.Context, address string) (net.Conn, error)

type dialerKey struct{}

// WithDialer makes a broker started with the returned context reach its peers
// through dial, so that a test can come between them.
func WithDialer(ctx context.Context, dial Dialer) context.Context {
	return context.WithValue(ctx, dialerKey{}, dial)
}

// Network is safe for concurrent use.
type Network struct {
	logger   *slog.Logger
	listener net.Listener
	dial     Dialer
	// places has one for each incoming connection.
	places    chan struct{}
	strangers strangers
	// security is nil without TLS.
	security Security
	refusals rate.Sometimes
	// seeds are the addresses that the user gave.
	seeds    map[ident.Broker]string
	replicas Replicas
	broker   Broker
	identity atomic.Pointer[Identity]
	payloads *semaphore.Weighted

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu sync.Mutex
	// links is replaced, never changed, so that it is read without mu.
	links atomic.Pointer[map[ident.Broker]*link]
}

// New returns a network that takes peers from listener. With a nil listener the
// broker is alone, and nothing is ever sent. ctx may carry a Dialer.
func New(ctx context.Context, listener net.Listener, seeds map[ident.Broker]string, logger *slog.Logger) *Network {
	n := &Network{
		logger: logger, listener: listener, seeds: seeds, payloads: semaphore.NewWeighted(payloadBudget),
		places: make(chan struct{}, maxIncoming), refusals: rate.Sometimes{Interval: complaintInterval},
	}
	if n.dial, _ = ctx.Value(dialerKey{}).(Dialer); n.dial == nil {
		n.dial = func(ctx context.Context, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		}
	}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.links.Store(&map[ident.Broker]*link{})
	n.identity.Store(&Identity{})
	return n
}

// Serve starts taking connections.
func (n *Network) Serve(replicas Replicas, broker Broker) {
	n.replicas, n.broker = replicas, broker
	if n.listener != nil {
		n.running.Go(n.accept)
	}
}

// Identify sets who this broker says it is.
func (n *Network) Identify(identity Identity) { n.identity.Store(&identity) }

// Keep implements replication.Peers.
func (n *Network) Keep(registered map[ident.Broker]string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	links := maps.Clone(*n.links.Load())
	maps.DeleteFunc(links, func(broker ident.Broker, l *link) bool {
		// A broker that has dialled in may be newer than this one's metadata.
		_, kept := registered[broker]
		gone := !kept && !l.alive()
		if gone {
			l.cancel()
		}
		return gone
	})
	n.links.Store(&links)
	for broker, address := range registered {
		if l := n.ensureLink(broker); l != nil {
			l.learn(address, false)
		}
	}
}

// ensureLink needs mu. It returns nil for this broker, and when none can be made.
func (n *Network) ensureLink(broker ident.Broker) *link {
	links := *n.links.Load()
	if links[broker] != nil || n.listener == nil || broker == n.identity.Load().Broker || n.ctx.Err() != nil {
		return links[broker]
	}
	links = maps.Clone(links)
	links[broker] = n.startLink(broker)
	n.links.Store(&links)
	return links[broker]
}

func (n *Network) link(broker ident.Broker) *link { return (*n.links.Load())[broker] }

// Address implements replication.Peers.
func (n *Network) Address(broker ident.Broker) string {
	if l := n.link(broker); l != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		if len(l.addresses) > 0 {
			return l.addresses[0]
		}
	}
	return n.seeds[broker]
}

// Alive implements replication.Peers.
func (n *Network) Alive(broker ident.Broker) bool {
	l := n.link(broker)
	return broker == n.identity.Load().Broker || l != nil && l.alive()
}

// Tell implements replication.Peers.
func (n *Network) Tell(to ident.Broker, notice []byte) bool {
	l := n.link(to)
	return l != nil && l.send(&Message{Kind: Notice, Data: notice})
}

// Send queues a message without a payload for the broker of m.To, or drops it.
// It never blocks.
func (n *Network) Send(m *Message) {
	if l := n.link(m.To.Broker()); l != nil {
		l.send(m)
	}
}

// Source has batches for a follower.
type Source interface {
	// Next returns the message to send now, if any. It may read the disk.
	Next() (Message, bool)
}

// Schedule has Next called once, in its turn among the sources for that broker.
// It never blocks, and does nothing if the source is waiting already or the
// broker cannot be reached.
func (n *Network) Schedule(to ident.Broker, source Source) {
	if l := n.link(to); l != nil {
		l.schedule(source)
	}
}

// Close ends every connection, once what is queued has had a moment to leave.
func (n *Network) Close() {
	for _, l := range slices.Collect(maps.Values(*n.links.Load())) {
		l.drain()
	}
	n.mu.Lock()
	n.cancel()
	n.mu.Unlock()
	if n.listener != nil {
		_ = n.listener.Close()
	}
	n.running.Wait()
}
