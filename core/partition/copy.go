package partition

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/producer"
	"github.com/millrace/millrace/core/segmentlog"
)

// Copy gathers a leader's compacted segments beside the log, for a replica that
// lacks batches which the leader can no longer send one by one. The log stays as
// it is until Install, so a copy that never ends costs only its space. It is for
// one goroutine at a time, and must be discarded before the partition is closed.
type Copy struct {
	log *segmentlog.Log
	// from is where the copy began. If keeps is set, the replica's own segments stay up to there.
	from  segmentlog.Mark
	keeps bool

	finished []*segmentlog.Draft
	// writing, if there is one, starts at end. next follows the last batch taken.
	writing *segmentlog.Draft
	end     segmentlog.Mark
	next    batch.Offset
}

// BeginCopy starts to copy a log that begins at start, and has lost no tombstone
// from purged on. The cleaner must leave the partition alone from then on.
//
// Of its own log a replica keeps only what it has compacted, which has no aborted
// record and no open transaction, and only if the leader still has every tombstone
// that came later. Otherwise it could hold a key whose deletion it will never hear of.
func (p *Partition) BeginCopy(start segmentlog.Mark, purged batch.Offset) *Copy {
	p.writing.Lock()
	defer p.writing.Unlock()
	c := &Copy{log: p.log, from: start}
	if own := p.checkpoint.Segments.Compacted(); own.Offset > start.Offset && own.Offset >= purged {
		c.from, c.keeps = own, true
	}
	c.end, c.next = c.from, c.from.Offset
	return c
}

// Next is the offset from which the copy goes on.
func (c *Copy) Next() batch.Offset { return c.next }

// Reaches tells whether the copy is durable, and ends at a mark.
func (c *Copy) Reaches(end segmentlog.Mark) bool { return c.writing == nil && c.end == end }

// Add checks and stores a piece that the leader read from Next on. After an
// error the copy can only be discarded.
func (c *Copy) Add(batches []byte, digest segmentlog.Digest, ends *segmentlog.Summary) (err error) {
	if c.writing == nil {
		if c.writing, err = c.log.NewDraft(c.end); err != nil {
			return err
		}
	}
	var found segmentlog.Digest
	for len(batches) > 0 {
		var b batch.Batch
		if b, batches, err = batch.CutAcrossGap(batches, c.next); err != nil {
			return fmt.Errorf("the leader sent a damaged batch after offset %d: %w", c.next-1, err)
		}
		if err := c.writing.Add(b); err != nil {
			return err
		}
		found, c.next = found.After(b), b.NextOffset()
	}
	if found != digest {
		return errors.New("the leader sent batches with other offsets or epochs than it read")
	}
	if ends == nil {
		return nil
	}
	if err := c.writing.Finish(*ends); err != nil {
		return err
	}
	c.finished, c.writing, c.end = append(c.finished, c.writing), nil, ends.End
	return nil
}

// Discard deletes whatever has not been installed.
func (c *Copy) Discard() {
	for _, d := range c.finished {
		d.Discard()
	}
	c.writing.Discard()
}

// Offer is the leader's state at a mark, for a replica that goes on from there.
type Offer struct {
	Mark      segmentlog.Mark
	Producers producer.Table
	// Copy, if the leader's log begins before the mark, reaches it. Purged is then the leader's.
	Copy   *Copy
	Purged batch.Offset
}

// Install replaces the log with one that ends at an offer's mark. It calls commit
// to make the new checkpoint durable.
func (p *Partition) Install(offer Offer, commit func(Checkpoint) error) error {
	p.writing.Lock()
	defer p.writing.Unlock()
	next := EmptyCheckpoint(offer.Mark, offer.Producers)
	var drafts []*segmentlog.Draft
	if c := offer.Copy; c != nil {
		sealed, err := c.over(p.checkpoint.Segments)
		if err != nil {
			return err
		}
		var kept batch.Offset
		if c.keeps {
			kept = c.from.Offset
		}
		next.Segments, next.Cleaning, drafts = append(sealed, next.Segments...), p.checkpoint.Cleaning.Below(kept, offer.Purged), c.finished
	}
	next.HiddenBefore = min(p.HiddenBefore(), offer.Mark.Offset)
	if err := p.log.Restart(next.Segments, drafts, func() error { return commit(next) }); err != nil {
		return err
	}
	p.checkpoint, p.candidate, p.sweptAborts = next, nil, 0
	p.setHistory(next.history())
	return next.Aborted.Sweep(p.folder)
}

// over returns the segments that the copy keeps of a replica's own, and then its drafts.
func (c *Copy) over(own segmentlog.Manifest) (sealed segmentlog.Manifest, err error) {
	start := own.Start().Offset
	if c.keeps && start < c.from.Offset {
		next := slices.IndexFunc(own, func(s segmentlog.Summary) bool { return s.Start == c.from })
		if next < 0 {
			return nil, segmentlog.ErrStale
		}
		sealed = slices.Clone(own[:next])
	}
	for _, d := range c.finished {
		// Retention may still be deleting up to the replica's own start.
		if s := d.Summary(); s.End.Offset > start {
			sealed = append(sealed, s)
		}
	}
	return sealed, nil
}
