// Package multiraft runs a broker's Raft groups on dragonboat, with the segment
// logs as their Raft logs.
//
// dragonboat decides: elections, log matching, commitment and membership. It
// never sees a batch or a command. Its entries are empty slots, which the log
// store fills as it saves them, and its messages are taken from it there, in
// order with the writes that they depend on. Sending the log to followers, the
// flush gate and the clock are this package's.
//
// It is internal to Millrace and not offered as API.
package multiraft

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/replication"
	"github.com/millrace/millrace/core/settings"
	"github.com/millrace/millrace/multiraft/peer"
	"github.com/millrace/millrace/multiraft/store"
)

// Host implements replication.Host and peer.Replicas.
type Host struct {
	logger   *slog.Logger
	settings *settings.Broker
	store    *store.Store
	network  *peer.Network
	engine   *engine
	// catchUp limits the bytes of old log sent to replicas that are being built.
	catchUp *rate.Limiter

	workers workers

	cancel  context.CancelFunc
	running sync.WaitGroup

	mu     sync.RWMutex
	groups map[ident.Group]*Group
	// listed is groups as a slice that is never changed, or nil when out of date.
	listed []*Group
}

// NewHost starts the Raft engine, with no groups. Close it before the store.
func NewHost(small *store.Store, network *peer.Network, given *settings.Broker, logger *slog.Logger) (*Host, error) {
	h := &Host{
		logger: logger, settings: given, store: small, network: network, groups: map[ident.Group]*Group{},
		catchUp: rate.NewLimiter(rate.Limit(given.CatchUpBytesPerSecond), catchUpBurst),
	}
	h.workers.count = workerCount()
	var err error
	if h.engine, err = startEngine(h); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	h.cancel = cancel
	h.running.Go(func() { h.runClock(ctx) })
	h.running.Go(func() { h.runUpkeep(ctx) })
	h.running.Go(func() { h.runVerifier(ctx) })
	h.startCleaners(ctx)
	return h, nil
}

// Close stops every group that still runs, and the engine.
func (h *Host) Close() {
	h.cancel()
	h.running.Wait()
	var stopping sync.WaitGroup
	for _, g := range h.all() {
		stopping.Go(g.Stop)
	}
	stopping.Wait()
	h.engine.close()
}

// SetCatchUpRate implements replication.Host.
func (h *Host) SetCatchUpRate(bytesPerSecond int64) { h.catchUp.SetLimit(rate.Limit(bytesPerSecond)) }

// Stored implements replication.Host.
func (h *Host) Stored() (map[ident.Group]replication.Stored, error) {
	states, err := h.store.States()
	stored := make(map[ident.Group]replication.Stored, len(states))
	for group, state := range states {
		stored[group] = replication.Stored{Self: state.Self, Folder: state.Folder}
	}
	return stored, err
}

// Forget implements replication.Host.
func (h *Host) Forget(groups ...ident.Group) error {
	var changes store.Changes
	for _, group := range groups {
		changes.RemoveReplica(group)
	}
	return h.store.WriteDurably(&changes)
}

// Receive implements peer.Replicas.
func (h *Host) Receive(m *peer.Message, payload *peer.Payload) {
	if g := h.group(m.Group); g != nil && g.spec.Self == m.To {
		g.receive(m, payload)
	} else {
		payload.Release()
	}
}

// Connected implements peer.Replicas.
func (h *Host) Connected(broker ident.Broker) {
	for _, g := range h.all() {
		g.connected(broker)
	}
}

// Disconnected implements peer.Replicas.
func (h *Host) Disconnected(broker ident.Broker) {
	for _, g := range h.all() {
		g.disconnected(broker, time.Now())
	}
}

func (h *Host) group(id ident.Group) *Group {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.groups[id]
}

// set adds a group, or with nil removes it.
func (h *Host) set(id ident.Group, g *Group) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.groups[id], h.listed = g, nil; g == nil {
		delete(h.groups, id)
	}
}

func (h *Host) all() []*Group {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.listed == nil {
		for _, g := range h.groups {
			h.listed = append(h.listed, g)
		}
	}
	return h.listed
}

// pause waits, and tells whether ctx is still going.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
