package history

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

// Recorder writes a History from any number of goroutines. It stamps each
// event under its lock, so the order of events is the order of their times.
type Recorder struct {
	began time.Time

	mu           sync.Mutex
	history      History
	acknowledged int
	transactions TransactionCounts
}

// Ticket identifies a Send, or an update, that has been invoked.
type Ticket int

// NewRecorder starts the clock of a run. The history has no events yet.
func NewRecorder(empty History) *Recorder { return &Recorder{began: time.Now(), history: empty} }

// Began is the time from which the history counts.
func (r *Recorder) Began() time.Time { return r.began }

func (r *Recorder) record(change func(h *History, now time.Duration)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.history, time.Since(r.began))
}

// Invoke must be called before the record is given to the client.
func (r *Recorder) Invoke(producer Producer, partition Partition, value string) (ticket Ticket) {
	r.record(func(h *History, now time.Duration) {
		ticket = Ticket(len(h.Sends))
		h.Sends = append(h.Sends, Send{Producer: producer, Partition: partition, Value: value, Invoked: now})
	})
	return ticket
}

// Complete records what the client reported of a send.
func (r *Recorder) Complete(ticket Ticket, offset Offset, err error) {
	r.record(func(h *History, now time.Duration) {
		send := &h.Sends[ticket]
		if send.Completed = now; err != nil {
			send.Error = err.Error()
			return
		}
		if send.Acknowledged, send.Offset = true, offset; send.Producer.AcksAll {
			r.acknowledged++
		}
	})
}

// Acknowledged counts the records acknowledged at acks=all.
func (r *Recorder) Acknowledged() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.acknowledged
}

// Poll records what a consumer was given.
func (r *Recorder) Poll(consumer string, partition Partition, records []Record) {
	r.record(func(h *History, now time.Duration) {
		h.Polls = append(h.Polls, Poll{consumer, partition, now, records})
	})
}

// Now is the time on the history's clock.
func (r *Recorder) Now() time.Duration { return time.Since(r.began) }

// Sync records that a member has its assignment.
func (r *Recorder) Sync(claim Claim) {
	r.record(func(h *History, now time.Duration) { h.Syncs = append(h.Syncs, Sync{claim, now}) })
}

// Commit records a commit that has just completed.
func (r *Recorder) Commit(commit Commit) {
	r.record(func(h *History, now time.Duration) {
		commit.Completed = now
		h.Commits = append(h.Commits, commit)
	})
}

// Fetch records a fetch that has just completed.
func (r *Recorder) Fetch(fetch Fetch) {
	r.record(func(h *History, now time.Duration) {
		fetch.Completed = now
		h.Fetches = append(h.Fetches, fetch)
	})
}

// Committed tells whether a commit sent after some time has been acknowledged.
func (r *Recorder) Committed(partition Partition, after time.Duration) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.history.Commits, func(c Commit) bool {
		return c.Partition == partition && c.Invoked > after && c.Outcome == Accepted
	})
}

// Tenure records a tenure that ends now.
func (r *Recorder) Tenure(tenure Tenure) {
	r.record(func(h *History, now time.Duration) {
		tenure.Until = now
		h.Tenures = append(h.Tenures, tenure)
	})
}

// Transaction records a transaction that its producer has done with.
func (r *Recorder) Transaction(transaction Transaction) {
	r.record(func(h *History, now time.Duration) {
		transaction.Completed = now
		h.Transactions = append(h.Transactions, transaction)
		r.transactions.add(transaction)
	})
}

// Transactions counts those so far.
func (r *Recorder) Transactions() TransactionCounts {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.transactions
}

// Committers returns the transactional ids that have had a commit acknowledged after some time.
func (r *Recorder) Committers(after time.Duration) (ids []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range r.history.Transactions {
		if t.Ending == EndCommit && t.Outcome == Accepted && t.Completed > after && !slices.Contains(ids, t.ID) {
			ids = append(ids, t.ID)
		}
	}
	return ids
}

// Update must be called before the write is given to the client.
func (r *Recorder) Update(write Write) (ticket Ticket) {
	r.record(func(h *History, _ time.Duration) {
		ticket, h.Updates = Ticket(len(h.Updates)), append(h.Updates, write)
	})
	return ticket
}

// Updated records the acknowledgement of an update.
func (r *Recorder) Updated(ticket Ticket, offset Offset) {
	r.record(func(h *History, _ time.Duration) {
		h.Updates[ticket].Acknowledged, h.Updates[ticket].Offset = true, offset
	})
}

// Read records what a reader was given at read_committed.
func (r *Recorder) Read(reader string, place Place, records []Seen) {
	r.record(func(h *History, now time.Duration) { h.Reads = append(h.Reads, Read{place, reader, now, records}) })
}

// Scan records the final read of a replica.
func (r *Recorder) Scan(scan Scan) {
	r.record(func(h *History, _ time.Duration) { h.Scans = append(h.Scans, scan) })
}

// StableFetch records a fetch that has just completed.
func (r *Recorder) StableFetch(fetch StableFetch) {
	r.record(func(h *History, now time.Duration) {
		fetch.At = now
		h.StableFetches = append(h.StableFetches, fetch)
	})
}

// Log records the final read of a partition.
func (r *Recorder) Log(log Log) {
	r.record(func(h *History, _ time.Duration) { h.Logs = append(h.Logs, log) })
}

// Replicas records the final content of the disks.
func (r *Recorder) Replicas(replicas []Replica) {
	r.record(func(h *History, _ time.Duration) { h.Replicas = replicas })
}

// Notef adds to the timeline.
func (r *Recorder) Notef(format string, args ...any) { r.note(&r.history.Timeline, format, args) }

// Crashf adds to the crashes.
func (r *Recorder) Crashf(format string, args ...any) { r.note(&r.history.Crashes, format, args) }

// Stallf adds to the stalls.
func (r *Recorder) Stallf(format string, args ...any) { r.note(&r.history.Stalls, format, args) }

func (r *Recorder) note(notes *[]Note, format string, args []any) {
	r.record(func(_ *History, now time.Duration) { *notes = append(*notes, Note{now, fmt.Sprintf(format, args...)}) })
}

// History returns the events so far. Later ones do not change it.
func (r *Recorder) History() *History {
	r.mu.Lock()
	defer r.mu.Unlock()
	h := r.history
	h.Sends, h.Updates = slices.Clone(h.Sends), slices.Clone(h.Updates)
	return &h
}
