package groups

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/groups/consumer"
	"github.com/millrace/millrace/core/groups/records"
)

// endMemory is how long the end of a transaction is remembered. A request has
// only seconds to get from its verification to the log, so the rest is room for
// the clocks of successive coordinators to differ.
const endMemory = 10 * time.Minute

// Hold stores offsets that count once their transaction commits. The caller has
// verified, since ctx began, that the transaction is open and includes this shard.
func (s *Shard) Hold(ctx context.Context, id string, commit consumer.Commit, producer batch.ProducerID, turn batch.Turn) error {
	commit.Transactional = true
	return s.change(ctx, func(now time.Time) (records.Command, error) {
		if ctx.Err() != nil {
			return records.Command{}, kerr.CoordinatorNotAvailable
		}
		err := s.checkCommit(id, commit, now)
		if err == nil && !s.Store.FitsHeld(id, commit.Offsets) {
			err = kerr.InvalidCommitOffsetSize
		}
		return records.Command{Group: id, Hold: []records.Held{{Producer: producer, Turn: turn, Offsets: commit.Offsets}}}, err
	})
}

// EndTransaction commits or drops what a transaction holds in all of the shard's
// groups, and returns once that is durable. It may be repeated at any time, and
// never touches a later transaction. Offsets that it has overtaken are refused.
func (s *Shard) EndTransaction(ctx context.Context, marker batch.Marker) error {
	return s.change(ctx, func(now time.Time) (records.Command, error) {
		return records.Command{End: &records.End{Marker: marker, At: batch.Timestamp(now.UnixMilli())}}, nil
	})
}

func (s *Shard) forgetEnds(now time.Time) {
	if before := batch.Timestamp(now.Add(-endMemory).UnixMilli()); s.Store.HasEndsBefore(before) {
		s.submit(records.Command{ForgetEndsBefore: before}, func(error) {})
	}
}
