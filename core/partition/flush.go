package partition

import (
	"errors"
	"time"

	"github.com/millrace/millrace/core/disk/journal"
	"github.com/millrace/millrace/core/segmentlog"
)

// Under write.caching, a flush starts at the latest when this much is
// unflushed, or this long after the write.
const (
	cachedBytes = 8 << 20
	cachedTime  = time.Second
)

// Batches of bulkBytes on average are flushed from cachedBulkBytes on, so that
// their pages are soon free for the next. For smaller ones that costs more than it saves.
const bulkBytes, cachedBulkBytes = 16 << 10, 1 << 20

func isBulk(bytes int64, batches segmentlog.Count) bool { return bytes >= int64(batches)*bulkBytes }

// flusher runs at most one flush at a time, on a goroutine that lives only
// while there is something to flush. All that is written during a flush shares
// the next.
type flusher struct {
	running, wanted, stopped bool
	// since is when the flush in progress began to wait for its turn.
	since time.Time
	timer *time.Timer

	evictor evictor
}

func (f *flusher) stop() {
	f.stopped = true
	f.stopTimer()
}

func (f *flusher) stopTimer() {
	if f.timer != nil {
		f.timer.Stop()
		f.timer = nil
	}
}

// RequestFlush starts a flush of what has been written, whatever write.caching says.
func (p *Partition) RequestFlush() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.startFlush()
}

// FlushingSince is when the flush in progress began, or the zero time.
func (p *Partition) FlushingSince() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.flusher.since
}

// scheduleFlush follows a write.
func (p *Partition) scheduleFlush() {
	topic := p.Settings()
	if !topic.WriteCaching() {
		p.startFlush()
		return
	}
	flushed, bytes := p.log.Flushed()
	end := p.log.End()
	if bytes >= cachedBytes || bytes >= cachedBulkBytes && isBulk(bytes, end.Batches-flushed.Batches) || int64(end.Offset-flushed.Offset) >= topic.FlushMessages {
		p.startFlush()
	} else if p.flusher.timer == nil && !p.flusher.stopped {
		p.flusher.timer = time.AfterFunc(min(cachedTime, topic.FlushInterval), p.RequestFlush)
	}
}

func (p *Partition) startFlush() {
	p.flusher.stopTimer()
	p.flusher.wanted = true
	if !p.flusher.running && !p.flusher.stopped {
		p.flusher.running = true
		go p.flushWhileWanted()
	}
}

func (p *Partition) flushWhileWanted() {
	for again := true; again; {
		began := time.Now()
		p.mu.Lock()
		p.flusher.since = began
		p.mu.Unlock()
		_, waiting := p.log.Flushed()
		large := waiting > journal.MaxCopied
		if large {
			p.shared.flushSlots <- struct{}{}
		}
		p.mu.Lock()
		p.flusher.wanted = false
		p.mu.Unlock()
		before, unflushed := p.log.Flushed()
		err := p.log.Flush()
		if large {
			<-p.shared.flushSlots
		}

		if err == nil {
			if unflushed > 0 {
				p.shared.Flushes.Add(1)
				p.shared.FlushTime.Observe(time.Since(began))
			}
			p.group.Flushed()
			p.evictFlushed(before.Batches, unflushed)
		} else if !errors.Is(err, segmentlog.ErrClosed) {
			p.group.Failed(err)
		}
		p.mu.Lock()
		again = p.flusher.wanted && !p.flusher.stopped && err == nil
		p.flusher.running, p.flusher.since = again, time.Time{}
		p.mu.Unlock()
	}
}
