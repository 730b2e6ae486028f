package transactions

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/ident"
)

var (
	first, second            = Partition{Group: 2, Topic: "t"}, Partition{Group: 3, Topic: "t", Index: 1}
	before, current, unknown = Producer{7, 4}, Producer{7, 5}, Producer{8, 5}
	states                   = []State{Empty, Ongoing, PrepareCommit, PrepareAbort, CompleteCommit, CompleteAbort}
)

// in returns an id whose producer is current. Outside a transaction, its epoch has just been bumped.
func in(state State) *Transaction {
	t := &Transaction{ID: "x", State: state, Producer: current, Former: before, Number: 3, TimeoutMillis: 100}
	if state.unfinished() {
		t.Partitions = []Partition{first}
	}
	if state == Ongoing {
		t.Former = NoProducer
	}
	return t
}

// outcome is the refusal, then the new state, then + if the epoch was bumped. It is ok if there is none of those.
func outcome(old *Transaction, command Command) string {
	next, result := decide(old, &command)
	var words string
	if result.Refusal != nil {
		words = map[int16]string{
			kerr.ProducerFenced.Code: "fenced", kerr.ConcurrentTransactions.Code: "wait", kerr.InvalidTxnState.Code: "invalid", kerr.InvalidProducerIDMapping.Code: "mapping",
		}[result.Refusal.Code]
	}
	switch {
	case len(result.Missing) > 0:
		return "missing"
	case next == nil && old != nil:
		return "gone"
	case next == old && words == "":
		return "ok"
	case next == old:
		return words
	case next.Producer != old.Producer:
		return words + string(next.State) + "+"
	}
	return words + string(next.State)
}

func TestEveryCommandInEveryState(t *testing.T) {
	one, two := []Partition{first}, []Partition{second}
	for _, row := range []struct {
		command Command
		// want has a word for each of states.
		want string
	}{
		{Command{Action: Init, Producer: NoProducer}, "Empty+ waitPrepareAbort+ wait wait Empty+ Empty+"},
		{Command{Action: Init, Producer: current}, "Empty+ waitPrepareAbort+ wait wait Empty+ Empty+"},
		{Command{Action: Init, Producer: before}, "Empty fenced wait wait Empty Empty"},
		{Command{Action: Init, Producer: unknown}, "fenced fenced fenced fenced fenced fenced"},

		{Command{Action: Add, Producer: current, Partitions: one}, "Ongoing ok wait wait Ongoing Ongoing"},
		{Command{Action: Add, Producer: current, Partitions: two}, "Ongoing Ongoing wait wait Ongoing Ongoing"},
		{Command{Action: Add, Producer: before, Partitions: one}, "fenced fenced fenced fenced fenced fenced"},
		{Command{Action: Add, Producer: unknown, Partitions: one}, "mapping mapping mapping mapping mapping mapping"},
		{Command{Action: Verify, Producer: current, Partitions: one}, "missing ok wait wait missing missing"},
		{Command{Action: Verify, Producer: current, Partitions: two}, "missing missing wait wait missing missing"},
		{Command{Action: Verify, Producer: before, Partitions: one}, "fenced fenced fenced fenced fenced fenced"},

		{Command{Action: End, Producer: current, Commit: true}, "invalid PrepareCommit wait invalid ok invalid"},
		{Command{Action: End, Producer: current}, "invalid PrepareAbort invalid wait invalid ok"},
		{Command{Action: End, Producer: before, Commit: true}, "fenced fenced fenced fenced fenced fenced"},
		{Command{Action: End, Producer: unknown}, "mapping mapping mapping mapping mapping mapping"},

		{Command{Action: End, Bump: true, Producer: current, Commit: true}, "invalid PrepareCommit+ wait wait invalid invalid"},
		{Command{Action: End, Bump: true, Producer: current}, "CompleteAbort+ PrepareAbort+ wait wait CompleteAbort+ CompleteAbort+"},
		{Command{Action: End, Bump: true, Producer: before, Commit: true}, "fenced fenced wait invalid ok invalid"},
		{Command{Action: End, Bump: true, Producer: before}, "fenced fenced invalid wait invalid ok"},
		{Command{Action: End, Bump: true, Producer: NoProducer}, "mapping mapping mapping mapping mapping mapping"},

		{Command{Action: complete, Number: 3}, "ok ok CompleteCommit CompleteAbort ok ok"},
		{Command{Action: complete, Number: 2}, "ok ok ok ok ok ok"},
		{Command{Action: timeOut, At: 101}, "ok PrepareAbort+ ok ok ok ok"},
		{Command{Action: timeOut, At: 100}, "ok ok ok ok ok ok"},
		{Command{Action: expire}, "gone ok ok ok gone gone"},
		{Command{Action: expire, IdleSince: -1}, "ok ok ok ok ok ok"},
	} {
		var got []string
		for _, state := range states {
			old := in(state)
			if got = append(got, outcome(old, row.command)); !reflect.DeepEqual(old, in(state)) {
				t.Errorf("%+v changed a shared state", row.command)
			}
		}
		if strings.Join(got, " ") != row.want {
			t.Errorf("%+v:\n got %s\nwant %s", row.command, strings.Join(got, " "), row.want)
		}
		if row.command.Action != Init && outcome(nil, row.command) != "mapping" {
			t.Errorf("%+v for an unknown id: %s", row.command, outcome(nil, row.command))
		}
	}
}

