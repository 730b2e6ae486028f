package cleaner

import (
	"slices"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/segmentlog"
)

// maxCohorts bounds Progress. At the limit a cohort joins the next, and so waits longer.
const maxCohorts = 32

// Progress is how far one replica's log has been compacted. The zero Progress is
// that of a log that never was. Its JSON form is part of the data format, and its
// slice is never changed in place.
type Progress struct {
	// No record below Dirty is aborted, or superseded by another below it.
	Dirty batch.Offset `json:"dirty,omitempty"`
	// Goal is where Dirty was to get to, if the keys did not fit in one pass.
	Goal batch.Offset `json:"goal,omitempty"`
	// Swept is an offset below which tombstones and markers have had their time.
	Swept batch.Offset `json:"swept,omitempty"`
	// Waiting has the later ones below Dirty, oldest first.
	Waiting []Cohort `json:"waiting,omitempty"`
	// Purged follows the newest tombstone that this log has lost, here or in a log
	// that it was copied from. A replica that has yet to get that far may hold
	// a record that nothing in this log would delete.
	Purged batch.Offset `json:"purged,omitempty"`
}

// Cohort is the tombstones and markers below an offset. The records that they stand
// against were gone at Since, and delete.retention.ms counts from then.
type Cohort struct {
	Before batch.Offset    `json:"before"`
	Since  batch.Timestamp `json:"since"`
}

// Below returns the progress of a log that is this one up to an offset, and from
// there a copy of one that has purged up to another.
func (p Progress) Below(end, purged batch.Offset) Progress {
	below := Progress{Dirty: min(p.Dirty, end), Swept: min(p.Swept, end), Purged: max(p.Purged, purged)}
	for _, c := range p.Waiting {
		below.Waiting = append(below.Waiting, Cohort{min(c.Before, end), c.Since})
	}
	return below
}

// swept returns the progress once all that was ripe below an offset is gone.
func (p Progress) swept(ripe batch.Offset) Progress {
	p.Swept, p.Waiting = ripe, slices.DeleteFunc(slices.Clone(p.Waiting), func(c Cohort) bool { return c.Before <= ripe })
	return p
}

// with returns the progress with one more cohort.
func (p Progress) with(c Cohort) Progress {
	waiting := append(slices.Clone(p.Waiting), c)
	if len(waiting) > maxCohorts {
		// A cohort has all that came since the one before, so the longest wait counts from there.
		delay := func(i int) batch.Timestamp { return waiting[i+1].Since - waiting[i-1].Since }
		// The oldest stays, or a stream of cohorts could put it off for ever.
		least := 1
		for i := least; i < maxCohorts; i++ {
			if delay(i) < delay(least) {
				least = i
			}
		}
		waiting = slices.Delete(waiting, least, least+1)
	}
	p.Waiting = waiting
	return p
}

// plan is what a pass is to do.
type plan struct {
	segments segmentlog.Manifest
	// goal is how far keys are to be read, and tombstones and markers below ripe may go.
	goal, ripe batch.Offset
}

func (s Survey) plan(now batch.Timestamp) (p plan, due bool) {
	topic, progress := s.Topic, s.Progress
	var all, dirty int64
	overdue := false
	for i, segment := range s.Segments {
		if segment.End.Offset > progress.Dirty {
			if topic.MinCompactionLagMillis > 0 && int64(now-segment.Newest()) < topic.MinCompactionLagMillis {
				break
			}
			dirty += segment.Bytes
			overdue = overdue || int64(now-segment.Opened) > topic.MaxCompactionLagMillis
		}
		all, p.segments = all+segment.Bytes, s.Segments[:i+1]
	}
	if !topic.Compact || all == 0 {
		return p, false
	}
	end := p.segments.End().Offset
	p.goal, p.ripe = progress.Dirty, progress.Swept
	if dirty > 0 && (overdue || progress.Goal > progress.Dirty || float64(dirty)/float64(all) > topic.MinDirtyRatio) {
		p.goal = end
	}
	for _, c := range progress.Waiting {
		if s.KeepTombstones || c.Before > end || int64(now-c.Since) < topic.DeleteRetentionMillis {
			break
		}
		p.ripe = max(p.ripe, c.Before)
	}
	return p, p.goal > progress.Dirty || p.ripe > progress.Swept
}
