package partition

import "github.com/millrace/millrace/core/segmentlog"

// evictBytes is how much a follower flushes between two evictions.
const evictBytes = 1 << 20

// evictor takes a follower's flushed batches out of the page cache. Nobody reads
// them there, so the leaders on this broker keep more of theirs, and the next
// write reuses pages that are still warm. It belongs to the running flush.
type evictor struct {
	// bytes have been flushed since from, and may be cached.
	from  segmentlog.Count
	bytes int64
}

// flushed follows a flush of so many bytes after a count. Those stay for now, so
// that a follower which becomes leader has the end of its log at hand.
func (e *evictor) flushed(log *segmentlog.Log, leading bool, after segmentlog.Count, bytes int64) {
	if !leading && e.bytes >= evictBytes {
		evict(log, max(e.from, log.Start().Batches), after)
		e.bytes = 0
	}
	if leading || e.bytes == 0 {
		e.from, e.bytes = after, 0
	}
	e.bytes += bytes
}

// evict gives up at a read that fails, as when the log was truncated meanwhile.
func evict(log *segmentlog.Log, from, before segmentlog.Count) {
	for from < before {
		run, _ := log.ReadFromCount(from, segmentlog.Limit{Before: before, Bytes: segmentlog.MaxSegmentBytes})
		if run.Length == 0 {
			return
		}
		run.Evict()
		run.Release()
		from = run.To.Batches
	}
}
