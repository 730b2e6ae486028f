package rawdriver

import "time"

// entry describes one buffered record.
type entry struct {
	due   time.Duration
	key   int32 // its index, or -1
	shelf int32
}

// chunkEntries makes a chunk 256 bytes. Batches hold their entries in chunks of
// one size, so that a reused batch does not keep the room of its largest life.
const chunkEntries = 15

type chunk struct {
	next    *chunk
	used    int
	entries [chunkEntries]entry
}

// batch describes consecutive records of one lane. From when a request takes it
// until its outcome, its records do not change.
type batch struct {
	lane *lane
	next *batch // in the lane's queue, or among the spares

	sequence   int64 // the audit's, of the first record
	count      int
	bytes      int // encoded, before compression
	valueBytes int
	// firstDue and lastDue are its first and last records'.
	firstDue, lastDue time.Duration
	opened            time.Duration
	// first and last hold its entries. If they are nil it is the beginning of a
	// whole batch of the stock.
	first, last *chunk

	closed    bool // it takes no more records
	attempts  int
	timestamp int64 // in milliseconds since 1970
	identity  identity
	wireBytes int // as last written

	// These are what the broker said of the last attempt.
	answered bool
	code     int16
	message  string
}

// spares keeps the batches and chunks that a producer has finished with. It
// holds at most what that producer once had buffered.
type spares struct {
	batches *batch
	chunks  *chunk
}

func (s *spares) batch() *batch {
	b := s.batches
	if b == nil {
		return new(batch)
	}
	s.batches = b.next
	return b
}

// add gives a batch one more entry.
func (s *spares) add(b *batch, added entry) {
	if b.last == nil || b.last.used == chunkEntries {
		s.extend(b)
	}
	b.last.entries[b.last.used] = added
	b.last.used++
}

func (s *spares) extend(b *batch) {
	if s.chunks == nil {
		s.chunks = new(chunk)
	}
	fresh := s.chunks
	s.chunks, fresh.next, fresh.used = fresh.next, nil, 0
	if b.last == nil {
		b.first = fresh
	} else {
		b.last.next = fresh
	}
	b.last = fresh
}

func (s *spares) takeBack(b *batch) {
	if b.last != nil {
		b.last.next, s.chunks = s.chunks, b.first
	}
	b.next, s.batches = s.batches, b
}
