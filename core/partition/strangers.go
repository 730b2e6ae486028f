package partition

import (
	"maps"
	"time"

	"github.com/millrace/millrace/core/batch"
)

const (
	// maxTurnedAway bounds a partition's list, and turnedAwayFor each entry.
	maxTurnedAway = 10_000
	turnedAwayFor = time.Minute
)

// turnedAway remembers the first batch of each unknown producer that was refused
// for a passing reason. An unknown producer may start at any sequence. So without
// this, a batch sent behind the refused one would be taken, and the first could
// never follow it.
type turnedAway map[batch.ProducerID]refusedBatch

type refusedBatch struct {
	epoch    int16
	sequence int32
	at       time.Time
}

// overtakes tells whether an earlier batch of b's producer has yet to come again.
func (t turnedAway) overtakes(b batch.Batch) bool {
	first, waiting := t[b.ProducerID()]
	return waiting && first.epoch == b.ProducerEpoch() && first.sequence < b.FirstSequence() && time.Since(first.at) < turnedAwayFor
}

func (t turnedAway) note(b batch.Batch) {
	if t.overtakes(b) {
		return
	}
	if len(t) >= maxTurnedAway {
		maps.DeleteFunc(t, func(_ batch.ProducerID, r refusedBatch) bool { return time.Since(r.at) >= turnedAwayFor })
	}
	if len(t) >= maxTurnedAway {
		clear(t)
	}
	t[b.ProducerID()] = refusedBatch{b.ProducerEpoch(), b.FirstSequence(), time.Now()}
}
