package batch

import (
	"encoding/binary"
	"math"
)

// Turn places a transaction among those of its producer id.
type Turn struct {
	// Epoch is the producer's.
	Epoch int16 `json:"epoch"`
	// Number rises with each transaction, from 1. A marker holds it where Kafka
	// has the coordinator's epoch, and it fences more: a late marker is known for
	// one even if the coordinator has not changed.
	Number int32 `json:"number"`
}

// NextNumber is the Number of the transaction after one, or after 0 the first.
func NextNumber(number int32) int32 { return number%math.MaxInt32 + 1 }

// After tells whether t is the later one. Numbers wrap, so the nearer way round counts.
func (t Turn) After(other Turn) bool {
	switch {
	case t.Epoch != other.Epoch:
		return t.Epoch > other.Epoch
	case t.Number <= 0 || other.Number <= 0:
		return t.Number > other.Number
	}
	ahead := (t.Number - other.Number) & math.MaxInt32
	return ahead != 0 && ahead < 1<<30
}

// Marker ends a producer's transaction in one partition.
type Marker struct {
	Producer ProducerID `json:"producer"`
	Turn
	Commit bool `json:"commit,omitempty"`
}

// A marker is a control batch of one record:
//
//	key    version 2 | type 2 (0 aborts, 1 commits)
//	value  version 2 | coordinator epoch 4
const (
	markerKeySize, markerValueSize = 4, 6
	commitType                     = 1
)

// Transactional tells whether the batch is a transaction's records or its marker.
func (b Batch) Transactional() bool { return b.has(transactionalFlag) }

// Control tells whether a broker wrote the batch. Consumers pass over it.
func (b Batch) Control() bool { return b.has(controlFlag) }

// Batch encodes the marker, ready to be stamped.
func (m Marker) Batch(now Timestamp) Batch {
	kind := uint16(0)
	if m.Commit {
		kind = commitType
	}
	fields := binary.AppendVarint([]byte{0, 0, 0}, markerKeySize) // After the attributes and both deltas.
	fields = binary.BigEndian.AppendUint16(append(fields, 0, 0), kind)
	fields = binary.AppendVarint(fields, markerValueSize)
	fields = binary.BigEndian.AppendUint32(append(fields, 0, 0), uint32(m.Number))
	fields = append(fields, 0) // No headers.

	b := Batch(append(binary.AppendVarint(make([]byte, HeaderSize), int64(len(fields))), fields...))
	b[magicAt] = magic
	binary.BigEndian.PutUint32(b[lengthAt:], uint32(len(b)-epochAt))
	binary.BigEndian.PutUint16(b[attributesAt:], transactionalFlag|controlFlag)
	binary.BigEndian.PutUint64(b[firstTimestampAt:], uint64(now))
	binary.BigEndian.PutUint64(b[maxTimestampAt:], uint64(now))
	binary.BigEndian.PutUint64(b[producerIDAt:], uint64(m.Producer))
	binary.BigEndian.PutUint16(b[producerEpochAt:], uint16(m.Epoch))
	binary.BigEndian.PutUint32(b[firstSequenceAt:], math.MaxUint32)
	binary.BigEndian.PutUint32(b[recordCountAt:], 1)
	binary.BigEndian.PutUint32(b[checksumAt:], b.checksum())
	return b
}

// Marker reads a whole batch as a marker, if it is one. A control batch without
// its record is none.
func (b Batch) Marker() (m Marker, ok bool) {
	if !b.Control() || b.RecordCount() != 1 || b.Codec() != None {
		return m, false
	}
	_, at := varint(b, HeaderSize, binary.MaxVarintLen32)
	_, at = varint(b, min(at, len(b))+1, binary.MaxVarintLen64)
	_, at = varint(b, at, binary.MaxVarintLen32)
	keySize, keyEnd := skipBytes(b, at, markerKeySize)
	valueSize, valueEnd := skipBytes(b, keyEnd, markerValueSize)
	if valueEnd > len(b) {
		return m, false
	}
	kind := b.int16At(keyEnd - int(keySize) + 2)
	turn := Turn{Epoch: b.ProducerEpoch(), Number: b.int32At(valueEnd - int(valueSize) + 2)}
	return Marker{Producer: b.ProducerID(), Turn: turn, Commit: kind == commitType}, kind == 0 || kind == commitType
}
