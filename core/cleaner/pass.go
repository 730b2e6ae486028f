package cleaner

import (
	"cmp"
	"context"
	"errors"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/segmentlog"
	"github.com/millrace/millrace/core/settings"
)

type pass struct {
	*Cleaner
	plan
	ctx      context.Context
	replica  Replica
	topic    *settings.Topic
	restarts int
	progress Progress
	outcome  Outcome

	keys    keyTable
	aborts  aborts
	thinner *batch.Thinner
	// unmarked has the producers that have kept records since their last marker.
	unmarked map[batch.ProducerID]bool
	// waits is set once a tombstone or marker is kept that no earlier pass covered,
	// and purges while a tombstone has been left out since the last step.
	waits, purges bool
	// unpaced bytes have yet to be shown to the throttle.
	unpaced int64
}

func (p *pass) run() error {
	reached, err := p.readKeys()
	for rest := p.segments; err == nil && len(rest) > 0 && rest.Start().Offset < reached; {
		first, others := rest[0], rest[1:]
		if rest, err = p.rewrite(rest, reached); p.expired(first, err) {
			// The log now starts after it, so the others are sifted afresh.
			clear(p.unmarked)
			rest, err = others, nil
		}
	}
	if err != nil {
		return err
	}
	if p.waits && reached > p.progress.Dirty {
		p.progress = p.progress.with(Cohort{Before: reached, Since: p.now()})
	}
	if p.progress.Goal <= p.progress.Dirty {
		p.progress.Goal = p.goal
	}
	p.progress = p.progress.swept(p.ripe)
	p.progress.Dirty = reached
	return p.commit(nil)
}

// expired tells whether an error comes of retention having taken a segment. The pass
// then goes on, or none would end that takes longer than retention leaves it.
func (p *pass) expired(s segmentlog.Summary, err error) bool {
	return errors.Is(err, segmentlog.ErrStale) && s.End.Offset <= p.replica.Log().Start().Offset
}

func (p *pass) commit(draft *segmentlog.Draft) error {
	step := Step{Draft: draft, Progress: p.progress, Purges: p.purges, ForgetAborts: p.ripe, Restarts: p.restarts}
	p.purges = false
	return p.replica.Commit(p.ctx, step)
}

// readKeys fills the table from the dirty records, and returns the offset below
// which it has them all.
func (p *pass) readKeys() (reached batch.Offset, err error) {
	from, reached := p.progress.Dirty, p.goal
	for _, s := range p.segments {
		if s.End.Offset <= from || max(s.Start.Offset, from) >= reached {
			continue
		}
		err = p.scan(s, from, func(b batch.Batch) (more bool, err error) {
			if void, err := p.aborts.has(b); void || b.Control() || err != nil {
				return true, err
			}
			err = b.Keys(func(r batch.Keyed) bool {
				if r.Offset >= from && r.Key != nil && !p.keys.put(r.Key, r.Offset) {
					reached = r.Offset
				}
				return reached == p.goal
			})
			return reached == p.goal, err
		})
		if err != nil && !p.expired(s, err) {
			return 0, err
		}
	}
	return reached, nil
}

// sift returns what is kept of a batch: itself, a thinner one, or nil. It must be
// shown every batch of the log, in order.
func (p *pass) sift(b batch.Batch) (batch.Batch, error) {
	if b.Control() {
		needed := p.unmarked[b.ProducerID()]
		delete(p.unmarked, b.ProducerID())
		if !needed && b.BaseOffset() < p.ripe {
			return nil, nil
		}
		p.waits = p.waits || b.BaseOffset() >= p.progress.Dirty
		return b, nil
	}
	if void, err := p.aborts.has(b); void || err != nil {
		return nil, err
	}
	kept, err := p.thinner.Thin(b, p.keeps)
	if kept != nil && b.Transactional() {
		p.unmarked[b.ProducerID()] = true
	}
	return kept, err
}

// keeps drops a record without a key, as Kafka does. It can only be from before
// the topic was compacted.
func (p *pass) keeps(r batch.Keyed) bool {
	switch {
	case r.Key == nil || p.keys.latest(r.Key) > r.Offset:
		return false
	case r.Tombstone && r.Offset < p.ripe:
		p.purges, p.progress.Purged = true, max(p.progress.Purged, r.Offset+1)
		return false
	}
	p.waits = p.waits || r.Tombstone && r.Offset >= p.progress.Dirty
	return true
}

// scan shows visit a segment's batches from an offset, at the throttle's pace.
func (p *pass) scan(s segmentlog.Summary, from batch.Offset, visit func(batch.Batch) (more bool, err error)) error {
	var failure error
	err := p.replica.Log().ScanSegment(s, from, func(b batch.Batch) (more bool) {
		if failure = p.pace(b.Size()); failure == nil {
			more, failure = visit(b)
		}
		return more && failure == nil
	})
	return cmp.Or(err, failure, p.ctx.Err())
}

func (p *pass) pace(bytes int64) error {
	for p.unpaced += bytes; p.unpaced >= paceBytes; p.unpaced -= paceBytes {
		if err := p.throttle.WaitN(p.ctx, paceBytes); err != nil {
			return err
		}
	}
	return nil
}
