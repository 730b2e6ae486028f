package rawdriver

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/bench/driver"
)

var errMalformedRecords = errors.New("its records are malformed")

// wholeBatches cuts off the part of a batch that a fetch may end in. It returns
// the rest, the offset after it, or 0 if there is none, and its last leader epoch.
func wholeBatches(fetched []byte) (batches []byte, end int64, epoch int32, err error) {
	rest := fetched
	for len(rest) > magicAt {
		base, size := baseOffset(rest), batchBytes(rest)
		if rest[magicAt] != magic || size < batchHeaderBytes {
			return nil, 0, 0, fmt.Errorf("the batch at offset %d is not in record format %d", base, magic)
		}
		if size > len(rest) {
			break
		}
		end = max(end, base+int64(int32(binary.BigEndian.Uint32(rest[lastOffsetDeltaAt:])))+1)
		epoch, rest = int32(binary.BigEndian.Uint32(rest[leaderEpochAt:])), rest[size:]
	}
	return fetched[:len(fetched)-len(rest)], end, epoch, nil
}

func baseOffset(batch []byte) int64 { return int64(binary.BigEndian.Uint64(batch)) }

func batchBytes(batch []byte) int {
	return leaderEpochAt + int(int32(binary.BigEndian.Uint32(batch[lengthAt:])))
}

// unpacker passes records to an inbox from where they lie in a response. It
// allocates nothing for a batch that is not compressed.
type unpacker struct {
	in           *driver.Inbox
	checkCRCs    bool
	decompressor kgo.Decompressor // nil until it is needed
	aborted      abortedList
}

// unpack takes what wholeBatches returned, and leaves out the records before an offset.
func (u *unpacker) unpack(batches []byte, from int64) error {
	for len(batches) > 0 {
		batch := batches[:batchBytes(batches)]
		if err := u.unpackBatch(batch, from); err != nil {
			return fmt.Errorf("the batch at offset %d is damaged: %w", baseOffset(batch), err)
		}
		batches = batches[len(batch):]
	}
	return nil
}

func (u *unpacker) unpackBatch(batch []byte, from int64) (err error) {
	if u.checkCRCs && binary.BigEndian.Uint32(batch[crcAt:]) != crc32.Checksum(batch[attributesAt:], castagnoli) {
		return errors.New("its CRC is wrong")
	}
	attributes, records := binary.BigEndian.Uint16(batch[attributesAt:]), batch[batchHeaderBytes:]
	if attributes&(transactionalFlag|controlFlag) != 0 && u.passes(batch, attributes&controlFlag != 0) {
		return nil
	}
	if codec := kgo.CompressionCodecType(attributes & codecBits); codec != kgo.CodecNone {
		if u.decompressor == nil {
			u.decompressor = kgo.DefaultDecompressor()
		}
		if records, err = u.decompressor.Decompress(records, codec); err != nil {
			return err
		}
	}

	base := baseOffset(batch)
	for range binary.BigEndian.Uint32(batch[countAt:]) {
		length, at := varintAt(records, 0)
		if length < 0 || length > len(records)-at {
			return errMalformedRecords
		}
		record := records[at : at+length]
		records = records[at+length:]

		_, at = varintAt(record, 1) // the timestamp, after the attributes
		delta, at := varintAt(record, at)
		keyBytes, keyAt := varintAt(record, at)
		keyBytes = min(max(keyBytes, 0), length)
		valueBytes, valueAt := varintAt(record, keyAt+keyBytes)
		if valueBytes = max(valueBytes, 0); valueBytes >= length-valueAt { // The header count follows.
			return errMalformedRecords
		}
		if offset := base + int64(delta); offset >= from {
			u.in.Record(record[keyAt:keyAt+keyBytes], record[valueAt:valueAt+valueBytes], offset)
		}
	}
	if len(records) > 0 {
		return errMalformedRecords
	}
	return nil
}

// passes reports whether a batch of a transaction is a marker or is aborted, and then moves the inbox past it.
func (u *unpacker) passes(batch []byte, marker bool) bool {
	producerID := int64(binary.BigEndian.Uint64(batch[producerIDAt:]))
	last := baseOffset(batch) + int64(int32(binary.BigEndian.Uint32(batch[lastOffsetDeltaAt:])))
	aborted := u.aborted.covers(producerID, last)
	if aborted && marker && isAbort(batch[batchHeaderBytes:]) {
		u.aborted.end(producerID)
	}
	if aborted || marker {
		u.in.Pass(last)
	}
	return aborted || marker
}

// isAbort reads the key of a marker's one record: a version, and a type that is 0 for an abort.
func isAbort(record []byte) bool {
	_, at := varintAt(record, 0)   // the length
	_, at = varintAt(record, at+1) // the timestamp, after the attributes
	_, at = varintAt(record, at)   // the offset
	keyBytes, at := varintAt(record, at)
	return keyBytes >= 4 && at+4 <= len(record) && binary.BigEndian.Uint16(record[at+2:]) == 0
}
