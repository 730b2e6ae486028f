// Package network carries every connection of a fault run, between brokers and
// from clients, so that it can hold or end any of them.
//
// A cut holds bytes and delivers them when it heals, as TCP does. It never
// drops some bytes of a connection and delivers later ones.
//
// It is internal to Millrace and not offered as API.
package network

import (
	"fmt"
	"net"
	"slices"
	"sync"

	"github.com/millrace/millrace/experiments/faults/history"
)

// Node is a broker's id, or one of the two parties that only dial.
type Node = history.Broker

const (
	// Clients are the workload.
	Clients Node = -1
	// Operator is the harness, which no fault cuts off.
	Operator Node = -2
)

// Life numbers a broker's starts, so that one that has crashed stays cut off
// when its successor runs.
type Life uint32

// ClientAddress is what a broker advertises. Only a Network resolves it.
func ClientAddress(broker Node) string { return fmt.Sprintf("broker%d.invalid:9092", broker) }

// PeerAddress is a broker's address in the list of voters. Only a Network resolves it.
func PeerAddress(broker Node) string { return fmt.Sprintf("broker%d.invalid:9093", broker) }

// Listeners are the loopback addresses that a broker has bound.
type Listeners struct{ Client, Peer string }

// Cut holds the bytes of the connections that one node opens to another.
type Cut struct {
	Dialer, Acceptor Node
	// RepliesOnly lets the dialer's bytes through.
	RepliesOnly bool
}

// host is a broker as the network sees it.
type host struct {
	life Life
	// listeners is zero while nothing listens.
	listeners Listeners
	// dark is set while the machine has no power, and so neither answers nor refuses.
	dark bool
}

type port struct {
	broker Node
	peer   bool
}

// Network is safe for concurrent use.
type Network struct {
	entrance net.Listener
	running  sync.WaitGroup

	mu sync.Mutex
	// changed wakes the connections that are held.
	changed     *sync.Cond
	closed      bool
	hosts       map[Node]host
	ports       map[string]port
	cuts        []Cut
	connections map[*connection]bool
}

// New returns a network with no brokers.
func New() (*Network, error) {
	entrance, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	n := &Network{entrance: entrance, hosts: map[Node]host{}, ports: map[string]port{}, connections: map[*connection]bool{}}
	n.changed = sync.NewCond(&n.mu)
	n.running.Go(n.accept)
	return n, nil
}

func (n *Network) change(apply func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	apply()
	n.changed.Broadcast()
}

// Boot lets a broker's next life dial, and returns the pass that it needs for that.
func (n *Network) Boot(broker Node) (pass Pass) {
	n.change(func() {
		n.end(touching(broker))
		pass = Pass{Entrance: n.entrance.Addr().String(), Broker: broker, Life: n.hosts[broker].life + 1}
		n.hosts[broker] = host{life: pass.Life}
		n.ports[ClientAddress(broker)], n.ports[PeerAddress(broker)] = port{broker, false}, port{broker, true}
	})
	return pass
}

// Attach sends a broker's connections to the addresses that it has bound.
func (n *Network) Attach(broker Node, listeners Listeners) {
	n.change(func() {
		n.hosts[broker] = host{life: n.hosts[broker].life, listeners: listeners}
		// A broker that is not among the voters gives its peers its real address.
		n.ports[listeners.Peer] = port{broker, true}
	})
}

// Kill ends a broker's connections and refuses new ones, as the death of a
// process does. Nothing that the broker writes after the return is delivered.
func (n *Network) Kill(broker Node) {
	n.change(func() {
		n.hosts[broker] = host{life: n.hosts[broker].life + 1}
		n.end(touching(broker))
	})
}

// Darken silences brokers at one instant, as a loss of power does. Their
// connections hang until Boot. Nothing that they write after the return is delivered.
func (n *Network) Darken(brokers ...Node) {
	n.change(func() {
		for _, broker := range brokers {
			n.hosts[broker] = host{life: n.hosts[broker].life + 1, dark: true}
		}
	})
}

// Cut applies cuts until heal is called. They may overlap with others.
func (n *Network) Cut(cuts ...Cut) (heal func()) {
	n.change(func() { n.cuts = append(n.cuts, cuts...) })
	return func() {
		n.change(func() {
			for _, cut := range cuts {
				i := slices.Index(n.cuts, cut)
				n.cuts = slices.Delete(n.cuts, i, i+1)
			}
		})
	}
}

// Reset ends the connections that one node has opened to another, and drops
// whatever they hold.
func (n *Network) Reset(dialer, acceptor Node) {
	n.change(func() { n.end(func(c *connection) bool { return c.dialer == dialer && c.acceptor.broker == acceptor }) })
}

// Close ends every connection.
func (n *Network) Close() {
	_ = n.entrance.Close()
	n.change(func() {
		n.closed = true
		n.end(func(*connection) bool { return true })
	})
	n.running.Wait()
}

func touching(broker Node) func(*connection) bool {
	return func(c *connection) bool { return c.dialer == broker || c.acceptor.broker == broker }
}
