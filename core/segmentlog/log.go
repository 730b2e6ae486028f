// Package segmentlog stores one partition's batches in a folder of segments.
//
// A segment is named by its first offset. Its .log file holds batches back to
// back and nothing else, as Kafka's does. Its .idx file is a sparse index that
// can be rebuilt from the batches.
//
// Compaction replaces sealed segments with a Draft. Such a segment has gaps
// between its batches, so only the marks at its two ends have true counts.
//
// It is internal to Millrace and not offered as API.
package segmentlog

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sort"
	"sync"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/disk"
)

// Count is a number of batches, from the partition's beginning. Retention does
// not change it.
type Count int64

// Mark is a place between two batches.
type Mark struct {
	// Batches is how many batches come before it.
	Batches Count `json:"batches"`
	// Offset is the base offset of the batch after it.
	Offset batch.Offset `json:"offset"`
}

// MaxSegmentBytes keeps positions within the four bytes that the index gives them.
const MaxSegmentBytes = 1<<31 - 1

var (
	// ErrDamaged reports stored bytes that are not what was flushed.
	ErrDamaged = errors.New("the log is damaged")
	// ErrFlushFailed marks a failed flush. The kernel may have dropped the data,
	// and yet go on serving it from its cache.
	ErrFlushFailed = errors.New("a flush failed")
	// ErrOutOfRange reports a read of what the log no longer holds, or never held.
	ErrOutOfRange = errors.New("outside the log")
	// ErrClosed reports use after Close.
	ErrClosed = errors.New("the log is closed")
)

// Rolling says when a new segment starts.
type Rolling struct {
	Bytes int64
	// Millis is measured between timestamps, as in Kafka: from the segment's
	// first batch to the one being appended.
	Millis int64
	// Now stands in for batches that have no timestamp.
	Now batch.Timestamp
}

// Log is safe for concurrent use. Reads and flushes run beside appends.
type Log struct {
	files   disk.FS
	dir     string
	epochOf func(Count) batch.Epoch

	// The locks nest in this order. writing is held across every change to the
	// files, and flushing across a flush, or a change that must not overlap one.
	// mu is never held across I/O. dropping keeps Close from returning, and the
	// folder from being reused, while retention still unlinks files.
	dropping sync.Mutex
	writing  sync.Mutex
	flushing sync.Mutex
	mu       sync.Mutex

	// segments is never empty, and the last one takes appends. Changing it or a
	// segment takes writing and mu, so either suffices to read.
	segments []*segment
	// sealedDirty lists the segments rolled since the last flush began.
	sealedDirty []*segment
	// unsyncedFolders lists the folders whose entries the next flush must sync.
	unsyncedFolders []string
	flushed         Mark
	unflushedBytes  int64
	// broken is the first failure to change or flush a file. What is on disk is
	// unknown from then on, so nothing more is written.
	broken error
	// edition is that of the last Draft. restarts changes under writing.
	edition  uint32
	restarts int

	vector [][]byte // Scratch for Append, under writing.
}

func (l *Log) active() *segment { return l.segments[len(l.segments)-1] }

// Start is the mark before the oldest batch.
func (l *Log) Start() Mark {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.segments[0].start
}

// ActiveStart is the mark at which the segment that takes appends begins.
func (l *Log) ActiveStart() Mark {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.active().start
}

// End is the mark after the newest batch.
func (l *Log) End() Mark {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.active().end.Mark
}

// Flushed returns the mark up to which the log survives a power loss, and the
// bytes past it.
func (l *Log) Flushed() (mark Mark, unflushedBytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.flushed, l.unflushedBytes
}

// Size is the bytes of all batches.
func (l *Log) Size() (bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.segments {
		bytes += s.end.position
	}
	return bytes
}

// change runs f as the only writer. An error from f breaks the log.
func (l *Log) change(f func() error) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.unlessBroken(f)
}

func (l *Log) unlessBroken(f func() error) error {
	l.mu.Lock()
	err := l.broken
	l.mu.Unlock()
	if err != nil {
		return err
	}
	if err = f(); err != nil {
		l.mu.Lock()
		l.broken = err
		l.mu.Unlock()
	}
	return err
}

