package partition

import (
	"sync"
	"time"

	"github.com/millrace/millrace/core/segmentlog"
)

const (
	// maxReaders bounds the places that a partition keeps track of. With more
	// consumers than that, each at a place of its own, nothing is evicted.
	maxReaders = 8
	// readerPatience is how long a consumer that stopped reading is expected back.
	readerPatience = 30 * time.Second
)

// readers guesses where a partition's consumers are from the reads that they
// make. It only steers the page cache, so a wrong guess costs a read from the disk.
type readers struct {
	mu     sync.Mutex
	places [maxReaders]place
	// crowded is when a read last found no free place.
	crowded time.Time
}

// place is a consumer's last read. Its next starts within that, or where it ended.
type place struct {
	from, to segmentlog.Count
	at       time.Time
}

func (r *readers) note(from, to segmentlog.Count, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var best *place
	for i := range r.places {
		p := &r.places[i]
		live := now.Sub(p.at) < readerPatience
		switch {
		case live && p.to == from:
			*p = place{from, to, now}
			return
		case live && p.from == from && p.to <= to, best == nil && !live:
			// A waiting fetch reads again and again from the same batch.
			best = p
		}
	}
	if best == nil {
		r.crowded = now
		return
	}
	*best = place{from, to, now}
}

// slowest returns the count of batches that every consumer has been sent, if
// there are consumers and all are known.
func (r *readers) slowest(now time.Time) (count segmentlog.Count, known bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.places {
		if now.Sub(p.at) < readerPatience && (!known || p.from < count) {
			count, known = p.from, true
		}
	}
	return count, known && now.Sub(r.crowded) >= readerPatience
}
