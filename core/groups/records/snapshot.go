package records

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
)

// state is the Store's own part of a snapshot.
type state struct {
	// Commands would rebuild it.
	Commands []Command `json:"commands"`
	Writes   int64     `json:"writes,omitempty"`
}

// Snapshot returns the Store's state and the guest's snapshot:
//
//	length 4 | state, as JSON | the guest's
//
// Releases without transactions wrote only the commands, as a JSON list. No length
// is large enough to begin with its bracket.
func (s *Store) Snapshot() []byte {
	snapshot := kbin.AppendBytes(nil, s.ownSnapshot())
	if s.Guest != nil {
		snapshot = append(snapshot, s.Guest.Snapshot()...)
	}
	return snapshot
}

func (s *Store) ownSnapshot() []byte {
	s.mu.RLock()
	defer s.mu.RUnlock()
	commands := make([]Command, 0, len(s.ends)+len(s.groups))
	for _, end := range s.ends {
		commands = append(commands, Command{End: &end})
	}
	for id, g := range s.groups {
		command := Command{Group: id, Generation: &g.Generation, Roster: g.Roster, Commit: slices.Collect(maps.Values(g.Offsets))}
		for producer, h := range g.held {
			command.Hold = append(command.Hold, Held{producer, h.turn, slices.Collect(maps.Values(h.offsets))})
		}
		commands = append(commands, command)
	}
	encoded, _ := json.Marshal(state{commands, s.writes})
	return encoded
}

// Restore implements replication.Machine.
func (s *Store) Restore(snapshot []byte) error {
	own, guests, err := splitSnapshot(snapshot)
	if err != nil {
		return fmt.Errorf("reading a snapshot of consumer groups: %w", err)
	}
	if s.Guest != nil {
		if err := s.Guest.Restore(guests); err != nil {
			return err
		}
	}
	s.large.Store(len(snapshot)-len(guests) > smallBytes)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.groups, s.holders, s.ends, s.writes, s.bytes = nil, nil, nil, own.Writes, 0
	for i := range own.Commands {
		s.apply(&own.Commands[i])
	}
	return nil
}

// splitSnapshot returns nil for a guest that has no snapshot.
func splitSnapshot(snapshot []byte) (own state, guests []byte, err error) {
	switch {
	case snapshot == nil:
	case bytes.HasPrefix(snapshot, []byte("[")):
		err = json.Unmarshal(snapshot, &own.Commands)
	default:
		r := kbin.Reader{Src: snapshot}
		if err = json.Unmarshal(r.Bytes(), &own); len(r.Src) > 0 {
			guests = r.Src
		}
	}
	return own, guests, err
}
