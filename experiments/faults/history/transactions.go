package history

import (
	"slices"
	"time"
)

// The topics that read_committed readers check. Transactions write to both.
const (
	TransactionTopic = "transactions"
	CompactedTopic   = "compacted"
)

// Place is a partition of any topic.
type Place struct {
	Topic     string    `json:"topic"`
	Partition Partition `json:"partition"`
}

// Write is one record for TransactionTopic or CompactedTopic. No two have the same
// name, which is the record's value, or a header of a tombstone.
type Write struct {
	Place
	Name      string `json:"name"`
	Key       string `json:"key,omitempty"`
	Tombstone bool   `json:"tombstone,omitempty"`
	// A write that is not acknowledged may or may not be stored. Offset is set
	// only for one that is.
	Acknowledged bool   `json:"acknowledged,omitempty"`
	Offset       Offset `json:"offset,omitempty"`
}

// Ending is what a producer did to end a transaction.
type Ending string

// The endings. Only after the first may a transaction's records be read.
const (
	// EndCommit is sent only once every write and offset is acknowledged.
	EndCommit Ending = "commit"
	// EndAbort is deliberate, or follows an error.
	EndAbort Ending = "abort"
	// EndAsZombie abandons the transaction. Once a successor has the transactional
	// id, the old producer writes again and asks to commit.
	EndAsZombie Ending = "zombie"
	// EndByTimeout abandons the transaction and its transactional id.
	EndByTimeout Ending = "timeout"
	// EndAsStraggler stands for a write in an epoch whose transaction is over.
	EndAsStraggler Ending = "straggler"
)

// Transaction is recorded when its producer has done with it.
type Transaction struct {
	ID string `json:"id"`
	// Number rises with each transaction of an id.
	Number int64 `json:"number"`
	// Version is KIP-890's: 1 or 2.
	Version    int     `json:"version"`
	ProducerID int64   `json:"producerId"`
	Epoch      int16   `json:"epoch"`
	Writes     []Write `json:"writes"`
	// SendsOffset is set if it tried to commit Number as the offset of the group
	// that is named ID.
	SendsOffset bool   `json:"sendsOffset,omitempty"`
	Ending      Ending `json:"ending"`
	// Outcome is that of EndTxn, and empty if none was sent. It is Fenced only if
	// the first try was refused, since an earlier one might have worked.
	Outcome Outcome `json:"outcome,omitempty"`
	Error   string  `json:"error,omitempty"`
	// Ended is just before the first EndTxn was sent.
	Began     time.Duration `json:"began"`
	Ended     time.Duration `json:"ended,omitempty"`
	Completed time.Duration `json:"completed"`
}

// Seen is a record as a read_committed reader was given it.
type Seen struct {
	Offset    Offset `json:"offset"`
	Name      string `json:"name"`
	Key       string `json:"key,omitempty"`
	Tombstone bool   `json:"tombstone,omitempty"`
}

// Read is what one poll at read_committed returned for one partition. As with a
// Poll, a reader starts at the beginning of the log and never seeks.
type Read struct {
	Place
	Reader  string        `json:"reader"`
	At      time.Duration `json:"at"`
	Records []Seen        `json:"records"`
}

// Scan is a whole partition at read_committed, as one replica gave it when it was
// made the leader after the last write. It took less than delete.retention.ms.
type Scan struct {
	Place
	Broker Broker `json:"broker"`
	// Stable is the last stable offset, and End the high watermark.
	Start   Offset        `json:"start"`
	Stable  Offset        `json:"stable"`
	End     Offset        `json:"end"`
	At      time.Duration `json:"at"`
	Records []Seen        `json:"records"`
}

// StableFetch is an OffsetFetch with RequireStable for the group of a transactional
// id, between two of its transactions.
type StableFetch struct {
	ID string `json:"id"`
	// After is the number of the last transaction before it.
	After  int64         `json:"after"`
	Offset Offset        `json:"offset"`
	At     time.Duration `json:"at"`
	// Final is set once the cluster has healed and the producers have stopped. Only
	// such a fetch is recorded if it is Unstable, when the run has given up waiting.
	Final    bool `json:"final,omitempty"`
	Unstable bool `json:"unstable,omitempty"`
}

// TransactionCounts says what a run's transactions came to, by what their producers were told.
type TransactionCounts struct {
	// Committed is by version, from 1. It and Aborted had their EndTxn acknowledged.
	Committed [2]int
	Aborted   int
	// WithOffsets is those of the committed that had an offset.
	WithOffsets int
	// Zombies had their commit refused, and Deserted were left to time out with a write acknowledged.
	Zombies, Deserted int
	// Stragglers counts the late writes and EndTxns that were sent into a later transaction.
	Stragglers int
	// InDoubt asked to commit, and never learned the outcome.
	InDoubt int
}

// Finished counts the transactions whose commit or abort was acknowledged.
func (c TransactionCounts) Finished() int { return c.Committed[0] + c.Committed[1] + c.Aborted }

func (c *TransactionCounts) add(t Transaction) {
	switch {
	case t.Ending == EndCommit && t.Outcome == Accepted:
		if c.Committed[t.Version-1]++; t.SendsOffset {
			c.WithOffsets++
		}
	case t.Ending == EndCommit && t.Outcome == Unknown:
		c.InDoubt++
	case t.Ending == EndAbort && t.Outcome == Accepted:
		c.Aborted++
	case t.Ending == EndAsZombie && t.Outcome == Fenced:
		c.Zombies++
	case t.Ending == EndByTimeout && slices.ContainsFunc(t.Writes, func(w Write) bool { return w.Acknowledged }):
		c.Deserted++
	case t.Ending == EndAsStraggler:
		c.Stragglers++
	}
}

// ReadLive counts the records of TransactionTopic that readers were given during the run.
func (h *History) ReadLive() (records int) {
	for _, read := range h.Reads {
		if read.Topic == TransactionTopic {
			records += len(read.Records)
		}
	}
	return records
}

// Scanned counts the acknowledged writes to TransactionTopic that lie within a final read: those
// whose commit was acknowledged, and those that must never be read. Retention took the rest.
func (h *History) Scanned() (committed, aborted int) {
	for _, t := range h.Transactions {
		for _, w := range t.Writes {
			covers := func(s Scan) bool { return s.Place == w.Place && s.Start <= w.Offset && w.Offset < s.Stable }
			switch {
			case w.Topic != TransactionTopic || !w.Acknowledged || !slices.ContainsFunc(h.Scans, covers):
			case t.Ending != EndCommit:
				aborted++
			case t.Outcome == Accepted:
				committed++
			}
		}
	}
	return committed, aborted
}

// Cleaned counts the committed writes to CompactedTopic that a scan of it lacks.
func (h *History) Cleaned(scan Scan) (values, tombstones int) {
	kept := make(map[string]bool, len(scan.Records))
	for _, record := range scan.Records {
		kept[record.Name] = true
	}
	count := func(writes []Write) {
		for _, write := range writes {
			switch {
			case write.Topic != CompactedTopic || write.Place != scan.Place || !write.Acknowledged || kept[write.Name]:
			case write.Tombstone:
				tombstones++
			default:
				values++
			}
		}
	}
	count(h.Updates)
	for _, t := range h.Transactions {
		if t.Ending == EndCommit && t.Outcome == Accepted {
			count(t.Writes)
		}
	}
	return values, tombstones
}
