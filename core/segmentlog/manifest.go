package segmentlog

import (
	"slices"

	"github.com/millrace/millrace/core/batch"
)

// Manifest describes a log's segments at one moment, oldest first, and is never
// empty. Once the log is flushed that far, Open can start from it and need not
// read what it covers. Its JSON form is part of the data format.
type Manifest []Summary

// Summary describes one segment.
type Summary struct {
	Start Mark  `json:"start"`
	End   Mark  `json:"end"`
	Bytes int64 `json:"bytes"`
	// Latest is the highest timestamp, Opened the first batch's, and Touched
	// the broker's time at the last append.
	Latest  batch.Timestamp `json:"latest"`
	Opened  batch.Timestamp `json:"opened"`
	Touched batch.Timestamp `json:"touched"`
	// Edition is part of a compacted segment's name, and 0 for any other.
	Edition uint32 `json:"edition,omitempty"`
	Digest  Digest `json:"digest,omitempty"`
}

// Newest is the time from which the segment's age counts.
func (s Summary) Newest() batch.Timestamp { return orElse(s.Latest, s.Touched) }

// EmptyManifest describes a log that starts at a mark and holds nothing.
func EmptyManifest(start Mark) Manifest { return Manifest{newSegment(start).summary()} }

// Start is the mark before the oldest batch described.
func (m Manifest) Start() Mark { return m[0].Start }

// End is the mark after the newest batch described.
func (m Manifest) End() Mark { return m[len(m)-1].End }

func (s *segment) summary() Summary {
	return Summary{
		Start: s.start, End: s.end.Mark, Bytes: s.end.position, Latest: s.end.latest, Opened: s.opened, Touched: s.touched,
		Edition: s.edition, Digest: s.end.digest,
	}
}

func (s Summary) segment() *segment {
	restored := newSegment(s.Start)
	restored.end = boundary{Mark: s.End, position: s.Bytes, latest: s.Latest, digest: s.Digest}
	restored.edition = s.Edition
	restored.opened, restored.touched, restored.unverifiedTo = s.Opened, s.Touched, s.Bytes
	return restored
}

// Manifest describes the log as it is now, flushed or not.
func (l *Log) Manifest() Manifest {
	l.mu.Lock()
	defer l.mu.Unlock()
	manifest := make(Manifest, len(l.segments))
	for i, s := range l.segments {
		manifest[i] = s.summary()
	}
	return manifest
}

// Retention says which segments to keep. A negative limit is no limit.
type Retention struct {
	Bytes, Millis int64
	// Before is an offset below which nothing need be kept.
	Before batch.Offset
	Now    batch.Timestamp
}

func (r Retention) expired(s *segment) bool {
	return !s.empty() && (s.end.Offset <= r.Before || r.Millis >= 0 && int64(r.Now-s.newest()) > r.Millis)
}

// Retain returns the manifest without the segments that retention takes. As in
// Kafka, a segment goes when its newest record is too old, or when the rest of
// a log of logBytes still holds r.Bytes. The last segment always stays.
func (m Manifest) Retain(r Retention, logBytes int64) Manifest {
	for len(m) > 1 && (r.expired(m[0].segment()) || r.Bytes >= 0 && logBytes-m[0].Bytes >= r.Bytes) {
		logBytes -= m[0].Bytes
		m = m[1:]
	}
	return m
}

// RollExpired seals the active segment if retention would take it, so that a
// quiet partition loses its last records on time too.
func (l *Log) RollExpired(r Retention) error {
	return l.change(func() error {
		if r.expired(l.active()) || r.Bytes == 0 && !l.active().empty() {
			return l.roll()
		}
		return nil
	})
}

// RollOpenedBefore seals the active segment if its first batch is older than a time.
func (l *Log) RollOpenedBefore(t batch.Timestamp) error {
	return l.change(func() error {
		if s := l.active(); !s.empty() && s.opened < t {
			return l.roll()
		}
		return nil
	})
}

// DropBefore deletes the sealed segments that end at or before a mark. A
// manifest that starts there must be durable first, or Open takes the missing
// files for damage.
func (l *Log) DropBefore(start Mark) error {
	l.dropping.Lock()
	defer l.dropping.Unlock()
	var dropped []*segment
	err := l.change(func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		n := max(l.find(func(m Mark) bool { return m.Batches <= start.Batches }), 0)
		dropped, l.segments = l.segments[:n], slices.Clone(l.segments[n:])
		return nil
	})
	if len(dropped) == 0 {
		return err
	}
	return l.unlink(dropped)
}

// unlink needs dropping. It deletes segments that are no longer in the log.
func (l *Log) unlink(dropped []*segment) error {
	// Unlinking a large file is slow, so appends and flushes go on beside it.
	// Only a flush may still need these files, if it is the first since they rolled.
	if l.stillOpen(dropped) {
		if err := l.Flush(); err != nil {
			return err
		}
	}
	for _, s := range dropped {
		if err := l.removeFiles(s.name()); err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) stillOpen(segments []*segment) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(segments, func(s *segment) bool { return s.file != nil })
}
