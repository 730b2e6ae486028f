package driver

import (
	"cmp"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/bench/latency"
	"github.com/millrace/millrace/bench/workload"
)

// Transactor decides where one producer's transactions end and which of them are
// aborted, and holds their records back from the Outbox until then. It does no I/O.
//
// Its methods are on the sender's side of the Outbox. End and Abandon may be called
// only once every record that was added has its outcome.
type Transactor struct {
	out  *Outbox
	spec workload.Transactions
	most int64 // records in a transaction

	// These describe the transaction that is open, or the next if it has no records.
	records int64
	began   time.Duration
	doomed  bool
	// credit gains the share of aborts with each transaction, and an abort spends 1. So aborts
	// are evenly spaced, and a short run has its share.
	credit    float64
	committed []int64 // by lane: the sequence numbers below it are

	// The outcomes' side owns these until all of a transaction's records have theirs.
	acknowledged []dueRecords
	written      []int64 // by lane
	lanes        []int32 // those with any written
	bytes        int64
	failed       atomic.Bool
	settled      atomic.Int64 // over all transactions

	totals TransactionTotals
}

// dueRecords were due at one time.
type dueRecords struct {
	due     time.Duration
	records int64
}

// TransactionTotals is what one producer measured of its transactions.
type TransactionTotals struct {
	// Version is KIP-890's: 1 if the producer added partitions itself, and else 2.
	Version int
	// These count transactions.
	Committed, Aborted int64
	CommittedInWindow  int64
	// WrittenInWindow and WrittenByEnd count acknowledged records, whatever became of them.
	WrittenInWindow, WrittenByEnd int64
	// Open is the sum of the times from a transaction's first record to the answer to its end.
	Open time.Duration
	// Commit runs from asking for a commit, when all its records are acknowledged, to the
	// answer. It holds those that were answered in the window.
	Commit *latency.Histogram
}

func newTransactor(out *Outbox, id int) *Transactor {
	load := out.run.Workload
	t := &Transactor{
		out: out, spec: load.Transactions, most: int64(cmp.Or(load.Transactions.Records, workload.MaxTransactionRecords)),
		credit:    (float64(id) + 0.5) / float64(load.Producers), // Producers abort at different times.
		committed: make([]int64, load.Lanes()), written: make([]int64, load.Lanes()),
		totals: TransactionTotals{Commit: latency.New()},
	}
	t.prepare()
	return t
}

// prepare decides the next transaction's end before it begins, so that its records can say so.
func (t *Transactor) prepare() {
	t.records, t.credit = 0, t.credit+t.spec.Aborts
	if t.doomed = t.credit >= 1; t.doomed {
		t.credit--
	}
	t.out.Ledger.Doom(t.doomed)
}

// ID returns the producer's transactional id, which no other run has unless it has the same topic.
func (t *Transactor) ID() string {
	return fmt.Sprint(t.out.run.Topics[0], "-producer-", t.out.totals.ID)
}

// Open reports whether the transaction has any record.
func (t *Transactor) Open() bool { return t.records > 0 }

// Deadline returns when the open transaction takes no more records, or a time past any run.
func (t *Transactor) Deadline() time.Duration {
	if !t.Open() || t.spec.Time == 0 {
		return never
	}
	return t.began + t.spec.Time
}

// Room returns how many more records the transaction takes. At 0 it must end, or has failed.
func (t *Transactor) Room(now time.Duration) int64 {
	if now >= t.Deadline() || t.Failed() {
		return 0
	}
	return t.most - t.records
}

// Add counts records that go to the client now.
func (t *Transactor) Add(records int64, now time.Duration) {
	if !t.Open() {
		t.began = now
	}
	t.records += records
}

// Commits reports whether the transaction is to be committed, rather than aborted.
func (t *Transactor) Commits() bool { return !t.doomed }

// Failed reports whether the client gave up on a record. The run has then been
// aborted, and the transaction must be abandoned.
func (t *Transactor) Failed() bool { return t.failed.Load() }

// Speaks notes the version of KIP-890 that the producer uses.
func (t *Transactor) Speaks(version int) { t.totals.Version = version }

func (t *Transactor) acknowledge(lane int32, due, now time.Duration, records, bytes int64) {
	out, plan := t.out, t.out.run.Schedule
	if now < plan.To {
		t.totals.WrittenByEnd += records
	}
	if plan.Measures(now) {
		t.totals.WrittenInWindow += records
	}
	if now >= plan.From {
		out.totals.LongestGap = max(out.totals.LongestGap, now-max(due, out.lastSuccess[lane]))
	}
	out.lastSuccess[lane] = now

	if last := len(t.acknowledged) - 1; last >= 0 && t.acknowledged[last].due == due {
		t.acknowledged[last].records += records
	} else {
		t.acknowledged = append(t.acknowledged, dueRecords{due, records})
	}
	if t.written[lane] == 0 {
		t.lanes = append(t.lanes, lane)
	}
	t.written[lane], t.bytes = t.written[lane]+records, t.bytes+bytes
	t.settled.Add(records)
}

func (t *Transactor) fail(cause error) {
	if !t.failed.Swap(true) {
		t.out.run.Abort(fmt.Errorf("a record of a transaction failed: %w", cause))
	}
	t.settled.Add(1)
}

// End notes that the broker, which was asked to at one time, has now ended the transaction.
func (t *Transactor) End(asked, now time.Duration) {
	t.totals.Open += now - t.began
	if t.doomed {
		t.totals.Aborted++
		t.out.Ledger.Abort(t.records)
	} else {
		t.commit(asked, now)
	}
	for _, lane := range t.lanes {
		if !t.doomed {
			t.committed[lane] += t.written[lane]
		}
		t.written[lane] = 0
	}
	t.acknowledged, t.lanes, t.bytes = t.acknowledged[:0], t.lanes[:0], 0
	t.prepare()
}

func (t *Transactor) commit(asked, now time.Duration) {
	plan, totals := t.out.run.Schedule, &t.out.totals
	for _, each := range t.acknowledged {
		if plan.Measures(each.due) {
			totals.Latency.RecordMany(now-each.due, each.records)
		}
	}
	if now < plan.To {
		totals.DoneByEnd += t.records
	}
	if plan.Measures(now) {
		totals.DoneInWindow += t.records
		t.totals.CommittedInWindow++
		t.totals.Commit.Record(now - asked)
	}
	t.totals.Committed++
	totals.Bytes += t.bytes
	t.out.succeeded.Add(t.records)
}

// Abandon gives up on the open transaction, if there is one, and fails the run. The broker
// may have committed it or not, unless it was to be aborted. No other may follow.
func (t *Transactor) Abandon(cause error) {
	if !t.Open() {
		return
	}
	out := t.out
	out.run.Abort(fmt.Errorf("a transaction could not be ended: %w", cause))
	if out.totals.FirstFailure == "" {
		out.totals.FirstFailure = cause.Error()
	}
	if t.doomed {
		out.Ledger.Abort(t.records)
	} else {
		for lane, first := range t.committed {
			out.Ledger.FailFrom(int32(lane), first)
		}
		out.failed.Add(t.records)
	}
	t.records = 0
	t.failed.Store(true)
}
