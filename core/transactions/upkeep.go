package transactions

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/core/batch"
)

const (
	// tickInterval is how soon a new coordinator takes up what was decided.
	tickInterval = 100 * time.Millisecond
	// The pause between tries at a marker doubles from the first to the last.
	firstPause, lastPause = 5 * time.Millisecond, 500 * time.Millisecond
	// A sweep has up to maxSweeping commands in the log at once, and what it has
	// not done within sweepTime is left to the next.
	maxSweeping = 256
	sweepTime   = 5 * time.Second
)

func (c *Coordinator) run() {
	ticker := time.NewTicker(min(tickInterval, c.settings.AbortCheckInterval, c.settings.IDCheckInterval))
	defer ticker.Stop()
	var abortsChecked, idsChecked time.Time
	for {
		select {
		case <-ticker.C:
		case <-c.life.Done():
			return
		}
		if !c.Leads() {
			continue
		}
		unfinished, at := c.Table.allUnfinished(), now()
		for _, t := range unfinished {
			if t.State.decided() {
				c.finish(t)
			}
		}
		if time.Since(abortsChecked) >= c.settings.AbortCheckInterval {
			abortsChecked = time.Now()
			c.sweep(Command{Action: timeOut}, unfinished, func(t *Transaction) bool { return t.overdue(at) })
		}
		if time.Since(idsChecked) >= c.settings.IDCheckInterval {
			idsChecked = time.Now()
			since := at - batch.Timestamp(c.settings.IDExpiry.Milliseconds())
			c.sweep(Command{Action: expire, IdleSince: since}, c.Table.All(), func(t *Transaction) bool { return t.idleSince(since) })
		}
	}
}

// sweep gives a command to each id that is due. The command checks that again as it is applied.
func (c *Coordinator) sweep(command Command, among []*Transaction, due func(*Transaction) bool) {
	ctx, cancel := context.WithTimeout(c.life, sweepTime)
	defer cancel()
	var work errgroup.Group
	work.SetLimit(maxSweeping)
	for _, t := range among {
		if own := command; due(t) && ctx.Err() == nil {
			own.ID = t.ID
			work.Go(func() error {
				_, err := c.Do(ctx, own)
				return err
			})
		}
	}
	_ = work.Wait()
}

// finish sees to it that a decided transaction is being completed. The channel is
// closed when it has been, or when this replica has stopped trying.
func (c *Coordinator) finish(t *Transaction) <-chan struct{} {
	marker := t.Marker()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() != nil {
		return c.life.Done()
	}
	if c.finishing[marker] == nil {
		c.finishing[marker] = make(chan struct{})
		c.running.Go(func() {
			c.deliver(t)
			c.mu.Lock()
			defer c.mu.Unlock()
			close(c.finishing[marker])
			delete(c.finishing, marker)
		})
	}
	return c.finishing[marker]
}

func (c *Coordinator) deliver(t *Transaction) {
	left := t.Partitions
	for pause := firstPause; c.Leads() && c.Table.Get(t.ID) == t; pause = min(2*pause, lastPause) {
		if left = c.cluster.Mark(c.life, t.Marker(), left); len(left) == 0 {
			if _, err := c.try(c.life, &Command{Action: complete, ID: t.ID, Number: t.Number}); err == nil {
				c.outcomes.count(t)
				return
			}
		}
		select {
		case <-time.After(pause):
		case <-c.life.Done():
			return
		}
	}
}
