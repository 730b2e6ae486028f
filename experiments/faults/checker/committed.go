package checker

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/millrace/millrace/experiments/faults/history"
)

// entry is a write, with all that read_committed readers made of it.
type entry struct {
	history.Write
	// in is nil for a write outside any transaction.
	in *transaction
	// seenBy is the first reader to be given it, at seenAt.
	seenBy string
	seenAt time.Duration
	// missedBy is a reader that went past its offset, where retention does not explain that.
	missedBy string
	// missedLive is such a reader from before the end of the run.
	missedLive string
}

// ledger joins the writes to TransactionTopic and CompactedTopic with their reads.
type ledger struct {
	*history.History
	transactions []*transaction
	byName       map[string]*entry
	// acknowledged has each partition's entries in order of offset.
	acknowledged map[history.Place][]*entry
}

// checkCommitted judges all that was read at read_committed.
func checkCommitted(h *history.History, report *Report) {
	l := newLedger(h, report)
	l.followReaders(report)
	for _, t := range l.transactions {
		t.judge(report)
	}
	l.checkStableFetches(report)
	l.checkCompaction(report)
	checkScans(h, report)
}

func newLedger(h *history.History, report *Report) *ledger {
	l := &ledger{History: h, byName: map[string]*entry{}, acknowledged: map[history.Place][]*entry{}}
	enter := func(writes []history.Write, in *transaction) (entries []*entry) {
		for _, write := range writes {
			e := &entry{Write: write, in: in}
			if l.byName[e.Name], entries = e, append(entries, e); e.Acknowledged {
				l.acknowledged[e.Place] = append(l.acknowledged[e.Place], e)
			}
		}
		return entries
	}
	enter(h.Updates, nil)
	for _, recorded := range h.Transactions {
		t := &transaction{Transaction: recorded}
		t.entries, l.transactions = enter(t.Writes, t), append(l.transactions, t)
	}
	for _, place := range h.CommittedPlaces() {
		entries := l.acknowledged[place]
		slices.SortStableFunc(entries, func(a, b *entry) int { return cmp.Compare(a.Offset, b.Offset) })
		for i := 1; i < len(entries); i++ {
			if a, b := entries[i-1], entries[i]; a.Offset == b.Offset {
				report.addf(Conflict, "%q and %q were both acknowledged at offset %d of %v", a.Name, b.Name, a.Offset, place)
			}
		}
	}
	return l
}

// cursor is one reader's way through one partition.
type cursor struct {
	reader string
	place  history.Place
	live   bool
	next   history.Offset
	// ahead has the acknowledged entries from next on.
	ahead []*entry
}

func (l *ledger) newCursor(reader string, place history.Place, live bool) *cursor {
	c := &cursor{reader: reader, place: place, live: live, ahead: l.acknowledged[place]}
	if place.Topic == history.TransactionTopic && l.RetentionBytes > 0 {
		start, scanned := history.Offset(0), false
		for _, scan := range l.Scans {
			if scan.Place == place {
				start, scanned = max(start, scan.Start), true
			}
		}
		c.ahead = slices.DeleteFunc(slices.Clone(c.ahead), func(e *entry) bool { return !scanned || e.Offset < start })
	}
	return c
}

// pass moves to an offset. The entries before it were missed.
func (c *cursor) pass(offset history.Offset) {
	for ; len(c.ahead) > 0 && c.ahead[0].Offset < offset; c.ahead = c.ahead[1:] {
		e := c.ahead[0]
		if e.missedBy = cmp.Or(e.missedBy, c.reader); c.live {
			e.missedLive = cmp.Or(e.missedLive, c.reader)
		}
	}
}

func (l *ledger) followReaders(report *Report) {
	type reading struct {
		reader string
		place  history.Place
	}
	cursors := map[reading]*cursor{}
	for _, read := range l.Reads {
		key := reading{read.Reader, read.Place}
		if cursors[key] == nil {
			cursors[key] = l.newCursor(read.Reader, read.Place, true)
		}
		l.follow(cursors[key], read.Records, read.At, report)
	}
	for _, scan := range l.Scans {
		c := l.newCursor(scanner(scan), scan.Place, false)
		l.follow(c, scan.Records, scan.At, report)
		// Nothing is beyond a log that has no open transaction, even if it ends too soon.
		if scan.Stable < scan.End {
			c.pass(scan.Stable)
		} else {
			c.pass(history.Beyond)
		}
	}
}

func scanner(scan history.Scan) string { return fmt.Sprint("the final read from broker ", scan.Broker) }

func (l *ledger) follow(c *cursor, records []history.Seen, at time.Duration, report *Report) {
	for _, record := range records {
		if record.Offset < c.next {
			report.addf(Reordered, "%s went back from offset %d to %d in %v", c.reader, c.next-1, record.Offset, c.place)
		}
		c.next = record.Offset + 1
		c.pass(record.Offset)
		e := l.byName[record.Name]
		if e == nil || e.Place != c.place || e.Key != record.Key || e.Tombstone != record.Tombstone {
			report.addf(Phantom, "%s got %+v in %v, which was never sent there", c.reader, record, c.place)
			continue
		}
		if e.Acknowledged && e.Offset != record.Offset {
			report.addf(Duplicated, "%q was acknowledged at offset %d of %v, and is at %d to %s", e.Name, e.Offset, c.place, record.Offset, c.reader)
		}
		if len(c.ahead) > 0 && c.ahead[0] == e {
			c.ahead = c.ahead[1:]
		}
		if e.seenBy == "" {
			e.seenBy, e.seenAt = c.reader, at
		}
	}
}

// checkScans requires each replica to have been read to its end.
func checkScans(h *history.History, report *Report) {
	brokers := map[history.Place]map[history.Broker]bool{}
	for _, place := range h.CommittedPlaces() {
		brokers[place] = map[history.Broker]bool{}
	}
	for _, scan := range h.Scans {
		if brokers[scan.Place][scan.Broker] = true; scan.Stable < scan.End {
			report.addf(HangingTransaction, "the last stable offset of %v stays at %d on broker %d, and the log ends at %d", scan.Place, scan.Stable, scan.Broker, scan.End)
		}
	}
	for _, place := range h.CommittedPlaces() {
		if len(brokers[place]) < h.ReplicationFactor {
			report.addf(Unrecovered, "%v was read at the end only from brokers %v", place, slices.Sorted(maps.Keys(brokers[place])))
		}
	}
}
