package cleaner_test

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/cleaner"
	"github.com/millrace/millrace/core/cleaner/cleanertest"
	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/disk/simdisk"
	"github.com/millrace/millrace/core/partition"
	"github.com/millrace/millrace/core/segmentlog"
	"github.com/millrace/millrace/core/settings"
)

const (
	folder = "/t-0"
	// checkpointFile stands in for the Raft store, on the same disk.
	checkpointFile = "/checkpoint"
	epoch          = 1
)

// replica is a partition that leads alone, by a clock that the test moves.
type replica struct {
	*partition.Partition
	*cleanertest.History
	t       *testing.T
	disk    *simdisk.Disk
	topic   *settings.Topic
	cleaner *cleaner.Cleaner
	now     batch.Timestamp
	version uint64
	// These, if set, come before and after each step of the cleaner.
	beforeStep, afterStep func()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newReplica takes pairs of a setting's name and value.
func newReplica(t *testing.T, seed uint64, given ...string) *replica {
	own := map[string]string{"cleanup.policy": "compact", "segment.bytes": "1024", "min.cleanable.dirty.ratio": "0"}
	for ; len(given) > 0; given = given[2:] {
		own[given[0]] = given[1]
	}
	broker, err := settings.ParseBroker(nil)
	must(t, err)
	r := &replica{t: t, now: batch.Timestamp(time.Now().UnixMilli())}
	r.topic, err = broker.Topic(own)
	must(t, err)
	r.History = &cleanertest.History{Rand: rand.New(rand.NewPCG(seed, 0)), Append: r.append, Now: r.clock, Keys: 20}
	r.limit(1<<20, math.MaxFloat64)
	r.open(simdisk.New())
	t.Cleanup(func() { r.Close() })
	return r
}

func (r *replica) clock() batch.Timestamp { return r.now }

func (r *replica) limit(keyBytes int64, bytesPerSecond float64) {
	r.cleaner = cleaner.New(keyBytes, cleaner.NewThrottle(bytesPerSecond), r.clock)
}

// open recovers the replica from a disk, and closes the one that was running.
func (r *replica) open(d *simdisk.Disk) {
	r.t.Helper()
	if r.Partition != nil {
		r.Close()
	}
	opened, err := r.recover(d)
	must(r.t, err)
	r.Partition, r.disk = opened, d
	r.publish()
}

func (r *replica) recover(d *simdisk.Disk) (*partition.Partition, error) {
	from := partition.EmptyCheckpoint(segmentlog.Mark{}, nil)
	if stored, err := disk.ReadFile(d, checkpointFile); !errors.Is(err, fs.ErrNotExist) {
		from = partition.Checkpoint{}
		must(r.t, errors.Join(err, json.Unmarshal(stored, &from)))
	}
	config := partition.Config{Shared: partition.NewShared(d, time.Hour, -1), Dir: folder, Settings: r.topic, Logger: slog.New(slog.DiscardHandler)}
	return partition.Open(config, from, lone{}, false)
}

// publish tells the partition that it leads, and that all of it is durable.
func (r *replica) publish() {
	r.version++
	r.Observe(partition.Status{Version: r.version, Epoch: epoch, Leading: true, Durable: r.Log().End().Batches})
}

func (r *replica) append(a *partition.Append) batch.Epoch {
	a.Client = lone{}
	r.Partition.Append(a)
	must(r.t, errors.Join(r.Write(r.Take(nil, epoch, 1)), r.Log().Flush()))
	r.publish()
	must(r.t, a.Err)
	return epoch
}

func (r *replica) store(checkpoint partition.Checkpoint) error {
	encoded, _ := json.Marshal(checkpoint)
	return disk.ReplaceFile(r.disk, checkpointFile, encoded)
}

// checkpoint also applies retention.
func (r *replica) checkpoint() {
	upkeep := partition.Upkeep{Now: time.UnixMilli(int64(r.now)), Settled: r.Log().End().Batches, Retain: true, Final: true, Leading: true}
	next, _, err := r.NextCheckpoint(upkeep)
	must(r.t, errors.Join(err, r.store(next), r.Log().DropBefore(next.Segments.Start())))
}

// seal lets the cleaner at all that has been written.
func (r *replica) seal() {
	must(r.t, errors.Join(r.Log().RollOpenedBefore(math.MaxInt64), r.Log().Flush()))
	r.checkpoint()
}

func (r *replica) Room() int64 {
	free, err := r.FreeBytes()
	if err != nil {
		return math.MaxInt64
	}
	return free
}

func (r *replica) Commit(_ context.Context, step cleaner.Step) error {
	if r.beforeStep != nil {
		r.beforeStep()
	}
	next, replaced, err := r.Clean(step)
	if err != nil {
		return err
	}
	if err = r.store(next); err == nil {
		err = replaced.Delete()
	}
	if err == nil && r.afterStep != nil {
		r.afterStep()
	}
	return err
}

func (r *replica) survey() cleaner.Survey {
	r.t.Helper()
	survey, err := r.Survey(time.UnixMilli(int64(r.now)), math.MaxInt64)
	must(r.t, err)
	return survey
}

func (r *replica) pass(ctx context.Context) (ran bool, err error) {
	survey, err := r.Survey(time.UnixMilli(int64(r.now)), math.MaxInt64)
	if err != nil {
		return false, err
	}
	outcome, err := r.cleaner.Clean(ctx, r, survey)
	return outcome.Ran, err
}

// passes runs them until none is due, and counts them.
func (r *replica) passes() (count int, err error) {
	for ; count <= len(r.Records)+2; count++ {
		if ran, err := r.pass(r.t.Context()); !ran {
			return count, err
		}
	}
	return count, errors.New("the cleaner never comes to rest")
}

func (r *replica) clean() int {
	r.t.Helper()
	count, err := r.passes()
	must(r.t, err)
	return count
}

func (r *replica) check() []cleanertest.Record {
	r.t.Helper()
	read, err := r.Check(r.Partition, 0)
	must(r.t, err)
	return read
}

// batches returns all that the log has.
func (r *replica) batches() (all []batch.Batch) {
	for _, s := range r.Log().Manifest() {
		if s.Bytes > 0 {
			must(r.t, r.Log().ScanSegment(s, 0, func(b batch.Batch) bool {
				all = append(all, append(batch.Batch(nil), b...))
				return true
			}))
		}
	}
	return all
}

// lone is the group and the client of a replica, and needs to hear nothing.
type lone struct{}

func (lone) Queued()                                            {}
func (lone) Flushed()                                           {}
func (lone) Failed(error)                                       {}
func (lone) Damaged(error)                                      {}
func (lone) Consumed()                                          {}
func (lone) Answered()                                          {}
func (lone) EpochOfBatch(segmentlog.Count) batch.Epoch          { return epoch }
func (lone) EpochAt(batch.Offset) batch.Epoch                   { return epoch }
func (lone) EndOfEpoch(batch.Epoch) (batch.Epoch, batch.Offset) { return epoch, batch.NoOffset }
