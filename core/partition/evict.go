package partition

import (
	"sync"
	"time"

	"github.com/millrace/millrace/core/segmentlog"
)

// evictBytes is how much a replica flushes between two looks at what has been read.
const evictBytes = 1 << 20

// evictor takes batches that are flushed, and that nobody is expected to read,
// out of the page cache. Touching a page for the first time is the largest cost
// of a write, and the next write reuses these. It belongs to the running flush.
type evictor struct {
	// from is the count of batches that have been dealt with.
	from segmentlog.Count
	// bytes have been flushed since the last look.
	bytes int64
}

// evictFlushed follows a flush of so many bytes after a count.
//
// A follower serves no reads, and keeps only that flush, so that it has the end
// of its log at hand if it comes to lead. A leader lets go only of large batches that
// all of its readers have passed, and of nothing that was written while no consumer read.
func (p *Partition) evictFlushed(after segmentlog.Count, bytes int64) {
	e := &p.flusher.evictor
	p.mu.Lock()
	status := p.status
	p.mu.Unlock()
	if e.bytes += bytes; e.bytes < evictBytes {
		return
	}
	e.bytes, e.from = 0, max(min(e.from, after), p.log.Start().Batches)
	if !status.Leading {
		stretch{p.log, e.from, after}.evict()
		e.from = after
		return
	}
	flushed, _ := p.log.Flushed()
	if read, reading := p.readers.slowest(time.Now()); !reading || !isBulk(bytes, flushed.Batches-after) {
		e.from = flushed.Batches
	} else if passed := min(read, flushed.Batches, status.Copied); passed > e.from {
		p.shared.consumed.add(stretch{p.log, e.from, passed})
		e.from = passed
	}
}

// stretch is the batches of a log between two counts.
type stretch struct {
	log          *segmentlog.Log
	from, before segmentlog.Count
}

// each gives up at a read that fails, as when the log was truncated meanwhile.
func (s stretch) each(visit func(segmentlog.Run)) {
	for from := max(s.from, s.log.Start().Batches); from < s.before; {
		run, _ := s.log.Locate(from, s.before)
		if run.Length == 0 {
			return
		}
		visit(run)
		run.Release()
		from = run.To.Batches
	}
}

func (s stretch) evict() { s.each(func(run segmentlog.Run) { run.Evict() }) }

const (
	// maxConsumed bounds the stretches that a broker keeps track of.
	maxConsumed = 1 << 14
	// A stretch of over maxStretchBytes is left to the kernel. It comes of a consumer
	// that skipped or gave up, and the next flush would wait for its eviction.
	maxStretchBytes = 256 << 20
)

// consumedCache is what a broker's consumers have read lately. It stays in the
// page cache, for a consumer that restarts or comes late, until newer takes its place.
type consumedCache struct {
	// limit is negative to leave it all to the kernel.
	limit int64

	mu    sync.Mutex
	kept  []keptStretch
	bytes int64
}

type keptStretch struct {
	stretch
	bytes int64
}

func (c *consumedCache) add(s stretch) {
	if c.limit < 0 {
		return
	}
	newest := keptStretch{stretch: s}
	s.each(func(run segmentlog.Run) { newest.bytes += run.Length })
	if newest.bytes > maxStretchBytes {
		return
	}
	for _, old := range c.replace(newest) {
		old.evict()
	}
}

// replace returns the stretches that no longer fit.
func (c *consumedCache) replace(newest keptStretch) (old []stretch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.kept, c.bytes = append(c.kept, newest), c.bytes+newest.bytes
	for c.bytes > c.limit || len(c.kept) > maxConsumed {
		old, c.bytes = append(old, c.kept[0].stretch), c.bytes-c.kept[0].bytes
		c.kept[0], c.kept = keptStretch{}, c.kept[1:]
	}
	return old
}
