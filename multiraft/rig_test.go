package multiraft

import (
	"context"
	"log/slog"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/millrace/millrace/core/disk/simdisk"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/replication"
	"github.com/millrace/millrace/core/settings"
	"github.com/millrace/millrace/multiraft/ledger"
	"github.com/millrace/millrace/multiraft/peer"
	"github.com/millrace/millrace/multiraft/store"
)

const (
	rigGroup ident.Group = 2
	// patience is used up only by a failing test.
	patience = 30 * time.Second
)

// filter tells whether a message arrives, and may change it.
type filter func(m *peer.Message) bool

// rig is one machine's group on brokers 1 and up, over loopback. A test orders
// events by choosing the messages that arrive.
type rig struct {
	t        *testing.T
	founders []ident.Replica
	hosts    map[ident.Broker]*Host
	groups   map[ident.Broker]*Group
	filter   atomic.Pointer[filter]
}

func on(broker ident.Broker) ident.Replica { return ident.NewReplica(broker, 1) }

// newRig returns once broker 1 leads. The brokers after the founders start empty.
func newRig(t *testing.T, founders, brokers ident.Broker) *rig {
	t.Parallel()
	r := &rig{t: t, hosts: map[ident.Broker]*Host{}, groups: map[ident.Broker]*Group{}}
	r.pass(everything)
	listeners, addresses := map[ident.Broker]net.Listener{}, map[ident.Broker]string{}
	for id := ident.Broker(1); id <= brokers; id++ {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		r.must(err)
		if listeners[id], addresses[id] = listener, listener.Addr().String(); id <= founders {
			r.founders = append(r.founders, on(id))
		}
	}
	given, err := settings.ParseBroker(nil)
	r.must(err)
	cluster, logger := ident.NewUUID(), slog.New(slog.DiscardHandler)
	for id, listener := range listeners {
		small, err := store.Open(simdisk.New(), "/raft", false, logger)
		r.must(err)
		network := peer.New(t.Context(), listener, addresses, logger)
		network.Identify(peer.Identity{Cluster: cluster, Broker: id, Member: on(id), Address: addresses[id]})
		host, err := NewHost(small, network, given, logger)
		r.must(err)
		t.Cleanup(func() {
			host.Close()
			network.Close()
			r.must(small.Close())
		})
		network.Serve(rigBroker{host, r}, rigBroker{})
		network.Keep(addresses)
		r.hosts[id] = host
	}
	for id := range r.hosts {
		r.start(id)
	}
	r.await("broker 1 to lead", func() bool {
		for _, g := range r.groups {
			g.Transfer(on(1))
		}
		return r.leads(1) && len(r.groups[1].State().InSync) == int(founders)
	})
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// start starts a broker's replica, or starts it again.
func (r *rig) start(id ident.Broker) {
	if old := r.groups[id]; old != nil {
		old.Stop()
	}
	spec := replication.Spec{Group: rigGroup, Self: on(id), Founders: r.founders, Changed: func() {}}
	r.groups[id] = r.hosts[id].StartMachine(spec, statelessMachine{}, nil).(*Group)
	r.must(r.groups[id].State().Err)
}

func everything(*peer.Message) bool { return true }

// without cuts a broker off.
func without(id ident.Broker) filter {
	return func(m *peer.Message) bool { return m.From != on(id) && m.To != on(id) }
}

func (r *rig) pass(f filter) { r.filter.Store(&f) }

func (r *rig) await(what string, condition func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			for id, g := range r.groups {
				r.t.Logf("broker %d: %+v", id, g.State())
			}
			r.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (r *rig) leads(id ident.Broker) bool { return r.groups[id].State().Leading }

// marks returns the end of a replica's log, and its commit index.
func (r *rig) marks(id ident.Broker) (written, commit ledger.Index) {
	g := r.groups[id]
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.written, g.commit
}

func (r *rig) written(id ident.Broker) ledger.Index {
	written, _ := r.marks(id)
	return written
}

// propose has broker 1 append a change of members, and returns its index.
func (r *rig) propose(operation replication.Operation, id ident.Broker) ledger.Index {
	r.t.Helper()
	before := r.written(1)
	r.await("the change to be appended", func() bool {
		if r.written(1) > before {
			return true
		}
		r.groups[1].ChangeMembers(replication.Change{Operation: operation, Replica: on(id)})
		return false
	})
	return before + 1
}

// addLearner returns once the learner has the whole log.
func (r *rig) addLearner(id ident.Broker) {
	r.t.Helper()
	r.propose(replication.AddLearner, id)
	r.await("the learner to catch up", func() bool {
		state := r.groups[1].State()
		return state.Current(on(id)) && !state.Changing && r.written(id) == r.written(1)
	})
}

type rigBroker struct {
	*Host
	rig *rig
}

func (b rigBroker) Receive(m *peer.Message, payload *peer.Payload) {
	if (*b.rig.filter.Load())(m) {
		b.Host.Receive(m, payload)
	} else {
		payload.Release()
	}
}

func (rigBroker) Admit(peer.Identity) error             { return nil }
func (rigBroker) Answer(context.Context, []byte) []byte { return nil }
func (rigBroker) Hear(ident.Broker, []byte)             {}

type statelessMachine struct{}

func (statelessMachine) Apply([]byte) []byte  { return nil }
func (statelessMachine) Snapshot() []byte     { return nil }
func (statelessMachine) Restore([]byte) error { return nil }
