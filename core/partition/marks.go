package partition

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/producer"
	"github.com/millrace/millrace/core/refusal"
	"github.com/millrace/millrace/core/segmentlog"
)

var errShortAfterAppend = refusal.New(kerr.NotEnoughReplicasAfterAppend, "the batch was appended, but fewer than min.insync.replicas are now in sync")

// Status is what the group knows of the replica.
type Status struct {
	// Version rises with each Status, which may arrive out of order.
	Version uint64
	Epoch   batch.Epoch
	// Leading is set once the whole log is durable under this epoch's leadership.
	Leading bool
	// Replicated is written, and Durable flushed, on enough replicas.
	Replicated, Durable segmentlog.Count
	// Copied is written on every replica that is in sync.
	Copied segmentlog.Count
	// Shortfall is how many replicas the in-sync set lacks of min.insync.replicas.
	Shortfall int
}

// Observe takes in the group's status, and answers the producers and wakes the
// consumers that it concerns. The caller must hold no lock that a Client takes.
func (p *Partition) Observe(status Status) {
	p.mu.Lock()
	if status.Version <= p.status.Version {
		p.mu.Unlock()
		return
	}
	var ended leaderState
	if status.Leading != p.status.Leading || status.Epoch != p.status.Epoch {
		ended, p.leader = p.leader, leaderState{}
		if end := p.log.End(); status.Leading {
			p.leader = leaderState{next: end.Offset, appended: end.Offset, visible: end, ahead: producer.Table{}, awaited: []segmentlog.Mark{end}}
			p.HideBefore(p.log.Start().Offset)
			p.shared.Elections.Add(1)
		}
		p.wakeWatchers()
	}
	p.status = status
	due := p.advance(time.Time{})
	p.mu.Unlock()

	refuse(ended.queue, errNotLeader)
	for _, a := range ended.waiting {
		a.Err = errNotLeader
	}
	answer(ended.waiting)
	answer(due)
}

// await makes appends that are in the log of an epoch, or queued for it, wait
// for their marks.
func (p *Partition) await(epoch batch.Epoch, appends ...*Append) {
	p.mu.Lock()
	due := appends
	if p.status.Leading && p.status.Epoch == epoch {
		p.leader.waiting = append(p.leader.waiting, appends...)
		due = p.advance(time.Time{})
	} else {
		for _, a := range appends {
			a.Err = errNotLeader
		}
	}
	p.mu.Unlock()
	answer(due)
}

// ExpireAppends answers the appends whose deadlines have passed.
func (p *Partition) ExpireAppends(at time.Time) {
	p.mu.Lock()
	due := p.advance(at)
	p.mu.Unlock()
	answer(due)
}

// advance moves the high watermark, and returns the appends whose results are set.
func (p *Partition) advance(at time.Time) (due []*Append) {
	leader, mark := &p.leader, p.status.Durable
	if p.Settings().WriteCaching() {
		mark = max(mark, p.status.Replicated)
	}
	if last, moved := pass(&leader.writes, mark); moved {
		leader.visible = last
		leader.closing = slices.DeleteFunc(leader.closing, func(c closing) bool { return c.marker < last.Offset })
		p.wakeWatchers()
	}
	if last, moved := pass(&leader.awaited, p.status.Durable); moved {
		leader.durable = last.Offset
	}
	if len(leader.waiting) == 0 {
		return nil
	}
	start := p.start()
	leader.waiting = slices.DeleteFunc(leader.waiting, func(a *Append) bool {
		switch {
		// A new leader shows its whole log, which min.insync.replicas may not have yet.
		case a.end <= leader.visible.Offset && mark >= leader.visible.Batches && (!a.transactional || a.end <= leader.durable),
			a.end <= leader.appended && !a.AcksAll:
			a.LogStart = start
		case a.AcksAll && p.status.Shortfall > 0:
			a.Err = errShortAfterAppend
		case a.AcksAll && at.After(a.Deadline):
			a.Err = errTimedOut
		default:
			return false
		}
		due = append(due, a)
		return true
	})
	return due
}

// pass removes the marks that a count has reached, and returns the last of them.
func pass(marks *[]segmentlog.Mark, count segmentlog.Count) (last segmentlog.Mark, moved bool) {
	passed := 0
	for passed < len(*marks) && (*marks)[passed].Batches <= count {
		last = (*marks)[passed]
		passed++
	}
	*marks = slices.Delete(*marks, 0, passed)
	return last, passed > 0
}

func answer(appends []*Append) {
	for _, a := range appends {
		a.Client.Answered()
	}
}

// Watch has a value sent to wake, if there is room, whenever the high watermark
// or the leadership changes, until Unwatch.
func (p *Partition) Watch(wake chan<- struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watchers[wake] = struct{}{}
}

// Unwatch ends a Watch.
func (p *Partition) Unwatch(wake chan<- struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.watchers, wake)
}

func (p *Partition) wakeWatchers() {
	for wake := range p.watchers {
		select {
		case wake <- struct{}{}:
		default:
		}
	}
}
