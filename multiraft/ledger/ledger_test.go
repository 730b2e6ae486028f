package ledger

import (
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/segmentlog"
)

// row is an entry in a log that lists every one.
type row struct {
	term    Term
	isBatch bool
	batches segmentlog.Count
}

// Each batch has two records.
func offsetOf(count segmentlog.Count) batch.Offset { return batch.Offset(2 * count) }

func TestLedgerAgreesWithAListOfEveryEntry(t *testing.T) {
	for seed := range uint64(100) {
		rng := rand.New(rand.NewPCG(seed, 0))
		rows := []row{{}, {term: 1}}
		l, term := New(Base{Place: Place{Index: 1, Term: 1}}, nil), Term(1)
		for range 80 {
			base, last := l.Base().Index, rows[len(rows)-1]
			somewhere := base + Index(rng.IntN(len(rows)-int(base)))
			switch step := rng.IntN(10); {
			case step == 0:
				l.Truncate(somewhere)
				rows = rows[:somewhere+1]
			case step == 1:
				l.Trim(somewhere, offsetOf(rows[somewhere].batches), nil)
			case step == 2:
				// A crash keeps every listed entry, and only some of the batches.
				survived := rows[somewhere].batches
				l = New(l.Base(), l.From(0))
				l.Recover(survived)
				for rows[len(rows)-1].batches > survived {
					rows = rows[:len(rows)-1]
				}
			case step == 3 || last.term != term:
				term += Term(rng.IntN(3))
				l.Append(term, offsetOf(last.batches), Blank, nil)
				rows = append(rows, row{term: term, batches: last.batches})
			default:
				l.AppendBatch()
				rows = append(rows, row{term, true, last.batches + 1})
			}
			compare(t, seed, l, rows)
		}
	}
}

func compare(t *testing.T, seed uint64, l *Ledger, rows []row) {
	t.Helper()
	last := Index(len(rows) - 1)
	if l.Last() != last {
		t.Fatalf("seed %d: the last index is %d, not %d", seed, l.Last(), last)
	}
	for index := l.Base().Index; index <= last; index++ {
		r, through, termEnd := rows[index], index, index
		for through < last && !rows[through+1].isBatch {
			through++
		}
		for termEnd < last && rows[termEnd+1].term == r.term {
			termEnd++
		}
		end := offsetOf(rows[termEnd].batches)
		if termEnd == last {
			end = batch.NoOffset
		}
		_, gotEnd := l.EndOfEpoch(batch.Epoch(r.term))
		got := []int64{int64(l.Term(index)), int64(l.Batches(index)), int64(l.Through(r.batches)), int64(l.LastAtMost(last, r.term)), int64(gotEnd)}
		want := []int64{int64(r.term), int64(r.batches), int64(through), int64(termEnd), int64(end)}
		if r.isBatch && index > l.Base().Index {
			got, want = append(got, int64(l.EpochOfBatch(r.batches-1)), int64(l.EpochAt(offsetOf(r.batches)-1))), append(want, int64(r.term), int64(r.term))
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d, index %d: got %v, want %v", seed, index, got, want)
		}
	}
}

func TestEntriesSurviveEncodingAndRefuseToBeCut(t *testing.T) {
	entries := []Entry{
		{Place{7, 2, segmentlog.Mark{Batches: 3, Offset: 90}}, Command, []byte("\x00\x00\x00\x07command")},
		{Place{8, 3, segmentlog.Mark{Batches: 3, Offset: 90}}, Blank, []byte{}},
	}
	first := entries[0].AppendTo(nil)
	encoded := entries[1].AppendTo(first)
	if decoded, err := DecodeEntries(encoded); err != nil || !reflect.DeepEqual(decoded, entries) {
		t.Errorf("decoded %+v, %v", decoded, err)
	}
	for size := 1; size < len(encoded); size++ {
		if _, err := DecodeEntries(encoded[:size]); (err == nil) != (size == len(first)) {
			t.Errorf("the first %d bytes gave %v", size, err)
		}
	}
}
