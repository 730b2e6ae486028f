package segmentlog

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/buffer"
	"github.com/millrace/millrace/core/disk"
)

// Recovery tells Open what is known of a log.
type Recovery struct {
	// Manifest was flushed, so anything less on disk is ErrDamaged. With that
	// error Open has removed nothing.
	Manifest Manifest
	// EpochOf gives the epoch that the batch after a count must carry, or NoEpoch
	// if that is not known. The CRC leaves the epoch out. The log keeps the function.
	EpochOf func(Count) batch.Epoch
	// Salvage ends the log at the first bad batch, whatever made it so.
	Salvage bool
	// Visit is shown each batch that is recovered past the manifest, in order,
	// and Cut is told how many bytes after the last are dropped, if any are.
	Visit func(batch.Batch)
	Cut   func(bytes int64)
	Now   batch.Timestamp
}

// Open opens or creates the log in dir. Past the manifest, the log is cut at
// the first batch that is not intact if a crash could have torn it, and is
// otherwise ErrDamaged. All that remains is flushed on return.
func Open(files disk.FS, dir string, recovery Recovery) (*Log, error) {
	l := &Log{files: files, dir: dir, epochOf: recovery.EpochOf, unsyncedFolders: []string{dir, filepath.Dir(dir)}}
	for _, summary := range recovery.Manifest {
		l.segments = append(l.segments, summary.segment())
		l.edition = max(l.edition, summary.Edition)
	}
	if err := l.recover(recovery); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *Log) recover(recovery Recovery) error {
	for _, s := range l.segments {
		if size, err := l.sizeOf(s, logSuffix); err != nil {
			return err
		} else if !s.empty() && size < s.end.position {
			return fmt.Errorf("%w: %s had %d bytes flushed and now has %d", ErrDamaged, l.path(s.name(), logSuffix), s.end.position, max(size, 0))
		}
	}
	if err := l.files.MkdirAll(l.dir); err != nil {
		return err
	}
	for _, s := range l.segments {
		if err := l.restoreIndex(s); err != nil {
			return err
		}
	}
	if err := l.recoverTail(recovery); err != nil {
		return err
	}
	l.flushed = l.active().end.Mark
	// The tail may be only in the page cache, left by a process that was killed.
	if err := l.flush(); err != nil {
		return err
	}
	return l.removeStrays()
}

// restoreIndex takes up a segment's index file and adds the entries it lacks.
func (l *Log) restoreIndex(s *segment) error {
	size, err := l.sizeOf(s, indexSuffix)
	if err != nil {
		return err
	}
	s.stored = max(size, 0) / entrySize
	if err := l.cutIndex(s); err != nil || s.end.position-s.lastIndexed < indexInterval {
		return err
	}
	v, err := l.view(func(m Mark) bool { return m.Batches <= s.start.Batches })
	if err != nil {
		return err
	}
	defer v.release()
	from, _ := l.searchIndex(s, func(boundary) bool { return true })
	// A damaged header only ends the index. Reads and Verify report it.
	_, _ = v.walk(from, s.end.position, headersOnly, func(after boundary, _ batch.Batch) bool {
		s.index(after)
		return true
	})
	return l.storeIndex(s, 0)
}

// recoverTail extends the log over the batches past the manifest, from file to
// file, and cuts the file in which they end.
func (l *Log) recoverTail(recovery Recovery) error {
	for {
		s := l.active()
		size, err := l.sizeOf(s, logSuffix)
		if err != nil {
			return err
		}
		if size < 0 {
			created, err := l.createSegment(s.start)
			if err == nil {
				s.file = created.file
			}
			return err
		}
		if err := l.recoverSegment(s, size, recovery); err != nil {
			return err
		}
		if s.end.position < size {
			recovery.Cut(size - s.end.position)
			return errors.Join(s.file.Truncate(s.end.position), s.file.Flush())
		}
		next := newSegment(s.end.Mark)
		if size, err := l.sizeOf(next, logSuffix); err != nil || size < 0 || s.empty() {
			return err
		}
		if err := errors.Join(l.storeIndex(s, 0), l.cutIndex(next)); err != nil {
			return err
		}
		l.segments, l.sealedDirty = append(l.segments, next), append(l.sealedDirty, s)
	}
}

// recoverSegment extends a segment over the intact batches in its file.
func (l *Log) recoverSegment(s *segment, size int64, recovery Recovery) error {
	if err := l.openSegment(s); err != nil {
		return err
	}
	known, v := s.end.position, view{segment: *s, log: l}
	_, fault := v.walk(s.end, min(size, MaxSegmentBytes), wholeBatches, func(_ boundary, b batch.Batch) bool {
		recovery.Visit(b)
		s.extend(b, recovery.Now)
		return true
	})
	if fault != nil && !errors.Is(fault, ErrDamaged) {
		return fault
	}
	if fault != nil && !recovery.Salvage {
		if torn, err := couldBeTorn(s.file, s.end, size); err != nil {
			return err
		} else if wrong, _ := errors.AsType[epochError](fault); !torn || wrong.found > wrong.expected {
			return fault
		}
	}
	l.unflushedBytes += s.end.position - known
	return writeAgain(s.file, known, s.end.position)
}

// writeAgain writes bytes over themselves. After a failed flush Linux keeps
// pages that it will never write, and a later flush would succeed without them.
func writeAgain(file disk.File, from, to int64) error {
	chunk := buffer.Get(verifyWindow)
	defer chunk.Release()
	for ; from < to; from += verifyWindow {
		bytes := chunk.Bytes[:min(to-from, verifyWindow)]
		if n, err := file.ReadAt(bytes, from); n < len(bytes) {
			return err
		}
		if err := file.WriteVectorAt([][]byte{bytes}, from); err != nil {
			return err
		}
	}
	return nil
}

// removeStrays deletes, durably, the segment files that are not part of the
// log: those that retention or compaction had released, drafts, and those past a
// gap, which appends could otherwise reach again.
func (l *Log) removeStrays() error {
	names, err := l.files.List(l.dir)
	if err != nil {
		return err
	}
	removed := false
	for _, file := range names {
		if n, ours := parseName(file); ours && l.placeOf(n) < 0 {
			removed = true
			if err := l.removeFiles(n); err != nil {
				return err
			}
		}
	}
	if !removed {
		return nil
	}
	return l.files.SyncDir(l.dir)
}

// StoreIndex writes out the active segment's index, without flushing it, so that
// the next Open need not rebuild it.
func (l *Log) StoreIndex() error {
	return l.change(func() error {
		if len(l.active().recent) == 0 {
			return nil
		}
		return l.storeIndex(l.active(), 0)
	})
}
