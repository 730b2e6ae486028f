// Package batch reads, checks and stamps Kafka's record batches (format 2)
// where they lie, without copying them.
//
// It is internal to Millrace and not offered as API.
package batch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

// Offset is a record's place in its partition.
type Offset int64

// Epoch is a leader epoch, which is the partition's Raft term.
type Epoch int32

// ProducerID names an idempotent producer. It is negative for any other.
type ProducerID int64

// Timestamp is milliseconds since 1970.
type Timestamp int64

// The protocol's values for "none".
const (
	NoOffset    Offset    = -1
	NoEpoch     Epoch     = -1
	NoTimestamp Timestamp = -1
)

// The header, big-endian. The CRC covers all that follows it, so the broker can
// stamp the base offset and the epoch without reading the records.
//
//	0  base offset       8   21 attributes        2   43 producer id     8
//	8  length of the rest 4  23 last offset delta 4   51 producer epoch  2
//	12 leader epoch      4   27 first timestamp   8   53 first sequence  4
//	16 magic             1   35 max timestamp     8   57 record count    4
//	17 CRC-32C           4                            61 records
const (
	lengthAt          = 8
	epochAt           = 12
	magicAt           = 16
	checksumAt        = 17
	attributesAt      = 21
	lastOffsetDeltaAt = 23
	firstTimestampAt  = 27
	maxTimestampAt    = 35
	producerIDAt      = 43
	producerEpochAt   = 51
	firstSequenceAt   = 53
	recordCountAt     = 57

	// HeaderSize is the size of a batch without its records.
	HeaderSize = 61
	// MaxSize bounds a batch whatever the settings say, so that a damaged
	// length cannot make recovery allocate without limit.
	MaxSize = 100 << 20

	magic = 2

	codecMask         = 0x07
	logAppendTimeFlag = 0x08
	transactionalFlag = 0x10
	controlFlag       = 0x20
	deleteHorizonFlag = 0x40
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ErrChecksum reports a batch whose bytes are not the ones its producer sent.
var ErrChecksum = errors.New("the batch's checksum does not match its bytes")

// Batch is the bytes of one batch. Methods that read only the header need only
// HeaderSize bytes.
type Batch []byte

func (b Batch) int16At(at int) int16 { return int16(binary.BigEndian.Uint16(b[at:])) }
func (b Batch) int32At(at int) int32 { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b Batch) int64At(at int) int64 { return int64(binary.BigEndian.Uint64(b[at:])) }

// BaseOffset is the offset of the first record.
func (b Batch) BaseOffset() Offset { return Offset(b.int64At(0)) }

// NextOffset is the offset that follows the last record.
func (b Batch) NextOffset() Offset { return b.BaseOffset() + Offset(b.LastOffsetDelta()) + 1 }

// LastOffsetDelta is how far the last record is from the first.
func (b Batch) LastOffsetDelta() int32 { return b.int32At(lastOffsetDeltaAt) }

// Size is the size that the header declares, the header included.
func (b Batch) Size() int64 { return int64(b.int32At(lengthAt)) + epochAt }

// Epoch is the epoch of the leader that appended the batch.
func (b Batch) Epoch() Epoch { return Epoch(b.int32At(epochAt)) }

// Codec is how the records are compressed.
func (b Batch) Codec() Codec { return Codec(b.int16At(attributesAt) & codecMask) }

// MaxTimestamp is the latest timestamp of any record.
func (b Batch) MaxTimestamp() Timestamp { return Timestamp(b.int64At(maxTimestampAt)) }

// AppendTime is the broker's time that stands for every record's, or NoTimestamp.
func (b Batch) AppendTime() Timestamp {
	if b.has(logAppendTimeFlag) {
		return b.MaxTimestamp()
	}
	return NoTimestamp
}

// ProducerID names the producer.
func (b Batch) ProducerID() ProducerID { return ProducerID(b.int64At(producerIDAt)) }

// ProducerEpoch rises when a producer starts its sequences again.
func (b Batch) ProducerEpoch() int16 { return b.int16At(producerEpochAt) }

// FirstSequence is the producer's number for the first record.
func (b Batch) FirstSequence() int32 { return b.int32At(firstSequenceAt) }

// RecordCount is the number of records that the header declares.
func (b Batch) RecordCount() int32 { return b.int32At(recordCountAt) }

func (b Batch) has(flag int16) bool { return b.int16At(attributesAt)&flag != 0 }

// Stamp gives the batch its place in the log.
func (b Batch) Stamp(base Offset, epoch Epoch) {
	binary.BigEndian.PutUint64(b, uint64(base))
	binary.BigEndian.PutUint32(b[epochAt:], uint32(epoch))
}

func (b Batch) checksum() uint32 { return crc32.Checksum(b[attributesAt:], castagnoli) }

// CheckHeader reports whether a stored header can be that of a batch at base.
// Nothing else vouches for the base offset, which the CRC leaves out.
func (b Batch) CheckHeader(base Offset) error {
	switch {
	case len(b) < HeaderSize:
		return fmt.Errorf("%d bytes are too few for a batch", len(b))
	case b[magicAt] != magic:
		return fmt.Errorf("the batch has format %d", b[magicAt])
	case b.Size() < HeaderSize || b.Size() > MaxSize:
		return fmt.Errorf("the batch declares %d bytes", b.Size())
	case b.BaseOffset() != base || b.NextOffset() <= base:
		return fmt.Errorf("the batch spans offsets %d to %d, and should start at %d", b.BaseOffset(), b.NextOffset()-1, base)
	}
	return nil
}

// CheckSum reports whether a whole batch matches its CRC.
func (b Batch) CheckSum() error {
	if b.checksum() != uint32(b.int32At(checksumAt)) {
		return ErrChecksum
	}
	return nil
}

// Cut splits off the first of a run of stored batches, which must be intact and
// start at base.
func Cut(run []byte, base Offset) (first Batch, rest []byte, err error) {
	if err := Batch(run).CheckHeader(base); err != nil {
		return nil, nil, err
	}
	size := Batch(run).Size()
	if size > int64(len(run)) {
		return nil, nil, fmt.Errorf("the batch declares %d bytes and has %d", size, len(run))
	}
	first = run[:size:size]
	return first, run[size:], first.CheckSum()
}
