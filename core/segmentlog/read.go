package segmentlog

import (
	"errors"
	"syscall"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/disk"
)

// Run is whole batches from one segment. The caller releases its range.
type Run struct {
	disk.Range
	From, To Mark
}

// Limit ends a read.
type Limit struct {
	// Before is the count of batches that the read does not pass.
	Before Count
	Bytes  int64
	// AtLeastOne returns the first batch even if it is larger than Bytes.
	AtLeastOne bool
}

// ReadFromOffset returns batches, starting with the one that holds offset. The empty
// batch that closes a compacted segment is returned only if nothing after it can be
// read, and then alone: kafkajs stalls at one, and kafka-go starts over.
func (l *Log) ReadFromOffset(offset batch.Offset, limit Limit) (Run, error) {
	from := func(offset batch.Offset) (Run, error) {
		return l.read(func(m Mark) bool { return m.Offset <= offset }, limit, byOffset)
	}
	run, err := from(offset)
	for err == nil && run.Length == batch.HeaderSize && run.To.Batches < limit.Before && run.To.Offset < l.End().Offset {
		run.Release()
		run, err = from(run.To.Offset)
	}
	return run, err
}

// ReadFromCount returns the batches that follow the first count. Those of a
// compacted segment cannot be counted, and are ErrOutOfRange.
func (l *Log) ReadFromCount(count Count, limit Limit) (Run, error) {
	return l.read(func(m Mark) bool { return m.Batches <= count }, limit, byCount)
}

type addressing bool

const (
	byOffset addressing = false
	byCount  addressing = true
)

func (l *Log) read(within func(Mark) bool, limit Limit, how addressing) (Run, error) {
	v, err := l.view(within)
	if err != nil {
		return Run{}, err
	}
	defer v.release()
	if how == byCount && v.compacted() {
		return Run{}, ErrOutOfRange
	}
	// A consumer holds the descriptor for as long as it takes to read its response.
	if how == byOffset && v.cold && disk.DescriptorsCritical() {
		return Run{}, disk.ErrDescriptorsScarce
	}
	run, err := v.read(within, limit)
	if errors.Is(err, syscall.EIO) {
		l.doubt(v.start)
	}
	return run, err
}

func (v *view) read(within func(Mark) bool, limit Limit) (Run, error) {
	from, second, err := v.seek(func(b boundary) bool { return within(b.Mark) })
	if err != nil {
		return Run{}, err
	}
	last := from.position + limit.Bytes
	if limit.AtLeastOne {
		last = max(last, second.position)
	}
	to := from
	if from != v.end && second.position <= last && second.Batches <= limit.Before {
		// Damage further on ends the run early. It is reported to the read that
		// starts there.
		to, _, err = v.seek(func(b boundary) bool { return b.position <= last && b.Batches <= limit.Before })
		if to.position > from.position && from.position < v.unverifiedTo && to.position > v.unverifiedFrom.position {
			to, err = v.check(from, to.position, func(boundary, batch.Batch) bool { return true })
		}
	}
	if to.position <= from.position {
		return Run{From: from.Mark, To: from.Mark}, err
	}
	if v.compacted() && to == v.end && second != to {
		final, _, err := v.seek(func(b boundary) bool { return b.position < to.position })
		if err == nil && to.position-final.position == batch.HeaderSize {
			to = final
		}
	}
	return v.run(from, to), nil
}

func (v *view) run(from, to boundary) Run {
	bytes := disk.Range{File: v.file.Hold(), Position: from.position, Length: to.position - from.position}
	return Run{Range: bytes, From: from.Mark, To: to.Mark}
}

