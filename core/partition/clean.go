package partition

import (
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/cleaner"
	"github.com/millrace/millrace/core/segmentlog"
)

// CleanerTotals counts, since the broker started, the passes that ended and that
// failed, and the bytes that they freed.
type CleanerTotals struct{ Passes, Failures, Freed atomic.Int64 }

// CleanerTotals returns the broker's.
func (p *Partition) CleanerTotals() *CleanerTotals { return &p.shared.Cleaner }

// Survey returns what the cleaner may work on, among the batches before a count.
// It first seals the active segment, if max.compaction.lag.ms has passed in it.
func (p *Partition) Survey(at time.Time, before segmentlog.Count) (cleaner.Survey, error) {
	topic := p.Settings()
	p.writing.Lock()
	checkpoint, restarts := p.checkpoint, p.log.Restarts()
	err := p.log.RollOpenedBefore(batch.Timestamp(at.UnixMilli() - topic.MaxCompactionLagMillis))
	p.writing.Unlock()

	stable := firstOr(checkpoint.Producers.OpenFrom(), checkpoint.Segments.End().Offset)
	// min.insync.replicas can keep from consumers what Raft has committed. A record
	// must not give way to one that they cannot read yet.
	if view, err := p.View(batch.NoEpoch); err == nil {
		stable = min(stable, view.LastStable())
	}
	segments := checkpoint.Segments[:len(checkpoint.Segments)-1]
	for len(segments) > 0 && (segments.End().Offset > stable || segments.End().Batches > before) {
		segments = segments[:len(segments)-1]
	}
	return cleaner.Survey{Segments: segments, Progress: checkpoint.Cleaning, Topic: topic, Restarts: restarts}, err
}

// FreeBytes is how much more the partition's disk takes.
func (p *Partition) FreeBytes() (int64, error) { return p.shared.Files.FreeBytes(p.folder.Dir) }

// Clean takes a step of the cleaner into the log. The caller must make the
// checkpoint that it returns durable, and then delete what was replaced. After an
// error nothing has changed. That is segmentlog.ErrStale if retention or Install came
// first, or if the topic is no longer compacted.
func (p *Partition) Clean(step cleaner.Step) (next Checkpoint, replaced segmentlog.Replaced, err error) {
	p.writing.Lock()
	defer p.writing.Unlock()
	if step.Restarts != p.log.Restarts() || !p.Settings().Compact {
		return next, replaced, segmentlog.ErrStale
	}
	next = p.checkpoint
	if step.Draft != nil {
		var spans bool
		if next.Segments, spans = next.Segments.Replace(step.Draft.Summary()); !spans {
			return next, replaced, segmentlog.ErrStale
		}
	}
	// Consumers must hear no more of an abort by the time that its marker is gone.
	p.forgetAborts(step.ForgetAborts)
	if step.Draft != nil {
		if replaced, err = p.log.Replace(step.Draft); err != nil {
			return next, replaced, err
		}
		if p.candidate != nil {
			p.candidate.Segments, _ = p.candidate.Segments.Replace(step.Draft.Summary())
		}
	}
	next.Cleaning, next.Aborted = step.Progress, next.Aborted.Over(*p.aborts)
	p.checkpoint = next
	return next, replaced, nil
}
