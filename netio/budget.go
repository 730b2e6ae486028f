package netio

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// budget bounds the memory of all large frames. A frame is reserved whole at its
// header, so frames that are half read cannot wait for one another.
type budget struct {
	// shared holds size bytes. A frame of more than a quarter of that takes the
	// one place in oversized instead, so that it holds up no ordinary frame.
	shared, oversized lane
	size              int
	// held counts all frames, the small ones too.
	held atomic.Int64
}

// lane admits frames in the order in which they asked.
type lane struct {
	room    *semaphore.Weighted
	waiting atomic.Int32
}

// reservation is a frame's share of a lane. The zero reservation is a small frame's.
type reservation struct {
	lane   *lane
	weight int64
}

func newBudget(size int) *budget {
	return &budget{size: size, shared: lane{room: semaphore.NewWeighted(int64(size))}, oversized: lane{room: semaphore.NewWeighted(1)}}
}

func (b *budget) share(bytes int) reservation {
	if bytes > b.size/4 {
		return reservation{&b.oversized, 1}
	}
	return reservation{&b.shared, int64(bytes)}
}

func (r reservation) tryTake() bool { return r.lane.room.TryAcquire(r.weight) }

func (r reservation) take(ctx context.Context) bool {
	r.lane.waiting.Add(1)
	defer r.lane.waiting.Add(-1)
	return r.lane.room.Acquire(ctx, r.weight) == nil
}

func (r reservation) release() {
	if r.lane != nil {
		r.lane.room.Release(r.weight)
	}
}

// wanted tells whether another frame is waiting for the reservation's lane.
func (r reservation) wanted() bool { return r.lane != nil && r.lane.waiting.Load() > 0 }