// Append writes stamped batches that continue the log, with one system call
// for each segment they fall in. It does not flush, and keeps no reference to them.
func (l *Log) Append(batches []batch.Batch, rolling Rolling) error {
	return l.change(func() error {
		for len(batches) > 0 {
			fitting := l.active().fitting(batches, rolling)
			if fitting == 0 {
				if err := l.roll(); err != nil {
					return err
				}
				continue
			}
			if err := l.write(batches[:fitting], rolling.Now); err != nil {
				return err
			}
			batches = batches[fitting:]
		}
		return nil
	})
}

func (l *Log) write(batches []batch.Batch, now batch.Timestamp) error {
	s := l.active()
	next := s.end.Offset
	l.vector = l.vector[:0]
	for _, b := range batches {
		if b.BaseOffset() != next {
			return fmt.Errorf("a batch at offset %d cannot follow offset %d", b.BaseOffset(), next-1)
		}
		next = b.NextOffset()
		l.vector = append(l.vector, b)
	}
	err := s.file.WriteVectorAt(l.vector, s.end.position)
	clear(l.vector)
	if err != nil {
		return err
	}
	l.mu.Lock()
	for _, b := range batches {
		s.extend(b, now)
		l.unflushedBytes += int64(len(b))
	}
	l.mu.Unlock()
	if len(s.recent) >= 2*recentEntries {
		return l.storeIndex(s, recentEntries)
	}
	return nil
}

// roll seals the active segment and starts the next. It leaves flushing to Flush.
func (l *Log) roll() error {
	sealed := l.active()
	if err := l.storeIndex(sealed, 0); err != nil {
		return err
	}
	next, err := l.createSegment(sealed.end.Mark)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.segments = append(l.segments, next)
	l.sealedDirty = append(l.sealedDirty, sealed)
	l.needFolderSync(l.dir)
	return nil
}

func (l *Log) needFolderSync(dir string) {
	if !slices.Contains(l.unsyncedFolders, dir) {
		l.unsyncedFolders = append(l.unsyncedFolders, dir)
	}
}

// Flush makes durable all that was appended before the call.
func (l *Log) Flush() error {
	l.flushing.Lock()
	defer l.flushing.Unlock()
	return l.unlessBroken(l.flush)
}

func (l *Log) flush() error {
	l.mu.Lock()
	sealed, folders := l.sealedDirty, l.unsyncedFolders
	file, end, bytes := l.active().file, l.active().end.Mark, l.unflushedBytes
	if bytes == 0 && len(sealed) == 0 {
		l.mu.Unlock()
		return nil
	}
	l.sealedDirty, l.unsyncedFolders = nil, nil
	l.mu.Unlock()

	if err := l.flushFiles(sealed, file, folders); err != nil {
		return fmt.Errorf("%w: %w", ErrFlushFailed, err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flushed = end
	l.unflushedBytes -= bytes
	return nil
}

func (l *Log) flushFiles(sealed []*segment, active disk.File, folders []string) error {
	for _, s := range sealed {
		if err := errors.Join(s.file.Flush(), l.flushIndex(s)); err != nil {
			return err
		}
		l.closeSegment(s)
	}
	if err := active.Flush(); err != nil {
		return err
	}
	for _, dir := range folders {
		if err := l.files.SyncDir(dir); err != nil {
			return err
		}
	}
	return nil
}

// Close releases the files without flushing. Ranges that were handed out stay valid.
func (l *Log) Close() {
	l.dropping.Lock()
	defer l.dropping.Unlock()
	l.writing.Lock()
	defer l.writing.Unlock()
	l.flushing.Lock()
	defer l.flushing.Unlock()
	l.mu.Lock()
	l.broken = ErrClosed
	l.mu.Unlock()
	for _, s := range l.segments {
		l.closeSegment(s)
	}
}

// find returns the place of the last segment whose start is within, or -1.
func (l *Log) find(within func(Mark) bool) int {
	return sort.Search(len(l.segments), func(i int) bool { return !within(l.segments[i].start) }) - 1
}

func (l *Log) path(n name, suffix string) string { return filepath.Join(l.dir, n.String()+suffix) }
