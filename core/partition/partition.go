// Package partition is one replica of a partition: its queue of produced
// batches, its log, its flushes, and the marks at which producers are answered
// and consumers may read. Its Raft group drives it through Take, Write,
// Truncate, Install and Observe.
//
// It is internal to Millrace and not offered as API.
package partition

import (
	"log/slog"
	"maps"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/disk/journal"
	"github.com/millrace/millrace/core/partition/aborted"
	"github.com/millrace/millrace/core/producer"
	"github.com/millrace/millrace/core/segmentlog"
	"github.com/millrace/millrace/core/settings"
	"github.com/millrace/millrace/core/tally"
)

// Group is the Raft group that orders a partition's batches. The partition
// calls it without holding mu, and no call blocks on I/O.
type Group interface {
	// Queued says that Waiting has gone up.
	Queued()
	// Flushed says that the log's flushed mark has gone up.
	Flushed()
	// Failed says that the log can no longer be written.
	Failed(error)
	// Damaged says that a read met bytes that are not the ones written.
	Damaged(error)
	// EpochOfBatch returns the epoch of the batch after a count, or NoEpoch if
	// the group has forgotten it.
	EpochOfBatch(segmentlog.Count) batch.Epoch
	// EpochAt returns the epoch in which an offset was, or will be, written.
	EpochAt(batch.Offset) batch.Epoch
	// EndOfEpoch returns the latest epoch not above the given one, and the
	// offset at which the next epoch began. For the current epoch that is NoOffset.
	EndOfEpoch(batch.Epoch) (batch.Epoch, batch.Offset)
}

// Shared is what the partitions of one broker have in common.
type Shared struct {
	Files disk.FS
	// DiskFull refuses new batches while it is set.
	DiskFull atomic.Bool
	// Totals since the broker started, of writes as leader or follower.
	Flushes, Batches, Records, Bytes atomic.Int64
	Cleaner                          CleanerTotals
	// Elections counts the leaderships that began.
	Elections atomic.Int64
	FlushTime tally.Histogram
	Limits

	producerExpiry time.Duration
	// flushSlots makes large flushes wait before they begin, and not in the journal,
	// so that they cover what is written meanwhile.
	flushSlots chan struct{}
	consumed   consumedCache
}

// NewShared returns the shared state for a broker's partitions. Of what their
// consumers have read, consumedBytes stay in the page cache, or all if that is negative.
func NewShared(files disk.FS, producerExpiry time.Duration, consumedBytes int64) *Shared {
	return &Shared{Files: files, producerExpiry: producerExpiry, flushSlots: make(chan struct{}, journal.MaxFlushes), consumed: consumedCache{limit: consumedBytes}}
}

// Config names a partition's replica.
type Config struct {
	Shared *Shared
	Dir    string
	// Settings has a min.insync.replicas no larger than the number of replicas.
	Settings *settings.Topic
	Logger   *slog.Logger
}

// Partition is safe for concurrent use.
type Partition struct {
	shared   *Shared
	group    Group
	log      *segmentlog.Log
	folder   aborted.Folder
	settings atomic.Pointer[settings.Topic]
	// hiddenBefore is the offset below which records were deleted on request, or
	// by a leader's retention. It only rises.
	hiddenBefore atomic.Int64

	// writing is held, outside mu, while the log and the producer table change
	// together, and guards the checkpoints.
	writing    sync.Mutex
	checkpoint Checkpoint
	candidate  *Checkpoint
	captured   time.Time
	// sweptAborts is where the aborted list began when its old files were last deleted.
	sweptAborts int64

	// taken is between Take and Write, and belongs to the goroutine that calls them.
	taken []*Append

	readers readers

	mu sync.Mutex
	// Changing history takes writing and mu.
	history
	turnedAway turnedAway
	status     Status
	leader     leaderState
	flusher    flusher
	share      share
	produced   Produced
	watchers   map[chan<- struct{}]struct{}
}

// Open recovers a partition from its last checkpoint. If the log has lost or
// changed what it had, the error is segmentlog.ErrDamaged. With salvage, what
// lies past the checkpoint is instead kept up to the first damage.
func Open(config Config, from Checkpoint, group Group, salvage bool) (*Partition, error) {
	p := &Partition{
		shared: config.Shared, group: group, checkpoint: from, turnedAway: turnedAway{},
		history: from.history(), folder: aborted.Folder{Files: config.Shared.Files, Dir: config.Dir},
		watchers: map[chan<- struct{}]struct{}{},
	}
	p.settings.Store(config.Settings)
	p.HideBefore(from.HiddenBefore)
	opened := now()
	err := from.Aborted.Check(p.folder)
	if err == nil {
		err = p.shared.admitReplica()
	}
	if err != nil {
		return nil, err
	}
	p.log, err = segmentlog.Open(config.Shared.Files, config.Dir, segmentlog.Recovery{
		Manifest: from.Segments, EpochOf: group.EpochOfBatch, Salvage: salvage, Now: opened,
		Visit: func(b batch.Batch) { p.record(b, opened) },
		Cut: func(bytes int64) {
			config.Logger.Warn("dropping a write that was cut short", "partition", filepath.Base(config.Dir), "bytes", bytes)
		},
	})
	if err != nil {
		p.releaseShare()
		return nil, err
	}
	p.countProducers()
	return p, nil
}

func now() batch.Timestamp { return batch.Timestamp(time.Now().UnixMilli()) }

// Settings returns the topic's settings, which must not be changed.
func (p *Partition) Settings() *settings.Topic { return p.settings.Load() }

// Configure replaces the topic's settings.
func (p *Partition) Configure(topic *settings.Topic) {
	p.settings.Store(topic)
	p.RequestFlush()
}

// HideBefore makes the log start no lower than an offset. Retention deletes the
// segments that lie wholly below it.
func (p *Partition) HideBefore(offset batch.Offset) {
	for old := p.HiddenBefore(); old < offset && !p.hiddenBefore.CompareAndSwap(int64(old), int64(offset)); {
		old = p.HiddenBefore()
	}
}

// HiddenBefore is the start that replicas tell each other, so that a change of
// leader brings no deleted record back. As in Kafka, what a replica's own retention
// took counts only once it leads, so a follower's wrong clock or setting spares the others.
func (p *Partition) HiddenBefore() batch.Offset { return batch.Offset(p.hiddenBefore.Load()) }

func (p *Partition) start() batch.Offset { return max(p.log.Start().Offset, p.HiddenBefore()) }

// DiskFull tells whether new batches are being refused for lack of space.
func (p *Partition) DiskFull() bool { return p.shared.OutOfSpace() }

// Log is for reading. Only the partition changes it.
func (p *Partition) Log() *segmentlog.Log { return p.log }

// ProducersBefore returns the producer table for a replica that starts at offset.
func (p *Partition) ProducersBefore(offset batch.Offset) producer.Table {
	p.mu.Lock()
	table := maps.Clone(p.producers)
	p.mu.Unlock()
	return table.Before(offset)
}

// Close releases the files, waiting for any write or flush in progress. The
// group must have stopped leading and writing.
func (p *Partition) Close() {
	p.mu.Lock()
	p.flusher.stop()
	p.releaseShare()
	p.mu.Unlock()
	p.log.Close()
}
