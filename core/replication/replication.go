// Package replication declares what the broker needs of Raft, so that the rest
// of core knows no Raft library.
//
// It is internal to Millrace and not offered as API.
package replication

import (
	"context"
	"errors"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/partition"
)

var (
	// ErrLost marks the failure of a replica that no longer has data that it had
	// flushed. It must never vote or acknowledge under its id again.
	ErrLost = errors.New("the replica has lost data")
	// ErrNotLeader refuses a proposal that was not taken into the log.
	ErrNotLeader = errors.New("this replica does not lead its group")
	// ErrLeaderChanged ends a proposal that may or may not yet be applied.
	ErrLeaderChanged = errors.New("the group changed its leader during the proposal")
)

// Spec names a replica to start.
type Spec struct {
	Group ident.Group
	Self  ident.Replica
	// Founders were the first voters, and the first of them leads first. Any
	// other replica starts empty and waits for the leader.
	Founders []ident.Replica
	// Generation rises when a group that has lost its majority is founded again.
	// The founder then keeps what log it has, and forgets the old members.
	Generation uint32
	// Salvage lets the founder drop all of its log from the first damage on.
	Salvage bool
	// Epoch is the least term that a generation starts with.
	Epoch batch.Epoch
	// Watched is set for a machine whose followers act on its state. They hear of
	// each commit at once, and no restart takes their state back.
	Watched bool
	// Changed is called when State may have changed in anything but Followers.
	// It must not block or call the group.
	Changed func()
}

// State is a replica's view of its group.
type State struct {
	Epoch batch.Epoch
	// Leader is zero while none is known.
	Leader ident.Replica
	// Leading is set while this replica leads and serves.
	Leading bool
	Members Membership
	// Promoting is set if the log has a promotion that Members does not show yet.
	Promoting bool
	// Changing is set while a membership change or a transfer is under way, and
	// Awaits then tells an operator what that needs next.
	Changing bool
	Awaits   string
	// InSync and Followers are known only to the leader.
	InSync    []ident.Replica
	Followers []Follower
	// Err is why the replica has stopped by itself.
	Err error
}

// Follower is the leader's view of another replica.
type Follower struct {
	Replica ident.Replica
	// Lag is how many records it lacks.
	Lag int64
	// Current is set while it answers and keeps up, so that it could vote or lead.
	Current bool
	// Missed counts this leader's transfers to it that ran out of time.
	Missed int
}

// Group is the local replica of a Raft group. Only Stop waits.
type Group interface {
	State() State
	// ChangeMembers proposes a change, if this replica leads and nothing else is changing.
	ChangeMembers(Change)
	// Transfer tries to hand the leadership to a voter, once that has the whole log.
	Transfer(to ident.Replica)
	// Stop flushes and closes the replica, and leaves its data.
	Stop()
}

// PartitionGroup is a group whose entries are a partition's batches.
type PartitionGroup interface {
	Group
	// Partition is nil if the replica could not be opened.
	Partition() *partition.Partition
}

// Machine is state that changes only by applying commands. Its methods are
// called one at a time.
type Machine interface {
	// Apply must give the same result on every replica.
	Apply(command []byte) (result []byte)
	Snapshot() []byte
	// Restore replaces the state. Nil stands for the state before any command.
	Restore(snapshot []byte) error
}

// MachineGroup is a group whose entries are a Machine's commands.
type MachineGroup interface {
	Group
	// Leads is State's Epoch and Leading, at less cost.
	Leads() (batch.Epoch, bool)
	// Submit queues a command if the replica leads in epoch, and calls done once: with its result when it is
	// durable and applied here, or with an error. Commands are applied in the
	// order of the calls. done must not block.
	Submit(epoch batch.Epoch, command []byte, done func(result []byte, err error))
}

// Stored is a replica that has data on this broker.
type Stored struct {
	Self ident.Replica
	// Folder is the name of its partition's folder, if it has one.
	Folder string
}

// Host runs a broker's replicas.
type Host interface {
	// StartPartition always returns a group. If the replica cannot run, its
	// State says why.
	StartPartition(Spec, partition.Config) PartitionGroup
	// StartMachine is like it, and restores the machine: from initial, if a
	// founder has nothing stored.
	StartMachine(spec Spec, machine Machine, initial []byte) MachineGroup
	// SetCatchUpRate limits the bytes a second of old log sent to new replicas.
	SetCatchUpRate(int64)
	Stored() (map[ident.Group]Stored, error)
	// Forget removes, durably, the Raft state of stopped replicas.
	Forget(...ident.Group) error
}

// Peers reaches the other brokers.
type Peers interface {
	// Call sends a request to the broker at a peer address and returns its answer.
	Call(ctx context.Context, address string, request []byte) ([]byte, error)
	// Tell queues a notice, and returns false if the broker cannot be reached.
	Tell(to ident.Broker, notice []byte) bool
	// Address is where a broker was last reached, or is thought to be.
	Address(ident.Broker) string
	// Alive tells whether a broker has been heard from lately.
	Alive(ident.Broker) bool
	// Keep sets the brokers to stay connected to, with their registered addresses.
	Keep(map[ident.Broker]string)
}
