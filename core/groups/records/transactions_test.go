package records

import (
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
)

var partition = Key{"t", 0}

func run(s *Store, command Command) error { return Refusal(s.Apply(command.Encode())) }

func holdAt(turn batch.Turn, offset batch.Offset) Command {
	return Command{Group: "g", Hold: []Held{{7, turn, []Offset{{Key: partition, Offset: offset}}}}}
}

func endAt(turn batch.Turn, commit bool) Command {
	return Command{End: &End{Marker: batch.Marker{Producer: 7, Turn: turn, Commit: commit}, At: 100}}
}

func TestWhatIsLateNeverReachesTheNextTransaction(t *testing.T) {
	first, second, bumped := batch.Turn{Number: 1}, batch.Turn{Number: 2}, batch.Turn{Epoch: 1, Number: 2}
	var s Store
	for i, step := range []struct {
		command   Command
		refusal   error
		committed batch.Offset
		held      bool
	}{
		{holdAt(first, 1), nil, 0, true},
		{endAt(first, true), nil, 1, false},
		{holdAt(first, 2), kerr.CoordinatorNotAvailable, 1, false},
		{holdAt(second, 3), nil, 1, true},
		{endAt(first, true), nil, 1, true},
		{Command{ForgetEndsBefore: 101}, nil, 1, true},
		{holdAt(first, 4), kerr.CoordinatorNotAvailable, 1, true},
		{endAt(first, true), nil, 1, true},
		{Command{Group: "g", Expire: []Offset{{Key: partition, Offset: 1, Order: 1}}, DeleteIfBare: true}, nil, 1, true},
		{endAt(bumped, false), nil, 1, false},
		{holdAt(second, 5), kerr.InvalidProducerEpoch, 1, false},
	} {
		err := run(&s, step.command)
		if g := s.groups["g"]; !errors.Is(err, step.refusal) || g.Offsets[partition].Offset != step.committed || g.Holds(partition) != step.held {
			t.Fatalf("step %d gave %v and %s", i, err, s.Snapshot()[4:])
		}
	}
}

// The model is a list of all writes. A partition's offset is the last of them that counts.
func TestTheLastOffsetWrittenWinsAmongThoseThatCommit(t *testing.T) {
	type write struct {
		group    string
		offset   Offset
		producer batch.ProducerID // 0 once it counts, and -1 once it never will.
	}
	for seed := range uint64(60) {
		random, s := rand.New(rand.NewPCG(seed, 0)), &Store{}
		var writes []write
		var ended [4]int32
		settle := func(to batch.ProducerID, which func(write) bool) {
			for i, w := range writes {
				if which(w) {
					writes[i].producer = to
				}
			}
		}
		for step := range 100 {
			group, producer := string(rune('a'+random.IntN(2))), batch.ProducerID(1+random.IntN(3))
			offset, turn := Offset{Key: Key{"t", random.Int32N(2)}, Offset: batch.Offset(step + 1)}, batch.Turn{Number: ended[producer] + 1}
			command := Command{Group: group}
			switch choice := random.IntN(20); {
			case choice < 3:
				command.Commit, writes = []Offset{offset}, append(writes, write{group, offset, 0})
			case choice < 11:
				command.Hold, writes = []Held{{producer, turn, []Offset{offset}}}, append(writes, write{group, offset, producer})
			case choice < 16:
				outcome := batch.ProducerID(-random.IntN(2))
				command.End, ended[producer] = &End{Marker: batch.Marker{Producer: producer, Turn: turn, Commit: outcome == 0}}, turn.Number
				settle(outcome, func(w write) bool { return w.producer == producer })
			case choice < 17:
				command.Remove = []Key{offset.Key}
				settle(-1, func(w write) bool { return w.group == group && w.offset.Key == offset.Key })
			case choice < 18:
				command.Delete = true
				settle(-1, func(w write) bool { return w.group == group })
			default:
				restored := &Store{}
				if err := restored.Restore(s.Snapshot()); err != nil || restored.bytes != s.bytes {
					t.Fatalf("seed %d: %d bytes were restored as %d (%v)", seed, s.bytes, restored.bytes, err)
				}
				s = restored
			}
			if err := run(s, command); err != nil {
				t.Fatalf("seed %d, step %d: %v", seed, step, err)
			}
			want, held, g := batch.Offset(0), false, s.groups[group]
			for _, w := range writes {
				if w.group == group && w.offset.Key == offset.Key && w.producer == 0 {
					want = w.offset.Offset
				}
				held = held || w.group == group && w.offset.Key == offset.Key && w.producer > 0
			}
			if g == nil {
				g = &Group{}
			}
			if got := g.Offsets[offset.Key].Offset; got != want || g.Holds(offset.Key) != held {
				t.Fatalf("seed %d, step %d: offset %d and held %v, and should be %d and %v", seed, step, got, g.Holds(offset.Key), want, held)
			}
		}
	}
}
