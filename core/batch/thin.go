package batch

import (
	"encoding/binary"
	"math"
)

// Keyed is what compaction needs to know of a record.
type Keyed struct {
	Offset    Offset
	Timestamp Timestamp
	// Key is nil for a null key, and valid only during the call that shows it.
	Key []byte
	// Tombstone is set for a null value.
	Tombstone bool
}

// eachRecord shows visit each record, with its bytes, until it returns false.
func (b Batch) eachRecord(visit func(r Keyed, encoded []byte) bool) error {
	if b.RecordCount() == 0 {
		return nil
	}
	base, first, appended := b.BaseOffset(), b.int64At(firstTimestampAt), b.has(logAppendTimeFlag)
	return b.withRecords(MaxExpandedBytes, func(data []byte) error {
		for start, end := 0, 0; start < len(data); start = end {
			length, at := varint(data, start, binary.MaxVarintLen32)
			if length <= 0 || length > int64(len(data)-at) {
				return errMalformedRecord
			}
			end = at + int(length)
			timestampDelta, at := varint(data, at+1, binary.MaxVarintLen64)
			offsetDelta, at := varint(data, at, binary.MaxVarintLen32)
			keyLength, keyEnd := skipBytes(data, at, -1)
			valueLength, at := skipBytes(data, keyEnd, -1)
			if at > end {
				return errMalformedRecord
			}
			r := Keyed{Offset: base + Offset(offsetDelta), Timestamp: Timestamp(first + timestampDelta), Tombstone: valueLength < 0}
			if keyLength >= 0 {
				r.Key = data[keyEnd-int(keyLength) : keyEnd]
			}
			if appended {
				r.Timestamp = b.MaxTimestamp()
			}
			if !visit(r, data[start:end]) {
				break
			}
		}
		return nil
	})
}

// Keys shows visit each record of an intact batch, until it returns false. It
// must not block, since it may hold one of the few decompressors.
func (b Batch) Keys(visit func(Keyed) bool) error {
	return b.eachRecord(func(r Keyed, _ []byte) bool { return visit(r) })
}

// FirstKeptFrom is FirstFrom for a batch that may have lost records.
func (b Batch) FirstKeptFrom(from Offset, target Timestamp) (Offset, Timestamp, error) {
	if b.RecordCount() > b.LastOffsetDelta() || b.MaxTimestamp() < target {
		return b.FirstFrom(from, target)
	}
	offset, timestamp := NoOffset, NoTimestamp
	err := b.Keys(func(r Keyed) bool {
		if r.Offset >= from && r.Timestamp >= target {
			offset, timestamp = r.Offset, r.Timestamp
		}
		return offset == NoOffset
	})
	return offset, timestamp, err
}

// Thinner takes records out of batches. It keeps its buffers and compressors from
// one batch to the next. The zero Thinner is ready for one goroutine.
type Thinner struct {
	kept, thinned []byte
	compressor    compressor
}

// Thin returns an intact batch with only the records that keep wants: the batch
// itself if that is all of them, and nil if there are none. Otherwise the result is
// valid until the next call. It has the same offsets, producer and codec, and each
// record keeps its bytes. keep must not block.
func (t *Thinner) Thin(b Batch, keep func(Keyed) bool) (Batch, error) {
	count, latest := int32(0), NoTimestamp
	t.kept = t.kept[:0]
	err := b.eachRecord(func(r Keyed, encoded []byte) bool {
		if keep(r) {
			t.kept, count, latest = append(t.kept, encoded...), count+1, max(latest, r.Timestamp)
		}
		return true
	})
	switch {
	case err != nil || count == 0:
		return nil, err
	case count == b.RecordCount():
		return b, nil
	}
	if t.thinned, err = t.compressor.appendLike(append(t.thinned[:0], b[:HeaderSize]...), t.kept, b); err != nil {
		return nil, err
	}
	return Batch(t.thinned).seal(count, latest), nil
}

// Emptied returns a batch with b's offsets and epoch and nothing else: no record,
// time or producer. It lets a consumer move past offsets that hold nothing.
func (b Batch) Emptied() Batch {
	empty := Batch(append([]byte(nil), b[:HeaderSize]...))
	binary.BigEndian.PutUint16(empty[attributesAt:], 0)
	for at := firstTimestampAt; at < recordCountAt; at++ {
		empty[at] = math.MaxUint8 // Each of these fields has -1 for "none".
	}
	return empty.seal(0, NoTimestamp)
}

// seal fits the header to the records.
func (b Batch) seal(count int32, latest Timestamp) Batch {
	binary.BigEndian.PutUint32(b[lengthAt:], uint32(len(b)-epochAt))
	binary.BigEndian.PutUint64(b[maxTimestampAt:], uint64(latest))
	binary.BigEndian.PutUint32(b[recordCountAt:], uint32(count))
	binary.BigEndian.PutUint32(b[checksumAt:], b.checksum())
	return b
}

// CutAcrossGap is Cut for compacted batches: the first may start after from.
func CutAcrossGap(run []byte, from Offset) (first Batch, rest []byte, err error) {
	if len(run) >= HeaderSize {
		from = max(from, Batch(run).BaseOffset())
	}
	return Cut(run, from)
}
