package buffer

import (
	"bytes"
	"math/rand/v2"
	"sync"
	"testing"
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

func TestGetGivesTheLengthAskedAndTheStatedFootprint(t *testing.T) {
	for _, size := range []int{0, 1, 512, 513, 100_000, 1 << largestBits, 1<<largestBits + 1} {
		b := Get(size)
		if len(b.Bytes) != size || cap(b.Bytes) != Footprint(size) {
			t.Errorf("Get(%d) has length %d and capacity %d, with a footprint of %d", size, len(b.Bytes), cap(b.Bytes), Footprint(size))
		}
		b.Release()
	}
}

func TestReuseAllocatesNothing(t *testing.T) {
	if allocations := testing.AllocsPerRun(100, func() { Get(1 << 20).Release() }); allocations != 0 {
		t.Errorf("%v allocations for each buffer", allocations)
	}
}

func TestIdleMemoryIsBoundedAndMakesRoomForNewSizes(t *testing.T) {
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
