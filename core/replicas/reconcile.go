package replicas

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/core/groups"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/partition"
	"github.com/millrace/millrace/core/replication"
	"github.com/millrace/millrace/core/settings"
	"github.com/millrace/millrace/core/transactions"
)

// retryInterval paces attempts that a disk error stopped.
const retryInterval = 2 * time.Second

func (m *Manager) inParallel(replicas []*Replica, do func(*Replica)) {
	var work errgroup.Group
	work.SetLimit(m.Settings.RecoveryThreads)
	for _, r := range replicas {
		work.Go(func() error {
			do(r)
			return nil
		})
	}
	_ = work.Wait()
}

func (m *Manager) runReconciler(ctx context.Context) {
	var done *metadata.Image
	var again time.Time
	_ = m.Cluster.Changes.Await(ctx, func() bool {
		image, retry := m.Cluster.Image(), m.takeAll(&m.retry)
		if m.Cluster.Registered(image) && (image != done || len(retry) > 0 || !again.IsZero() && time.Now().After(again)) {
			done, again = image, time.Time{}
			if err := m.reconcile(image, retry); err != nil {
				m.Logger.Error("cannot delete a replica's data", "error", err)
				again = time.Now().Add(retryInterval)
			}
			m.applied.Store(image.Version)
			m.Cluster.Changes.Fire()
		}
		return false
	})
}

// wanted returns this broker's replicas in an image, without their groups.
func (m *Manager) wanted(image *metadata.Image) map[ident.Group]*Replica {
	wanted, exists := map[ident.Group]*Replica{}, map[ident.Group]bool{}
	for _, topic := range image.Topics {
		var resolved *settings.Topic
		for i := range topic.Partitions {
			p := &topic.Partitions[i]
			exists[p.Group] = true
			if self := ident.On(p.Hosts(), m.Cluster.Self()); self != 0 {
				if resolved == nil {
					resolved = m.topicSettings(topic)
				}
				own := resolved
				if own.MinInSyncReplicas > len(p.Replicas) {
					own = new(*resolved)
					own.MinInSyncReplicas = len(p.Replicas)
				}
				wanted[p.Group] = &Replica{Self: self, Topic: topic, Index: int32(i), Settings: own}
			}
		}
	}
	m.Cluster.Leaders.Forget(image.LastGroup, func(group ident.Group) bool { return exists[group] })
	return wanted
}

// topicSettings passes over any setting that this broker does not know, which a
// newer one may have stored.
func (m *Manager) topicSettings(topic *metadata.Topic) *settings.Topic {
	own := maps.Clone(topic.Settings)
	maps.DeleteFunc(own, func(name, value string) bool {
		_, err := m.LiveSettings().Topic(map[string]string{name: value})
		return err != nil
	})
	resolved, _ := m.LiveSettings().Topic(own)
	return resolved
}

// reconcile deletes before it starts, because a topic that is created again has
// the folders of the one before.
func (m *Manager) reconcile(image *metadata.Image, retry map[ident.Group]bool) error {
	live := m.Settings.Live(image.Settings[ident.NoBroker], image.Settings[m.Cluster.Self()])
	m.live.Store(live)
	m.Host.SetCatchUpRate(live.CatchUpBytesPerSecond)
	wanted, kept := m.wanted(image), map[ident.Group]*Replica{}
	var stopping []*Replica
	for group, old := range *m.running.Load() {
		r := wanted[group]
		if r == nil || r.Self != old.Self || r.Assignment().Generation != old.Assignment().Generation || retry[group] {
			if r != nil && old.Partition == nil && old.Shard == nil {
				r.unopened = old.State().Err
			}
			stopping = append(stopping, old)
			continue
		}
		if r.Group, r.Partition, r.Shard, r.Coordinator, kept[group] = old.Group, old.Partition, old.Shard, old.Coordinator, r; r.Partition == nil {
			continue
		}
		if r.Partition.HideBefore(r.Assignment().Start); *r.Settings != *old.Settings {
			r.Partition.Configure(r.Settings)
		}
	}
	m.publish(kept)
	m.inParallel(stopping, (*Replica).stop)
	err := m.deleteUnwanted(wanted)

	occupied := map[string]ident.Group{}
	for group, stored := range m.stored {
		occupied[stored.Folder] = group
	}
	var starting []*Replica
	for group, r := range wanted {
		owner, taken := occupied[r.folder()]
		if stored, has := m.stored[group]; kept[group] == nil && (!taken || owner == group) && (!has || stored.Self == r.Self) {
			m.stored[group], starting = replication.Stored{Self: r.Self, Folder: r.folder()}, append(starting, r)
		}
	}
	// Every broker starts in the same order, so that the replicas of a group meet early.
	slices.SortFunc(starting, func(a, b *Replica) int { return int(a.Assignment().Group) - int(b.Assignment().Group) })
	m.inParallel(starting, m.start)
	all := maps.Clone(kept)
	for _, r := range starting {
		all[r.Assignment().Group] = r
	}
	m.publish(all)
	return err
}

// publish replaces the running replicas, and has the steward look at those that differ.
func (m *Manager) publish(running map[ident.Group]*Replica) {
	before := *m.running.Swap(&running)
	for group, old := range before {
		if r := running[group]; r == nil || r.Assignment().Revision != old.Assignment().Revision {
			m.markChanged(group)
		}
	}
	for group := range running {
		if before[group] == nil {
			m.markChanged(group)
		}
	}
}

func (m *Manager) start(r *Replica) {
	p := r.Assignment()
	group := p.Group
	spec := replication.Spec{Group: group, Self: r.Self, Founders: p.Founders, Generation: p.Generation, Salvage: p.Salvage, Epoch: p.Epoch, Changed: func() { m.markChanged(group) }}
	if r.Topic.Internal() {
		r.Shard = groups.NewShard(m.Settings, m.Cluster.Image)
		r.Coordinator = transactions.NewCoordinator(&m.Settings.Transactions, m)
		r.Shard.Store.Guest = &r.Coordinator.Table
		raft := m.Host.StartMachine(spec, &r.Shard.Store, nil)
		r.Shard.Start(raft)
		r.Coordinator.Start(r.Shard)
		r.Group = raft
		return
	}
	raft := m.Host.StartPartition(spec, partition.Config{Shared: m.Shared, Dir: filepath.Join(m.DataDir, r.folder()), Settings: r.Settings, Logger: m.Logger})
	if r.Group, r.Partition = raft, raft.Partition(); r.Partition != nil {
		r.Partition.HideBefore(p.Start)
	}
}

// deleteUnwanted removes the folders durably before it forgets whose they were,
// so that a crash leaves no folder without an owner.
func (m *Manager) deleteUnwanted(wanted map[ident.Group]*Replica) error {
	var gone []ident.Group
	for group, stored := range m.stored {
		if r := wanted[group]; r == nil || r.Self != stored.Self {
			if gone = append(gone, group); stored.Folder == "" {
				continue
			}
			if err := m.Shared.Files.RemoveAll(filepath.Join(m.DataDir, stored.Folder)); err != nil {
				return err
			}
		}
	}
	if len(gone) == 0 {
		return nil
	}
	if err := m.Shared.Files.SyncDir(m.DataDir); err != nil {
		return err
	}
	if err := m.Host.Forget(gone...); err != nil {
		return err
	}
	for _, group := range gone {
		delete(m.stored, group)
	}
	return nil
}
