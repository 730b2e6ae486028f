package multiraft

import (
	"context"
	"errors"
	"io"

	"github.com/lni/dragonboat/v4/config"
	"github.com/lni/dragonboat/v4/raftio"
	"github.com/lni/dragonboat/v4/statemachine"
	"github.com/lni/vfs"
)

// inlet is the transport as dragonboat knows it, and only receives. What
// dragonboat would send is taken in SaveRaftState, and leaves by the peer network.
type inlet struct{ engine *engine }

var errNoRoute = errors.New("messages leave through the log store")

func (i inlet) Create(_ config.NodeHostConfig, deliver raftio.MessageHandler, _ raftio.ChunkHandler) raftio.ITransport {
	i.engine.deliver = deliver
	return i
}

func (inlet) Validate(string) bool { return true }
func (inlet) Name() string         { return "millrace" }
func (inlet) Start() error         { return nil }
func (inlet) Close() error         { return nil }

func (inlet) GetConnection(context.Context, string) (raftio.IConnection, error) {
	return nil, errNoRoute
}

func (inlet) GetSnapshotConnection(context.Context, string) (raftio.ISnapshotConnection, error) {
	return nil, errNoRoute
}

// noRoutes resolves no address. dragonboat sends Replicate messages before it
// calls the log store, and this has it drop them at no cost.
type noRoutes struct{}

func (n noRoutes) Create(string, uint64, config.TargetValidator) (raftio.INodeRegistry, error) {
	return n, nil
}

func (noRoutes) Resolve(uint64, uint64) (string, string, error) { return "", "", errNoRoute }
func (noRoutes) Add(uint64, uint64, string)                     {}
func (noRoutes) Remove(uint64, uint64)                          {}
func (noRoutes) RemoveShard(uint64)                             {}
func (noRoutes) Close() error                                   { return nil }

// scratchFS is dragonboat's folder, in memory. Snapshots have no files here, so
// removing one that is not there must succeed.
type scratchFS struct{ vfs.FS }

func (s scratchFS) Remove(name string) error { return s.RemoveAll(name) }

// slotMachine is the state machine as dragonboat knows it. Slots are empty, so
// it is never asked to update, look up or take a snapshot. Being "on disk" is
// what allows snapshots without content.
type slotMachine struct{ unloaded chan<- struct{} }

func (slotMachine) Open(<-chan struct{}) (uint64, error) { return 0, nil }
func (slotMachine) Sync() error                          { return nil }

func (m slotMachine) Close() error {
	close(m.unloaded)
	return nil
}

func (slotMachine) Update([]statemachine.Entry) ([]statemachine.Entry, error) {
	return nil, errors.ErrUnsupported
}

func (slotMachine) Lookup(any) (any, error)       { return nil, errors.ErrUnsupported }
func (slotMachine) PrepareSnapshot() (any, error) { return nil, errors.ErrUnsupported }

func (slotMachine) SaveSnapshot(any, io.Writer, <-chan struct{}) error { return errors.ErrUnsupported }

func (slotMachine) RecoverFromSnapshot(io.Reader, <-chan struct{}) error {
	return errors.ErrUnsupported
}
