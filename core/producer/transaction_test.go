package producer

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
)

func inTransaction(b batch.Batch) batch.Batch {
	b[22] |= 0x10
	return b
}

func ended(id batch.ProducerID, epoch int16, number int32, offset batch.Offset) batch.Batch {
	b := batch.Marker{Producer: id, Turn: batch.Turn{Epoch: epoch, Number: number}}.Batch(0)
	b.Stamp(offset, 1)
	return b
}

func TestOnlyAPermitThatNoMarkerHasPassedBeginsATransaction(t *testing.T) {
	const open, closed, stranger = 1, 2, 3
	table := Table{}
	table.Record(inTransaction(sent(open, 4, 0, 0)), 0)
	table.Record(ended(closed, 4, 7, 2), 0)
	permit := func(epoch int16, number int32) Permit { return Permit{Turn: batch.Turn{Epoch: epoch, Number: number}} }
	for _, c := range []struct {
		name    string
		batch   batch.Batch
		permit  Permit
		refusal error
	}{
		{"more of an open one", inTransaction(sent(open, 4, 2, 0)), Permit{}, nil},
		{"a later epoch in an open one", inTransaction(sent(open, 5, 0, 0)), Permit{}, errNoPermit},
		{"a plain batch in an open one", sent(open, 4, 2, 0), Permit{}, kerr.InvalidTxnState},
		{"a plain batch after one", sent(closed, 4, 0, 0), Permit{}, nil},
		{"no permit", inTransaction(sent(stranger, 0, 0, 0)), Permit{}, errNoPermit},
		{"another epoch's permit", inTransaction(sent(stranger, 0, 0, 0)), permit(1, 1), errNoPermit},
		{"the ended transaction's permit", inTransaction(sent(closed, 4, 0, 0)), permit(4, 7), errNoPermit},
		{"an earlier one's", inTransaction(sent(closed, 4, 0, 0)), permit(4, 6), errNoPermit},
		{"the next one's", inTransaction(sent(closed, 4, 0, 0)), permit(4, 8), nil},
		{"an old client midway", inTransaction(sent(stranger, 0, 9, 0)), permit(0, 1), nil},
		{"a new client midway", inTransaction(sent(stranger, 0, 9, 0)), Permit{batch.Turn{Number: 1}, true}, kerr.OutOfOrderSequenceNumber},
	} {
		state := table[c.batch.ProducerID()]
		if err := state.CheckTransaction(c.batch, c.permit); !errors.Is(err, c.refusal) {
			t.Errorf("%s: got %v, want %v", c.name, err, c.refusal)
		}
	}
}

func TestAMarkerIsLateUnlessItsTurnIsNew(t *testing.T) {
	table := Table{}
	table.Record(ended(1, 4, 7, 0), 0)
	state := table[1]
	for _, c := range []struct {
		turn   batch.Turn
		late   bool
		forced error
	}{
		{batch.Turn{Epoch: 4, Number: 8}, false, nil},
		{batch.Turn{Epoch: 4, Number: 7}, true, nil},
		{batch.Turn{Epoch: 4, Number: 6}, true, kerr.TransactionCoordinatorFenced},
		{batch.Turn{Epoch: 3, Number: 9}, true, kerr.InvalidProducerEpoch},
		{batch.Turn{Epoch: 5, Number: 1}, false, kerr.TransactionCoordinatorFenced},
	} {
		marker := batch.Marker{Producer: 1, Turn: c.turn}
		if late, err := state.Late(marker), state.CheckForced(marker); late != c.late || !errors.Is(err, c.forced) {
			t.Errorf("%+v: late %t, and from an operator %v", c.turn, late, err)
		}
	}
}

func TestProducersInOrJustOutOfATransactionAreNotForgotten(t *testing.T) {
	table := Table{}
	table.Record(inTransaction(sent(0, 0, 0, 0)), 0)
	table.Record(ended(1, 0, 1, 2), 0)
	for id := int64(2); id <= MaxProducers; id++ {
		table.Record(sent(id, 0, 0, batch.Offset(2*id)), 0)
	}
	if len(table) > MaxProducers || !table[0].Open || table[1].Ended == 0 {
		t.Fatalf("of %d producers, the two oldest are %+v and %+v", len(table), table[0], table[1])
	}
	if table.Expire(markerMemory-1, 1); len(table) != 2 {
		t.Errorf("%d producers are left just after the marker, want 2", len(table))
	}
	if table.Expire(markerMemory, 1); len(table) != 1 || !table[0].Open {
		t.Errorf("long after the marker the table is %+v", table)
	}
}
