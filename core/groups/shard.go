// Package groups coordinates consumer groups. They are shared out among a fixed
// number of Raft groups, and the leader of each is their coordinator.
//
// A group follows one of two protocols, each a state machine in its own package,
// and runs in the coordinator's memory. Assignments and offsets are commands in
// the Raft group, and a client hears of either only once it is durable.
//
// It is internal to Millrace and not offered as API.
package groups

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/fnv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/groups/classic"
	"github.com/millrace/millrace/core/groups/consumer"
	"github.com/millrace/millrace/core/groups/records"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/refusal"
	"github.com/millrace/millrace/core/replication"
	"github.com/millrace/millrace/core/settings"
)

const (
	// tickInterval is the precision of sessions and rebalance timeouts.
	tickInterval = 50 * time.Millisecond
	// matchTime is the part of a tick in which groups may start to match their patterns.
	matchTime = 10 * time.Millisecond
	// maxGroups bounds one shard.
	maxGroups = 50_000
)

// ShardOf returns which of so many shards a group belongs to. It is part of the data format.
func ShardOf(group string, shards int) int32 {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(group))
	return int32(hash.Sum32() % uint32(shards))
}

// Shard is the local replica of one share of the groups, and their coordinator
// while it leads. It is safe for concurrent use.
type Shard struct {
	// Store is the Raft group's machine.
	Store    records.Store
	settings *settings.Broker
	image    func() *metadata.Image
	raft     replication.MachineGroup
	stop     context.CancelFunc
	stopped  chan struct{}
	// patterned is set if a group had a pattern at the last tick.
	patterned atomic.Bool

	// mu is held from checking a request to submitting its command, so the log
	// has commands in the order in which they were found valid.
	mu sync.Mutex
	// groups is nil unless this replica leads, in epoch. active is those that can time out.
	groups, active map[string]group
	epoch          batch.Epoch
	swept          time.Time
	joined         joined
	// catalog is the topics of catalogued.
	catalog    *consumer.Catalog
	catalogued *metadata.Image
}

// group is a *classic.Group or a *consumers.
type group interface {
	Leave(leaving []classic.Identity, now time.Time) []error
	Tick(now time.Time)
	Idle() bool
}

// NewShard returns a shard whose Store can be restored. Start comes next.
func NewShard(given *settings.Broker, image func() *metadata.Image) *Shard {
	return &Shard{settings: given, image: image}
}

// Start coordinates whenever the Raft group's replica leads, until Stop.
func (s *Shard) Start(raft replication.MachineGroup) {
	ctx, stop := context.WithCancel(context.Background())
	s.raft, s.stop, s.stopped = raft, stop, make(chan struct{})
	go func() {
		defer close(s.stopped)
		ticker := time.NewTicker(tickInterval)
		defer ticker.Stop()
		for ctx.Err() == nil {
			select {
			case <-ticker.C:
			case <-ctx.Done():
			}
			_ = s.coordinate(s.tick)
		}
	}()
}

// Stop follows the stopping of the Raft group's replica.
func (s *Shard) Stop() {
	s.stop()
	<-s.stopped
}

// coordinate runs f under mu, if this replica is the coordinator.
func (s *Shard) coordinate(f func(now time.Time) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	epoch, leading := s.raft.Leads()
	now := time.Now()
	if s.groups != nil && (!leading || epoch != s.epoch) {
		for _, g := range s.active {
			if g, is := g.(*classic.Group); is {
				g.Abandon(kerr.NotCoordinator)
			}
		}
		s.groups, s.active = nil, nil
	}
	if !leading {
		return kerr.NotCoordinator
	}
	if s.groups == nil {
		s.groups, s.active, s.epoch, s.swept = map[string]group{}, map[string]group{}, epoch, now
		s.Store.Read(func(stored map[string]*records.Group) {
			for id, g := range stored {
				if g.Roster != nil {
					s.install(id, &consumers{Group: consumer.Restore(g.Roster, s.environment(id), now)})
				} else {
					s.install(id, s.restore(id, g.Generation, now))
				}
			}
		})
		s.countJoined(now)
	}
	return f(now)
}

