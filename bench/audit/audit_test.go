package audit

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// history is one partition's log, and the ledgers of the producers that wrote it.
type history struct {
	ledgers []*Ledger
	log     [][]byte
}

func newHistory(producers, records int, random *rand.Rand) *history {
	h := &history{}
	for range producers {
		h.ledgers = append(h.ledgers, NewLedger(1))
	}
	filler := NewFiller(1, 0)
	for range records {
		producer, value := random.IntN(producers), make([]byte, 50)
		filler.Write(value, 0, Stamp{Producer: producer, Sequence: h.ledgers[producer].Next(0)})
		h.log = append(h.log, value)
	}
	return h
}

// audit reads the log at the offsets from logStart on, and is told that it ends at logEnd.
func (h *history) audit(logStart, logEnd int) Report {
	checker := NewChecker(0, len(h.ledgers))
	for offset := logStart; offset < len(h.log); offset++ {
		checker.Check(h.log[offset], int64(offset), int64(logStart))
	}
	checker.Finish(int64(logStart), int64(logEnd))
	return Tally(h.ledgers, []*Checker{checker}, true)
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

func TestPlantedFaultsAreCountedExactly(t *testing.T) {
	const records = 2000
	for seed := range uint64(200) {
		random := seeded(seed)
		h := newHistory(1+random.IntN(4), records, random)
		want := Report{Sent: records, Complete: true}

		var log, copies [][]byte
		held := map[int][][]byte{} // by producer, until a later record of its is in the log
		for i, value := range h.log {
			stamp := Peek(value)
			switch fault := random.IntN(40); {
			case fault == 0:
				want.Lost++
				continue
			case fault == 1:
				value[random.IntN(len(value))] ^= 1 << random.IntN(8)
				log = append(log, value)
				want.Corrupt++
				continue
			case fault == 2: // The client gave up, and the broker has nothing.
				h.ledgers[stamp.Producer].Fail(0, stamp.Sequence)
				want.Failed++
				continue
			case fault == 3: // The client gave up, but the broker has it.
				h.ledgers[stamp.Producer].Fail(0, stamp.Sequence)
				want.Failed++
			case fault == 4:
				copies = append(copies, value)
				want.Duplicated++
			case fault < 12 && i < records/2:
				held[stamp.Producer] = append(held[stamp.Producer], value)
				want.Reordered++
				continue
			}
			log = append(log, value)
			if random.IntN(4) == 0 {
				late := held[stamp.Producer]
				random.Shuffle(len(late), func(a, b int) { late[a], late[b] = late[b], late[a] })
				log = append(append(log, late...), copies...)
				held[stamp.Producer], copies = nil, nil
			}
		}
		h.log = slices.Concat(log, copies)
		want.Acknowledged, want.Consumed = records-want.Failed, int64(len(h.log))

		if got := h.audit(0, len(h.log)); got != want {
			t.Fatalf("seed %d:\n got %+v\nwant %+v", seed, got, want)
		}
	}
}

func TestWhatIsAbsentIsNamedForItsCause(t *testing.T) {
	for name, test := range map[string]struct {
		keep, logStart, logEnd int
		want                   Report
	}{
		"nothing absent":          {100, 0, 100, Report{Consumed: 100, Clean: true, Complete: true}},
		"tail lost":               {90, 0, 90, Report{Consumed: 90, Lost: 10, Complete: true}},
		"all lost":                {0, 0, 0, Report{Lost: 100, Complete: true}},
		"tail not yet read":       {90, 0, 100, Report{Consumed: 90, Unaudited: 10, Clean: true}},
		"head expired":            {100, 30, 100, Report{Consumed: 70, Unaudited: 30, Clean: true}},
		"all expired":             {100, 100, 100, Report{Unaudited: 100, Clean: true}},
		"head expired, tail lost": {90, 30, 90, Report{Consumed: 60, Unaudited: 30, Lost: 10}},
	} {
		h := newHistory(3, 100, seeded(1))
		h.log = h.log[:test.keep]
		test.want.Sent, test.want.Acknowledged = 100, 100
		if got := h.audit(test.logStart, test.logEnd); got != test.want {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got, test.want)
		}
	}
}

