package runner

import (
	"context"
	"time"

	"github.com/millrace/millrace/bench/driver"
	"github.com/millrace/millrace/bench/result"
)

// fill writes the backlog, and finds where it ends.
func (r *run) fill(ctx context.Context) {
	seen, began := &r.observed, time.Now()
	if !r.check(r.clients.Fill(ctx, r.backlogRecords())) {
		return
	}
	r.awaitOutcomes(ctx, "filling")
	if seen.backlog = r.awaitStored(ctx); seen.backlog != nil {
		seen.fillTime = time.Since(began)
		seen.storedFirst.records = sum(seen.backlog.ends)
		seen.stored.count = seen.storedFirst.records
		r.check(r.checkFootprint(ctx))
	}
}

// awaitDrain returns once every group has read the backlog. That only ends the
// window: the consumers themselves note when each read its last record of it.
func (r *run) awaitDrain(ctx context.Context) {
	if !r.awaitRead(ctx, "", r.clients, r.observed.backlog, r.patience()) {
		r.abort(errUnserved(r.patience()))
	}
}

// stopSending ends the schedule of a drain, once the records that were due in
// it have their outcomes, or have had the usual time to catch up.
func (r *run) stopSending(ctx context.Context) {
	end := r.observed.stoppedAt
	due := r.backlogRecords() + r.plan.DueBefore(end)
	r.await(ctx, "flushing", driver.CatchUpGrace, func() (int64, bool) {
		sample, _ := r.sample(ctx)
		return 0, sample.Succeeded+sample.Failed >= due
	})
	r.check(r.clients.StopSending(ctx))
}

// assembleDrain replaces the consumers' rates, which assume a window of set length.
func (r *run) assembleDrain(measured *result.Result, live *accounts) {
	seen := &r.observed
	drain := &result.Drain{FillSeconds: seen.fillTime.Seconds(), ProducersOn: r.producing()}
	if seen.atStart != nil {
		drain.BacklogRecords = seen.atStart.Succeeded
	}
	for _, producer := range live.producers {
		drain.BacklogBytes += producer.BacklogBytes
	}
	var drained int64
	for index, group := range live.groups {
		measured.Groups[index].RecordsPerSecond = ratio(float64(group.Drained), group.DrainedAt.Seconds())
		drained, drain.Seconds = drained+group.Drained, max(drain.Seconds, group.DrainedAt.Seconds())
	}
	drain.RecordsPerSecond = ratio(float64(drained), drain.Seconds)
	drain.PayloadMBPerSecond = live.megabytes(drain.RecordsPerSecond)
	measured.Drain = drain

	rate := drain.RecordsPerSecond
	if first, last := seen.windowStart, seen.windowEnd; !r.producing() {
		measured.MeasuredSeconds = drain.Seconds
	} else if first != nil && last != nil {
		rate = ratio(float64(last.Consumed-first.Consumed-seen.markers), (last.at - first.at).Seconds())
	}
	measured.Consume.RecordsPerSecond, measured.Consume.PayloadMBPerSecond = &rate, new(live.megabytes(rate))
}
