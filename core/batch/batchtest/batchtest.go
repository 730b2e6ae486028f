// Package batchtest builds record batches for tests, with an encoder that is
// not the broker's.
//
// It is internal to Millrace and not offered as API.
package batchtest

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// New returns an uncompressed batch without a producer id, with one record for
// each value. Record i has timestamp first+i.
func New(first int64, values ...[]byte) kmsg.RecordBatch {
	b := kmsg.RecordBatch{
		Magic: 2, PartitionLeaderEpoch: -1, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		FirstTimestamp: first, MaxTimestamp: first + int64(len(values)) - 1,
		NumRecords: int32(len(values)), LastOffsetDelta: int32(len(values)) - 1,
	}
	for i, value := range values {
		b.Records = AppendRecord(b.Records, kmsg.Record{TimestampDelta64: int64(i), OffsetDelta: int32(i), Value: value})
	}
	return b
}

// AppendRecord encodes a record, filling in its length.
func AppendRecord(to []byte, record kmsg.Record) []byte {
	record.Length = 0
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	return record.AppendTo(to)
}

// Encode returns the batch's bytes, filling in its length and checksum.
func Encode(b kmsg.RecordBatch) []byte { return Seal(b.AppendTo(nil)) }

// Seal corrects the length and checksum of an encoded batch in place.
func Seal(encoded []byte) []byte {
	binary.BigEndian.PutUint32(encoded[8:], uint32(len(encoded)-12))
	binary.BigEndian.PutUint32(encoded[17:], crc32.Checksum(encoded[21:], crc32.MakeTable(crc32.Castagnoli)))
	return encoded
}
