package history

import "testing"

func TestOnlyWhatCouldShowAnAnomalyIsCounted(t *testing.T) {
	place := Place{Topic: TransactionTopic}
	writes := func(offsets ...Offset) (all []Write) {
		for _, offset := range offsets {
			all = append(all, Write{Place: place, Acknowledged: true, Offset: offset})
		}
		return all
	}
	r := NewRecorder(History{})
	for _, transaction := range []Transaction{
		{Version: 1, Ending: EndCommit, Outcome: Accepted, Writes: writes(1, 2, 3)},
		{Version: 1, Ending: EndCommit, Outcome: Unknown, Writes: writes(4)},
		{Ending: EndAbort, Outcome: Accepted, Writes: writes(0, 5)},
		{Ending: EndByTimeout, Writes: writes(9)},
		{Ending: EndByTimeout, Writes: []Write{{Place: place, Offset: 6}}},
		{Ending: EndAsStraggler},
	} {
		r.Transaction(transaction)
	}
	r.Scan(Scan{Place: place, Start: 2, Stable: 9, End: 10})
	r.Read("reader", place, make([]Seen, 2))
	r.Read("reader", Place{Topic: CompactedTopic}, make([]Seen, 1))
	if got, want := r.Transactions(), (TransactionCounts{Committed: [2]int{1}, Aborted: 1, Deserted: 1, Stragglers: 1, InDoubt: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	h := r.History()
	if committed, aborted := h.Scanned(); committed != 2 || aborted != 1 || h.ReadLive() != 2 {
		t.Errorf("%d committed and %d aborted records are scanned, and %d read live", committed, aborted, h.ReadLive())
	}
}
