package segmentlog

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/disk"
)

// share takes over the file of the segment that begins at start.
func (l *Log) share(file disk.File, start Mark) *disk.Shared {
	shared := disk.Share(file)
	shared.Unreadable = func() { l.doubt(start) }
	return shared
}

// doubt has a segment checked again, after a read of it came short or failed.
// That alone proves nothing, since the log may have been truncated meanwhile.
func (l *Log) doubt(start Mark) {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.segments {
		if s.start != start {
			continue
		}
		// A pass that is under way goes on, or readers that retry would keep it from the fault.
		if s.unverifiedFrom.position >= s.unverifiedTo {
			s.unverifiedFrom = s.beginning()
		}
		s.unverifiedTo = s.end.position
	}
}

// Verify checks up to about the given number of bytes that were on disk before
// the log was opened, or have been doubted since, and returns how many it checked.
// Until then, each read of such bytes checks them itself.
func (l *Log) Verify(bytes int64) (int64, error) {
	checked, err := l.verify(bytes)
	if err == nil {
		return checked, nil
	}
	// A truncation beside the read looks like damage, so look again without one.
	l.writing.Lock()
	defer l.writing.Unlock()
	if checked, err = l.verify(bytes); errors.Is(err, syscall.EIO) {
		err = fmt.Errorf("%w: the disk twice failed to read it: %w", ErrDamaged, err)
	}
	return checked, err
}

func (l *Log) verify(bytes int64) (int64, error) {
	var pending *segment
	l.mu.Lock()
	for _, s := range l.segments {
		if s.unverifiedFrom.position < s.unverifiedTo {
			pending = s
		}
	}
	l.mu.Unlock()
	if pending == nil {
		return 0, nil
	}
	v, err := l.view(func(m Mark) bool { return m.Batches <= pending.start.Batches })
	if errors.Is(err, ErrOutOfRange) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	defer v.release()
	from := v.unverifiedFrom
	at, err := v.check(from, v.unverifiedTo, func(after boundary, b batch.Batch) bool {
		return after.position-b.Size() == from.position || after.position-from.position <= bytes
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	pending.unverifiedFrom = at
	return at.position - from.position, err
}
