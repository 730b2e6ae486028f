package transactions

import (
	"sync/atomic"
	"time"
)

// outcomes counts the transactions that a coordinator has completed since it started.
type outcomes struct{ committed, aborted atomic.Int64 }

func (o *outcomes) count(t *Transaction) {
	if t.State.commits() {
		o.committed.Add(1)
	} else {
		o.aborted.Add(1)
	}
}

// Figures is a coordinator as its broker's metrics show it. All but Committed and
// Aborted are zero unless it leads.
type Figures struct {
	Committed, Aborted int64
	// Open is how many transactions are ongoing or await their markers, and Oldest the greatest age among them.
	IDs, Open int
	Oldest    time.Duration
	// Fullness is the part that is taken of the room for new ids.
	Fullness float64
}

// Figures returns the coordinator's.
func (c *Coordinator) Figures() Figures {
	figures := Figures{Committed: c.outcomes.committed.Load(), Aborted: c.outcomes.aborted.Load()}
	if !c.Leads() {
		return figures
	}
	t, at := &c.Table, now()
	t.mu.RLock()
	defer t.mu.RUnlock()
	figures.IDs, figures.Open, figures.Fullness = len(t.all), len(t.unfinished), float64(t.bytes)/maxIDBytes
	for _, open := range t.unfinished {
		figures.Oldest = max(figures.Oldest, time.Duration(at-open.Started)*time.Millisecond)
	}
	return figures
}
