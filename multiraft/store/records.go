package store

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/cockroachdb/pebble"

	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/partition"
	"github.com/millrace/millrace/multiraft/ledger"
)

// Keys, with numbers big-endian. Entries are in the ledger's encoding, and all
// other values are JSON.
//
//	i                        the broker's identity
//	n                        the number of the last write, 8 bytes
//	s | group 8              State
//	b | group 8              ledger.Base
//	c | group 8              partition.Checkpoint
//	e | group 8 | index 8    ledger.Entry
const (
	identityKey   = 'i'
	countKey      = 'n'
	stateKey      = 's'
	baseKey       = 'b'
	checkpointKey = 'c'
	entryKey      = 'e'
)

func key(kind byte, group ident.Group) []byte {
	return binary.BigEndian.AppendUint64([]byte{kind}, uint64(group))
}

func keyOfEntry(group ident.Group, index ledger.Index) []byte {
	return binary.BigEndian.AppendUint64(key(entryKey, group), uint64(index))
}

// State is what a replica has promised, and what it is.
type State struct {
	Self       ident.Replica `json:"self"`
	Generation uint32        `json:"generation,omitempty"`
	Folder     string        `json:"folder,omitempty"`
	Term       ledger.Term   `json:"term"`
	Vote       ident.Replica `json:"vote"`
	// Commit may be behind the truth, or ahead of a log that lost its unflushed tail.
	Commit ledger.Index `json:"commit"`
	// Lost is set once the replica is known to have lost data.
	Lost bool `json:"lost,omitempty"`
}

// Replica is all that is stored of one replica.
type Replica struct {
	State      State
	Base       ledger.Base
	Entries    []ledger.Entry
	Checkpoint partition.Checkpoint
}

// Changes collects writes. The zero Changes is empty.
type Changes struct{ batch *pebble.Batch }

func (c *Changes) open() *pebble.Batch {
	if c.batch == nil {
		c.batch = new(pebble.Batch)
	}
	return c.batch
}

// A batch that is not indexed returns no errors, and these types always encode.
func put[T State | ledger.Base | partition.Checkpoint](c *Changes, key []byte, value T) {
	encoded, _ := json.Marshal(value)
	_ = c.open().Set(key, encoded, nil)
}

// SetState replaces a replica's state.
func (c *Changes) SetState(group ident.Group, state State) { put(c, key(stateKey, group), state) }

// SetCheckpoint replaces a replica's checkpoint.
func (c *Changes) SetCheckpoint(group ident.Group, checkpoint partition.Checkpoint) {
	put(c, key(checkpointKey, group), checkpoint)
}

// SetBase replaces a replica's base, and removes the entries that it stands for.
func (c *Changes) SetBase(group ident.Group, base ledger.Base, coversEntries bool) {
	put(c, key(baseKey, group), base)
	if coversEntries {
		_ = c.open().DeleteRange(keyOfEntry(group, 0), keyOfEntry(group, base.Index+1), nil)
	}
}

// AddEntry stores an entry.
func (c *Changes) AddEntry(group ident.Group, entry ledger.Entry) {
	_ = c.open().Set(keyOfEntry(group, entry.Index), entry.AppendTo(nil), nil)
}

// RemoveEntriesAfter removes the entries past an index.
func (c *Changes) RemoveEntriesAfter(group ident.Group, last ledger.Index) {
	_ = c.open().DeleteRange(keyOfEntry(group, last+1), keyOfEntry(group, math.MaxUint64), nil)
}

// RemoveReplica removes all that is stored of a replica.
func (c *Changes) RemoveReplica(group ident.Group) {
	for _, kind := range []byte{stateKey, baseKey, checkpointKey} {
		_ = c.open().Delete(key(kind, group), nil)
	}
	c.RemoveEntriesAfter(group, 0)
}

// get returns a copy of a value, or nil.
func (s *Store) get(key []byte) ([]byte, error) {
	value, closer, err := s.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return bytes.Clone(value), closer.Close()
}

func load[T State | ledger.Base | partition.Checkpoint](s *Store, key []byte, into *T) error {
	value, err := s.get(key)
	if value == nil {
		return err
	}
	return json.Unmarshal(value, into)
}

func (s *Store) scan(from, to []byte, visit func(key, value []byte) error) error {
	iterator := s.db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
	var err error
	for found := iterator.First(); found && err == nil; found = iterator.Next() {
		err = visit(iterator.Key(), iterator.Value())
	}
	return errors.Join(err, iterator.Close())
}

// Replica loads a replica. If nothing is stored of it, State.Self is zero.
func (s *Store) Replica(group ident.Group) (r Replica, err error) {
	if err = load(s, key(stateKey, group), &r.State); err == nil && r.State.Self != 0 {
		err = errors.Join(
			load(s, key(baseKey, group), &r.Base),
			load(s, key(checkpointKey, group), &r.Checkpoint),
			s.scan(key(entryKey, group), key(entryKey, group+1), func(_, value []byte) error {
				entries, err := ledger.DecodeEntries(bytes.Clone(value))
				r.Entries = append(r.Entries, entries...)
				return err
			}))
	}
	if err != nil {
		return r, fmt.Errorf("reading the Raft state of group %d: %w", group, err)
	}
	return r, nil
}

// States returns the state of every stored replica.
func (s *Store) States() (map[ident.Group]State, error) {
	states := map[ident.Group]State{}
	return states, s.scan([]byte{stateKey}, []byte{stateKey + 1}, func(key, value []byte) error {
		var state State
		err := json.Unmarshal(value, &state)
		states[ident.Group(binary.BigEndian.Uint64(key[1:]))] = state
		return err
	})
}

// Identity returns what SetIdentity last stored, or nil. It lives here so that
// a broker that has lost its votes has lost its identity with them.
func (s *Store) Identity() ([]byte, error) { return s.get([]byte{identityKey}) }

// SetIdentity stores the broker's identity durably.
func (s *Store) SetIdentity(identity []byte) error {
	var changes Changes
	_ = changes.open().Set([]byte{identityKey}, identity, nil)
	return s.WriteDurably(&changes)
}
