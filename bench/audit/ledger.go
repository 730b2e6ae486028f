package audit

// Ledger is one producer's account of what it sent. One goroutine may call
// Next while another calls Fail. A record that is never failed counts as
// delivered, so every record must have its outcome before the Tally.
type Ledger struct {
	sent []int64 // by partition

	failed   []spans // by partition
	failures int64
	room     budget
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
