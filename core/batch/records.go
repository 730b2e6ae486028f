package batch

import (
	"encoding/binary"
	"errors"
	"math"
)

var errMalformedRecord = errors.New("its fields do not add up to its length")

// record is what the broker needs to know of one record:
//
//	length varint | attributes byte | timestamp delta varlong | offset delta varint |
//	key bytes | value bytes | header count varint | (key bytes | value bytes)...
//
// Bytes are a varint length, -1 for null, and the content.
type record struct {
	timestampDelta int64
	offsetDelta    int64
	hasKey         bool
}

// varint reads a zigzag number of at most width bytes at data[at:], and returns
// where it ends. Given or meeting a bad position it returns math.MaxInt32, which
// is bad again, so that a run of reads needs one check.
func varint(data []byte, at, width int) (value int64, next int) {
	if uint(at)+1 < uint(len(data)) {
		first, second := uint64(data[at]), uint64(data[at+1])
		if first < 0x80 {
			return int64(first>>1) ^ -int64(first&1), at + 1
		}
		if second < 0x80 {
			return int64((first&0x7f|second<<7)>>1) ^ -int64(first&1), at + 2
		}
	}
	if uint(at) < uint(len(data)) {
		if value, size := binary.Varint(data[at:]); size > 0 && size <= width {
			return value, at + size
		}
	}
	return 0, math.MaxInt32
}

// skipBytes passes over a field whose length may be as low as least.
func skipBytes(data []byte, at int, least int64) (length int64, next int) {
	length, at = varint(data, at, binary.MaxVarintLen32)
	if length < least || length > int64(len(data)) {
		return 0, math.MaxInt32
	}
	return length, at + int(max(length, 0))
}

// readRecord reads the record at data[at:] and returns where it ends.
func readRecord(data []byte, at int) (r record, next int, err error) {
	length, at := varint(data, at, binary.MaxVarintLen32)
	if length <= 0 || length > int64(len(data)-at) {
		return r, 0, errMalformedRecord
	}
	end := at + int(length)
	r.timestampDelta, at = varint(data, at+1, binary.MaxVarintLen64)
	r.offsetDelta, at = varint(data, at, binary.MaxVarintLen32)
	keyLength, at := skipBytes(data, at, -1)
	r.hasKey = keyLength >= 0
	_, at = skipBytes(data, at, -1)
	headers, at := varint(data, at, binary.MaxVarintLen32)
	for ; headers > 0 && at < end; headers-- {
		_, at = skipBytes(data, at, 0)
		_, at = skipBytes(data, at, -1)
	}
	if headers != 0 || at != end {
		return r, 0, errMalformedRecord
	}
	return r, end, nil
}

// FirstFrom finds the first record of an intact batch, from an offset on, whose
// timestamp is at least target. It returns NoOffset if there is none.
func (b Batch) FirstFrom(from Offset, target Timestamp) (Offset, Timestamp, error) {
	if b.MaxTimestamp() < target || b.NextOffset() <= from {
		return NoOffset, NoTimestamp, nil
	}
	if b.has(logAppendTimeFlag) {
		return max(b.BaseOffset(), from), b.MaxTimestamp(), nil
	}
	offset, timestamp := NoOffset, NoTimestamp
	err := b.withRecords(MaxExpandedBytes, func(data []byte) error {
		for at := 0; at < len(data); {
			r, next, err := readRecord(data, at)
			if err != nil {
				return err
			}
			if t := Timestamp(b.int64At(firstTimestampAt) + r.timestampDelta); t >= target && b.BaseOffset()+Offset(r.offsetDelta) >= from {
				offset, timestamp = b.BaseOffset()+Offset(r.offsetDelta), t
				break
			}
			at = next
		}
		return nil
	})
	return offset, timestamp, err
}

// usualRecords passes over records of the usual form from data[at:] on, whose
// offset deltas must count up from number: no headers, a key that is not null
// if keyed is set, and lengths and deltas of at most three bytes. It stops at
// any other record, which is then for readRecord to judge, and returns that
// one's number and place, with the least and the greatest timestamp delta seen.
//
// It is readRecord with nothing left to call, since it runs for every record
// that a broker takes.
func usualRecords(data []byte, at int, number, count int64, keyed bool) (stopped int64, next int, least, greatest int64) {
	// Four numbers of three bytes, the attributes, and room to load the last number as a word.
	const head = 16
	least, greatest = math.MaxInt64, math.MinInt64
	for ; number < count && at <= len(data)-head; number++ {
		h := (*[head]byte)(data[at:])
		length, p := shortVarint(binary.LittleEndian.Uint32(h[:]))
		end := at + p + int(length>>1)
		delta, n := shortVarint(binary.LittleEndian.Uint32(h[(p+1)&7:]))
		p += 1 + n
		offset, n := shortVarint(binary.LittleEndian.Uint32(h[p&7:]))
		if p += n; p > 10 || length&1 != 0 || int64(offset) != number<<1 || end > len(data) {
			break
		}
		key, n := shortVarint(binary.LittleEndian.Uint32(h[p:]))
		if p += at + n + int(key>>1); key&1 != 0 && (key != 1 || keyed) || p > end-2 || p > len(data)-4 {
			break
		}
		value, n := shortVarint(binary.LittleEndian.Uint32(data[p:]))
		if value&1 != 0 && value != 1 || p+n+int(value>>1) != end-1 || data[end-1] != 0 {
			break
		}
		signed := int64(delta>>1) ^ -int64(delta&1)
		least, greatest, at = min(least, signed), max(greatest, signed), end
	}
	return number, at, least, greatest
}

// shortVarint reads a number that starts a little-endian word, without undoing
// its zigzag. For one of over three bytes, its size is larger than any batch.
func shortVarint(word uint32) (zigzag uint32, size int) {
	switch {
	case word&0x80 == 0:
		return word & 0x7f, 1
	case word&0x8000 == 0:
		return word&0x7f | word>>1&0x3f80, 2
	case word&0x800000 == 0:
		return word&0x7f | word>>1&0x3f80 | word>>2&0x1fc000, 3
	}
	return 0, 1 << 28
}
