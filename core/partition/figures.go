package partition

import "github.com/millrace/millrace/core/batch"

// Produced is what a replica has written as leader since it was opened.
type Produced struct{ Records, Bytes int64 }

// Figures is a replica as its broker's metrics show it.
type Figures struct {
	Produced
	// Unstable is how many offsets open transactions hold back from read_committed consumers, if it leads.
	Unstable int64
}

// Figures returns the replica's.
func (p *Partition) Figures() Figures {
	p.mu.Lock()
	defer p.mu.Unlock()
	figures := Figures{Produced: p.produced}
	if end := p.leader.visible.Offset; p.status.Leading {
		figures.Unstable = int64(end - p.stable(end))
	}
	return figures
}

// Span is the offsets that consumers may read, from Start to before End.
type Span struct {
	Start batch.Offset `json:"s"`
	End   batch.Offset `json:"e"`
}

// Lag is how many offsets a consumer has yet to read, of those that are left.
func (s Span) Lag(committed batch.Offset) int64 { return int64(max(s.End-max(committed, s.Start), 0)) }
