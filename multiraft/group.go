package multiraft

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lni/dragonboat/v4/raftpb"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/partition"
	"github.com/millrace/millrace/core/replication"
	"github.com/millrace/millrace/core/segmentlog"
	"github.com/millrace/millrace/multiraft/ledger"
	"github.com/millrace/millrace/multiraft/peer"
	"github.com/millrace/millrace/multiraft/store"
)

// Group is the local replica of a Raft group. It holds a partition or a machine.
type Group struct {
	host      *Host
	spec      replication.Spec
	folder    string
	partition *partition.Partition
	machine   replication.Machine

	// started is closed when the engine has taken the replica or refused it, and
	// unloaded when the engine is done with it. Both are nil if it never opened.
	started, unloaded chan struct{}
	stopOnce          sync.Once
	// chores are the cleaner and the copy, which write files beside the log. One
	// begins only under mu, and before the replica has halted or from another.
	chores sync.WaitGroup
	// restless asks for every tick of the clock, not only the heartbeats.
	restless atomic.Bool

	// saving is held, outside mu, through a save or a checkpoint.
	saving sync.Mutex
	save   save
	// recorded is set once the store has the replica's state and base.
	recorded bool
	// appliedBytes counts the commands applied since the machine's last snapshot.
	appliedBytes int

	// mu is never held across I/O, so a slow disk delays no heartbeat.
	mu     sync.Mutex
	ledger *ledger.Ledger
	term   ledger.Term
	vote   ident.Replica
	leader ident.Replica
	// The ledger runs ahead of written during a save. applied is how far the
	// engine has read, and members is as of commit.
	written, commit, applied ledger.Index
	members                  replication.Membership
	snapshot                 raftpb.Snapshot
	// leading is set while Raft has this replica as its leader.
	leading   *leadership
	following following
	compacted compacted
	// published is the last status that the partition was given.
	published partition.Status
	// halted is set, for good, by a failure or by Stop. From then on the replica
	// writes and sends nothing.
	halted         bool
	err            error
	damageReported bool
}

// Partition implements replication.PartitionGroup.
func (g *Group) Partition() *partition.Partition { return g.partition }

// State implements replication.Group.
func (g *Group) State() replication.State {
	g.mu.Lock()
	defer g.mu.Unlock()
	state := replication.State{Epoch: batch.Epoch(g.term), Leader: g.leader, Members: g.members, Err: g.err}
	if g.ledger != nil {
		state.Promoting = slices.ContainsFunc(g.ledger.From(g.commit+1), func(e ledger.Entry) bool { return e.Change().Operation == replication.Promote })
	}
	if g.leading != nil {
		g.describeLeadership(&state, time.Now())
	}
	return state
}

func (g *Group) inject(messages ...raftpb.Message) { g.host.engine.inject(&g.spec, messages...) }

// send addresses a message from this replica in its term, and queues it.
func (g *Group) send(to ident.Replica, m peer.Message) {
	m.Group, m.From, m.To, m.Term = g.spec.Group, g.spec.Self, to, g.term
	g.host.network.Send(&m)
}

// flushed is the last index that would survive a power loss here.
func (g *Group) flushed() ledger.Index {
	if g.partition == nil {
		return g.written
	}
	mark, _ := g.partition.Log().Flushed()
	return min(g.written, g.ledger.Through(mark.Batches))
}

// endOffset follows the last record in the log.
func (g *Group) endOffset() batch.Offset {
	if g.partition == nil {
		return 0
	}
	return g.partition.Log().End().Offset
}

// sharedStart is the Start of this replica's messages.
func (g *Group) sharedStart() batch.Offset {
	if g.partition == nil {
		return 0
	}
	return g.partition.HiddenBefore()
}

func (g *Group) writeCaching() bool {
	return g.partition != nil && g.partition.Settings().WriteCaching()
}

func (g *Group) storedState() store.State {
	return store.State{
		Self: g.spec.Self, Generation: g.spec.Generation, Folder: g.folder,
		Term: g.term, Vote: g.vote, Commit: g.commit, Lost: errors.Is(g.err, replication.ErrLost),
	}
}

