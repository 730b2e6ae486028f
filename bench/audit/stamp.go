// Package audit proves what became of every record of a run. A producer
// stamps each value and notes its outcome in a Ledger, consumers pass what
// they read to a Checker, and Tally compares the two. Memory grows with the
// number of separate faults, up to a limit, and not with the number of records.
//
// It is internal to Millrace and not offered as API.
package audit

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"time"
)

// A value is laid out as below, little-endian.
//
//	0       4          12         18         20
//	| check | due (ns) | sequence | producer | filler ... |
//
// The check covers every other byte, the length, the record's key and the
// partition. A run of several topics numbers its partitions through, as lanes.
// The stamp is masked with a hash of the check, so that it is incompressible.
const (
	// MinRecordSize is the size of a value with no filler.
	MinRecordSize = 20
	// MaxProducers is the number of producers that a stamp can tell apart.
	MaxProducers = 1 << 16

	sequenceBits = 48
	// firstDoomed is where the sequence numbers of records that are to be aborted begin. A
	// reader knows such a record by its stamp alone, so aborts cost the audit no memory.
	firstDoomed = 1 << (sequenceBits - 1)
)

// Stamp identifies a record.
type Stamp struct {
	Producer int
	Sequence int64         // counts from 0 for each producer in each partition
	Due      time.Duration // when it was to be sent, from the start of the run
}

// Marker is the value of a record that the benchmark writes after a run, to
// find the end of a log. A Checker passes over it. It is too short for a stamp.
const Marker = "millrace: log end"

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Filler is a seeded source of incompressible bytes, for one goroutine.
type Filler uint64

// NewFiller returns the filler of one producer in a run.
func NewFiller(seed uint64, producer int) Filler { return Filler(mix(mix(seed) + uint64(producer))) }

// Write overwrites value, of at least MinRecordSize bytes, with a record that
// is valid in the given partition.
func (f *Filler) Write(value []byte, partition int32, stamp Stamp) {
	// Whole words are written from the end. The last may reach into the
	// stamp, which is written afterwards.
	state := uint64(*f)
	for end := len(value); end > MinRecordSize; end -= 8 {
		state += golden
		binary.LittleEndian.PutUint64(value[end-8:], mix(state))
	}
	*f = Filler(state)
	Restamp(value, BodySum(value), partition, stamp)
}

// Sum is the part of a record's check that does not depend on its stamp:
// BodySum(value) ^ KeySum(key).
type Sum uint32

// BodySum is the CRC of all of a value but its first MinRecordSize bytes.
func BodySum(value []byte) Sum { return Sum(crc32.Checksum(value[MinRecordSize:], castagnoli)) }

// KeySum is 0 for a record without a key.
func KeySum(key []byte) Sum {
	if len(key) == 0 {
		return 0
	}
	return Sum(mix(uint64(len(key))<<32 | uint64(crc32.Checksum(key, castagnoli))))
}

// Restamp makes a value valid in the given partition. It writes the first
// MinRecordSize bytes and reads none, so its cost does not depend on the size.
func Restamp(value []byte, sum Sum, partition int32, stamp Stamp) {
	due, identity := uint64(stamp.Due), uint64(stamp.Producer)<<sequenceBits|uint64(stamp.Sequence)
	check := checksum(sum, len(value), partition, due, identity)
	mask := mix(uint64(check))
	binary.LittleEndian.PutUint32(value, check)
	binary.LittleEndian.PutUint64(value[4:], due^mask)
	binary.LittleEndian.PutUint64(value[12:], identity^mix(mask))
}

// Peek returns the stamp of a value that is known to be intact.
func Peek(value []byte) Stamp { return stampOf(unmask(value)) }

// read returns the stamp of a value, and whether it and its key are intact and
// belong in the partition.
func read(key, value []byte, partition int32) (Stamp, bool) {
	if len(value) < MinRecordSize {
		return Stamp{}, false
	}
	due, identity := unmask(value)
	return stampOf(due, identity), binary.LittleEndian.Uint32(value) == checksum(BodySum(value)^KeySum(key), len(value), partition, due, identity)
}

func unmask(value []byte) (due, identity uint64) {
	mask := mix(uint64(binary.LittleEndian.Uint32(value)))
	return binary.LittleEndian.Uint64(value[4:]) ^ mask, binary.LittleEndian.Uint64(value[12:]) ^ mix(mask)
}

func stampOf(due, identity uint64) Stamp {
	return Stamp{int(identity >> sequenceBits), int64(identity & (1<<sequenceBits - 1)), time.Duration(due)}
}

func checksum(sum Sum, size int, partition int32, due, identity uint64) uint32 {
	place := uint64(partition)<<32 | uint64(size)
	return uint32(sum) ^ uint32(mix(mix(mix(place)^due)^identity))
}

// golden is 2^64 over the golden ratio: odd, with its bits evenly spread.
const golden = 0x9e3779b97f4a7c15

// mix is a one-multiplication hash of a word.
func mix(x uint64) uint64 {
	high, low := bits.Mul64(x^golden, x^0xd6e8feb86659fd93)
	return high ^ low
}
