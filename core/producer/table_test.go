package producer

import (
	"errors"
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/batch/batchtest"
)

// sent is a batch of two records.
func sent(id int64, epoch int16, sequence int32, offset batch.Offset) batch.Batch {
	records := batchtest.New(0, nil, nil)
	records.ProducerID, records.ProducerEpoch, records.FirstSequence = id, epoch, sequence
	b := batch.Batch(batchtest.Encode(records))
	b.Stamp(offset, 1)
	return b
}

func TestCheck(t *testing.T) {
	table := Table{}
	for i := range int32(7) {
		table.Record(sent(1, 4, 2*i, batch.Offset(100+2*i)), 0)
	}
	table.Record(sent(2, 0, math.MaxInt32, 200), 0)
	for _, c := range []struct {
		name     string
		batch    batch.Batch
		original batch.Offset
		refusal  error
	}{
		{"the next", sent(1, 4, 14, 0), 0, nil},
		{"the last again", sent(1, 4, 12, 0), 112, nil},
		{"the fifth last again", sent(1, 4, 4, 0), 104, nil},
		{"the sixth last again", sent(1, 4, 2, 0), 0, kerr.OutOfOrderSequenceNumber},
		{"a gap", sent(1, 4, 15, 0), 0, kerr.OutOfOrderSequenceNumber},
		{"an old epoch", sent(1, 3, 14, 0), 0, kerr.InvalidProducerEpoch},
		{"a new epoch from 0", sent(1, 5, 0, 0), 0, nil},
		{"a new epoch from elsewhere", sent(1, 5, 14, 0), 0, kerr.OutOfOrderSequenceNumber},
		{"a sequence that has wrapped", sent(2, 0, 1, 0), 0, nil},
		{"a stranger", sent(3, 9, 77, 0), 0, nil},
	} {
		state := table[c.batch.ProducerID()]
		original, repeat, err := state.Check(c.batch)
		if !errors.Is(err, c.refusal) || repeat != (c.original != 0) || original.BaseOffset != c.original {
			t.Errorf("%s: original %d, repeat %t, error %v", c.name, original.BaseOffset, repeat, err)
		}
	}
}

func TestACopyThatStartsMidwayArrivesAtTheSameTable(t *testing.T) {
	whole, log := Table{}, []batch.Batch{sent(1, 0, 0, 0), sent(2, 0, 0, 2), sent(1, 0, 2, 4), sent(3, 0, 0, 6), sent(1, 0, 4, 8)}
	for _, b := range log {
		whole.Record(b, 0)
	}
	copied := whole.Before(4)
	for _, b := range log[2:] {
		copied.Record(b, 0)
	}
	for id, state := range whole {
		if copied[id] != state {
			t.Errorf("producer %d is %+v in the copy, and %+v in the original", id, copied[id], state)
		}
	}
}

func TestTheTableForgetsItsOldestProducers(t *testing.T) {
	table := Table{}
	for id := range int64(MaxProducers + 1) {
		table.Record(sent(id, 0, 0, batch.Offset(2*id)), batch.Timestamp(id))
	}
	if len(table) > MaxProducers || table[0].Count != 0 || table[MaxProducers].Count != 1 {
		t.Errorf("the table has %d producers, the oldest %+v and the newest %+v", len(table), table[0], table[MaxProducers])
	}
	if table.Expire(MaxProducers, 1); len(table) != 2 {
		t.Errorf("%d producers are left of the two that were seen in time", len(table))
	}
}
