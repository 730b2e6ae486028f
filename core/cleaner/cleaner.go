// Package cleaner compacts a partition's sealed segments: of each key it keeps
// the latest committed record. Each replica runs it on its own log.
//
// A pass reads the keys of the records that no pass has covered, and then goes
// through the log from its start and rewrites the segments that change. They are
// swapped one at a time and oldest first, so wherever a pass stops, the log has
// lost only records that a later one in it supersedes. A tombstone or marker goes
// in a later pass than the records that it stands against.
//
// It is internal to Millrace and not offered as API.
package cleaner

import (
	"context"
	"errors"
	"hash/maphash"
	"sync"

	"golang.org/x/time/rate"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/partition/aborted"
	"github.com/millrace/millrace/core/segmentlog"
	"github.com/millrace/millrace/core/settings"
)

// paceBytes are read or written between two looks at the throttle.
const paceBytes = 64 << 10

// ErrNoRoom ends a pass whose next segment the disk cannot spare the space for.
var ErrNoRoom = errors.New("the disk has no room for the compacted segment beside the old one")

// Survey is a replica as a pass finds it.
type Survey struct {
	// Segments are the oldest of the log. They are sealed, flushed and committed,
	// and so is the marker of every transaction that has records in them.
	Segments segmentlog.Manifest
	Progress Progress
	Topic    *settings.Topic
	// KeepTombstones puts off their removal.
	KeepTombstones bool
	// Restarts is the log's count. What a pass finds holds for no later log.
	Restarts int
}

// Step is one atomic change to a replica.
type Step struct {
	// Draft, if there is one, replaces the segments that it spans.
	Draft    *segmentlog.Draft
	Progress Progress
	// Purges is set if the draft leaves out a tombstone that nothing supersedes.
	Purges bool
	// The aborted transactions whose markers are below ForgetAborts have no records
	// left, and consumers must hear no more of them, since the markers may go.
	ForgetAborts batch.Offset
	// Restarts is the survey's.
	Restarts int
}

// Replica is the owner of a log.
type Replica interface {
	Log() *segmentlog.Log
	// Aborted returns the aborted transactions that have records between two offsets.
	Aborted(from, to batch.Offset) ([]aborted.Transaction, error)
	// Room is how many more bytes the cleaner may write.
	Room() int64
	// Commit makes a step durable and deletes what it replaces. Any error ends the pass.
	Commit(context.Context, Step) error
}

// Cleaner runs one pass at a time.
type Cleaner struct {
	keyBytes int64
	throttle *rate.Limiter
	hash     func([]byte) uint64
	now      func() batch.Timestamp
}

// NewThrottle returns a limit on the bytes that cleaners read and write together.
func NewThrottle(bytesPerSecond float64) *rate.Limiter {
	return rate.NewLimiter(rate.Limit(bytesPerSecond), paceBytes)
}

// New returns a cleaner that holds at most keyBytes for keys, or one key if that is more.
func New(keyBytes int64, throttle *rate.Limiter, now func() batch.Timestamp) *Cleaner {
	seed := maphash.MakeSeed()
	return &Cleaner{keyBytes: keyBytes, throttle: throttle, now: now, hash: func(key []byte) uint64 { return maphash.Bytes(seed, key) }}
}

// Outcome tells of the segments that a pass replaced.
type Outcome struct {
	// Ran is set if a pass was due and came to its end. Another may be due at once.
	Ran                     bool
	BytesBefore, BytesAfter int64
}

// thinners go from pass to pass, since making their compressors can cost more than a small pass does.
var thinners = sync.Pool{New: func() any { return new(batch.Thinner) }}

// Clean runs a pass if one is due. After an error, the steps so far stand.
func (c *Cleaner) Clean(ctx context.Context, replica Replica, survey Survey) (Outcome, error) {
	plan, due := survey.plan(c.now())
	if !due {
		return Outcome{}, nil
	}
	p := &pass{
		Cleaner: c, plan: plan, ctx: ctx, replica: replica, topic: survey.Topic, restarts: survey.Restarts, progress: survey.Progress,
		keys: keyTable{budget: c.keyBytes, hash: c.hash}, aborts: aborts{replica: replica}, unmarked: map[batch.ProducerID]bool{},
	}
	p.thinner = thinners.Get().(*batch.Thinner)
	defer thinners.Put(p.thinner)
	err := p.run()
	p.outcome.Ran = err == nil
	return p.outcome, err
}
