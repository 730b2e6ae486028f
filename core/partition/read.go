package partition

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/partition/aborted"
	"github.com/millrace/millrace/core/refusal"
	"github.com/millrace/millrace/core/segmentlog"
)

// View is what consumers may see of a partition at one moment.
type View struct {
	partition *Partition
	Epoch     batch.Epoch
	// Start is the oldest offset, and Appended follows the newest in the log.
	Start, Appended batch.Offset
	visible         segmentlog.Mark
	stable          batch.Offset
	aborts          *aborted.List
}

// View refuses unless this replica leads in the epoch that the client believes
// current, which may be NoEpoch.
func (p *Partition) View(believed batch.Epoch) (View, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case believed >= 0 && believed < p.status.Epoch:
		return View{}, refusal.New(kerr.FencedLeaderEpoch, "leader epoch %d is older than %d", believed, p.status.Epoch)
	case believed > p.status.Epoch:
		return View{}, refusal.New(kerr.UnknownLeaderEpoch, "leader epoch %d is newer than %d", believed, p.status.Epoch)
	case !p.status.Leading:
		return View{}, errNotLeader
	}
	// Retention follows Raft's commit, which min.insync.replicas can put ahead
	// of the high watermark.
	start, visible := p.log.Start(), p.leader.visible
	if visible.Batches < start.Batches {
		visible = start
	}
	view := View{partition: p, Epoch: p.status.Epoch, Start: min(p.start(), visible.Offset), Appended: p.leader.appended, visible: visible, aborts: p.aborts}
	view.stable = max(p.stable(visible.Offset), view.Start)
	return view, nil
}

// CaughtUpView is a View that holds all that was appended before the call,
// or else the latest one when ctx ends. It lets a client find its own acks=1 write.
func (p *Partition) CaughtUpView(ctx context.Context, believed batch.Epoch) (View, error) {
	wake := make(chan struct{}, 1)
	p.Watch(wake)
	defer p.Unwatch(wake)
	view, err := p.View(believed)
	for target := view.Appended; err == nil && view.HighWatermark() < target; {
		select {
		case <-wake:
			view, err = p.View(believed)
		case <-ctx.Done():
			return view, nil
		}
	}
	return view, err
}

// AwaitDurable waits until all that the view shows is durable, which under
// write.caching it may not be yet.
func (v View) AwaitDurable(ctx context.Context) error {
	const pollInterval = 10 * time.Millisecond
	for p := v.partition; ; {
		p.mu.Lock()
		status := p.status
		p.mu.Unlock()
		if !status.Leading || status.Epoch != v.Epoch {
			return errNotLeader
		}
		if status.Durable >= v.visible.Batches {
			return nil
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// HighWatermark follows the last offset that consumers may read.
func (v View) HighWatermark() batch.Offset { return v.visible.Offset }

// Read returns whole batches of up to maxBytes, starting with the one that holds
// offset. With atLeastOne, the first is returned whatever its size.
func (v View) Read(offset batch.Offset, maxBytes int64, atLeastOne bool) (segmentlog.Run, error) {
	if offset < v.Start || offset > v.Appended {
		return segmentlog.Run{}, kerr.OffsetOutOfRange
	}
	if offset >= v.visible.Offset {
		return segmentlog.Run{}, nil
	}
	run, err := v.partition.log.ReadFromOffset(offset, segmentlog.Limit{Before: v.visible.Batches, Bytes: maxBytes, AtLeastOne: atLeastOne})
	if run.Length > 0 {
		v.partition.readers.note(run.From.Batches, run.To.Batches, time.Now())
	}
	return run, v.classify(err)
}

// FindTime returns the first record whose timestamp is at least target.
func (v View) FindTime(target batch.Timestamp) (segmentlog.Found, error) {
	found, err := v.partition.log.FindTime(target, v.Start, v.visible.Batches)
	return found, v.classify(err)
}

// FindLatestTime returns the first record with the highest timestamp.
func (v View) FindLatestTime() (segmentlog.Found, error) {
	latest, err := v.partition.log.LatestTimestamp(v.visible.Batches)
	if err != nil || latest < 0 {
		return segmentlog.NotFound, v.classify(err)
	}
	found, err := v.partition.log.FindTime(latest, 0, v.visible.Batches)
	return found, v.classify(err)
}

// EpochAt returns the epoch in which an offset was, or will be, written.
func (v View) EpochAt(offset batch.Offset) batch.Epoch { return v.partition.group.EpochAt(offset) }

// EndOfEpoch returns the latest epoch not above the given one, and where it ended.
func (v View) EndOfEpoch(epoch batch.Epoch) (batch.Epoch, batch.Offset) {
	if epoch < 0 || epoch > v.Epoch {
		return batch.NoEpoch, batch.NoOffset
	}
	found, end := v.partition.group.EndOfEpoch(epoch)
	if end == batch.NoOffset {
		end = v.Appended
	}
	return found, end
}

func (v View) classify(err error) error {
	if errors.Is(err, segmentlog.ErrOutOfRange) {
		return kerr.OffsetOutOfRange
	}
	if errors.Is(err, segmentlog.ErrDamaged) {
		v.partition.group.Damaged(err)
	}
	return err
}
