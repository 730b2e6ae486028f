package partition

import (
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/partition/aborted"
	"github.com/millrace/millrace/core/producer"
	"github.com/millrace/millrace/core/segmentlog"
)

// history is all that is a function of the log, as of the log's end.
type history struct {
	producers producer.Table
	// open has the first offset of each open transaction, in order.
	open []batch.Offset
	// aborts is replaced, never changed, so that a View can keep it.
	aborts *aborted.List
}

func (c Checkpoint) history() history {
	h := history{producers: producer.Table{}, open: c.Producers.OpenFrom(), aborts: new(c.Aborted.Fork())}
	maps.Copy(h.producers, c.Producers)
	return h
}

// record takes note of a stamped batch. If that ends a transaction, it returns
// where the transaction began, and otherwise NoOffset.
func (h *history) record(b batch.Batch, now batch.Timestamp) batch.Offset {
	if !b.Transactional() {
		h.producers.Record(b, now)
		return batch.NoOffset
	}
	before := h.producers[b.ProducerID()].Transaction
	h.producers.Record(b, now)
	switch after := h.producers[b.ProducerID()].Transaction; {
	case after.Open && !before.Open:
		h.open = append(h.open, after.First)
	case before.Open && !after.Open:
		at, _ := slices.BinarySearch(h.open, before.First)
		h.open = slices.Delete(h.open, at, at+1)
		if marker, _ := b.Marker(); !marker.Commit {
			h.aborts = new(h.aborts.Add(aborted.Transaction{
				Producer: b.ProducerID(), First: before.First, Marker: b.BaseOffset(), Stable: firstOr(h.open, b.NextOffset()),
			}))
		}
		return before.First
	}
	return batch.NoOffset
}

// firstOr returns the first of sorted offsets, if it is below a limit.
func firstOr(offsets []batch.Offset, limit batch.Offset) batch.Offset {
	if len(offsets) == 0 {
		return limit
	}
	return min(offsets[0], limit)
}

// closing is a transaction whose marker is in the leader's log, but not visible yet.
type closing struct{ first, marker batch.Offset }

// stable is the last stable offset: below it, consumers can see how every transaction ended.
func (p *Partition) stable(highWatermark batch.Offset) batch.Offset {
	stable := firstOr(p.open, highWatermark)
	for _, c := range p.leader.closing {
		stable = min(stable, c.first)
	}
	return stable
}

// NeedsPermit tells whether a transactional batch must bring the coordinator's
// permit to Append, as things stand.
func (p *Partition) NeedsPermit(b batch.Batch) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	state := p.producerAhead(b.ProducerID())
	return p.status.Leading && state.NeedsPermit(b)
}

// TurnAway notes that a batch was refused before Append, and may be sent again.
func (p *Partition) TurnAway(b batch.Batch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.turnAway(b)
}

// admitMarker needs mu. A coordinator repeats a marker until it is confirmed, so a
// late one is not written: it could end the producer's next transaction.
func (p *Partition) admitMarker(a *Append, state *producer.State) (repeat bool, err error) {
	marker, _ := a.Batch.Marker()
	if a.Forced {
		return false, state.CheckForced(marker)
	}
	a.BaseOffset, a.end = state.Ended-1, state.Ended
	return state.Late(marker), nil
}

// Producers returns the producer table, if this replica leads.
func (p *Partition) Producers() (producer.Table, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.status.Leading {
		return nil, errNotLeader
	}
	return maps.Clone(p.producers), nil
}

// Aborted returns, on any replica, the aborted transactions that have records or
// their marker from an offset to before another.
func (p *Partition) Aborted(from, to batch.Offset) ([]aborted.Transaction, error) {
	return p.abortedIn(p.abortedList(), from, to)
}

func (p *Partition) abortedList() *aborted.List {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.aborts
}

func (p *Partition) abortedIn(list *aborted.List, from, to batch.Offset) ([]aborted.Transaction, error) {
	for {
		found, err := list.Between(p.folder, from, to)
		if !errors.Is(err, fs.ErrNotExist) {
			return found, err
		}
		// Retention may have taken the file since the list was current.
		switch current := p.abortedList(); {
		case current.From == list.From && current.To >= list.To:
			return nil, err
		case from < current.Floor:
			return nil, segmentlog.ErrOutOfRange
		default:
			list = current
		}
	}
}

// forgetAborts needs writing. It leaves out, from now and from the next checkpoint on, the
// aborted transactions whose markers are below an offset. None of their records may be left.
func (p *Partition) forgetAborts(before batch.Offset) {
	if list := *p.aborts; before > list.Floor {
		list.Floor = before
		p.setAborts(list.Over(list))
	}
}

func (p *Partition) setAborts(list aborted.List) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.aborts = &list
}

// settleAborted needs writing. It readies the list of a checkpoint that has settled
// and is about to replace the last one, which must be durable if retain is set.
func (p *Partition) settleAborted(next *Checkpoint, retain bool) (changed bool, err error) {
	last := p.checkpoint.Aborted
	if retain {
		if last.From > p.sweptAborts {
			if err := last.Sweep(p.folder); err != nil {
				return false, err
			}
			p.sweptAborts = last.From
		}
		// Only segments that are gone count: those that next leaves out could come back after a crash.
		p.forgetAborts(p.log.Start().Offset)
	}
	list, err := next.Aborted.Over(*p.aborts).Store(p.folder)
	if err == nil && retain {
		list, err = list.Prune(p.folder)
	}
	if err != nil {
		return false, err
	}
	if changed = list.From != last.From || list.To != last.To; changed {
		p.setAborts(p.aborts.Over(list))
	}
	next.Aborted = list
	return changed, nil
}

// LastStable follows the last offset that read_committed consumers may read.
func (v View) LastStable() batch.Offset { return v.stable }

// ReadCommitted is like Read, but stops at the last stable offset, and also returns
// the aborted transactions among the batches.
func (v View) ReadCommitted(offset batch.Offset, maxBytes int64, atLeastOne bool) (segmentlog.Run, []aborted.Transaction, error) {
	if offset < v.Start || offset > v.Appended {
		return segmentlog.Run{}, nil, kerr.OffsetOutOfRange
	}
	if offset >= v.stable {
		return segmentlog.Run{}, nil, nil
	}
	if v.stable < v.visible.Offset {
		// An empty read tells how many batches come before an offset.
		end, err := v.partition.log.ReadFromOffset(v.stable, segmentlog.Limit{})
		if end.Release(); err != nil {
			return segmentlog.Run{}, nil, v.classify(err)
		}
		v.visible = end.From
	}
	run, err := v.Read(offset, maxBytes, atLeastOne)
	if err != nil || run.Length == 0 {
		return run, nil, err
	}
	found, err := v.partition.abortedIn(v.aborts, offset, run.To.Offset)
	if outdated := errors.Is(err, segmentlog.ErrOutOfRange); outdated || len(found) > 0 {
		// Compaction may have taken a marker since the list was current. A consumer
		// that was told of its abort would wait for it, and drop committed records.
		// The list's file may have gone too, and only the log can say whether the offset has.
		if v.aborts = v.partition.abortedList(); outdated || found[0].Marker < v.aborts.Floor {
			run.Release()
			return v.ReadCommitted(offset, maxBytes, atLeastOne)
		}
	}
	if err != nil {
		run.Release()
		return segmentlog.Run{}, nil, v.classify(err)
	}
	return run, found, nil
}