func TestWhenEpochsRunOutTheMarkerFencesTheOldIDAndTheProducerGetsANewOne(t *testing.T) {
	last, spare := Producer{7, lastEpoch}, batch.ProducerID(99)
	for _, command := range []Command{
		{Action: End, Bump: true, Producer: last}, {Action: Init, Producer: last}, {Action: timeOut, At: 101},
	} {
		old := in(Ongoing)
		old.Producer = last
		if next, result := decide(old, &command); next != old || result.Refusal != errNeedsSpare {
			t.Fatalf("%s without a spare id: %+v", command.Action, result)
		}
		command.Spare = &spare
		next, _ := decide(old, &command)
		if want := (batch.Marker{Producer: 7, Turn: batch.Turn{Epoch: lastEpoch + 1, Number: 3}}); next.Marker() != want {
			t.Errorf("%s: the marker is %+v", command.Action, next.Marker())
		}
		next, _ = decide(next, &Command{Action: complete, Number: 3})
		for _, repeat := range []Command{{Action: End, Bump: true, Producer: last}, {Action: Init, Producer: last}} {
			if _, result := decide(next, &repeat); result.Producer != (Producer{ID: spare}) {
				t.Errorf("%s, then %s by the old id: %+v", command.Action, repeat.Action, result)
			}
		}
	}
}

func apply(t *testing.T, table *Table, command Command) (result Result) {
	t.Helper()
	encoded, _ := json.Marshal(command)
	if err := json.Unmarshal(table.Apply(encoded), &result); err != nil {
		t.Fatal(err)
	}
	return result
}

func TestAFullTableFitsItsSnapshotAndStillServesItsIDs(t *testing.T) {
	var table, restored Table
	name := func(i int) string { return fmt.Sprint(i, strings.Repeat("<\x01é\u2028", 2000)) }
	var refusal error
	for i := 0; refusal == nil; i++ {
		if result := apply(t, &table, Command{Action: Init, ID: name(i), Producer: NoProducer, Spare: new(batch.ProducerID(i))}); result.Refusal != nil {
			refusal = result.Refusal
		}
	}
	var partitions []Partition
	for i := range MaxPartitions + 1 {
		partitions = append(partitions, Partition{Group: ident.Group(1<<40 + i), Topic: "t", Index: int32(i)})
	}
	if result := apply(t, &table, Command{Action: Add, ID: name(0), Partitions: partitions}); result.Refusal == nil || table.Get(name(0)).State != Empty {
		t.Errorf("too many partitions got %+v", result.Refusal)
	}
	for _, command := range []Command{{Action: Add, Partitions: partitions[1:]}, {Action: End, Bump: true, Commit: true}} {
		if command.ID = name(0); apply(t, &table, command).Refusal != nil {
			t.Errorf("%s is refused after %v", command.Action, refusal)
		}
	}
	snapshot := table.Snapshot()
	if len(snapshot) > table.bytes || table.bytes > MaxBytes {
		t.Errorf("the snapshot has %d bytes, and was reckoned at %d", len(snapshot), table.bytes)
	}
	if err := restored.Restore(snapshot); err != nil || !reflect.DeepEqual(&restored, &table) || len(restored.allUnfinished()) != 1 {
		t.Errorf("the restored table differs: %v", err)
	}
	if restored.Restore([]byte("[{")) == nil {
		t.Error("a damaged snapshot was taken")
	}
}
