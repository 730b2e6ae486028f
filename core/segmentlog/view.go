package segmentlog

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/buffer"
	"github.com/millrace/millrace/core/disk"
)

// verifyWindow is how much is read at once when whole batches are checked.
const verifyWindow = 256 << 10

// view is a copy of a segment's state with a hold on its file, for reading
// without the log's locks.
type view struct {
	segment
	log *Log
	// cold is set if the file was opened for this view.
	cold bool
}

// view opens the last segment whose start is within.
func (l *Log) view(within func(Mark) bool) (view, error) {
	l.mu.Lock()
	place := l.find(within)
	if place < 0 {
		l.mu.Unlock()
		return view{}, ErrOutOfRange
	}
	v := view{segment: *l.segments[place], log: l}
	if v.file != nil {
		v.file.Hold()
	}
	l.mu.Unlock()
	if v.file != nil {
		return v, nil
	}
	file, err := l.files.Open(l.path(v.name(), logSuffix))
	switch {
	case err == nil:
		v.file, v.cold = l.share(file, v.start), true
	case !errors.Is(err, fs.ErrNotExist):
	case !l.holds(v.name()):
		// Retention or compaction has taken it meanwhile.
		return l.view(within)
	default:
		err = fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return v, err
}

func (l *Log) holds(n name) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.placeOf(n) >= 0
}

// placeOf needs mu or writing. It returns -1 if the log has no such segment.
func (l *Log) placeOf(n name) int {
	if place := l.find(func(m Mark) bool { return m.Offset <= n.base }); place >= 0 && l.segments[place].name() == n {
		return place
	}
	return -1
}

func (v *view) release() { v.file.Release() }

// seek returns the last boundary that is within. If the segment goes on, it
// also returns the boundary after that one.
func (v *view) seek(within func(boundary) bool) (found, next boundary, err error) {
	if within(v.end) {
		return v.end, v.end, nil
	}
	// A reader that keeps up is one batch behind, and needs no read to find it.
	if last := v.beforeLast; last.position > 0 && last.Batches+1 == v.end.Batches && within(last) {
		return last, v.end, nil
	}
	found, _ = v.log.searchIndex(&v.segment, within)
	found, err = v.walk(found, v.end.position, headersOnly, func(after boundary, _ batch.Batch) bool {
		next = after
		return within(after)
	})
	return found, next, err
}

type depth bool

const (
	headersOnly  depth = false
	wholeBatches depth = true
)

// walk shows visit each batch from a boundary up to a position, with the
// boundary after it, until visit returns false. It returns the boundary after
// the last batch that visit took. A batch is valid only during the call, and is
// whole and checked against its CRC only at depth wholeBatches.
func (v *view) walk(at boundary, to int64, d depth, visit func(after boundary, b batch.Batch) bool) (boundary, error) {
	w := window{file: v.file, limit: to, size: indexInterval + batch.HeaderSize, gaps: v.compacted()}
	if d == wholeBatches {
		w.size = verifyWindow
	}
	defer w.release()
	for at.position < to {
		b, err := w.batchAt(at, d)
		if _, failedRead := errors.AsType[*fs.PathError](err); failedRead {
			return at, err
		}
		var after boundary
		switch {
		case err != nil:
		case v.compacted():
			after, err = v.across(at, b)
		case d == wholeBatches:
			if expected := v.log.epochOf(at.Batches); expected != batch.NoEpoch && expected != b.Epoch() {
				err = epochError{found: b.Epoch(), expected: expected}
			}
			fallthrough
		default:
			after = at.after(b)
		}
		if err != nil {
			return at, v.damagedAt(at, err)
		}
		if !visit(after, b) {
			break
		}
		at = after
	}
	return at, nil
}

func (v *view) damagedAt(at boundary, cause error) error {
	return fmt.Errorf("%w: %s at byte %d: %w", ErrDamaged, v.log.path(v.name(), logSuffix), at.position, cause)
}

type epochError struct{ found, expected batch.Epoch }

func (e epochError) Error() string {
	return fmt.Sprintf("the batch has leader epoch %d, and should have %d", e.found, e.expected)
}

// window reads a file forwards through a pooled buffer.
type window struct {
	file        disk.File
	size, limit int64
	start       int64
	buffer      *buffer.Buffer
	// gaps lets a batch start later than the one before it ended.
	gaps bool
}

func (w *window) batchAt(at boundary, d depth) (batch.Batch, error) {
	b, err := w.read(at.position, batch.HeaderSize)
	if err != nil {
		return nil, err
	}
	if w.gaps {
		at.Offset = max(at.Offset, b.BaseOffset())
	}
	if err := b.CheckHeader(at.Offset); err != nil {
		return nil, err
	}
	if at.position+b.Size() > w.limit {
		return nil, io.ErrUnexpectedEOF
	}
	if d == headersOnly {
		return b, nil
	}
	if b, err = w.read(at.position, b.Size()); err != nil {
		return nil, err
	}
	return b, b.CheckSum()
}

func (w *window) read(position, length int64) (batch.Batch, error) {
	if position+length > w.limit {
		return nil, io.ErrUnexpectedEOF
	}
	if w.buffer == nil || position+length > w.start+int64(len(w.buffer.Bytes)) {
		w.release()
		w.start, w.buffer = position, buffer.Get(int(max(length, min(w.size, w.limit-position))))
		n, err := w.file.ReadAt(w.buffer.Bytes, position)
		if w.buffer.Bytes = w.buffer.Bytes[:n]; int64(n) < length {
			if errors.Is(err, io.EOF) {
				return nil, io.ErrUnexpectedEOF
			}
			return nil, &fs.PathError{Op: "read", Path: "segment", Err: err}
		}
	}
	return w.buffer.Bytes[position-w.start:][:length], nil
}

func (w *window) release() {
	if w.buffer != nil {
		w.buffer.Release()
		w.buffer = nil
	}
}
