package multiraft

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/core/ident"
)

// maxSharedWorkers is enough for the writes, which go to the page cache.
const maxSharedWorkers = 8

// workers assigns groups to the engine's step workers. The metadata group has
// the first to itself, so that a partition's hung disk never stops the broker.
type workers struct {
	count uint64
	// saveBegan has, for each worker, the time of the save in progress.
	saveBegan [maxSharedWorkers + 1]atomic.Pointer[time.Time]
}

func workerCount() uint64 { return uint64(min(runtime.GOMAXPROCS(0), maxSharedWorkers)) + 1 }

// shard is dragonboat's number for a group, whose remainder chooses the worker.
// It is never stored, and means nothing to another broker.
func (w *workers) shard(group ident.Group) uint64 {
	if group == ident.MetadataGroup {
		return uint64(group) * w.count
	}
	return uint64(group)*w.count + 1 + uint64(group)%(w.count-1)
}

func (w *workers) group(shard uint64) ident.Group { return ident.Group(shard / w.count) }

// saving holds the start of the save that a group would have to wait for, if any.
func (w *workers) saving(group ident.Group) *atomic.Pointer[time.Time] {
	return &w.saveBegan[w.shard(group)%w.count]
}
