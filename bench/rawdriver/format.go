package rawdriver

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"
)

// A record batch of format 2 begins as below, big-endian. The length counts
// what follows it, and the CRC covers what follows it.
//
//	0             8        12             16      17    21           23
//	| base offset | length | leader epoch | magic | CRC | attributes | last offset delta
//	27                35              43            51      53               57      61
//	| first timestamp | max timestamp | producer id | epoch | first sequence | count | records ...
//
// A record is as below. All but the attributes, key and value are zigzag varints.
//
//	| length | attributes | timestamp delta | offset delta | key length | key | value length | value | header count
const (
	lengthAt          = 8
	leaderEpochAt     = 12
	magicAt           = 16
	crcAt             = 17
	attributesAt      = 21
	lastOffsetDeltaAt = 23
	firstTimestampAt  = 27
	maxTimestampAt    = 35
	producerIDAt      = 43
	producerEpochAt   = 51
	firstSequenceAt   = 53
	countAt           = 57
	batchHeaderBytes  = 61

	magic             = 2
	codecBits         = 0x07
	transactionalFlag = 0x10
	controlFlag       = 0x20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// identity is what makes a batch idempotent. Without idempotence all three are -1.
type identity struct {
	producerID int64
	epoch      int16
	sequence   int32
}

var anonymous = identity{-1, -1, -1}

// seal fills in the header of a batch whose records are in place.
func seal(batch []byte, attributes int16, count int, timestampMs int64, id identity) {
	order := binary.BigEndian
	order.PutUint64(batch, 0)
	order.PutUint32(batch[lengthAt:], uint32(len(batch)-leaderEpochAt))
	order.PutUint32(batch[leaderEpochAt:], 1<<32-1)
	batch[magicAt] = magic
	order.PutUint16(batch[attributesAt:], uint16(attributes))
	order.PutUint32(batch[lastOffsetDeltaAt:], uint32(count-1))
	order.PutUint64(batch[firstTimestampAt:], uint64(timestampMs))
	order.PutUint64(batch[maxTimestampAt:], uint64(timestampMs))
	order.PutUint64(batch[producerIDAt:], uint64(id.producerID))
	order.PutUint16(batch[producerEpochAt:], uint16(id.epoch))
	order.PutUint32(batch[firstSequenceAt:], uint32(id.sequence))
	order.PutUint32(batch[countAt:], uint32(count))
	order.PutUint32(batch[crcAt:], crc32.Checksum(batch[attributesAt:], castagnoli))
}

// recordLength returns the length field of the record at an index of its batch.
// A key of no bytes is null, whose length takes one byte as well.
func recordLength(index, keyBytes, valueBytes int) int {
	const attributesTimestampAndHeaders = 3
	return attributesTimestampAndHeaders + varintBytes(index) + varintBytes(keyBytes) + keyBytes + varintBytes(valueBytes) + valueBytes
}

// recordBytes returns all that the record at an index of its batch takes there.
func recordBytes(index, keyBytes, valueBytes int) int {
	length := recordLength(index, keyBytes, valueBytes)
	return varintBytes(length) + length
}

// appendRecord appends the record at an index of its batch. The value ends one
// byte before the result does.
func appendRecord(dst []byte, index int, key, value []byte) []byte {
	dst = appendVarint(dst, recordLength(index, len(key), len(value)))
	dst = appendVarint(append(dst, 0, 0), index)
	if len(key) == 0 {
		dst = append(dst, 1) // -1
	} else {
		dst = append(appendVarint(dst, len(key)), key...)
	}
	return append(append(appendVarint(dst, len(value)), value...), 0)
}

// varintBytes takes no negative number.
func varintBytes(n int) int { return int(uint(bits.Len(uint(n)))/7 + 1) }

// appendVarint takes no negative number. Unlike franz-go's it is inlined.
func appendVarint(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)<<1) }

// varintAt returns the varint at a position, and the position after it. If there
// is none it returns a position past the end, at which there is none either.
func varintAt(from []byte, at int) (value, next int) {
	var zigzag uint
	for shift := 0; uint(at) < uint(len(from)); shift += 7 {
		part := from[at]
		at++
		if zigzag |= uint(part&0x7f) << (shift & 63); part < 0x80 {
			return int(zigzag>>1) ^ -int(zigzag&1), at
		}
	}
	return 0, len(from) + 1
}
