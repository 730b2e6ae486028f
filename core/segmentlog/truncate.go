package segmentlog

import (
	"errors"
	"fmt"
	"slices"
)

// rewrite runs f with no append or flush beside it, on a flushed log, and
// leaves the log flushed.
func (l *Log) rewrite(f func() error) error {
	return l.change(func() error {
		l.flushing.Lock()
		defer l.flushing.Unlock()
		// A flush that failed while this waited must not be tried again.
		if err := l.unlessBroken(l.flush); err != nil {
			return err
		}
		err := f()
		l.mu.Lock()
		defer l.mu.Unlock()
		l.flushed = l.active().end.Mark
		return err
	})
}

// Truncate removes, durably, every batch after the first count. A crash during
// it leaves a log that ends between the old end and the new.
func (l *Log) Truncate(count Count) error {
	return l.rewrite(func() error {
		if count >= l.active().end.Batches {
			return nil
		}
		v, err := l.view(func(m Mark) bool { return m.Batches <= count })
		if err != nil {
			return fmt.Errorf("truncating to batch %d: %w", count, err)
		}
		end, _, err := v.seek(func(b boundary) bool { return b.Batches <= count })
		v.release()
		if err != nil {
			return err
		}
		if err := l.removeLast(func(s *segment) bool { return s.start.Batches > count }); err != nil {
			return err
		}
		s := l.active()
		l.mu.Lock()
		s.end, s.unverifiedTo = end, min(s.unverifiedTo, end.position)
		l.mu.Unlock()
		if err := l.cutIndex(s); err != nil {
			return err
		}
		return errors.Join(s.file.Truncate(end.position), s.file.Flush())
	})
}

// removeLast deletes segments from the end while they are doomed, all but the first.
func (l *Log) removeLast(doomed func(*segment) bool) error {
	for len(l.segments) > 1 && doomed(l.active()) {
		s := l.active()
		if err := l.openSegment(l.segments[len(l.segments)-2]); err != nil {
			return err
		}
		l.mu.Lock()
		l.segments = slices.Clone(l.segments[:len(l.segments)-1])
		l.mu.Unlock()
		l.closeSegment(s)
		if err := errors.Join(l.removeFiles(s.start.Offset), l.files.SyncDir(l.dir)); err != nil {
			return err
		}
	}
	return nil
}

// Restart empties the log and makes it start at a mark, which must not be
// below its last durable manifest. It calls commit, which must make
// EmptyManifest(start) durable, at the one moment when Open could recover from
// either manifest.
func (l *Log) Restart(start Mark, commit func() error) error {
	// Open would take a segment at the new start for part of the new log.
	v, err := l.view(func(m Mark) bool { return m.Offset <= start.Offset })
	if err != nil {
		return err
	}
	end, _, err := v.seek(func(b boundary) bool { return b.Offset <= start.Offset })
	v.release()
	if err != nil {
		return err
	}
	if err := l.Truncate(end.Batches); err != nil {
		return err
	}
	return l.rewrite(func() error {
		if err := commit(); err != nil {
			return err
		}
		fresh, err := l.createSegment(start)
		if err != nil {
			return err
		}
		l.closeSegment(l.active())
		l.mu.Lock()
		l.segments = []*segment{fresh}
		l.needFolderSync(l.dir)
		l.mu.Unlock()
		return l.removeStrays()
	})
}
