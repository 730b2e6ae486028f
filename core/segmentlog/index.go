package segmentlog

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"slices"
	"sort"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/disk"
)

// An index entry is a boundary, big-endian:
//
//	offset 8 | batches 8 | latest timestamp 8 | position 4 | CRC-32 of the rest 4
//
// It is both the offset index and the time index. An entry that fails its CRC
// is passed over, so a damaged index costs time and never a wrong answer. A
// compacted segment has its digest in the place of the batches.
const (
	entrySize = 32
	// indexInterval is the least distance between entries, and so the most that
	// a search reads from the segment.
	indexInterval = 8 << 10
	// recentEntries of the active segment, and at most twice that, stay in
	// memory, so that a consumer at the tail never reads the index file.
	recentEntries = 256
)

func (s *segment) appendEntry(to []byte, b boundary) []byte {
	if s.compacted() {
		b.Batches = Count(b.digest)
	}
	start := len(to)
	to = binary.BigEndian.AppendUint64(to, uint64(b.Offset))
	to = binary.BigEndian.AppendUint64(to, uint64(b.Batches))
	to = binary.BigEndian.AppendUint64(to, uint64(b.latest))
	to = binary.BigEndian.AppendUint32(to, uint32(b.position))
	return binary.BigEndian.AppendUint32(to, crc32.ChecksumIEEE(to[start:]))
}

func (s *segment) readEntry(file disk.File, number int64) (b boundary, intact bool) {
	entry := make([]byte, entrySize)
	if n, _ := file.ReadAt(entry, number*entrySize); n < entrySize {
		return b, false
	}
	b.Offset = batch.Offset(binary.BigEndian.Uint64(entry))
	b.Batches = Count(binary.BigEndian.Uint64(entry[8:]))
	b.latest = batch.Timestamp(binary.BigEndian.Uint64(entry[16:]))
	b.position = int64(binary.BigEndian.Uint32(entry[24:]))
	if s.compacted() {
		b.Batches, b.digest = s.countAt(b.position), Digest(b.Batches)
	}
	return b, crc32.ChecksumIEEE(entry[:28]) == binary.BigEndian.Uint32(entry[28:])
}

// withIndex runs f on a segment's index file, creating it if need be.
func (l *Log) withIndex(s *segment, f func(disk.File) error) error {
	path := l.path(s.name(), indexSuffix)
	file, err := l.files.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = l.files.Create(path)
	}
	if err != nil {
		return err
	}
	return errors.Join(f(file), file.Close())
}

// storeIndex moves all but the last keep entries from memory to the file.
func (l *Log) storeIndex(s *segment, keep int) error {
	moving := max(len(s.recent)-keep, 0)
	encoded := make([]byte, 0, moving*entrySize)
	for _, b := range s.recent[:moving] {
		encoded = s.appendEntry(encoded, b)
	}
	err := l.withIndex(s, func(file disk.File) error {
		return file.WriteVectorAt([][]byte{encoded}, s.stored*entrySize)
	})
	if err != nil {
		return unlessOutOfDescriptors(err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	s.stored += int64(moving)
	s.recent = slices.Clone(s.recent[moving:])
	return nil
}

func (l *Log) flushIndex(s *segment) error {
	return unlessOutOfDescriptors(l.withIndex(s, disk.File.Flush))
}

// unlessOutOfDescriptors passes over an index that cannot be opened just now. Its
// entries then stay in memory, and Open rebuilds those that the file lacks.
func unlessOutOfDescriptors(err error) error {
	if disk.OutOfDescriptors(err) {
		return nil
	}
	return err
}

// searchIndex returns the last indexed boundary of s that is within, and how
// many entries lead up to and include it.
func (l *Log) searchIndex(s *segment, within func(boundary) bool) (found boundary, entries int64) {
	if n := sort.Search(len(s.recent), func(i int) bool { return !within(s.recent[i]) }); n > 0 {
		return s.recent[n-1], s.stored + int64(n)
	}
	found = s.beginning()
	if s.stored == 0 {
		return found, 0
	}
	file, err := l.files.Open(l.path(s.name(), indexSuffix))
	if err != nil {
		return found, 0
	}
	defer func() { _ = file.Close() }()
	for above := s.stored; entries < above; {
		middle := (entries + above) / 2
		b, intact := s.readEntry(file, middle)
		if intact && b.position > found.position && b.position <= s.end.position && within(b) {
			found, entries = b, middle+1
		} else {
			above = middle
		}
	}
	return found, entries
}

// cutIndex drops the entries past s.end. Stale entries would pass their CRC
// once other batches lay under them, so the cut is flushed.
func (l *Log) cutIndex(s *segment) error {
	last, entries := l.searchIndex(s, func(b boundary) bool { return b.position <= s.end.position })
	l.mu.Lock()
	s.recent = slices.Clone(s.recent[:max(entries-s.stored, 0)])
	s.stored = min(s.stored, entries)
	s.lastIndexed = last.position
	l.mu.Unlock()
	if size, err := l.sizeOf(s, indexSuffix); err != nil || size <= s.stored*entrySize {
		return err
	}
	return l.withIndex(s, func(file disk.File) error {
		return errors.Join(file.Truncate(s.stored*entrySize), file.Flush())
	})
}

// sizeOf returns the size of one of a segment's files, or -1 if it is missing.
func (l *Log) sizeOf(s *segment, suffix string) (int64, error) {
	info, err := l.files.Stat(l.path(s.name(), suffix))
	if errors.Is(err, fs.ErrNotExist) {
		return -1, nil
	}
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