// unlockAndPublish ends a critical section that may have moved a mark, and then
// lets the partition answer its clients.
func (g *Group) unlockAndPublish() {
	status := partition.Status{Version: g.published.Version, Epoch: batch.Epoch(g.term)}
	if g.leading != nil {
		g.advance(&status, time.Now())
	}
	changed := status != g.published
	if changed {
		status.Version++
		g.published = status
	}
	g.mu.Unlock()
	if changed && g.partition != nil {
		g.partition.Observe(status)
	}
}

// Flushed implements partition.Group.
func (g *Group) Flushed() {
	g.mu.Lock()
	defer g.unlockAndPublish()
	if g.leading != nil {
		g.propose()
	} else {
		g.report(false)
	}
}

// Failed implements partition.Group.
func (g *Group) Failed(err error) {
	g.mu.Lock()
	defer g.unlockAndPublish()
	g.fail(err)
}

// Damaged implements partition.Group. A replica with others to copy from gives
// way to a new one. The only copy goes on serving what is intact.
func (g *Group) Damaged(err error) {
	g.mu.Lock()
	defer g.unlockAndPublish()
	if !g.alone() {
		g.fail(err)
	} else if !g.damageReported {
		g.damageReported = true
		g.host.logger.Error("the only copy of a partition is damaged, and reads of that batch will fail", "partition", g.folder, "error", err)
	}
}

func (g *Group) alone() bool { return len(g.members.Voters) == 1 && g.members.Votes(g.spec.Self) }

// classify marks the errors after which flushed data may be missing.
func classify(err error) error {
	if errors.Is(err, segmentlog.ErrDamaged) || errors.Is(err, segmentlog.ErrFlushFailed) {
		return fmt.Errorf("%w: %w", replication.ErrLost, err)
	}
	return err
}

// fail stops the replica, and no other.
func (g *Group) fail(err error) {
	if err = classify(err); g.err == nil || errors.Is(err, replication.ErrLost) {
		g.err = err
	}
	if !g.halted {
		g.halt()
		g.spec.Changed()
		go g.Stop()
	}
}

func (g *Group) halt() {
	if g.leading != nil {
		g.resign()
		g.greet()
	}
	g.halted, g.leader = true, 0
	g.interruptCleaner()
	g.dropCopy()
	g.restless.Store(false)
}

// Stop implements replication.Group.
func (g *Group) Stop() {
	if g.started != nil {
		g.stopOnce.Do(g.stop)
	}
}

func (g *Group) stop() {
	g.mu.Lock()
	g.halt()
	g.unlockAndPublish()
	<-g.started
	g.host.engine.stop(g.spec)
	<-g.unloaded
	g.host.set(g.spec.Group, nil)
	g.mu.Lock()
	g.release(func(*delivery) bool { return true })
	g.mu.Unlock()
	g.chores.Wait()

	g.saving.Lock()
	defer g.saving.Unlock()
	if g.partition != nil {
		if g.State().Err == nil {
			if err := g.finalCheckpoint(); err != nil {
				g.Failed(err)
			}
		}
		g.partition.Close()
	}
	g.mu.Lock()
	state := g.storedState()
	g.mu.Unlock()
	if state.Lost && g.recorded {
		var changes store.Changes
		changes.SetState(g.spec.Group, state)
		_ = g.host.store.WriteDurably(&changes) // A store that fails stops the broker.
	}
}

// EpochOfBatch implements partition.Group.
func (g *Group) EpochOfBatch(count segmentlog.Count) batch.Epoch {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.ledger.EpochOfBatch(count)
}

// EpochAt implements partition.Group.
func (g *Group) EpochAt(offset batch.Offset) batch.Epoch {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.ledger.EpochAt(offset)
}

// EndOfEpoch implements partition.Group.
func (g *Group) EndOfEpoch(epoch batch.Epoch) (batch.Epoch, batch.Offset) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.ledger.EndOfEpoch(epoch)
}
