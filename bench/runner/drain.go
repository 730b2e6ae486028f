package runner

import (
	"context"
	"fmt"
	"time"
)

// After the measured window a run waits, in turn, for every record's outcome,
// for the log to hold them all, and for the consumers to read to its end. Each
// wait lasts as long as there is progress.

// await polls until step says that it is done. It returns false if ctx ends,
// or if the count that step returns stands still for r.Patience.
func (r *run) await(ctx context.Context, phase string, step func() (count int64, done bool)) bool {
	var last int64
	changed, reported := time.Now(), time.Now()
	for ctx.Err() == nil {
		count, done := step()
		switch {
		case done:
			return true
		case count != last:
			last, changed = count, time.Now()
		case time.Since(changed) > r.Patience:
			return false
		}
		if time.Since(reported) > minTick {
			reported = time.Now()
			r.report(Progress{Phase: phase})
		}
		sleep(ctx, retryInterval)
	}
	return false
}

func (r *run) awaitOutcomes(ctx context.Context, sent <-chan struct{}) {
	settled := r.await(ctx, "flushing", func() (int64, bool) {
		select {
		case <-sent:
			return 0, true
		default:
			succeeded, failed := r.outcomes()
			return succeeded + failed, false
		}
	})
	if !settled {
		r.abort(fmt.Errorf("the broker took no record for %v", r.Patience))
	}
}

// awaitStored finds where the log ends. A record that was not answered, or
// answered before consumers may see it, can still be on its way. If the log
// stays short that is no failure of the run: the audit counts what is lost.
func (r *run) awaitStored(ctx context.Context) {
	succeeded, _ := r.outcomes()
	var ends []int64
	r.await(ctx, "settling", func() (int64, bool) {
		before := sum(ends)
		var err error
		if ends, err = r.topic.offsets(ctx, logEnd, r.Patience); err != nil {
			r.abort(err)
		}
		// The log must also have stopped growing, since duplicates could make up the number.
		return sum(ends), sum(ends) >= succeeded && sum(ends) == before
	})
	if ctx.Err() == nil {
		r.observed.finalEnds = ends
	}
}

func (r *run) awaitRead(ctx context.Context) {
	seen := &r.observed
	read := r.await(ctx, "auditing", func() (int64, bool) {
		starts, err := r.topic.offsets(ctx, logStart, r.Patience)
		if err != nil {
			r.abort(err)
			return 0, false
		}
		seen.finalStarts = starts
		var unread int64
		for partition, end := range seen.finalEnds {
			position := r.consumers[partition%len(r.consumers)].Position(int32(partition))
			unread += max(end-max(position, starts[partition]), 0)
		}
		return unread, unread == 0
	})
	if !read {
		r.abort(fmt.Errorf("the broker served none of the remaining records for %v", r.Patience))
	}
}
