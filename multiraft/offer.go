package multiraft

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/lni/dragonboat/v4/raftpb"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/partition"
	"github.com/millrace/millrace/core/producer"
	"github.com/millrace/millrace/core/segmentlog"
	"github.com/millrace/millrace/multiraft/ledger"
	"github.com/millrace/millrace/multiraft/peer"
	"github.com/millrace/millrace/multiraft/store"
)

// offer is where a follower starts whose log ends below the leader's floor. It
// then gets the rest as ordinary appends. To Raft an offer is a snapshot at the
// floor, which is the base unless the log has been compacted.
type offer struct {
	Base      ledger.Base    `json:"base"`
	Producers producer.Table `json:"producers,omitempty"`
	Copy      *copied        `json:"copy,omitempty"`
}

// copied describes the log from the base to the floor, which the follower has
// been sent beforehand.
type copied struct {
	Number uint64          `json:"number"`
	End    segmentlog.Mark `json:"end"`
	// Entries keep the epochs of those records.
	Entries []ledger.Entry `json:"entries"`
	Purged  batch.Offset   `json:"purged"`
}

// mark is where the offered log ends.
func (o *offer) mark() segmentlog.Mark {
	if o.Copy != nil {
		return o.Copy.End
	}
	return o.Base.Mark
}

// ledger returns that of the offered log, which ends at an index.
func (o *offer) ledger(last ledger.Index) *ledger.Ledger {
	var entries []ledger.Entry
	if o.Copy != nil {
		entries = o.Copy.Entries
	}
	offered := ledger.New(o.Base, entries)
	offered.Truncate(last)
	return offered
}

// floor is the last entry that cannot be sent as such, because retention or
// compaction has been at it. It is committed.
func (g *Group) floor() ledger.Index { return max(g.ledger.Base().Index, g.compacted.index) }

// setBack stops the appends to a follower that is below the floor.
func (f *follower) setBack() {
	// Only the first offer is throttled, or retention could outrun the copy for ever.
	if f.throttledTo == 0 && f.group.partition != nil {
		f.throttledTo = f.group.written
	}
	f.offered, f.agreed, f.probing, f.inFlight, f.copy.answered = time.Now(), 0, true, f.inFlight[:0], false
	f.round++
}

func (f *follower) nextOffer(sent *copied) peer.Message {
	g := f.group
	start := offer{Base: g.ledger.Base(), Copy: sent}
	if g.partition != nil {
		start.Producers = g.partition.ProducersBefore(start.mark().Offset)
	}
	f.setBack()
	m := f.appendAfter(g.floor())
	m.Kind = peer.Install
	m.Data, _ = json.Marshal(start)
	return m
}

// install replaces the log with the one that the leader offered.
func (g *Group) install(snapshot raftpb.Snapshot) {
	index, term := ledger.Index(snapshot.Index), ledger.Term(snapshot.Term)
	g.mu.Lock()
	start, arrived := offer{Base: ledger.Base{Place: ledger.Place{Index: index, Term: term}}}, (*partition.Copy)(nil)
	if i := slices.IndexFunc(g.following.inbox, func(d *delivery) bool { return d.offer != nil && d.last == index }); i < 0 {
		g.fail(fmt.Errorf("a snapshot at index %d was accepted without its content", index))
	} else if start = *g.following.inbox[i].offer; start.Copy != nil {
		arrived = g.following.inbox[i].copy.Copy
	}
	g.interruptCleaner()
	g.dropCopy()
	state, halted := g.storedState(), g.halted
	g.written, state.Commit = min(g.written, g.commit), index
	g.mu.Unlock()

	offered := start.ledger(index)
	var changes store.Changes
	changes.RemoveReplica(g.spec.Group)
	commit := func() error {
		changes.SetState(g.spec.Group, state)
		changes.SetBase(g.spec.Group, offered.Base(), false)
		for _, entry := range offered.From(0) {
			changes.AddEntry(g.spec.Group, entry)
		}
		return g.host.store.WriteDurably(&changes)
	}
	var installed partition.Checkpoint
	var err error
	switch {
	case halted:
	case g.partition != nil:
		taken := partition.Offer{Mark: start.mark(), Producers: start.Producers, Copy: arrived}
		if start.Copy != nil {
			taken.Purged = start.Copy.Purged
		}
		err = g.partition.Install(taken, func(next partition.Checkpoint) error {
			// This replica's retention may be ahead of the leader's.
			if first := next.Segments.Start(); first.Batches > offered.Base().Mark.Batches {
				offered.Trim(offered.Through(first.Batches), first.Offset, nil)
			}
			installed = next
			changes.SetCheckpoint(g.spec.Group, next)
			return commit()
		})
	default:
		if err = commit(); err == nil {
			err = g.machine.Restore(start.Base.State)
		}
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	g.ledger, g.snapshot = offered, snapshot
	// Otherwise the ledger no longer describes the store, and nothing more is written to it.
	if g.recorded = err == nil && !halted; err != nil {
		g.fail(err)
	} else if !halted {
		g.written, g.commit, g.members = index, index, offered.Members(index)
		if g.partition != nil {
			g.adopt(installed)
		}
		g.spec.Changed()
	}
}
