package segmentlog

import (
	"errors"
	"hash/crc32"
	"slices"

	"github.com/millrace/millrace/core/batch"
)

// A compacted segment is never empty, and its last batch ends where the segment
// does. So a read from any offset in it returns a batch, and a consumer gets past
// it. Every boundary in it but the last has the count of its start.

// Digest covers the offsets, lengths and epochs of a run of batches. Their CRCs
// leave those out, and across gaps they no longer follow from counting.
type Digest uint32

// After returns the digest with one more batch.
func (d Digest) After(header batch.Batch) Digest {
	const outsideChecksum = 16
	return Digest(crc32.Update(uint32(d), crc32.IEEETable, header[:outsideChecksum]))
}

var errDigest = errors.New("an offset or epoch near here is not the one that was written")

func (s *segment) compacted() bool { return s.edition != 0 }

// countAt is the count of a boundary in a compacted segment.
func (s *segment) countAt(position int64) Count {
	if position == s.end.position {
		return s.end.Batches
	}
	return s.start.Batches
}

// across returns the boundary after a batch of a compacted segment.
func (s *segment) across(at boundary, header batch.Batch) (boundary, error) {
	after := at.after(header)
	after.Batches, after.digest = s.countAt(after.position), at.digest.After(header)
	if after.Offset > s.end.Offset || after.position == s.end.position && after.digest != s.end.digest {
		return after, errDigest
	}
	return after, nil
}

// check is a walk of whole batches that also vouches for their offsets and epochs.
// In a compacted segment that is known only after visit has seen them, so with an
// error it may return an earlier boundary than visit took.
func (v *view) check(from boundary, to int64, visit func(boundary, batch.Batch) bool) (boundary, error) {
	at, err := v.walk(from, to, wholeBatches, visit)
	if !v.compacted() || at == from {
		return at, err
	}
	fault := v.vouch(at)
	if fault == nil {
		return at, err
	}
	// The digest does not say where the fault is. Reads get up to it by halves.
	half, _ := v.log.searchIndex(&v.segment, func(b boundary) bool { return b.position <= (from.position+at.position)/2 })
	at, _ = v.check(from, half.position, func(boundary, batch.Batch) bool { return true })
	return at, fault
}

// vouch reads headers from a boundary to the next that has a stored digest: one
// in the index, or the segment's end. Damage to a header on the way is reported too,
// since nothing else could vouch for the batches before it.
func (v *view) vouch(at boundary) error {
	indexed, _ := v.log.searchIndex(&v.segment, func(b boundary) bool { return b.position <= at.position })
	if indexed.position < at.position {
		reached, due := at, indexed.position+indexInterval
		if _, err := v.walk(at, v.end.position, headersOnly, func(after boundary, _ batch.Batch) bool {
			if reached = after; after.position < due {
				return true
			}
			indexed, _ = v.log.searchIndex(&v.segment, func(b boundary) bool { return b.position <= after.position })
			due = after.position + indexInterval
			return indexed.position != after.position
		}); err != nil {
			return err
		}
		at = reached
	}
	if indexed.position == at.position && indexed.digest != at.digest {
		return v.damagedAt(at, errDigest)
	}
	return nil
}

// Compacted is the end of the last compacted segment, or else the manifest's start.
// No batch before it can be found by its count.
func (m Manifest) Compacted() Mark {
	for _, s := range slices.Backward(m) {
		if s.Edition != 0 {
			return s.End
		}
	}
	return m.Start()
}

// Replace returns the manifest with a segment in the place of the sealed ones
// that it spans, and false if it spans no such run.
func (m Manifest) Replace(s Summary) (Manifest, bool) {
	first := slices.IndexFunc(m, func(old Summary) bool { return old.Start == s.Start })
	last := slices.IndexFunc(m, func(old Summary) bool { return old.End == s.End })
	if first < 0 || last < first || last == len(m)-1 {
		return m, false
	}
	return slices.Concat(m[:first], Manifest{s}, m[last+1:]), true
}

// ScanSegment shows visit the batches of a sealed segment, from the one that holds
// an offset, until it returns false. A batch is valid only during the call. What visit
// has seen can be trusted only if there is no error, which is ErrStale if the log
// no longer has the segment.
func (l *Log) ScanSegment(s Summary, from batch.Offset, visit func(batch.Batch) bool) error {
	v, err := l.view(func(m Mark) bool { return m.Offset <= s.Start.Offset })
	if errors.Is(err, ErrOutOfRange) {
		return ErrStale
	} else if err != nil {
		return err
	}
	defer v.release()
	if v.name() != s.name() || v.end.Mark != s.End {
		return ErrStale
	}
	at, _, err := v.seek(func(b boundary) bool { return b.Offset <= from })
	if err != nil {
		return err
	}
	reached := at
	_, err = v.walk(at, v.end.position, wholeBatches, func(after boundary, b batch.Batch) bool {
		reached = after
		return visit(b)
	})
	if err == nil && v.compacted() {
		err = v.vouch(reached)
	}
	return err
}

// Piece is a run of batches for another replica to put into a Draft.
type Piece struct {
	Run
	// Digest is that of the run alone.
	Digest Digest
	// Ends describes the segment if the run is the last of it.
	Ends *Summary
}

// ReadPiece returns about so many bytes of one segment, from the batch that
// holds an offset, and checks all of them.
func (l *Log) ReadPiece(from batch.Offset, bytes int64) (piece Piece, err error) {
	v, err := l.view(func(m Mark) bool { return m.Offset <= from })
	if err != nil {
		return piece, err
	}
	defer v.release()
	start, _, err := v.seek(func(b boundary) bool { return b.Offset <= from })
	if err != nil {
		return piece, err
	}
	end, err := v.check(start, v.end.position, func(after boundary, b batch.Batch) bool {
		fits := after.position-b.Size() == start.position || after.position-start.position <= bytes
		if fits {
			piece.Digest = piece.Digest.After(b)
		}
		return fits
	})
	if err != nil {
		return Piece{}, err
	}
	if piece.Run = v.run(start, end); end == v.end {
		piece.Ends = new(v.summary())
	}
	return piece, nil
}