func TestOffsetsSkippedAboveTheLogStartAreLost(t *testing.T) {
	h, checker := newHistory(1, 10, seeded(1)), NewChecker(0, 1)
	for _, offset := range []int64{2, 3, 7, 8, 9} {
		checker.Check(h.log[offset], offset, 2)
	}
	checker.Finish(2, 10)
	if got := Tally(h.ledgers, []*Checker{checker}, false); got.Lost != 3 || got.Unaudited != 2 || got.Acknowledged != 0 {
		t.Errorf("got %+v, want 3 lost, 2 unaudited and none acknowledged", got)
	}
}

func TestRecordsThatWereNeverSentAreCorrupt(t *testing.T) {
	h, filler := newHistory(1, 10, seeded(1)), NewFiller(1, 0)
	for _, stamp := range []Stamp{{Producer: 0, Sequence: 15}, {Producer: 7}} {
		value := make([]byte, 50)
		filler.Write(value, 0, stamp)
		h.log = append(h.log, value)
	}
	h.log = append(h.log, nil)
	if got := h.audit(0, len(h.log)); got.Corrupt != 3 || got.Lost != 0 {
		t.Errorf("got %+v, want 3 corrupt and none lost", got)
	}
}

func TestMemoryIsBoundedAndOverflowIsAdmitted(t *testing.T) {
	checker, ledger, filler, value := NewChecker(0, 1), NewLedger(1), NewFiller(1, 0), make([]byte, MinRecordSize)
	for offset := range int64(maxSpans + 10) {
		ledger.Next(0) // Every other record is lost.
		filler.Write(value, 0, Stamp{Sequence: ledger.Next(0)})
		checker.Check(value, offset, 0)
	}
	checker.Finish(0, maxSpans+10)
	got := Tally([]*Ledger{ledger}, []*Checker{checker}, true)
	if kept := len(checker.streams[0].missing); kept != maxSpans || !got.Inexact || got.Complete || got.Clean {
		t.Errorf("kept %d spans and reported %+v", kept, got)
	}
}

func TestStampSurvivesAndEveryChangeIsSeen(t *testing.T) {
	filler, stamp := NewFiller(9, 3), Stamp{MaxProducers - 1, 1<<sequenceBits - 1, 47 * time.Hour}
	for size := MinRecordSize; size < 120; size++ {
		value := make([]byte, size)
		filler.Write(value, 5, stamp)
		if got, intact := read(nil, value, 5); !intact || got != stamp {
			t.Fatalf("size %d: read %+v, intact %v", size, got, intact)
		}
		if _, intact := read(nil, value, 4); intact {
			t.Errorf("size %d: accepted in another partition", size)
		}
		if _, intact := read(nil, value[:size-1], 5); intact {
			t.Errorf("size %d: accepted when cut short", size)
		}
		for bit := range size * 8 {
			value[bit/8] ^= 1 << (bit % 8)
			if _, intact := read(nil, value, 5); intact {
				t.Errorf("size %d: accepted with bit %d flipped", size, bit)
			}
			value[bit/8] ^= 1 << (bit % 8)
		}
	}
}

func TestValuesAreIncompressible(t *testing.T) {
	for _, size := range []int{MinRecordSize, 27, 100} {
		var packed bytes.Buffer
		writer, _ := flate.NewWriter(&packed, flate.BestCompression)
		filler, value := NewFiller(1, 0), make([]byte, size)
		const records = 5000
		for i := range int64(records) {
			filler.Write(value, 0, Stamp{Sequence: i, Due: time.Duration(i) * time.Microsecond})
			_, _ = writer.Write(value)
		}
		_ = writer.Close()
		if packed.Len() < records*size*995/1000 {
			t.Errorf("size %d: %d bytes compressed to %d", size, records*size, packed.Len())
		}
	}
}

