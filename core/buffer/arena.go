package buffer

import "slices"

const (
	// Buffers over leastCarved are carved from one arena, in whole blocks, while it
	// has room. Large frames vary in size, so a pool for each size would hold
	// several times what is ever in use.
	leastCarved = 256 << 10
	blockBytes  = 64 << 10
	arenaBytes  = 32 << 20
)

// arena gives out the lowest run that fits, so that only as much of it is ever
// touched as the load needs.
type arena struct {
	bytes []byte
	// carved is in order of start.
	carved []*Buffer
	// spare lists Buffers without bytes.
	spare *Buffer
}

// carve returns nil if there is no room.
func (a *arena) carve(size int) *Buffer {
	capacity := (size + blockBytes - 1) / blockBytes * blockBytes
	start, place := 0, 0
	for ; place < len(a.carved) && a.carved[place].start-start < capacity; place++ {
		start = a.carved[place].end
	}
	if start+capacity > arenaBytes {
		return nil
	}
	if a.bytes == nil {
		a.bytes = make([]byte, arenaBytes)
	}
	b := a.spare
	if b == nil {
		b = new(Buffer)
	}
	a.spare = b.next
	*b = Buffer{Bytes: a.bytes[start : start+size : start+capacity], start: start, end: start + capacity}
	a.carved = slices.Insert(a.carved, place, b)
	return b
}

func (a *arena) free(b *Buffer) {
	place := slices.Index(a.carved, b)
	a.carved = slices.Delete(a.carved, place, place+1)
	*b, a.spare = Buffer{next: a.spare}, b
}
