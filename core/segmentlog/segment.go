package segmentlog

import (
	"errors"
	"io/fs"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/disk"
)

// Suffix ends the names of the files that hold batches.
const Suffix = logSuffix

const (
	logSuffix   = ".log"
	indexSuffix = ".idx"
)

// boundary is a mark within a segment. Every field rises along the segment, so
// one search serves offsets, counts, sizes and times.
type boundary struct {
	Mark
	position int64
	// latest is the highest timestamp in the segment before the boundary.
	latest batch.Timestamp
	// digest covers the headers before the boundary, in a compacted segment.
	digest Digest
}

func (b boundary) after(header batch.Batch) boundary {
	return boundary{
		Mark:     Mark{Batches: b.Batches + 1, Offset: header.NextOffset()},
		position: b.position + header.Size(),
		latest:   max(b.latest, header.MaxTimestamp()),
	}
}

type segment struct {
	start Mark
	end   boundary
	// edition is 0 unless the segment is compacted.
	edition uint32
	// beforeLast is where the latest append began its last batch. It counts only while that ends the segment.
	beforeLast boundary
	// opened is the first batch's timestamp, and touched is the broker's time
	// at the last append.
	opened, touched batch.Timestamp

	// file is open from creation until the flush after sealing, and is closed
	// under flushing and mu. After that each read opens the file anew, so a
	// partition holds one descriptor however much it stores.
	file *disk.Shared

	// The index is stored entries in the file, followed by recent in memory.
	// Elements of recent are never overwritten, so readers may keep the slice.
	stored      int64
	recent      []boundary
	lastIndexed int64

	// Bytes from unverifiedFrom to unverifiedTo were on disk before the log was
	// opened, or were doubted, and have not been checked since. The first changes under mu alone.
	unverifiedFrom boundary
	unverifiedTo   int64
}

func newSegment(start Mark) *segment {
	s := &segment{start: start}
	s.end, s.unverifiedFrom = s.beginning(), s.beginning()
	return s
}

func (s *segment) beginning() boundary { return boundary{Mark: s.start, latest: batch.NoTimestamp} }

func (s *segment) empty() bool { return s.end.position == 0 }

// newest is the time from which retention counts the segment's age.
func (s *segment) newest() batch.Timestamp { return orElse(s.end.latest, s.touched) }

func orElse(t, fallback batch.Timestamp) batch.Timestamp {
	if t < 0 {
		return fallback
	}
	return t
}

// fitting counts how many of the batches go in before the segment must roll.
// An empty segment takes at least one.
func (s *segment) fitting(batches []batch.Batch, rolling Rolling) int {
	size, opened := s.end.position, s.opened
	for i, b := range batches {
		timestamp := orElse(b.MaxTimestamp(), rolling.Now)
		if size == 0 {
			opened = timestamp
		} else if size+int64(len(b)) > min(rolling.Bytes, MaxSegmentBytes) || int64(timestamp-opened) > rolling.Millis {
			return i
		}
		size += int64(len(b))
	}
	return len(batches)
}

// extend accounts for a batch that is in the file at the segment's end.
func (s *segment) extend(header batch.Batch, now batch.Timestamp) {
	if s.empty() {
		s.opened = orElse(header.MaxTimestamp(), now)
	}
	s.touched = now
	s.beforeLast, s.end = s.end, s.end.after(header)
	s.index(s.end)
}

// index adds an entry for a boundary that is far enough from the last.
func (s *segment) index(b boundary) {
	if b.position-s.lastIndexed >= indexInterval {
		s.recent = append(s.recent, b)
		s.lastIndexed = b.position
	}
}

func (l *Log) createSegment(start Mark) (*segment, error) {
	file, err := l.files.Create(l.path(name{base: start.Offset}, logSuffix))
	if err != nil {
		return nil, err
	}
	s := newSegment(start)
	s.file = l.share(file, s.start)
	return s, nil
}

// openSegment makes a segment ready for appends.
func (l *Log) openSegment(s *segment) error {
	if s.file != nil {
		return nil
	}
	file, err := l.files.Open(l.path(s.name(), logSuffix))
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	s.file = l.share(file, s.start)
	return nil
}

func (l *Log) closeSegment(s *segment) {
	l.mu.Lock()
	file := s.file
	s.file = nil
	l.mu.Unlock()
	if file != nil {
		file.Release()
	}
}

// removeFiles removes the index first, so that none is left for a later
// segment of the same name to find.
func (l *Log) removeFiles(n name) error {
	for _, suffix := range []string{indexSuffix, logSuffix} {
		if err := l.files.Remove(l.path(n, suffix)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
