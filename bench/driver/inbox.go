package driver

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/latency"
)

// track is one group's reading of one lane. The members of a subscribed group
// share it, so that the audit follows the lane from one to the next.
type track struct {
	mutex    sync.Mutex
	checker  *audit.Checker
	position atomic.Int64
}

// Inbox is one consumer's account, for one goroutine at a time. What a fetch
// returned for one lane is passed as Begin, Record or Pass for each record, and End.
type Inbox struct {
	run    Run
	tracks []*track // the group's, by lane
	totals ConsumerTotals

	read, redelivered atomic.Int64 // for Sample

	// These hold from Begin to End.
	track    *track
	logStart int64
	now      time.Duration
	unread   int64 // the first offset that is not a redelivery
	count    int64
	// Records of one batch are often due at one time, and are timed together.
	due   time.Duration
	alike int64
}

func newInbox(run Run, group, member int, tracks []*track) *Inbox {
	return &Inbox{run: run, tracks: tracks, totals: ConsumerTotals{Group: group, Member: member, Latency: latency.New()}}
}

// Begin starts on records of a lane that this consumer may read. logStart is
// the lane's first offset as the same fetch reported it, and now is when the
// fetch arrived, by the Schedule.
func (in *Inbox) Begin(lane int32, logStart int64, now time.Duration) {
	in.track, in.logStart, in.now, in.count = in.tracks[lane], logStart, now, 0
	in.track.mutex.Lock()
	if in.run.Subscribe {
		in.unread = in.track.checker.Position()
	}
}

// Record audits and times one record, and keeps neither slice. The caller leaves
// out those that a fetch returns from before the offset that it asked for.
func (in *Inbox) Record(key, value []byte, offset int64) {
	if offset < in.unread {
		in.totals.Redelivered++
		return
	}
	in.count++
	stamp, first := in.track.checker.CheckKeyed(key, value, offset, in.logStart)
	if !first {
		return
	}
	if stamp.Due != in.due {
		in.timeAlike()
		in.due = stamp.Due
	}
	in.alike++
}

// Pass notes an offset that holds nothing for an application: a transaction's marker, or the
// last of an aborted batch. A lane's log may end in one.
func (in *Inbox) Pass(offset int64) { in.track.checker.Pass(offset, in.logStart) }

func (in *Inbox) timeAlike() {
	switch {
	case in.alike == 0:
	case in.due == BacklogDue:
		in.totals.Drained, in.totals.DrainedAt = in.totals.Drained+in.alike, in.now
	case in.run.Schedule.Measures(in.due):
		in.totals.Latency.RecordMany(in.now-in.due, in.alike)
	}
	in.alike = 0
}

// End must follow every Begin.
func (in *Inbox) End() {
	in.timeAlike()
	plan := in.run.Schedule
	if in.now < plan.To {
		in.totals.ReadByEnd += in.count
	}
	if plan.Measures(in.now) {
		in.totals.ReadInWindow += in.count
	}
	in.read.Add(in.count)
	in.redelivered.Store(in.totals.Redelivered)
	in.track.position.Store(in.track.checker.Position())
	in.track.mutex.Unlock()
}

// Fail notes the error of a fetch that the consumer will try again.
func (in *Inbox) Fail(cause error) { in.totals.LastFailure = cause.Error() }
