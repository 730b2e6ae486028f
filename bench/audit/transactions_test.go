package audit

import (
	"encoding/json"
	"testing"
)

// transact appends a transaction of ten records and its marker, which is nil. It leaves
// the records of an aborted one out too, unless they leak.
func (h *history) transact(abort, leak bool) {
	filler, ledger := NewFiller(1, 0), h.ledgers[0]
	ledger.Doom(abort)
	for range 10 {
		value := make([]byte, MinRecordSize)
		if filler.Write(value, 0, Stamp{Sequence: ledger.Next(0)}); abort && !leak {
			value = nil
		}
		h.log = append(h.log, value)
	}
	if h.log = append(h.log, nil); abort {
		ledger.Abort(10)
	}
	ledger.Doom(false)
}

// auditCommitted also sends both sides through JSON, as an agent does.
func (h *history) auditCommitted(t *testing.T, logStart int) Report {
	checker := NewChecker(0, 1)
	for offset := logStart; offset < len(h.log); offset++ {
		if value := h.log[offset]; value != nil {
			checker.Check(value, int64(offset), int64(logStart))
		} else {
			checker.Pass(int64(offset), int64(logStart))
		}
	}
	checker.Finish(int64(logStart), int64(len(h.log)))
	var copied struct {
		Ledgers  []*Ledger
		Checkers []*Checker
	}
	encoded, err := json.Marshal(map[string]any{"Ledgers": h.ledgers, "Checkers": []*Checker{checker}})
	if err != nil || json.Unmarshal(encoded, &copied) != nil {
		t.Fatalf("%s does not travel: %v", encoded, err)
	}
	return Tally(copied.Ledgers, copied.Checkers, true)
}

func TestTransactionsAreAudited(t *testing.T) {
	// Offsets 0 to 10 are aborted, 11 to 21 committed, 22 to 32 aborted, and 33 to 43 committed.
	sound := Report{Sent: 40, Acknowledged: 20, Aborted: 20, Consumed: 20, Clean: true, Complete: true}
	for name, test := range map[string]struct {
		leak     bool
		logStart int
		lose     []int
		want     func(*Report)
	}{
		"markers and aborts are no gaps": {want: func(*Report) {}},
		"aborted records are read":       {leak: true, want: func(r *Report) { r.AbortedRead, r.Consumed, r.Clean = 20, 40, false }},
		"committed records are missing":  {lose: []int{11, 42}, want: func(r *Report) { r.Lost, r.Consumed, r.Clean = 2, 18, false }},
		"retention takes only aborted":   {logStart: 11, want: func(*Report) {}},
		"retention takes committed":      {logStart: 33, want: func(r *Report) { r.Unaudited, r.Consumed, r.Complete = 10, 10, false }},
		"retention excuses no later gap": {logStart: 11, lose: []int{35}, want: func(r *Report) { r.Lost, r.Consumed, r.Clean = 1, 19, false }},
	} {
		h := &history{ledgers: []*Ledger{NewLedger(1)}}
		for i := range 4 {
			h.transact(i%2 == 0, test.leak)
		}
		for _, offset := range test.lose {
			h.log[offset] = nil
		}
		want := sound
		test.want(&want)
		if got := h.auditCommitted(t, test.logStart); got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

func TestAbortsDoNotUseUpTheAuditsMemory(t *testing.T) {
	h := &history{ledgers: []*Ledger{NewLedger(1)}}
	for i := range 2*maxSpans + 2 {
		h.transact(i%2 == 0, false)
	}
	if got := h.auditCommitted(t, 0); !got.Clean || !got.Complete {
		t.Errorf("got %+v", got)
	}
}
