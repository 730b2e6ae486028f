package segmentlog

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/disk"
)

const (
	// draftWriteBytes are gathered for one write.
	draftWriteBytes = 256 << 10
	// draftFlushBytes keeps a draft from owing the disk so much that its last
	// flush would hold up the producers'.
	draftFlushBytes = 8 << 20
)

// ErrStale reports work on segments that the log has since dropped or replaced.
var ErrStale = errors.New("the log has changed meanwhile")

// Draft is a compacted segment on its way into the log. Until a durable manifest
// names it, Open deletes its files, so a crash at any step leaves the old log or
// the new. Its failures do not break the log. It is for one goroutine at a time,
// and must be discarded before the log is closed.
type Draft struct {
	log      *Log
	restarts int
	segment  *segment
	// file is nil once the draft is finished.
	file     disk.File
	gathered []byte
	flushed  int64
	// settled is set once the files are the log's, or are gone.
	settled bool
}

// NewDraft begins a segment at a mark.
func (l *Log) NewDraft(start Mark) (*Draft, error) {
	d := &Draft{log: l, segment: newSegment(start)}
	err := l.change(func() error {
		l.edition = l.edition%math.MaxUint32 + 1
		d.segment.edition, d.restarts = l.edition, l.restarts
		return nil
	})
	if err == nil {
		d.file, err = l.files.Create(l.path(d.segment.name(), logSuffix))
	}
	if err != nil {
		return nil, err
	}
	return d, nil
}

// Summary describes what has been added. Its End has a true count only after Finish.
func (d *Draft) Summary() Summary { return d.segment.summary() }

// Add appends a copy of a batch, which may start later than the last one ended.
func (d *Draft) Add(b batch.Batch) error {
	s := d.segment
	switch {
	case b.BaseOffset() < s.end.Offset:
		return fmt.Errorf("a batch at offset %d cannot follow offset %d", b.BaseOffset(), s.end.Offset-1)
	case s.end.position+b.Size() > math.MaxUint32:
		return fmt.Errorf("a compacted segment cannot hold more than %d bytes", uint32(math.MaxUint32))
	}
	if s.end.latest < 0 {
		s.opened = b.MaxTimestamp()
	}
	digest := s.end.digest.After(b)
	s.end = s.end.after(b)
	s.end.Batches, s.end.digest = s.start.Batches, digest
	s.index(s.end)
	if d.gathered = append(d.gathered, b...); len(d.gathered) < draftWriteBytes {
		return nil
	}
	err := d.write()
	if err != nil || s.end.position-d.flushed < draftFlushBytes {
		return err
	}
	d.flushed = s.end.position
	return errors.Join(d.file.Flush(), d.log.storeIndex(s, 0))
}

func (d *Draft) write() error {
	gathered := d.gathered
	d.gathered = d.gathered[:0]
	return d.file.WriteVectorAt([][]byte{gathered}, d.segment.end.position-int64(len(gathered)))
}

// Finish makes the draft durable, as a segment that ends where last does. The
// batch that ends there must have been added.
func (d *Draft) Finish(last Summary) error {
	s, l := d.segment, d.log
	if s.empty() || s.end.Offset != last.End.Offset || last.End.Batches <= s.start.Batches {
		return fmt.Errorf("a segment with offsets %d to %d cannot end at %+v", s.start.Offset, s.end.Offset-1, last.End)
	}
	s.end.Batches, s.touched, s.opened = last.End.Batches, last.Touched, orElse(s.opened, last.Touched)
	err := errors.Join(d.write(), d.file.Flush(), d.file.Close())
	if d.file, d.gathered = nil, nil; err == nil && s.lastIndexed > 0 {
		err = errors.Join(l.storeIndex(s, 0), l.flushIndex(s))
	}
	if err == nil {
		err = l.files.SyncDir(l.dir)
	}
	if err != nil {
		d.Discard()
	}
	return err
}

// Discard deletes the draft, unless the log has taken it. Files that it cannot
// delete are left to the next Open. It may be called again, and on nil.
func (d *Draft) Discard() {
	if d == nil || d.settled {
		return
	}
	if d.settled = true; d.file != nil {
		_ = d.file.Close()
	}
	_ = d.log.removeFiles(d.segment.name())
}

// fits needs writing. It tells whether the draft is finished and still has its files.
func (d *Draft) fits(l *Log) bool { return d.file == nil && !d.settled && d.restarts == l.restarts }

// Replaced is segments that the log has given up, and whose files are still there.
type Replaced struct {
	log      *Log
	segments []*segment
}

// Replace puts a finished draft in the place of the sealed segments that it
// spans. Ranges that were handed out stay valid. After ErrStale nothing has changed.
func (l *Log) Replace(d *Draft) (replaced Replaced, err error) {
	var stale error
	err = l.change(func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		first := l.find(func(m Mark) bool { return m.Offset <= d.segment.start.Offset })
		next := l.find(func(m Mark) bool { return m.Offset <= d.segment.end.Offset })
		if !d.fits(l) || first < 0 || l.segments[first].start != d.segment.start || l.segments[next].start != d.segment.end.Mark {
			stale = ErrStale
			return nil
		}
		d.settled, replaced = true, Replaced{l, l.segments[first:next]}
		l.segments = slices.Concat(l.segments[:first], []*segment{d.segment}, l.segments[next:])
		return nil
	})
	return replaced, errors.Join(err, stale)
}

// Delete unlinks the files. A manifest without them must be durable first, and
// the log must not have been closed.
func (r Replaced) Delete() error {
	if r.log == nil {
		return nil
	}
	r.log.dropping.Lock()
	defer r.log.dropping.Unlock()
	return r.log.unlink(r.segments)
}
