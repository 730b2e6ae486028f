package driver

import (
	"cmp"
	"time"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/latency"
)

// Sample is the state of some clients at one time. Counts are since Open.
type Sample struct {
	Succeeded, Failed int64 // records, with the backlog's; in transactions they succeed when committed
	Consumed          int64 // over all groups
	Redelivered       int64 // apart from Consumed
	Sending           int   // producers whose Fill or Send has been asked for and has not returned
	Failure           string
	Processes         []Process // always in the same order
}

// Process is one process that runs clients.
type Process struct {
	Host                 string // its label in the hosts file, or empty for this machine
	Producers, Consumers int
	CPU                  time.Duration  // since it started
	Busy                 *time.Duration // machine.BusyCPU of its host, where the system tells
	RSSBytes             int64          // 0 where the system does not tell
}

// Add adds the sample of other clients of the same run.
func (s *Sample) Add(other Sample) {
	s.Succeeded += other.Succeeded
	s.Failed += other.Failed
	s.Consumed += other.Consumed
	s.Redelivered += other.Redelivered
	s.Sending += other.Sending
	s.Failure = cmp.Or(s.Failure, other.Failure)
	s.Processes = append(s.Processes, other.Processes...)
}

// Totals is what some clients measured, in any order.
type Totals struct {
	Producers []ProducerTotals
	Consumers []ConsumerTotals
	Lanes     []LaneTotals
	Failure   string // as in Sample
}

// Add adds the totals of other clients of the same run.
func (t *Totals) Add(other Totals) {
	t.Producers = append(t.Producers, other.Producers...)
	t.Consumers = append(t.Consumers, other.Consumers...)
	t.Lanes = append(t.Lanes, other.Lanes...)
	t.Failure = cmp.Or(t.Failure, other.Failure)
}

// ProducerTotals is what one producer measured. Its histograms hold the records
// that were due in the measured window, however late they were sent.
type ProducerTotals struct {
	ID     int
	Ledger *audit.Ledger
	// Latency runs from when a record was due until it succeeded, which in a transaction is
	// when that was committed, or for fire-and-forget until the client took it.
	Latency *latency.Histogram
	// SendDelay runs from when a record was due until it was offered to the
	// client. It is empty in a flat-out run.
	SendDelay *latency.Histogram

	DoneInWindow int64 // successes in the window
	DoneByEnd    int64 // those, the warm-up's and the backlog's
	// LongestGap is the longest that a lane with a record due gave no success,
	// of the gaps that ended after the warm-up.
	LongestGap   time.Duration
	FirstFailure string

	// These are of the whole run. Bytes are of values, and BatchBytes as on the wire.
	Succeeded, Bytes, BacklogBytes    int64
	Batches, BatchRecords, BatchBytes int64

	Transactions *TransactionTotals `json:",omitempty"` // nil without them
}

// ConsumerTotals is what one consumer measured.
type ConsumerTotals struct {
	Group, Member int
	// Latency runs from when a record was due until a poll returned it, for the
	// records that were due in the measured window.
	Latency *latency.Histogram

	ReadInWindow int64
	ReadByEnd    int64 // those and the warm-up's
	Redelivered  int64 // given again at an offset that the group had read; in no other count
	// Drained is the records of the backlog that it read, the last at DrainedAt.
	Drained     int64
	DrainedAt   time.Duration
	LastFailure string // of a fetch; the client retries
}

// LaneTotals is what one group read of one lane.
type LaneTotals struct {
	Group   int
	Lane    int32
	Checker *audit.Checker
}
