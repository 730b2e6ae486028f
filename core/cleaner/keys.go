package cleaner

import (
	"bytes"
	"encoding/binary"

	"github.com/millrace/millrace/core/batch"
)

// An entry of the table lies in a chunk:
//
//	offset 8 | length 4 | key
const (
	entryHeaderSize = 12
	slotSize        = 12
	firstSlots      = 16
	// Chunks double up to the largest, so that few keys take little memory.
	firstChunk, largestChunk = 128, 1 << 20
)

// keyTable has the latest offset of each key, within a budget of bytes. It holds
// the keys themselves, so two that hash alike are still two.
type keyTable struct {
	budget, used int64
	hash         func([]byte) uint64
	// slots is probed linearly. Its length is a power of two, and a quarter is free.
	slots  []slot
	count  int
	chunks [][]byte
}

// slot is free while chunk, which counts from 1, is 0.
type slot struct{ hash, chunk, at uint32 }

func (t *keyTable) entry(s *slot) []byte { return t.chunks[s.chunk-1][s.at:] }

// find returns a key's slot, or the free one where it belongs.
func (t *keyTable) find(key []byte, hash uint32) *slot {
	for i := hash; ; i++ {
		s := &t.slots[int(i)&(len(t.slots)-1)]
		if s.chunk == 0 {
			return s
		}
		if s.hash != hash {
			continue
		}
		if entry := t.entry(s); bytes.Equal(key, entry[entryHeaderSize:][:binary.LittleEndian.Uint32(entry[8:])]) {
			return s
		}
	}
}

// latest returns a key's offset, or NoOffset.
func (t *keyTable) latest(key []byte) batch.Offset {
	if t.count > 0 {
		if s := t.find(key, uint32(t.hash(key))); s.chunk != 0 {
			return batch.Offset(binary.LittleEndian.Uint64(t.entry(s)))
		}
	}
	return batch.NoOffset
}

// put sets a key's offset, or returns false if the key is new and does not fit.
// The first always fits, so that every pass gets somewhere.
func (t *keyTable) put(key []byte, offset batch.Offset) bool {
	hash := uint32(t.hash(key))
	if t.count > 0 {
		if s := t.find(key, hash); s.chunk != 0 {
			binary.LittleEndian.PutUint64(t.entry(s), uint64(offset))
			return true
		}
	}
	if !t.makeSlot() || !t.makeRoom(entryHeaderSize+len(key)) {
		return false
	}
	chunk := &t.chunks[len(t.chunks)-1]
	*t.find(key, hash) = slot{hash: hash, chunk: uint32(len(t.chunks)), at: uint32(len(*chunk))}
	*chunk = binary.LittleEndian.AppendUint64(*chunk, uint64(offset))
	*chunk = append(binary.LittleEndian.AppendUint32(*chunk, uint32(len(key))), key...)
	t.count++
	return true
}

func (t *keyTable) spend(size int) bool {
	if t.count > 0 && t.used+int64(size) > t.budget {
		return false
	}
	t.used += int64(size)
	return true
}

// makeSlot counts the old slots with the new, since it holds both for a moment.
func (t *keyTable) makeSlot() bool {
	if t.count < len(t.slots)/4*3 {
		return true
	}
	old, size := t.slots, max(2*len(t.slots), firstSlots)
	if !t.spend(size * slotSize) {
		return false
	}
	t.slots, t.used = make([]slot, size), t.used-int64(len(old)*slotSize)
	for _, s := range old {
		if s.chunk == 0 {
			continue
		}
		i := int(s.hash) & (size - 1)
		for t.slots[i].chunk != 0 {
			i = (i + 1) & (size - 1)
		}
		t.slots[i] = s
	}
	return true
}

func (t *keyTable) makeRoom(needed int) bool {
	size := firstChunk
	if len(t.chunks) > 0 {
		last := t.chunks[len(t.chunks)-1]
		if cap(last)-len(last) >= needed {
			return true
		}
		size = min(2*cap(last), largestChunk)
	}
	size = max(int(min(int64(size), t.budget-t.used)), needed)
	if !t.spend(size) {
		return false
	}
	t.chunks = append(t.chunks, make([]byte, 0, size))
	return true
}
