package audit

import "slices"

// Ledger is one producer's account of what it sent. One goroutine may call
// Next while another calls Fail. A record that is never failed counts as
// delivered, so every record must have its outcome before the Tally.
type Ledger struct {
	sent []int64 // by partition

	failed   []spans // by partition
	failures int64
	room     budget

	// aside is nil without transactions. It has the next doomed sequence numbers, and
	// changes places with sent while doomed is set.
	aside         []int64
	doomed        bool
	aborted       int64
	transactional bool
}

// NewLedger returns an empty ledger for a topic.
func NewLedger(partitions int) *Ledger {
	return &Ledger{sent: make([]int64, partitions), failed: make([]spans, partitions)}
}

// Next counts a record as sent to a partition, and returns its sequence number.
func (l *Ledger) Next(partition int32) int64 { return l.Take(partition, 1) }

// Take is Next for n records, and returns the sequence number of the first.
func (l *Ledger) Take(partition int32, n int64) int64 {
	l.sent[partition] += n
	return l.sent[partition] - n
}

// Fail notes that the client gave up on a record. The broker may still have
// stored it, but has not promised to.
func (l *Ledger) Fail(partition int32, sequence int64) {
	l.failures++
	l.failed[partition].add(span{sequence, sequence + 1}, &l.room)
}

// Doom says whether the records from now on are of a transaction that will be aborted.
// Those are numbered apart, and leave no gaps among the others. It must be false at the Tally.
func (l *Ledger) Doom(doomed bool) {
	if !l.transactional {
		l.transactional, l.aside = true, slices.Repeat([]int64{firstDoomed}, len(l.sent))
	}
	if doomed != l.doomed {
		l.doomed, l.sent, l.aside = doomed, l.aside, l.sent
	}
}

// Abort counts doomed records as sent.
func (l *Ledger) Abort(records int64) { l.aborted += records }

// FailFrom is Fail for all of a partition's records from a sequence number on. None of
// them may have been failed before, and no goroutine may be calling Next.
func (l *Ledger) FailFrom(partition int32, first int64) {
	if end := l.sent[partition]; first < end {
		l.failures += end - first
		l.failed[partition].add(span{first, end}, &l.room)
	}
}
