package multiraft

import (
	"fmt"
	"time"

	"github.com/lni/dragonboat/v4"
	"github.com/lni/dragonboat/v4/config"
	"github.com/lni/dragonboat/v4/raftio"
	"github.com/lni/dragonboat/v4/raftpb"
	"github.com/lni/dragonboat/v4/statemachine"
	"github.com/lni/vfs"

	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/replication"
	"github.com/millrace/millrace/multiraft/ledger"
)

const (
	// electionTicks is dragonboat's election timeout, which it randomises up to double.
	electionTicks = 10
	// never is the period of dragonboat's own clock. Ticks come from the host's,
	// and only to the groups that need them.
	never      = 100 * 365 * 24 * time.Hour
	deployment = 1
)

// engine is dragonboat. It keeps no files: all that it must remember comes from
// the log store, so a data folder is tied to no host name or address.
type engine struct {
	host    *dragonboat.NodeHost
	deliver raftio.MessageHandler
	workers *workers
}

func startEngine(h *Host) (*engine, error) {
	configureLibrary(h.logger)
	e := &engine{workers: &h.workers}
	var err error
	e.host, err = dragonboat.NewNodeHost(config.NodeHostConfig{
		DeploymentID: deployment, NodeHostDir: "/raft", RaftAddress: "local", RTTMillisecond: uint64(never.Milliseconds()),
		Expert: config.ExpertConfig{
			FS:                  scratchFS{vfs.NewMem()},
			LogDBFactory:        logStore{h},
			TransportFactory:    inlet{e},
			NodeRegistryFactory: noRoutes{},
			Engine:              config.EngineConfig{ExecShards: h.workers.count, CommitShards: 1, ApplyShards: 1, SnapshotShards: 1, CloseShards: 1},
		},
	})
	if err != nil {
		return nil, fmt.Errorf("starting the Raft engine: %w", err)
	}
	return e, nil
}

func (e *engine) close() { e.host.Close() }

// start returns once the replica takes messages. unloaded is closed when, after
// stop, the engine will call the log store for it no more.
func (e *engine) start(spec replication.Spec, voter bool, unloaded chan<- struct{}) error {
	create := func(uint64, uint64) statemachine.IOnDiskStateMachine { return slotMachine{unloaded} }
	// Every replica "joins": its members come from the snapshot that the log store gives.
	return e.host.StartOnDiskReplica(nil, true, create, config.Config{
		ShardID: e.workers.shard(spec.Group), ReplicaID: uint64(spec.Self), IsNonVoting: !voter,
		ElectionRTT: electionTicks, HeartbeatRTT: 1, CheckQuorum: true, PreVote: true,
		// Compaction does nothing here, but while it is owed the engine saves the replica at every scan.
		DisableAutoCompactions: false, WaitReady: true,
	})
}

// stop has no error to report: a replica that was removed from its group has stopped itself.
func (e *engine) stop(spec replication.Spec) {
	_ = e.host.StopReplica(e.workers.shard(spec.Group), uint64(spec.Self))
}

// inject hands messages to a local replica. It never blocks or calls back. If
// the replica's queue is full they are lost.
func (e *engine) inject(spec *replication.Spec, messages ...raftpb.Message) {
	for i := range messages {
		messages[i].ShardID, messages[i].To = e.workers.shard(spec.Group), uint64(spec.Self)
	}
	e.deliver(raftpb.MessageBatch{Requests: messages, DeploymentId: deployment, BinVer: raftio.TransportBinVersion})
}

// address is what dragonboat takes for a replica's address. It is never dialled.
func address(replica ident.Replica) string { return replica.String() }

// snapshotAt describes the log up to a committed place. It has no content, since
// the state is the log itself.
func (w *workers) snapshotAt(group ident.Group, index ledger.Index, term ledger.Term, members replication.Membership) raftpb.Snapshot {
	snapshot := raftpb.Snapshot{
		ShardID: w.shard(group), Index: uint64(index), Term: uint64(term), Dummy: true, Type: raftpb.OnDiskStateMachine,
		Membership: raftpb.Membership{
			ConfigChangeId: uint64(index), Addresses: map[uint64]string{}, NonVotings: map[uint64]string{}, Removed: map[uint64]bool{},
		},
	}
	for _, replica := range members.Voters {
		snapshot.Membership.Addresses[uint64(replica)] = address(replica)
	}
	for _, replica := range members.Learners {
		snapshot.Membership.NonVotings[uint64(replica)] = address(replica)
	}
	for _, replica := range members.Removed {
		snapshot.Membership.Removed[uint64(replica)] = true
	}
	return snapshot
}

// An entry's key says where the log store finds its content. dragonboat's own
// entry, which opens a term, has none.
const (
	// keyQueued is the next in the leader's queue.
	keyQueued = iota + 1
	// keyReceived is in the follower's inbox.
	keyReceived
)

var operations = map[replication.Operation]raftpb.ConfigChangeType{
	replication.AddLearner: raftpb.AddNonVoting, replication.Promote: raftpb.AddNode, replication.Remove: raftpb.RemoveNode,
}

// makeChange turns a slot into a membership change, the one kind of entry whose
// content dragonboat needs.
func makeChange(entry *raftpb.Entry, change replication.Change) {
	entry.Type = raftpb.ConfigChangeEntry
	entry.Cmd = raftpb.MustMarshal(&raftpb.ConfigChange{
		ConfigChangeId: change.Revision, Type: operations[change.Operation], ReplicaID: uint64(change.Replica), Address: address(change.Replica),
	})
}

func changeIn(entry *raftpb.Entry) replication.Change {
	var decoded raftpb.ConfigChange
	raftpb.MustUnmarshal(&decoded, entry.Cmd)
	change := replication.Change{Replica: ident.Replica(decoded.ReplicaID), Revision: decoded.ConfigChangeId}
	for operation, kind := range operations {
		if kind == decoded.Type {
			change.Operation = operation
		}
	}
	return change
}

// slots returns the entries from first to last as dragonboat sees them. Those
// that are not in listed, which starts at or after first, are batches. term is
// that of the entry before first.
func slots(to []raftpb.Entry, first, last ledger.Index, term ledger.Term, listed []ledger.Entry) []raftpb.Entry {
	for index := first; index <= last; index++ {
		entry := raftpb.Entry{Index: uint64(index), Key: keyReceived}
		if len(listed) > 0 && listed[0].Index == index {
			if term = listed[0].Term; listed[0].Kind == ledger.Membership {
				makeChange(&entry, listed[0].Change())
			}
			listed = listed[1:]
		}
		entry.Term = uint64(term)
		to = append(to, entry)
	}
	return to
}
