package multiraft

import (
	"context"
	"errors"
	"math"
	"syscall"
	"time"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/cleaner"
	"github.com/millrace/millrace/core/partition"
	"github.com/millrace/millrace/core/segmentlog"
	"github.com/millrace/millrace/multiraft/ledger"
	"github.com/millrace/millrace/multiraft/store"
)

// leastBackoff keeps an idle cleaner from spinning.
const leastBackoff = 10 * time.Millisecond

var errCopying = errors.New("a follower is copying the log, and needs its tombstones")

// compacted is what a group knows of its log's compaction, under mu.
type compacted struct {
	// end follows the last compacted segment, and index is the entry before it. Both
	// rise only after a swap: what lies below them is sent as if it had no aborted record.
	end   segmentlog.Mark
	index ledger.Index
	// purged is the cleaner's Purged, and purges counts the steps that removed
	// tombstones. Both rise before a swap.
	purged batch.Offset
	purges uint64

	// interrupt ends the pass in progress, and is nil if there is none.
	interrupt context.CancelFunc
	// A pass that failed is not tried again before retry. complaint was the last one logged.
	retry     time.Time
	complaint string
}

// adopt needs mu. It follows a checkpoint that describes the log as it is.
func (g *Group) adopt(checkpoint partition.Checkpoint) {
	c := &g.compacted
	c.end, c.purged = checkpoint.Segments.Compacted(), checkpoint.Cleaning.Purged
	if c.index = 0; c.end != checkpoint.Segments.Start() {
		c.index = g.ledger.OfBatch(c.end.Batches)
	}
}

// interruptCleaner needs mu. The pass takes no step after the one that holds saving now.
func (g *Group) interruptCleaner() {
	if g.compacted.interrupt != nil {
		g.compacted.interrupt()
	}
}

// complain needs mu. It logs a failure that is tried again, unless it repeats the last.
func (g *Group) complain(what string, err error) {
	cause := err
	if errno, fromDisk := errors.AsType[syscall.Errno](err); fromDisk {
		cause = errno // Each try has another file's name.
	}
	if complaint := what + cause.Error(); complaint != g.compacted.complaint {
		g.compacted.complaint = complaint
		g.host.logger.Warn(what, "partition", g.folder, "error", err)
	}
}

// startCleaners starts the threads that give each compacted partition a pass in turn.
func (h *Host) startCleaners(ctx context.Context) {
	given := h.settings
	if !given.Cleaning {
		return
	}
	throttle := cleaner.NewThrottle(given.CleanerBytesPerSecond)
	now := func() batch.Timestamp { return batch.Timestamp(time.Now().UnixMilli()) }
	for range given.CleanerThreads {
		c := cleaner.New(given.CleanerKeyBytes/int64(given.CleanerThreads), throttle, now)
		h.running.Go(func() {
			for busy := false; ctx.Err() == nil && (busy || pause(ctx, max(given.CleanerBackoff, leastBackoff))); {
				busy = false
				for _, g := range h.all() {
					if g.partition != nil && g.partition.Settings().Compact && g.clean(ctx, c) {
						busy = true
					}
				}
			}
		})
	}
}

// clean tells whether it ran a pass.
func (g *Group) clean(ctx context.Context, c *cleaner.Cleaner) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	now := time.Now()
	g.mu.Lock()
	if g.halted || g.compacted.interrupt != nil || g.following.copy != nil || now.Before(g.compacted.retry) {
		g.mu.Unlock()
		return false
	}
	g.compacted.interrupt = cancel
	g.chores.Add(1)
	defer g.chores.Done()
	before, copying := g.cleanable(), g.leading != nil && g.leading.copying(now)
	g.mu.Unlock()

	var outcome cleaner.Outcome
	survey, err := g.partition.Survey(now, before)
	if survey.KeepTombstones = copying; err != nil {
		g.Failed(err)
	} else if outcome, err = c.Clean(ctx, cleaned{g.partition, g}, survey); errors.Is(err, segmentlog.ErrDamaged) && ctx.Err() == nil {
		g.Damaged(err)
	}
	totals := g.partition.CleanerTotals()
	if outcome.BytesBefore > 0 {
		totals.Freed.Add(max(outcome.BytesBefore-outcome.BytesAfter, 0))
		g.host.logger.Debug("compacted", "partition", g.folder, "bytes_before", outcome.BytesBefore, "bytes_after", outcome.BytesAfter, "took", time.Since(now))
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	switch g.compacted.interrupt = nil; {
	case outcome.Ran:
		totals.Passes.Add(1)
		g.compacted.complaint = ""
	case err == nil || ctx.Err() != nil || errors.Is(err, segmentlog.ErrStale) || errors.Is(err, segmentlog.ErrOutOfRange) || errors.Is(err, errCopying):
	default:
		totals.Failures.Add(1)
		g.compacted.retry = time.Now().Add(max(g.host.settings.CleanerBackoff, time.Second))
		g.complain("cannot compact a partition, and will try again", err)
	}
	return outcome.Ran
}

// cleanable needs mu. It spares a follower that keeps up the cost of a copy.
func (g *Group) cleanable() segmentlog.Count {
	before := segmentlog.Count(math.MaxInt64)
	if g.leading != nil {
		for _, f := range g.leading.followers {
			if f.inSync {
				before = min(before, g.ledger.Batches(f.flushed))
			}
		}
	}
	return before
}

// cleaned implements cleaner.Replica.
type cleaned struct {
	*partition.Partition
	group *Group
}

// Room lets the cleaner use half of log.min.free.bytes, since it may be all that
// can free a full disk. The other half keeps the Raft store writable.
func (c cleaned) Room() int64 {
	free, err := c.FreeBytes()
	if err != nil {
		return math.MaxInt64
	}
	return free - c.group.host.settings.MinFreeBytes/2
}

func (c cleaned) Commit(ctx context.Context, step cleaner.Step) error {
	replaced, err := c.group.swap(ctx, step)
	// A step without a draft can be lost, and its pass is then run again.
	if err != nil || step.Draft == nil {
		return err
	}
	if err := c.group.host.store.Sync(); err != nil {
		return err
	}
	if err = replaced.Delete(); errors.Is(err, segmentlog.ErrFlushFailed) {
		c.group.Failed(err)
	}
	return err
}

// swap takes a step into the log, and writes the checkpoint that has it.
func (g *Group) swap(ctx context.Context, step cleaner.Step) (replaced segmentlog.Replaced, err error) {
	g.saving.Lock()
	defer g.saving.Unlock()
	g.mu.Lock()
	switch {
	case ctx.Err() != nil:
		err = ctx.Err()
	case step.Purges && g.leading != nil && g.leading.copying(time.Now()):
		err = errCopying
	case step.Purges:
		g.compacted.purged = max(g.compacted.purged, step.Progress.Purged)
		g.compacted.purges++
	}
	g.mu.Unlock()
	if err != nil {
		return replaced, err
	}
	next, replaced, err := g.partition.Clean(step)
	if err != nil {
		return replaced, err
	}
	g.mu.Lock()
	g.adopt(next)
	g.mu.Unlock()
	var changes store.Changes
	changes.SetCheckpoint(g.spec.Group, next)
	return replaced, g.host.store.Write(&changes)
}
