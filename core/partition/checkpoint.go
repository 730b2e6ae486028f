package partition

import (
	"maps"
	"slices"
	"time"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/cleaner"
	"github.com/millrace/millrace/core/partition/aborted"
	"github.com/millrace/millrace/core/producer"
	"github.com/millrace/millrace/core/segmentlog"
)

const (
	// checkpointInterval bounds what recovery must read, and the window in which
	// lost data looks like a torn tail.
	checkpointInterval = time.Second
	// checkpointTimePerProducer stretches it, since each holds the whole table.
	checkpointTimePerProducer = 200 * time.Microsecond
)

// Checkpoint is a partition's state at a mark that is committed and flushed.
// Recovery starts from it, and no truncation goes below it. Its JSON form is
// part of the data format. It is never changed once made.
type Checkpoint struct {
	Segments  segmentlog.Manifest `json:"segments"`
	Producers producer.Table      `json:"producers,omitempty"`
	Aborted   aborted.List        `json:"aborted,omitzero"`
	Cleaning  cleaner.Progress    `json:"cleaning,omitzero"`
	// HiddenBefore never passes the segments' end. If it did, a replica that
	// founds its group again on a short log would hide the records that come next.
	HiddenBefore batch.Offset `json:"hidden_before,omitempty"`
}

// EmptyCheckpoint describes a log that starts at a mark and holds nothing.
func EmptyCheckpoint(start segmentlog.Mark, producers producer.Table) Checkpoint {
	return Checkpoint{Segments: segmentlog.EmptyManifest(start), Producers: producers}
}

// Upkeep says what NextCheckpoint may do.
type Upkeep struct {
	Now time.Time
	// Settled is committed and flushed on this replica.
	Settled segmentlog.Count
	// Retain applies retention, and Final takes a checkpoint without delay.
	Retain, Final bool
	// Leading makes this replica's start that of the partition.
	Leading bool
}

// NextCheckpoint returns a checkpoint that replaces the last, if one is due. The
// caller must make it durable, and then call Log().DropBefore with its start.
//
// The producer table is known only at the log's end, so a checkpoint is taken
// there and held back until that mark has settled.
func (p *Partition) NextCheckpoint(upkeep Upkeep) (next Checkpoint, due bool, err error) {
	p.writing.Lock()
	defer p.writing.Unlock()
	retention := p.retention(upkeep.Now)
	if upkeep.Retain {
		if err := p.log.RollExpired(retention); err != nil {
			return next, false, err
		}
		p.mu.Lock()
		p.producers.Expire(retention.Now, p.shared.producerExpiry.Milliseconds())
		p.countProducers()
		p.mu.Unlock()
	}
	p.capture(upkeep)

	next = p.checkpoint
	if p.candidate != nil && p.candidate.Segments.End().Batches <= upkeep.Settled {
		// Retention may have moved on since the candidate was taken.
		start := p.checkpoint.Segments.Start()
		next, p.candidate, due = *p.candidate, nil, true
		next.Cleaning = p.checkpoint.Cleaning
		next.Segments = next.Segments[slices.IndexFunc(next.Segments, func(s segmentlog.Summary) bool { return s.Start == start }):]
	}
	if upkeep.Retain {
		kept := next.Segments.Retain(retention, p.log.Size())
		next.Segments, due = kept, due || len(kept) < len(next.Segments)
	}
	if upkeep.Leading {
		p.HideBefore(next.Segments.Start().Offset)
	}
	next.HiddenBefore = min(p.HiddenBefore(), next.Segments.End().Offset)
	moved, err := p.settleAborted(&next, upkeep.Retain)
	if err != nil {
		return next, false, err
	}
	due = due || moved || next.HiddenBefore > p.checkpoint.HiddenBefore
	p.checkpoint = next
	if upkeep.Final {
		err = p.log.StoreIndex()
	}
	return next, due, err
}

// capture takes a candidate at once after a roll, so that retention can have the
// sealed segment, and otherwise at the interval.
func (p *Partition) capture(upkeep Upkeep) {
	if p.candidate != nil && !upkeep.Final {
		return
	}
	last := p.checkpoint.Segments[len(p.checkpoint.Segments)-1]
	interval := checkpointInterval + time.Duration(len(p.producers))*checkpointTimePerProducer
	grown := p.log.End() != last.End && (upkeep.Final || upkeep.Now.Sub(p.captured) >= interval)
	if grown || p.log.ActiveStart() != last.Start {
		p.candidate = &Checkpoint{Segments: p.log.Manifest(), Producers: maps.Clone(p.producers), Aborted: p.aborts.Fork()}
		p.captured = upkeep.Now
	}
}

func (p *Partition) retention(at time.Time) segmentlog.Retention {
	retention := segmentlog.Retention{Bytes: -1, Millis: -1, Before: p.HiddenBefore(), Now: batch.Timestamp(at.UnixMilli())}
	if topic := p.Settings(); topic.Delete {
		retention.Bytes, retention.Millis = topic.RetentionBytes, topic.RetentionMillis
	}
	return retention
}
