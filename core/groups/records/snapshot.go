package records

import (
	"encoding/json"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
)

// Snapshot returns the commands that would rebuild the state, and the guest's snapshot:
//
//	length 4 | commands, as JSON | the guest's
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
	commands := make([]Command, 0, len(s.groups))
	for id, g := range s.groups {
		command := Command{Group: id, Generation: &g.Generation}
		for _, offset := range g.Offsets {
			command.Commit = append(command.Commit, offset)
		}
		commands = append(commands, command)
	}
	encoded, _ := json.Marshal(commands)
	return encoded
}

// Restore implements replication.Machine.
func (s *Store) Restore(snapshot []byte) error {
	var commands []Command
	var guests []byte
	if snapshot != nil {
		r := kbin.Reader{Src: snapshot}
		if err := json.Unmarshal(r.Bytes(), &commands); err != nil {
			return fmt.Errorf("reading a snapshot of consumer groups: %w", err)
		}
		if len(r.Src) > 0 {
			guests = r.Src
		}
	}
	if s.Guest != nil {
		if err := s.Guest.Restore(guests); err != nil {
			return err
		}
	}
	s.large.Store(len(snapshot)-len(guests) > smallBytes)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.groups, s.bytes = nil, 0
	for i := range commands {
		s.apply(&commands[i])
	}
	return nil
}
