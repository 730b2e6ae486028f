package machine

import (
	"math/rand/v2"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/millrace/millrace/core/disk/simdisk"
)

// FlushMode is what a flush does.
type FlushMode int

const (
	// Sound flushes take a moment and work.
	Sound FlushMode = iota
	// Hanging flushes wait until the mode changes.
	Hanging
	// Failing flushes return EIO, and their data never leaves the cache.
	Failing
	// Lying flushes report success and do nothing. No broker can survive them:
	// they are for planting an acknowledgement that comes before its flush.
	Lying
)

// Flushes sets the mode of every file and folder, or with SegmentsOnly of the .log
// files of partitions, which leaves Pebble working.
type Flushes struct {
	Mode         FlushMode
	SegmentsOnly bool
}

// flusher decides the flushes of one broker. Its zero value is sound.
type flusher struct {
	mu       sync.Mutex
	flushes  Flushes
	affected int
	// released is closed when flushes changes.
	released chan struct{}
}

func (f *flusher) set(flushes Flushes) (affected int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.released != nil {
		close(f.released)
	}
	affected = f.affected
	f.flushes, f.affected, f.released = flushes, 0, make(chan struct{})
	return affected
}

func (f *flusher) hook(op simdisk.Op, flushTime time.Duration) error {
	if op.Kind != simdisk.Flush && op.Kind != simdisk.SyncDir {
		return nil
	}
	time.Sleep(rand.N(flushTime + 1))
	f.mu.Lock()
	mode, released := f.flushes.Mode, f.released
	if f.flushes.SegmentsOnly && !isSegment(op.Path) {
		mode = Sound
	}
	if mode != Sound {
		f.affected++
	}
	f.mu.Unlock()
	switch mode {
	case Hanging:
		<-released
	case Failing:
		return syscall.EIO
	case Lying:
		return simdisk.ErrSkip
	}
	return nil
}

// isSegment tells a partition's .log files from Pebble's.
func isSegment(path string) bool {
	return strings.HasSuffix(path, ".log") && !strings.HasPrefix(path, dataDir+"/raft/")
}

func (h *host) SetFlushes(flushes Flushes, affected *int) error {
	_, l := h.current()
	*affected = l.flusher.set(flushes)
	return nil
}
