package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"path/filepath"

	"github.com/millrace/millrace/core/disk"
)

// Pebble takes damage in its last log for the end of that log, and opens without
// a word of all that followed. So every write is numbered, and after each sync
// the number goes into a file of its own:
//
//	number 8 | CRC-32 4
//
// That file is flushed only at Close. It may be behind Pebble, but never ahead.
const witnessFile = "SYNCED"

// openWitness refuses a store that has less than it once had synced.
func (s *Store) openWitness(files disk.FS, dir string) error {
	stored, err := s.get([]byte{countKey})
	if err != nil {
		return err
	}
	if len(stored) == 8 {
		s.writes = binary.BigEndian.Uint64(stored)
	}
	path := filepath.Join(dir, witnessFile)
	seen, err := disk.ReadFile(files, path)
	if errors.Is(err, fs.ErrNotExist) {
		if s.witness, err = files.Create(path); err != nil {
			return err
		}
		return files.SyncDir(dir)
	}
	if err != nil {
		return err
	}
	if len(seen) == 12 && crc32.ChecksumIEEE(seen[:8]) == binary.BigEndian.Uint32(seen[8:]) && binary.BigEndian.Uint64(seen) > s.writes {
		return fmt.Errorf("the Raft store is damaged: it had synced %d writes, and holds %d", binary.BigEndian.Uint64(seen), s.writes)
	}
	s.witness, err = files.Open(path)
	return err
}

// testify follows a sync, under writing.
func (s *Store) testify() error {
	if err := s.Err(); err != nil {
		return err
	}
	record := binary.BigEndian.AppendUint64(make([]byte, 0, 12), s.writes)
	return s.witness.WriteVectorAt([][]byte{binary.BigEndian.AppendUint32(record, crc32.ChecksumIEEE(record))}, 0)
}
