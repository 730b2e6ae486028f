package hosts

import (
	"context"
	"math"
	"time"
)

const (
	// An offset is measured by clockSamples exchanges, or as many as fit in
	// clockBudget. Clocks that drift by 100 ppm move 25 µs in that time.
	clockSamples = 200
	clockBudget  = 250 * time.Millisecond
)

// offset bounds what must be added to the coordinator's clock to get an agent's.
type offset struct{ low, high time.Duration }

func (o offset) middle() time.Duration { return o.low + (o.high-o.low)/2 }

// error is the most by which middle can be wrong.
func (o offset) error() time.Duration { return o.high - o.middle() }

// measureOffset compares two clocks. The remote one is read after the question
// leaves and before the answer arrives, which bounds the offset on both sides
// with no assumption that the two directions are equally fast. Every exchange
// gives true bounds, so the tightest of each side are kept.
func measureOffset(ctx context.Context, local func() time.Duration, remote func(context.Context) (time.Duration, error)) (offset, error) {
	known := offset{math.MinInt64, math.MaxInt64}
	for n, began := 0, local(); n < clockSamples && (n == 0 || local()-began < clockBudget); n++ {
		asked := local()
		read, err := remote(ctx)
		if err != nil {
			return offset{}, err
		}
		sample := offset{read - local(), read - asked}
		if sample.low > known.high || sample.high < known.low {
			known = sample // The clocks have drifted out of the earlier bounds.
		}
		known = offset{max(known.low, sample.low), min(known.high, sample.high)}
	}
	return known, nil
}

// residual bounds how far an agent's schedule was ahead of the coordinator's at
// any time in a run. The schedule was set by the middle of before, and the true
// offset is taken to have stayed between where it was before and after.
func residual(before, after offset) offset {
	used := before.middle()
	return offset{min(before.low, after.low) - used, max(before.high, after.high) - used}
}

// between returns the most by which a time from a producer's schedule to a
// consumer's, on another host, can be wrong.
func between(producer, consumer offset) time.Duration {
	return max(consumer.high-producer.low, producer.high-consumer.low)
}
