package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/millrace/millrace/core/buffer"
)

// spareProcessors are for the goroutines that sit in epoll_wait and fdatasync.
// Each keeps its processor until Go's monitor takes it back, and on a small
// machine that would leave none for the requests that are ready.
const spareProcessors = 2

// leastHeadroom is how much garbage may gather before a collection, however small the heap.
const leastHeadroom = 8 << 20

// tuneRuntime suits Go's runtime to a process that is only a broker, unless the
// user has chosen.
func tuneRuntime() {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + spareProcessors)
	}
	if os.Getenv("GOGC") == "" {
		paceCollector(struct{}{})
	}
}

// paceCollector sets the collector's target, now and after each collection.
func paceCollector(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(collectorPercent(int64(live[0].Value.Uint64()), buffer.Pooled()))
	runtime.AddCleanup(new([64]byte), paceCollector, struct{}{})
}

// collectorPercent lets the heap double, as Go does, but without counting the
// pooled buffers, which are most of a busy broker's heap and cost nothing to mark.
func collectorPercent(live, pooled int64) int {
	// Go takes a heap to be at least this large.
	const leastHeap = 4 << 20
	return int(max(100*max(live-pooled, leastHeadroom)/max(live, leastHeap), 1))
}
