package checker

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/experiments/faults/history"
)

// fate is whether a write counts.
type fate int

const (
	// undecided is left only where retention took all the evidence, or it was never read.
	undecided fate = iota
	committed
	aborted
)

// transaction is a recorded one, with what readers made of its writes.
type transaction struct {
	history.Transaction
	entries []*entry
	// fate is set by judge.
	fate fate
}

func (t *transaction) String() string {
	return fmt.Sprintf("transaction %d of %s (version %d, producer %d, epoch %d, %s %s at %v)",
		t.Number, t.ID, t.Version, t.ProducerID, t.Epoch, t.Ending, t.Outcome, t.Completed)
}

func (t *transaction) find(wanted func(*entry) bool) *entry {
	if i := slices.IndexFunc(t.entries, wanted); i >= 0 {
		return t.entries[i]
	}
	return nil
}

// judge requires all of a transaction or none of it, as its producer was told. One
// whose commit had no answer may go either way, and its records say which.
func (t *transaction) judge(report *Report) {
	seen := t.find(func(e *entry) bool { return e.seenBy != "" })
	// The cleaner may account for a write that CompactedTopic lacks.
	missed := t.find(func(e *entry) bool { return e.missedBy != "" && e.Topic == history.TransactionTopic })
	switch {
	case t.Ending != history.EndCommit || t.Outcome == history.Fenced:
		t.fate = aborted
	case t.Outcome == history.Accepted || seen != nil:
		t.fate = committed
	case missed != nil:
		t.fate = aborted
	}

	if t.Ending == history.EndAsZombie && t.Outcome == history.Accepted {
		report.addf(Unfenced, "%v was committed after its successor had started", t)
	}
	if seen != nil && t.fate == aborted {
		report.addf(AbortedRead, "%s got %q from %v, in %v", seen.seenBy, seen.Name, seen.Place, t)
	} else if early := t.find(func(e *entry) bool { return e.seenBy != "" && e.seenAt < t.Ended }); early != nil {
		report.addf(AbortedRead, "%s got %q from %v at %v, before the end of %v was asked for", early.seenBy, early.Name, early.Place, early.seenAt, t)
	}
	if seen != nil && missed != nil {
		report.addf(TornTransaction, "%s got %q from %v, and %s went past %q at offset %d of %v, both in %v",
			seen.seenBy, seen.Name, seen.Place, missed.missedBy, missed.Name, missed.Offset, missed.Place, t)
	}
	if missed != nil && t.Ending == history.EndCommit && t.Outcome == history.Accepted {
		report.addf(LostWrite, "%s went past %q at offset %d of %v, in %v", missed.missedBy, missed.Name, missed.Offset, missed.Place, t)
	}
}

// checkStableFetches requires a group's offset to be that of the last transaction
// which sent one and whose records count. It must follow judge.
func (l *ledger) checkStableFetches(report *Report) {
	senders := map[string][]*transaction{}
	var ids []string
	for _, t := range l.transactions {
		if !t.SendsOffset {
			continue
		}
		if senders[t.ID] == nil {
			ids = append(ids, t.ID)
		}
		senders[t.ID] = append(senders[t.ID], t)
	}
	for _, fetch := range l.StableFetches {
		if fetch.Unstable {
			report.addf(HangingTransaction, "the offset of group %s stays unstable", fetch.ID)
		} else {
			checkStableFetch(fetch, senders[fetch.ID], report)
		}
	}
	for _, id := range ids {
		if !slices.ContainsFunc(l.StableFetches, func(f history.StableFetch) bool { return f.Final && f.ID == id }) {
			report.addf(Unrecovered, "the offset of group %s was not fetched at the end", id)
		}
	}
}

func checkStableFetch(fetch history.StableFetch, senders []*transaction, report *Report) {
	for _, t := range slices.Backward(senders) {
		switch fetched := history.Offset(t.Number) == fetch.Offset; {
		case t.Number > fetch.After:
		case fetched && t.fate == aborted:
			report.addf(TornOffset, "offset %d was fetched at %v, and the records of %v do not count", fetch.Offset, fetch.At, t)
			return
		case fetched:
			return
		case t.fate == committed:
			report.addf(TornOffset, "offset %d was fetched at %v, and the records of %v count", fetch.Offset, fetch.At, t)
			return
		}
	}
	if fetch.Offset != history.NoOffset {
		report.addf(PhantomCommit, "offset %d was fetched for group %s, and nobody had sent it", fetch.Offset, fetch.ID)
	}
}