// restore returns a classic group, for the caller to install.
func (s *Shard) restore(id string, generation records.Generation, now time.Time) *classic.Group {
	var g *classic.Group
	g = classic.Restore(generation, classic.Environment{
		InitialDelay: s.settings.InitialRebalanceDelay, MaxSize: s.settings.MaxGroupSize, NewID: newID,
		Store: func(generation records.Generation, done func(error, time.Time)) {
			conclude := func(err error) {
				go func() {
					s.mu.Lock()
					defer s.mu.Unlock()
					if s.groups[id] != g {
						err = kerr.NotCoordinator
					}
					done(err, time.Now())
				}()
			}
			if s.Store.FitsGeneration(id, &generation) {
				s.submit(records.Command{Group: id, Generation: &generation}, conclude)
			} else {
				conclude(kerr.GroupMaxSizeReached)
			}
		},
	}, now)
	return g
}

func (s *Shard) install(id string, g group) { s.groups[id], s.active[id] = g, g }

// newID looks like the UUID that ends Kafka's member ids.
func newID() string {
	var id [16]byte
	_, _ = rand.Read(id[:])
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

// checkRoom refuses to install a group that would be one too many.
func (s *Shard) checkRoom(id string) error {
	if s.groups[id] == nil && len(s.groups) >= maxGroups {
		return refusal.New(kerr.PolicyViolation, "this coordinator already has the most groups that it can, %d", maxGroups)
	}
	return nil
}

func (s *Shard) forget(id string) {
	delete(s.groups, id)
	delete(s.active, id)
}

func (s *Shard) tick(now time.Time) error {
	patterned := false
	for id, g := range s.active {
		if g.Tick(now); g.Idle() {
			delete(s.active, id)
		}
		if g, is := g.(*consumers); is {
			// The order of a map gives each group its turn.
			if patterned = patterned || g.HasPatterns(); g.HasPatterns() && time.Since(now) < matchTime {
				g.Match()
			}
			s.save(id, g, now, nil)
		}
	}
	s.patterned.Store(patterned)
	if now.Sub(s.swept) >= s.settings.OffsetsCheckInterval {
		s.swept = now
		s.expire(now)
		s.forgetEnds(now)
	}
	return nil
}

// submit needs mu. done may be called at once, or from the Raft engine, and
// must not block. Commands that arrive together share a flush.
func (s *Shard) submit(command records.Command, done func(error)) {
	s.raft.Submit(s.epoch, command.Encode(), func(result []byte, err error) { done(cmp.Or(forClient(err), records.Refusal(result))) })
}

// forClient turns the failure of a command into an error that sends a client to look for its coordinator.
func forClient(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, replication.ErrNotLeader) || errors.Is(err, replication.ErrLeaderChanged):
		return kerr.NotCoordinator
	}
	return kerr.CoordinatorNotAvailable
}

// Leads tells whether this replica is the coordinator, and in which epoch.
func (s *Shard) Leads() (batch.Epoch, bool) { return s.raft.Leads() }

// SubmitGuest is replication.MachineGroup's Submit for the Store's Guest, with Kafka's errors.
func (s *Shard) SubmitGuest(epoch batch.Epoch, command []byte, done func(result []byte, err error)) {
	s.raft.Submit(epoch, records.ForGuest(command), func(result []byte, err error) { done(result, forClient(err)) })
}

// startChange has decide check a request and make its command. It calls done as submit does.
func (s *Shard) startChange(done func(error), decide func(now time.Time) (records.Command, error)) {
	err := s.coordinate(func(now time.Time) error {
		command, err := decide(now)
		if err == nil {
			s.submit(command, done)
		}
		return err
	})
	if err != nil {
		done(err)
	}
}

// change is startChange, and waits until the command is durable.
func (s *Shard) change(ctx context.Context, decide func(now time.Time) (records.Command, error)) error {
	done := make(chan error, 1)
	s.startChange(func(err error) { done <- err }, decide)
	outcome, err := await(ctx, done)
	return cmp.Or(outcome, err)
}

// await gives up when ctx ends, with an error that sends the client to look for
// its coordinator again.
func await[T any](ctx context.Context, done <-chan T) (result T, err error) {
	select {
	case result = <-done:
		return result, nil
	case <-ctx.Done():
		return result, kerr.CoordinatorNotAvailable
	}
}
