package groups

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/groups/classic"
	"github.com/millrace/millrace/core/groups/records"
)

// endMemory is how long the end of a transaction is remembered. A request has
// only seconds to get from its verification to the log, so the rest is room for
// the clocks of successive coordinators to differ.
const endMemory = 10 * time.Minute

// Hold stores offsets that count once their transaction commits. The caller has
// verified, since ctx began, that the transaction is open and includes this shard.
func (s *Shard) Hold(ctx context.Context, id string, who classic.Identity, generation int32, held records.Held) error {
	return s.change(ctx, func(now time.Time) (command records.Command, err error) {
		if ctx.Err() != nil {
			return command, kerr.CoordinatorNotAvailable
		}
		g, err := s.committingTo(id, generation, held.Offsets, now)
		if err != nil {
			return command, err
		}
		if !s.Store.FitsHeld(id, held.Offsets) {
			return command, kerr.InvalidCommitOffsetSize
		}
		return records.Command{Group: id, Hold: []records.Held{held}}, g.CheckTransactionalCommit(who, generation)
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
