// Package replicas runs the partition replicas that the metadata gives this
// broker: it starts, stops and deletes them, steers the groups that it leads
// towards their assignments, and has replicas that lost data replaced. It also
// takes transactions' markers and questions to the replicas that lead.
//
// It is internal to Millrace and not offered as API.
package replicas

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/millrace/millrace/core/cluster"
	"github.com/millrace/millrace/core/groups"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/partition"
	"github.com/millrace/millrace/core/replication"
	"github.com/millrace/millrace/core/settings"
	"github.com/millrace/millrace/core/transactions"
)

// Config is what a Manager works with.
type Config struct {
	DataDir  string
	Settings *settings.Broker
	Shared   *partition.Shared
	Cluster  *cluster.Cluster
	Host     replication.Host
	Logger   *slog.Logger
}

// Replica is a local replica, with the metadata that it was last given. It is
// never changed once shared.
type Replica struct {
	replication.Group
	// A replica of the internal topic has a Shard and a Coordinator. Any other has a Partition,
	// unless it could not be opened.
	Partition   *partition.Partition
	Shard       *groups.Shard
	Coordinator *transactions.Coordinator
	Self        ident.Replica
	Topic       *metadata.Topic
	Index       int32
	// Settings has the topic's settings over the broker's.
	Settings *settings.Topic
	// unopened is why the last try to open the partition failed, so that the same cause is logged once.
	unopened error
}

// Assignment is where the partition's replicas belong.
func (r *Replica) Assignment() *metadata.Partition { return &r.Topic.Partitions[r.Index] }

func (r *Replica) stop() {
	if r.Stop(); r.Shard != nil {
		r.Shard.Stop()
		r.Coordinator.Stop()
	}
}

func (r *Replica) folder() string { return r.Topic.Folder(int(r.Index)) }

// Manager is safe for concurrent use.
type Manager struct {
	Config
	// running is replaced, never changed, and applied is the version of the image
	// that it follows.
	running atomic.Pointer[map[ident.Group]*Replica]
	applied atomic.Uint64
	live    atomic.Pointer[settings.Broker]
	// stored is what has data on disk. Only the reconciler uses it.
	stored map[ident.Group]replication.Stored

	cancel context.CancelFunc
	loops  sync.WaitGroup

	mu sync.Mutex
	// changed lists the groups whose state the steward has yet to look at, and
	// retry those that the reconciler is to open again.
	changed, retry map[ident.Group]bool
	wake           chan struct{}
}

// Start brings the replicas into line with the metadata, now and as it changes.
func Start(config Config) (*Manager, error) {
	stored, err := config.Host.Stored()
	if err != nil {
		return nil, err
	}
	delete(stored, ident.MetadataGroup)
	m := &Manager{Config: config, stored: stored, changed: map[ident.Group]bool{}, retry: map[ident.Group]bool{}, wake: make(chan struct{}, 1)}
	m.running.Store(&map[ident.Group]*Replica{})
	m.live.Store(config.Settings)
	m.checkSpace()
	ctx, cancel := context.WithCancel(context.Background())
	m.cancel = cancel
	m.loops.Go(func() { m.Cluster.Exchange.Serve(ctx, m.answer) })
	m.loops.Go(func() { m.runReconciler(ctx) })
	m.loops.Go(func() { newSteward(m).run(ctx) })
	return m, nil
}

// Replica returns the local replica of a group, or nil.
func (m *Manager) Replica(group ident.Group) *Replica { return (*m.running.Load())[group] }

// LiveSettings returns the broker's settings with those from the metadata over them.
func (m *Manager) LiveSettings() *settings.Broker { return m.live.Load() }

// All lists the local replicas, in no order.
func (m *Manager) All() []*Replica { return slices.Collect(maps.Values(*m.running.Load())) }

// AwaitImage waits until the replicas are those of the present image.
func (m *Manager) AwaitImage(ctx context.Context) error {
	version := m.Cluster.Image().Version
	return m.Cluster.Changes.Await(ctx, func() bool { return m.applied.Load() >= version })
}

// AwaitStart waits until the replicas of the present image are open, and those
// that are their partitions' only ones have begun to serve or have failed.
func (m *Manager) AwaitStart(ctx context.Context) error {
	if err := m.AwaitImage(ctx); err != nil {
		return err
	}
	return m.Cluster.Changes.Await(ctx, func() bool {
		return !slices.ContainsFunc(m.All(), func(r *Replica) bool {
			state := r.State()
			return state.Err == nil && slices.Equal(state.Members.Voters, []ident.Replica{r.Self}) &&
				m.Cluster.Leaders.Of(r.Assignment().Group).Leader != m.Cluster.Self()
		})
	})
}

// HandOver passes on every leadership that another broker can take, the
// controller's too, and takes no more. It gives up when ctx ends, and tells
// whether it passed on any partition.
func (m *Manager) HandOver(ctx context.Context) bool {
	m.Cluster.Leaders.SetServing(false)
	// The others' notices must have come too, or clients would be told of no leader.
	handed := map[ident.Group]bool{}
	_ = m.Cluster.Changes.Await(ctx, func() bool {
		pending := m.Cluster.Abdicate()
		for _, r := range m.All() {
			group := r.Assignment().Group
			if m.Cluster.HandOver(r, r.Assignment().Hosts()) {
				handed[group], pending = true, true
			} else if leader := m.Cluster.Leaders.Of(group).Leader; handed[group] && (leader == ident.NoBroker || leader == m.Cluster.Self()) {
				// An heir that is stopping too will never report.
				pending = pending || slices.ContainsFunc(ident.Brokers(r.Assignment().Hosts()), m.Cluster.Leaders.Serving)
			}
		}
		return !pending
	})
	return len(handed) > 0
}

// Close stops every replica, and returns the first failure among them.
func (m *Manager) Close() (err error) {
	m.cancel()
	m.loops.Wait()
	all := m.All()
	sound := slices.DeleteFunc(slices.Clone(all), func(r *Replica) bool { return r.State().Err != nil })
	m.inParallel(all, (*Replica).stop)
	for _, r := range sound {
		if err = r.State().Err; err != nil {
			return err
		}
	}
	return nil
}

// markChanged is called by groups with their locks held.
func (m *Manager) markChanged(group ident.Group) {
	m.mu.Lock()
	m.changed[group] = true
	m.mu.Unlock()
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// takeAll empties a set that mu guards, and returns what it held.
func (m *Manager) takeAll(set *map[ident.Group]bool) map[ident.Group]bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	taken := *set
	*set = map[ident.Group]bool{}
	return taken
}