// Locate returns where the batches between two counts lie, as far as one segment
// holds them. It does not check them, so the run is not for sending. Of a compacted
// segment it finds at most the last batch, which leads on to the next segment.
func (l *Log) Locate(count, before Count) (Run, error) {
	v, err := l.view(func(m Mark) bool { return m.Batches <= count })
	if err != nil {
		return Run{}, err
	}
	defer v.release()
	from, _, err := v.seek(func(b boundary) bool { return b.Batches <= count })
	if err != nil {
		return Run{}, err
	}
	to, _, err := v.seek(func(b boundary) bool { return b.Batches <= before })
	if err != nil || to.position <= from.position {
		return Run{}, err
	}
	return v.run(from, to), nil
}

// Scan shows visit each batch after the first count, up to the count before,
// having checked its CRC. A batch is valid only during the call. Compacted
// segments are ErrOutOfRange.
func (l *Log) Scan(count, before Count, visit func(batch.Batch)) error {
	for count < before {
		v, err := l.view(func(m Mark) bool { return m.Batches <= count })
		if err != nil {
			return err
		}
		if v.compacted() {
			v.release()
			return ErrOutOfRange
		}
		at, _, err := v.seek(func(b boundary) bool { return b.Batches <= count })
		if err == nil {
			at, err = v.walk(at, v.end.position, wholeBatches, func(after boundary, b batch.Batch) bool {
				visit(b)
				count = after.Batches
				return count < before
			})
		}
		v.release()
		if err != nil || at == v.end && at.Batches >= l.End().Batches {
			return err
		}
	}
	return nil
}

// Found is a record located by time. Its offset is NoOffset if there is none.
type Found struct {
	Offset    batch.Offset
	Timestamp batch.Timestamp
	Epoch     batch.Epoch
}

// NotFound is the answer when no record qualifies.
var NotFound = Found{Offset: batch.NoOffset, Timestamp: batch.NoTimestamp, Epoch: batch.NoEpoch}

// FindTime returns the first record whose timestamp is at least target, from an
// offset on and among the batches before a count.
func (l *Log) FindTime(target batch.Timestamp, from batch.Offset, before Count) (Found, error) {
	for {
		s, exists := l.firstSegmentReaching(target, from)
		if !exists {
			return NotFound, nil
		}
		found, err := l.findTimeIn(s.Start.Batches, target, from, before)
		// Retention may have taken the segment meanwhile.
		if found != NotFound || err != nil && !errors.Is(err, ErrOutOfRange) {
			return found, err
		}
		from = s.End.Offset
	}
}

func (l *Log) firstSegmentReaching(target batch.Timestamp, from batch.Offset) (Summary, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.segments {
		if !s.empty() && s.end.latest >= target && s.end.Offset > from {
			return s.summary(), true
		}
	}
	return Summary{}, false
}

func (l *Log) findTimeIn(segmentStart Count, target batch.Timestamp, from batch.Offset, before Count) (Found, error) {
	v, err := l.view(func(m Mark) bool { return m.Batches <= segmentStart })
	if err != nil {
		return NotFound, err
	}
	defer v.release()
	at, _, err := v.seek(func(b boundary) bool { return b.latest < target || b.Offset <= from })
	if err != nil {
		return NotFound, err
	}
	found := NotFound
	var failure error
	_, err = v.walk(at, v.end.position, wholeBatches, func(after boundary, b batch.Batch) bool {
		if after.Batches > before {
			return false
		}
		if found.Offset, found.Timestamp, failure = b.FirstKeptFrom(from, target); found.Offset != batch.NoOffset {
			found.Epoch = b.Epoch()
		}
		return found == NotFound && failure == nil
	})
	return found, errors.Join(err, failure)
}

// LatestTimestamp is the highest timestamp among the batches before a count.
func (l *Log) LatestTimestamp(before Count) (batch.Timestamp, error) {
	v, err := l.view(func(m Mark) bool { return m.Batches <= before })
	if err != nil {
		return batch.NoTimestamp, err
	}
	defer v.release()
	at, _, err := v.seek(func(b boundary) bool { return b.Batches <= before })
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.segments {
		if s.end.Batches <= before {
			at.latest = max(at.latest, s.end.latest)
		}
	}
	return at.latest, err
}
