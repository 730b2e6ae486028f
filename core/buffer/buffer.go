// Package buffer pools the memory that frames are read into, so that taking in
// a batch allocates nothing that grows with it.
//
// It is internal to Millrace and not offered as API.
package buffer

import (
	"math/bits"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// Sizes are powers of two. With finer steps, frames of varying size keep so
	// many classes in use that idle buffers are evicted before their next turn.
	smallestBits = 9
	largestBits  = 24
	classes      = largestBits - smallestBits + 1
	// MaxIdleBytes bounds what the pool keeps beside the arena. Past it, the
	// garbage collector takes idle buffers of the other sizes.
	MaxIdleBytes = 16 << 20
)

// Buffer is pooled memory with one owner at a time.
type Buffer struct {
	// Bytes has the length asked for and holds whatever its last owner left.
	Bytes []byte
	next  *Buffer
	// start and end are its place in the arena. For any other buffer, end is 0.
	start, end int
	// mapped is set if Bytes is the kernel's, and not the garbage collector's.
	mapped bool
}

// The pool is not a sync.Pool because that keeps an unbounded amount until two
// collections have passed, and the broker seldom collects.
var pool struct {
	sync.Mutex
	idle      [classes]*Buffer
	idleBytes int
	usedBytes int
	evictNext int
	arena     arena
}

// classify returns the class that serves a size, and the capacity of that class.
func classify(size int) (class, capacity int) {
	if size <= 1<<smallestBits {
		return 0, 1 << smallestBits
	}
	if size > 1<<largestBits {
		return classes, size
	}
	power := bits.Len(uint(size - 1))
	return power - smallestBits, 1 << power
}

// Footprint is the most memory that a buffer of the given size takes.
func Footprint(size int) int {
	_, capacity := classify(size)
	return capacity
}

// Get returns a buffer of size bytes, which the caller must release once.
func Get(size int) *Buffer {
	class, capacity := classify(size)
	var b *Buffer
	if class < classes {
		pool.Lock()
		if size > leastCarved {
			b = pool.arena.carve(size)
		}
		if b == nil {
			b = pop(class)
			pool.usedBytes += capacity
		}
		pool.Unlock()
	}
	if b == nil {
		b = &Buffer{Bytes: make([]byte, capacity)}
	}
	b.Bytes = b.Bytes[:size]
	return b
}

// GetDeclared is Get for bytes that may never come. A buffer too large for the pool then
// takes memory only as it is filled, and none once released, so that sizes which clients
// merely declare leave no garbage.
func GetDeclared(size int) *Buffer {
	if size > 1<<largestBits {
		if pages, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE); err == nil {
			return &Buffer{Bytes: pages, mapped: true}
		}
	}
	return Get(size)
}

// Release returns the buffer to the pool. No slice of it may be used afterwards.
func (b *Buffer) Release() {
	if b.mapped {
		_ = unix.Munmap(b.Bytes[:cap(b.Bytes)]) // It fails only for what is not mapped.
		return
	}
	class, capacity := classify(cap(b.Bytes))
	if class == classes {
		return
	}
	pool.Lock()
	defer pool.Unlock()
	if b.end > 0 {
		pool.arena.free(b)
		return
	}
	pool.usedBytes -= capacity
	for pool.idleBytes+capacity > MaxIdleBytes {
		pool.evictNext = (pool.evictNext + 1) % classes
		pop(pool.evictNext)
	}
	b.next, pool.idle[class] = pool.idle[class], b
	pool.idleBytes += capacity
}

// Pooled is the memory that the pool holds, or has lent and will get back.
func Pooled() int64 {
	pool.Lock()
	defer pool.Unlock()
	return int64(pool.idleBytes + pool.usedBytes + len(pool.arena.bytes))
}

func pop(class int) *Buffer {
	b := pool.idle[class]
	if b != nil {
		pool.idle[class], b.next = b.next, nil
		pool.idleBytes -= cap(b.Bytes)
	}
	return b
}
