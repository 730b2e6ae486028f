package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/millrace/millrace/bench/latency"
	"github.com/millrace/millrace/bench/result"
)

func (r *run) transactional() bool { return r.load.Transactions.On() }

// awaitMarkers returns once no lane has a transaction open. A broker may answer a
// commit before it writes the markers, and the log ends after them.
func (r *run) awaitMarkers(ctx context.Context) {
	var ends, stable []int64
	done := r.await(ctx, "settling", r.Patience, func() (int64, bool) {
		var err error
		if ends, err = r.topics.offsets(ctx, logEnd, r.Patience); err == nil {
			stable, err = r.topics.offsets(ctx, logStable, r.Patience)
		}
		return sum(stable), r.check(err) && slices.Equal(stable, ends)
	})
	for lane := range stable {
		if topic, partition := r.shared.Place(int32(lane)); !done && stable[lane] < ends[lane] {
			r.abort(fmt.Errorf("a transaction is still open %v after all were ended: partition %d of topic %s is stable up to offset %d of %d",
				r.Patience, partition, topic, stable[lane], ends[lane]))
			return
		}
	}
}

// assembleTransactions returns how many records had been acknowledged at the window's
// end, whatever became of them.
func (r *run) assembleTransactions(measured *result.Result, live *accounts) (writtenByEnd int64) {
	all, commits := &result.Transactions{}, latency.New()
	var open time.Duration
	var written, records int64
	for _, producer := range live.producers {
		each := producer.Transactions
		all.Committed, all.Aborted, all.CommittedInWindow = all.Committed+each.Committed, all.Aborted+each.Aborted, all.CommittedInWindow+each.CommittedInWindow
		all.Version = max(all.Version, each.Version)
		open, records = open+each.Open, records+producer.Succeeded
		written, writtenByEnd = written+each.WrittenInWindow, writtenByEnd+each.WrittenByEnd
		commits.Merge(each.Commit)
	}
	all.CommitsPerSecond = ratio(float64(all.CommittedInWindow), measured.MeasuredSeconds)
	all.WrittenPerSecond = ratio(float64(written), measured.MeasuredSeconds)
	all.RecordsEach = ratio(float64(records), float64(all.Committed))
	all.MeanSeconds = ratio(open.Seconds(), float64(all.Committed+all.Aborted))
	all.CommitLatency, measured.Transactions = commits.Summary(), all
	return writtenByEnd
}
