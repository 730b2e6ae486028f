package journal

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
)

// A volume is rounds, big-endian, each padded with zeros to whole blocks so that
// a torn write spoils no earlier one. It is part of the data format.
//
//	round: CRC-32 of the rest 4 | length of the rest 4 | copies | 0xff
//	copy:  position 8 | length of the content 4 | length of the name 2 | name | content
//
// A copy at position -1 has no content, and makes the earlier ones of its name void.
// The CRC starts from a random salt in the volume's name, so that no content can
// pass for a round.
const (
	blockSize    = 4096
	roundHeader  = 8
	copyHeader   = 14
	maxName      = 1024
	roundEnd     = 0xff
	voidPosition = -1

	volumePattern = "%016x-%08x.journal"
)

// copied is content that belongs at a position in the named file.
type copied struct {
	name     string
	position int64
	content  []byte
}

func volumeName(number uint64, salt uint32) string { return fmt.Sprintf(volumePattern, number, salt) }

func parseVolumeName(name string) (salt uint32, isVolume bool) {
	var number uint64
	_, err := fmt.Sscanf(name, volumePattern, &number, &salt)
	return salt, err == nil && name == volumeName(number, salt)
}

func appendCopy(round []byte, c copied) []byte {
	round = binary.BigEndian.AppendUint64(round, uint64(c.position))
	round = binary.BigEndian.AppendUint32(round, uint32(len(c.content)))
	round = binary.BigEndian.AppendUint16(round, uint16(len(c.name)))
	return append(append(round, c.name...), c.content...)
}

func padded(size int) int { return (size + blockSize - 1) / blockSize * blockSize }

// sealRound fills in the header that a round has left room for, and pads it.
func sealRound(round []byte, salt uint32) []byte {
	round = append(round, roundEnd)
	binary.BigEndian.PutUint32(round[4:], uint32(len(round)-roundHeader))
	binary.BigEndian.PutUint32(round, crc32.Update(salt, crc32.IEEETable, round[4:]))
	return append(round, make([]byte, padded(len(round))-len(round))...)
}

// readRound returns the copies of the round that starts bytes, and its padded
// size, which is 0 if no intact round starts there.
func readRound(bytes []byte, salt uint32) (copies []copied, size int) {
	if len(bytes) < roundHeader {
		return nil, 0
	}
	end := roundHeader + int(binary.BigEndian.Uint32(bytes[4:]))
	if end == roundHeader || end > len(bytes) || crc32.Update(salt, crc32.IEEETable, bytes[4:end]) != binary.BigEndian.Uint32(bytes) {
		return nil, 0
	}
	for rest := bytes[roundHeader : end-1]; len(rest) > 0; {
		if len(rest) < copyHeader {
			return nil, 0
		}
		named := copyHeader + int(binary.BigEndian.Uint16(rest[12:]))
		whole := named + int(binary.BigEndian.Uint32(rest[8:]))
		if whole > len(rest) {
			return nil, 0
		}
		copies = append(copies, copied{string(rest[copyHeader:named]), int64(binary.BigEndian.Uint64(rest)), rest[named:whole]})
		rest = rest[whole:]
	}
	return copies, padded(end)
}

// couldBeTorn tells whether a bad round at the start of bytes can be the work of a
// crash, which leaves a file that ends too soon, or a tail or sectors of zeros.
func couldBeTorn(bytes []byte, salt uint32) bool {
	const sectorSize = 512
	if len(bytes) < roundHeader {
		return true
	}
	length := binary.BigEndian.Uint32(bytes[4:])
	mended := slices.Clone(bytes)
	for bit := range 32 {
		binary.BigEndian.PutUint32(mended[4:], length^1<<bit)
		if _, size := readRound(mended, salt); size > 0 {
			return false
		}
	}
	end := roundHeader + int(length)
	if end > len(bytes) || bytes[end-1] == 0 {
		return true
	}
	for sector := range slices.Chunk(bytes[:end], sectorSize) {
		if slices.Max(sector) == 0 {
			return true
		}
	}
	return false
}

// IsVolume tells whether a file in the journal's folder is one of its own.
func IsVolume(name string) bool {
	_, is := parseVolumeName(name)
	return is
}
