package multiraft

import (
	"context"
	"errors"
	"time"

	"github.com/millrace/millrace/core/partition"
	"github.com/millrace/millrace/core/segmentlog"
	"github.com/millrace/millrace/multiraft/store"
)

const (
	upkeepInterval = 250 * time.Millisecond
	// verifyStep is how much old data is checked at a time.
	verifyStep = 1 << 20
)

// runUpkeep takes checkpoints and applies retention. One sync covers a round's
// checkpoints, and only then are the segments that they leave out deleted.
func (h *Host) runUpkeep(ctx context.Context) {
	retained := time.Now()
	for pause(ctx, min(upkeepInterval, h.settings.RetentionCheckInterval)) {
		upkeep := partition.Upkeep{Now: time.Now()}
		if upkeep.Retain = upkeep.Now.Sub(retained) >= h.settings.RetentionCheckInterval; upkeep.Retain {
			retained = upkeep.Now
		}
		starts := map[*Group]segmentlog.Mark{}
		for _, g := range h.all() {
			if start, stored := g.upkeep(upkeep); stored {
				starts[g] = start
			}
		}
		if len(starts) == 0 || h.store.Sync() != nil {
			continue
		}
		for g, start := range starts {
			if err := g.partition.Log().DropBefore(start); err != nil && !errors.Is(err, segmentlog.ErrClosed) {
				g.Failed(err)
			}
		}
	}
}

// upkeep returns the start of the checkpoint that it stored, if it stored one.
func (g *Group) upkeep(upkeep partition.Upkeep) (start segmentlog.Mark, stored bool) {
	g.saving.Lock()
	defer g.saving.Unlock()
	g.mu.Lock()
	halted := g.halted
	g.expireCopy(upkeep.Now)
	g.mu.Unlock()
	var err error
	switch {
	case halted:
	case g.partition == nil:
		err = g.snapshotMachine()
	default:
		start, stored, err = g.checkpoint(upkeep)
	}
	if err != nil {
		g.Failed(err)
	}
	return start, stored && err == nil
}

// checkpoint needs saving. The ledger lets go of the entries that retention
// takes in the same write.
func (g *Group) checkpoint(upkeep partition.Upkeep) (start segmentlog.Mark, stored bool, err error) {
	if !g.recorded {
		return start, false, nil
	}
	g.mu.Lock()
	settled := min(g.commit, g.flushed())
	if !upkeep.Final {
		// The engine has yet to read what it has not applied.
		settled = min(settled, g.applied)
	}
	upkeep.Settled, upkeep.Leading = g.ledger.Batches(settled), g.leading != nil
	g.mu.Unlock()
	next, due, err := g.partition.NextCheckpoint(upkeep)
	if !due || err != nil {
		return start, false, err
	}
	var changes store.Changes
	changes.SetCheckpoint(g.spec.Group, next)
	start = next.Segments.Start()
	g.mu.Lock()
	changes.SetState(g.spec.Group, g.storedState())
	if start.Batches > g.ledger.Base().Mark.Batches {
		held := g.ledger.Held()
		g.ledger.Trim(min(g.ledger.Through(start.Batches), settled), start.Offset, nil)
		changes.SetBase(g.spec.Group, g.ledger.Base(), g.ledger.Held() < held)
	}
	g.mu.Unlock()
	return start, true, g.host.store.Write(&changes)
}

// finalCheckpoint leaves a stopped replica with as little as possible to recover.
func (g *Group) finalCheckpoint() error {
	if err := g.partition.Log().Flush(); err != nil {
		return err
	}
	_, stored, err := g.checkpoint(partition.Upkeep{Now: time.Now(), Final: true})
	if stored && err == nil {
		return g.host.store.Sync()
	}
	return err
}

// runVerifier reads, at a limited rate, the data that was on disk when its
// replica started, so that damage is found while the others can still repair it.
func (h *Host) runVerifier(ctx context.Context) {
	rate := h.settings.VerifyBytesPerSecond
	for idle := true; rate > 0 && (!idle || pause(ctx, time.Second)); {
		idle = true
		for _, g := range h.all() {
			if g.partition == nil {
				continue
			}
			checked, err := g.partition.Log().Verify(verifyStep)
			if errors.Is(err, segmentlog.ErrDamaged) {
				g.Damaged(err)
			}
			if checked > 0 {
				if idle = false; !pause(ctx, time.Duration(checked*int64(time.Second)/rate)) {
					return
				}
			}
		}
	}
}
