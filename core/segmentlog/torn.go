package segmentlog

import (
	"encoding/binary"
	"slices"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/disk"
)

// sectorSize is the least that a disk writes whole or not at all.
const sectorSize = 512

// couldBeTorn tells whether a bad batch can be the work of a crash. A log only
// grows, so a write that a crash cut short leaves a file that ends too soon, or
// a tail or whole sectors that still read as zeros. Anything else was once whole, and may have
// been acknowledged.
func couldBeTorn(file disk.File, at boundary, fileSize int64) (bool, error) {
	read := func(length int64) (batch.Batch, error) {
		bytes := make([]byte, min(length, fileSize-at.position))
		if n, err := file.ReadAt(bytes, at.position); n < len(bytes) {
			return nil, err
		}
		return bytes, nil
	}
	b, err := read(batch.HeaderSize)
	if err != nil || len(b) < batch.HeaderSize {
		return true, err
	}
	if b.CheckHeader(at.Offset) != nil {
		return b[len(b)-1] == 0 || hasEmptySector(b, at.position), nil
	}
	if b, err = read(b.Size()); err != nil {
		return false, err
	}
	if int64(len(b)) < b.Size() {
		return !wholeButForItsLength(b), nil
	}
	// The bytes up to the CRC were just found right, and the last byte has its own test.
	const checked = 17
	return hasEmptySector(b[checked:len(b)-1], at.position+checked) || hasEmptyTail(b), nil
}

// hasEmptyTail tells whether a batch ends in zeros that may stand for other
// bytes. Most batches end in one zero of their own, so for one the CRC decides.
func hasEmptyTail(b batch.Batch) bool {
	last := len(b) - 1
	if b[last] != 0 || b[last-1] == 0 {
		return b[last] == 0
	}
	for b[last]++; b[last] != 0; b[last]++ {
		if b.CheckSum() == nil {
			return true
		}
	}
	return false
}

// hasEmptySector tells whether all of the bytes that lie in some sector are zero.
func hasEmptySector(bytes []byte, position int64) bool {
	for room := sectorSize - int(position%sectorSize); len(bytes) > 0; room = sectorSize {
		part := bytes[:min(room, len(bytes))]
		if !slices.ContainsFunc(part, func(b byte) bool { return b != 0 }) {
			return true
		}
		bytes = bytes[len(part):]
	}
	return false
}

// wholeButForItsLength tells whether a batch only seems cut short, because one
// bit of its length has flipped.
func wholeButForItsLength(b batch.Batch) bool {
	const lengthAt, lengthEnd = 8, 12
	for bit := range 32 {
		size := int64(binary.BigEndian.Uint32(b[lengthAt:])&^(1<<bit)) + lengthEnd
		if size >= batch.HeaderSize && size <= int64(len(b)) && b[:size].CheckSum() == nil {
			return true
		}
	}
	return false
}