func TestAnIntactRecordCostsNoAllocation(t *testing.T) {
	checker, ledger, filler, value := NewChecker(0, 1), NewLedger(1), NewFiller(1, 0), make([]byte, 100)
	allocations := testing.AllocsPerRun(1000, func() {
		sequence := ledger.Next(0)
		filler.Write(value, 0, Stamp{Sequence: sequence})
		checker.Check(value, sequence, 0)
	})
	if allocations != 0 {
		t.Errorf("%v allocations a record", allocations)
	}
}

// Retention took ten offsets, but they held copies, so they explain no later gap.
func TestRetentionDoesNotExcuseALaterLoss(t *testing.T) {
	for name, lost := range map[string]int{"within": 50, "at the end": 99} {
		h := newHistory(1, 100, seeded(1))
		h.log = slices.Concat(h.log[:10], slices.Delete(slices.Clone(h.log), lost, lost+1))
		if got := h.audit(10, len(h.log)); got.Lost != 1 || got.Unaudited != 10 || got.Clean {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestFailedRecordsInTheLogDoNotMakeUpForLostOnes(t *testing.T) {
	h := newHistory(1, 10, seeded(1))
	h.ledgers[0].Fail(0, 2)
	h.log = append(h.log[:9], []byte(Marker))
	if got := h.audit(0, 10); got != (Report{Sent: 10, Acknowledged: 9, Failed: 1, Consumed: 9, Lost: 1, Complete: true}) {
		t.Errorf("got %+v", got)
	}
}

func TestARestampedValueIsBoundToItsKey(t *testing.T) {
	value, key := bytes.Repeat([]byte{7}, 60), []byte("key-1")
	sum := BodySum(value) ^ KeySum(key)
	for sequence := range int64(3) {
		Restamp(value, sum, 2, Stamp{Sequence: sequence, Due: -1})
		if got, intact := read(key, value, 2); !intact || got != (Stamp{Sequence: sequence, Due: -1}) {
			t.Errorf("read %+v, intact %v", got, intact)
		}
	}
	for _, other := range []string{"", "key-2", "key-", "key-1\x00"} {
		if _, intact := read([]byte(other), value, 2); intact {
			t.Errorf("accepted with the key %q", other)
		}
	}
}

func TestAnAuditIsTheSameAfterJSON(t *testing.T) {
	random := seeded(3)
	h, checker := newHistory(3, 500, random), NewChecker(0, 3)
	for offset, value := range h.log {
		switch stamp, fault := Peek(value), random.IntN(20); {
		case offset < 30 || fault == 0:
		case fault == 1:
			h.ledgers[stamp.Producer].Fail(0, stamp.Sequence)
		default:
			checker.Check(value, int64(offset), 30)
		}
	}
	checker.Finish(30, 490)
	type accounts struct {
		Ledgers  []*Ledger
		Checkers []*Checker
	}
	encoded, err := json.Marshal(accounts{h.ledgers, []*Checker{checker}})
	var sent accounts
	if err = errors.Join(err, json.Unmarshal(encoded, &sent)); err != nil {
		t.Fatal(err)
	}
	want := Tally(h.ledgers, []*Checker{checker}, true)
	if got := Tally(sent.Ledgers, sent.Checkers, true); got != want || want.Lost == 0 || want.Failed == 0 {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
	if Fit(sent.Ledgers, sent.Checkers, 1) != nil || Fit(sent.Ledgers[:2], sent.Checkers, 1) == nil || Fit(sent.Ledgers, nil, 2) == nil {
		t.Error("Fit misjudges the accounts")
	}
}

func TestWithoutRetentionARaisedStartIsLoss(t *testing.T) {
	h, checker := newHistory(2, 100, seeded(1)), NewChecker(0, 2)
	for offset := int64(30); offset < 100; offset++ {
		checker.Check(h.log[offset], offset, 30)
	}
	checker.Finish(30, 100)
	checker.NothingExpired()
	if got := Tally(h.ledgers, []*Checker{checker}, true); got.Lost != 30 || got.Unaudited != 0 || got.Clean {
		t.Errorf("got %+v, want 30 lost", got)
	}
}
