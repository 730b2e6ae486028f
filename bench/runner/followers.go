package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// awaitFollowers returns once the followers of every lane are fetching. A new
// topic's ISR is full before any has begun, so only a write at acks=all shows it.
func (r *run) awaitFollowers(ctx context.Context) error {
	if r.load.Replicas == 1 {
		return nil
	}
	var failure error
	var marked *extent
	fetching := r.await(ctx, "replicating", r.Patience, func() (int64, bool) {
		if marked == nil {
			if marked, _, failure = r.mark(ctx); failure != nil {
				return 0, false
			}
		}
		failure = r.checkNoLag(ctx)
		return 0, failure == nil
	})
	switch {
	case fetching:
		r.observed.noteMarkers(sum(marked.ends))
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return fmt.Errorf("the followers of topic %s did not confirm a write at acks=all in %v: %w", r.topics.stem, r.Patience, failure)
}

// checkNoLag covers the followers that Millrace's acks=all need not wait for.
// It asks only brokers that were started for the run, since others may have other traffic.
func (r *run) checkNoLag(ctx context.Context) error {
	if r.Processes == nil {
		return nil
	}
	all, err := r.scrapeAll(ctx)
	if slices.ContainsFunc(all.each(followerLagMetric), func(lag int64) bool { return lag > 0 }) {
		return errors.New("a follower has yet to write it")
	}
	return err
}

// noteMarkers keeps the records that precede the load out of what it is found to have stored.
func (seen *observations) noteMarkers(records int64) {
	seen.markers, seen.storedFirst.records, seen.stored.count = records, records, records
}
