package buffer

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

func TestClassesArePowersOfTwoThatFitTheirSizes(t *testing.T) {
	lastClass, lastCapacity := classify(0)
	for lastCapacity < 1<<largestBits {
		size := lastCapacity + 1
		class, capacity := classify(size)
		if class != lastClass+1 || capacity < size || capacity != 2*lastCapacity {
			t.Fatalf("%d bytes get class %d of %d bytes, after class %d", size, class, capacity, lastClass)
		}
		if again, same := classify(capacity); again != class || same != capacity {
			t.Fatalf("a buffer of class %d is released to class %d", class, again)
		}
		lastClass, lastCapacity = class, capacity
	}
	if lastClass != classes-1 {
		t.Errorf("the largest class is %d of %d", lastClass, classes)
	}
}

func TestGetGivesTheLengthAskedWithinTheStatedFootprint(t *testing.T) {
	for _, size := range []int{0, 1, 512, 513, 100_000, 600_000, 1 << largestBits, 1<<largestBits + 1} {
		b := Get(size)
		if len(b.Bytes) != size || cap(b.Bytes) > Footprint(size) {
			t.Errorf("Get(%d) has length %d and capacity %d, with a footprint of %d", size, len(b.Bytes), cap(b.Bytes), Footprint(size))
		}
		b.Release()
	}
}

func TestAHugeDeclaredSizeStaysOutOfTheHeap(t *testing.T) {
	const size = 100 << 20
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	b := GetDeclared(size)
	b.Bytes[0], b.Bytes[size-1] = 1, 1
	b.Release()
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc >= size {
		t.Errorf("%d bytes were allocated", after.TotalAlloc-before.TotalAlloc)
	}
	if unix.Munmap(b.Bytes) == nil {
		t.Error("it was still mapped after its release")
	}
}

func TestReuseAllocatesNothing(t *testing.T) {
	if allocations := testing.AllocsPerRun(100, func() { Get(1 << 20).Release() }); allocations != 0 {
		t.Errorf("%v allocations for each buffer", allocations)
	}
}

func TestIdleMemoryIsBoundedAndMakesRoomForNewSizes(t *testing.T) {
	for range arenaBytes >> largestBits {
		defer Get(1 << largestBits).Release()
	}
	var held []*Buffer
	for range MaxIdleBytes>>20 + 4 {
		held = append(held, Get(1<<20))
	}
	newest := Get(3 << 20)
	for _, b := range append(held, newest, Get(1<<largestBits+1)) {
		b.Release()
	}
	idle := 0
	for _, b := range pool.idle {
		for ; b != nil; b = b.next {
			idle += cap(b.Bytes)
		}
	}
	if idle > MaxIdleBytes || idle != pool.idleBytes {
		t.Errorf("the pool keeps %d bytes and counts %d, with a limit of %d", idle, pool.idleBytes, MaxIdleBytes)
	}
	if Get(3<<20) != newest {
		t.Error("a full pool did not keep the buffer of a new size")
	}
}

func TestTheArenaGivesTheLowestFreeRun(t *testing.T) {
	var a arena
	var held []*Buffer
	taken, rng := make([]byte, arenaBytes/blockBytes), rand.New(rand.NewPCG(1, 0))
	for range 5000 {
		if len(held) > 0 && rng.IntN(5) < 2 {
			i := rng.IntN(len(held))
			clear(taken[held[i].start/blockBytes : held[i].end/blockBytes])
			a.free(held[i])
			held = slices.Delete(held, i, i+1)
			continue
		}
		size := leastCarved + rng.IntN(6<<20)
		blocks := (size + blockBytes - 1) / blockBytes
		b, lowest := a.carve(size), bytes.Index(taken, make([]byte, blocks))
		if b == nil && lowest < 0 {
			continue
		}
		if b == nil || lowest < 0 || len(b.Bytes) != size || cap(b.Bytes) != blocks*blockBytes || &b.Bytes[0] != &a.bytes[lowest*blockBytes] {
			t.Fatalf("%d bytes did not get the run at block %d", size, lowest)
		}
		copy(taken[lowest:], bytes.Repeat([]byte{1}, blocks))
		held = append(held, b)
	}
}

func BenchmarkGet(b *testing.B) {
	for _, size := range []int{200, 1 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				Get(size).Release()
			}
		})
	}
}

func TestBufferHasOneOwnerAtATime(t *testing.T) {
	var owners sync.WaitGroup
	for owner := range byte(4) {
		owners.Go(func() {
			rng := rand.New(rand.NewPCG(uint64(owner), 0))
			for range 500 {
				mark := bytes.Repeat([]byte{owner}, 1+rng.IntN(1000))
				first, second := Get(len(mark)), Get(len(mark))
				copy(first.Bytes, mark)
				clear(second.Bytes)
				second.Release()
				if !bytes.Equal(first.Bytes, mark) {
					t.Error("another owner wrote to a held buffer")
				}
				first.Release()
			}
		})
	}
	owners.Wait()
}
