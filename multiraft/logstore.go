package multiraft

import (
	"errors"
	"math"
	"time"

	"github.com/lni/dragonboat/v4/config"
	"github.com/lni/dragonboat/v4/raftio"
	"github.com/lni/dragonboat/v4/raftpb"

	"github.com/millrace/millrace/multiraft/ledger"
	"github.com/millrace/millrace/multiraft/store"
)

// maxSlots bounds the entries in one proposal, message or read.
const maxSlots = 1024

// logStore is dragonboat's view of the groups' logs. It returns no errors of
// its own, since dragonboat panics on them: a replica whose disk fails stops.
type logStore struct{ host *Host }

func (s logStore) Create(config.NodeHostConfig, config.LogDBCallback, []string, []string) (raftio.ILogDB, error) {
	return s, nil
}

func (s logStore) group(shard uint64) *Group { return s.host.group(s.host.workers.group(shard)) }

// SaveRaftState writes and returns: batches are flushed beside it. Terms, votes
// and all other entries are durable first, with one sync for all the groups.
func (s logStore) SaveRaftState(updates []raftpb.Update, _ uint64) error {
	if len(updates) == 0 {
		return nil
	}
	began := s.host.workers.saving(s.host.workers.group(updates[0].ShardID))
	began.Store(new(time.Now()))
	defer began.Store(nil)
	var changes store.Changes
	for i := range updates {
		s.group(updates[i].ShardID).stage(&updates[i], &changes)
	}
	err := s.host.store.WriteDurably(&changes)
	for i := range updates {
		s.group(updates[i].ShardID).finish(&updates[i], err)
		updates[i].Messages = nil
	}
	return nil
}

// IterateEntries answers from the ledger, and never reads the disk.
func (s logStore) IterateEntries(entries []raftpb.Entry, size, shard, _, low, high, maxSize uint64) ([]raftpb.Entry, uint64, error) {
	if high-low > maxSlots && maxSize < math.MaxUint64 {
		// dragonboat takes a short answer only if it is over the size.
		high, size = low+maxSlots, maxSize+1
	}
	g := s.group(shard)
	g.mu.Lock()
	defer g.mu.Unlock()
	first := ledger.Index(low)
	return slots(entries, first, ledger.Index(high-1), g.ledger.Term(first-1), g.ledger.From(first)), size, nil
}

// GetSnapshot gives a replica's stored commit index as its snapshot, so that a
// restart replays nothing that was committed.
func (s logStore) GetSnapshot(shard, _ uint64) (raftpb.Snapshot, error) {
	g := s.group(shard)
	if g == nil {
		return raftpb.Snapshot{}, nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.snapshot, nil
}

func (s logStore) ReadRaftState(shard, _, snapshotIndex uint64) (raftio.RaftState, error) {
	g := s.group(shard)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.term == 0 {
		return raftio.RaftState{}, raftio.ErrNoSavedLog
	}
	return raftio.RaftState{
		State:      raftpb.State{Term: uint64(g.term), Vote: uint64(g.vote), Commit: uint64(g.commit)},
		FirstIndex: snapshotIndex + 1, EntryCount: uint64(g.ledger.Last()) - snapshotIndex,
	}, nil
}

func (logStore) GetBootstrapInfo(uint64, uint64) (raftpb.Bootstrap, error) {
	return raftpb.Bootstrap{Join: true, Type: raftpb.OnDiskStateMachine}, nil
}

func (logStore) Name() string         { return "millrace" }
func (logStore) BinaryFormat() uint32 { return raftio.PlainLogDBBinVersion }
func (logStore) Close() error         { return nil }

// RemoveEntriesTo removes nothing: retention decides how long the log is kept.
func (logStore) RemoveEntriesTo(uint64, uint64, uint64) error { return nil }

func (logStore) CompactEntriesTo(uint64, uint64, uint64) (<-chan struct{}, error) {
	done := make(chan struct{})
	close(done)
	return done, nil
}

// The rest serves parts of dragonboat's API that the broker does not call.

func (logStore) ListNodeInfo() ([]raftio.NodeInfo, error) { return nil, errors.ErrUnsupported }
func (logStore) SaveBootstrapInfo(uint64, uint64, raftpb.Bootstrap) error {
	return errors.ErrUnsupported
}
func (logStore) SaveSnapshots([]raftpb.Update) error          { return errors.ErrUnsupported }
func (logStore) RemoveNodeData(uint64, uint64) error          { return errors.ErrUnsupported }
func (logStore) ImportSnapshot(raftpb.Snapshot, uint64) error { return errors.ErrUnsupported }
