package multiraft

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/millrace/millrace/core/partition"
	"github.com/millrace/millrace/core/replication"
	"github.com/millrace/millrace/core/segmentlog"
	"github.com/millrace/millrace/multiraft/ledger"
	"github.com/millrace/millrace/multiraft/store"
)

// StartPartition implements replication.Host.
func (h *Host) StartPartition(spec replication.Spec, config partition.Config) replication.PartitionGroup {
	g := &Group{host: h, spec: spec, folder: filepath.Base(config.Dir)}
	if err := g.openPartition(config); err != nil {
		if g.partition != nil {
			g.partition.Close()
		}
		g.partition, g.halted, g.err = nil, true, classify(err)
		return g
	}
	g.start()
	return g
}

// StartMachine implements replication.Host.
func (h *Host) StartMachine(spec replication.Spec, machine replication.Machine, initial []byte) replication.MachineGroup {
	g := &Group{host: h, spec: spec, machine: machine}
	if err := g.openMachine(initial); err != nil {
		g.halted, g.err = true, err
		return g
	}
	g.start()
	return g
}

func (g *Group) openMachine(initial []byte) error {
	stored, err := g.load(initial)
	if err != nil {
		return err
	}
	if err := errors.Join(g.settle(stored, 0), g.machine.Restore(stored.Base.State)); err != nil {
		return err
	}
	for _, entry := range stored.Entries {
		if entry.Index <= g.commit {
			g.apply(entry, nil)
		}
	}
	return nil
}

// load reads the replica's state, or makes that of a new one. Founders all start
// from the same base, so a new group needs no write and no message to form.
func (g *Group) load(initial []byte) (store.Replica, error) {
	stored, err := g.host.store.Replica(g.spec.Group)
	if err != nil {
		return stored, err
	}
	// A replica that never got a log has nothing to found a generation on.
	g.recorded = stored.State.Self != 0 && (stored.Base.Index > 0 || stored.State.Generation == g.spec.Generation)
	if !g.recorded {
		stored.State = store.State{Self: g.spec.Self, Generation: g.spec.Generation}
		if slices.Contains(g.spec.Founders, g.spec.Self) {
			first := ledger.Place{Index: 1, Term: ledger.Term(max(g.spec.Epoch, 1))}
			stored.Base = ledger.Base{Place: first, Members: replication.Membership{Voters: g.spec.Founders}, State: initial}
			stored.State.Term, stored.State.Commit = first.Term, first.Index
		}
	}
	if stored.State.Self != g.spec.Self {
		return stored, fmt.Errorf("group %d is stored for replica %s, not %s", g.spec.Group, stored.State.Self, g.spec.Self)
	}
	if stored.Checkpoint.Segments == nil {
		stored.Checkpoint = partition.EmptyCheckpoint(stored.Base.Mark, nil)
	}
	g.ledger = ledger.New(stored.Base, stored.Entries)
	g.term, g.vote, g.commit = stored.State.Term, stored.State.Vote, stored.State.Commit
	g.members = g.ledger.Members(g.commit)
	if stored.State.Lost && stored.State.Generation == g.spec.Generation && !g.alone() {
		return stored, replication.ErrLost
	}
	return stored, nil
}

func (g *Group) openPartition(config partition.Config) error {
	stored, err := g.load(nil)
	if err != nil {
		return err
	}
	g.partition, err = partition.Open(config, stored.Checkpoint, g, false)
	if stored.State.Generation < g.spec.Generation && g.spec.Salvage && errors.Is(err, segmentlog.ErrDamaged) {
		if stored.Checkpoint, err = g.salvage(config, stored.Checkpoint); err == nil {
			g.partition, err = partition.Open(config, stored.Checkpoint, g, true)
		}
	}
	if err != nil {
		return err
	}
	g.adopt(stored.Checkpoint)
	return g.settle(stored, g.partition.Log().End().Batches)
}

// salvage stores the checkpoint from which Open keeps whatever is intact from the
// start, as the operator has chosen.
func (g *Group) salvage(config partition.Config, damaged partition.Checkpoint) (partition.Checkpoint, error) {
	base := g.ledger.Base().Mark
	next := partition.EmptyCheckpoint(base, nil)
	kept, err := segmentlog.SalvageCompacted(config.Shared.Files, config.Dir, damaged.Segments, g.ledger.LeastBatchesAt)
	if err != nil {
		return next, err
	}
	if end := kept.End().Offset; end > base.Offset {
		next.Segments, next.Cleaning = kept, damaged.Cleaning.Below(end, 0)
	}
	var changes store.Changes
	changes.SetCheckpoint(g.spec.Group, next)
	return next, g.host.store.WriteDurably(&changes)
}

// settle fits the ledger to the batches that were recovered. What it drops must
// be gone from the store before the log can grow over those indexes again.
func (g *Group) settle(stored store.Replica, recovered segmentlog.Count) error {
	g.ledger.Recover(recovered)
	g.written = g.ledger.Last()
	g.commit = max(min(g.commit, g.written), stored.Base.Index)
	var changes store.Changes
	if stored.State.Generation < g.spec.Generation {
		g.ledger.Refound(replication.Membership{Voters: g.spec.Founders})
		g.term, g.vote = max(g.term+1, ledger.Term(g.spec.Epoch)), 0
		changes.SetBase(g.spec.Group, g.ledger.Base(), false)
		for _, entry := range g.ledger.From(0) {
			changes.AddEntry(g.spec.Group, entry)
		}
	}
	if g.ledger.Held() < len(stored.Entries) {
		changes.RemoveEntriesAfter(g.spec.Group, g.written)
	}
	if g.recorded && g.storedState() != stored.State {
		changes.SetState(g.spec.Group, g.storedState())
	}
	g.applied, g.members = g.commit, g.ledger.Members(g.commit)
	if g.commit > 0 {
		g.snapshot = g.host.workers.snapshotAt(g.spec.Group, g.commit, g.ledger.Term(g.commit), g.members)
	}
	return g.host.store.WriteDurably(&changes)
}

func (g *Group) start() {
	g.started, g.unloaded = make(chan struct{}), make(chan struct{})
	voter := g.members.Votes(g.spec.Self)
	g.host.set(g.spec.Group, g)
	go func() {
		defer close(g.started)
		err := g.host.engine.start(g.spec, voter, g.unloaded)
		g.mu.Lock()
		defer g.mu.Unlock()
		if err != nil {
			close(g.unloaded)
			g.fail(err)
		} else if !g.halted {
			g.begin(time.Now())
		}
	}()
}
