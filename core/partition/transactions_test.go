package partition

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/batch/batchtest"
	"github.com/millrace/millrace/core/disk/simdisk"
	"github.com/millrace/millrace/core/producer"
	"github.com/millrace/millrace/core/segmentlog"
	"github.com/millrace/millrace/core/settings"
)

// silentGroup leaves it to the test to drive the partition.
type silentGroup struct{ Group }

func (silentGroup) Queued()                                   {}
func (silentGroup) Flushed()                                  {}
func (silentGroup) EpochOfBatch(segmentlog.Count) batch.Epoch { return batch.NoEpoch }

// driven is a replica, and the checkpoint that its group has stored. Every batch has one offset.
type driven struct {
	*Partition
	t       *testing.T
	disk    *simdisk.Disk
	topic   map[string]string
	stored  []byte
	version uint64
}

func (d *driven) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func drive(t *testing.T, from Checkpoint, topic map[string]string) *driven {
	d := &driven{t: t, disk: simdisk.New(), topic: topic}
	d.stored, _ = json.Marshal(from)
	d.open()
	t.Cleanup(func() { d.Close() })
	return d
}

func (d *driven) open() {
	broker, err := settings.ParseBroker(nil)
	d.must(err)
	topic, err := broker.Topic(d.topic)
	d.must(err)
	topic.SegmentBytes = 8 << 10
	var from Checkpoint
	d.must(json.Unmarshal(d.stored, &from))
	d.Partition, err = Open(Config{Shared: NewShared(d.disk, time.Hour, -1), Dir: "/p", Settings: topic, Logger: slog.New(slog.DiscardHandler)}, from, silentGroup{}, false)
	d.must(err)
}

func (d *driven) observe(status Status) {
	d.version++
	status.Version = d.version
	d.Observe(status)
}

func (d *driven) takeCheckpoint(settled int) {
	d.must(d.Log().Flush())
	d.captured = time.Time{}
	next, due, err := d.NextCheckpoint(Upkeep{Now: time.Now(), Settled: segmentlog.Count(settled), Retain: true})
	if d.must(err); due {
		d.stored, _ = json.Marshal(next)
		d.must(d.Log().DropBefore(next.Segments.Start()))
	}
}

func transactionalBatch(id batch.ProducerID) batch.Batch {
	b := batchtest.New(time.Now().UnixMilli(), nil)
	b.Attributes, b.ProducerID, b.ProducerEpoch, b.FirstSequence = 0x10, int64(id), 0, 0
	return batchtest.Encode(b)
}

// fate looks ahead from a batch of records for its marker.
func fate(log []batch.Batch, offset batch.Offset) (ended, committed bool) {
	for _, b := range log[offset:] {
		if marker, ok := b.Marker(); ok && marker.Producer == log[offset].ProducerID() {
			return true, marker.Commit
		}
	}
	return false, false
}

// audit reads the replica as a consumer does, in pieces of random size, and compares each batch with its fate.
func (d *driven) audit(log []batch.Batch, rng *rand.Rand) {
	d.t.Helper()
	end := segmentlog.Count(len(log))
	d.observe(Status{Epoch: 1, Leading: true, Replicated: end, Durable: end})
	defer d.observe(Status{Epoch: 1})
	view, err := d.View(batch.NoEpoch)
	d.must(err)
	for at := view.Start; at < view.LastStable(); {
		run, found, err := view.ReadCommitted(at, rng.Int64N(3000), true)
		d.must(err)
		if run.Release(); run.To.Offset <= at || run.To.Offset > view.LastStable() {
			d.t.Fatalf("a read from %d ends at %d, and %d is stable", at, run.To.Offset, view.LastStable())
		}
		aborting := map[batch.ProducerID]bool{}
		for ; at < run.To.Offset; at++ {
			id := log[at].ProducerID()
			for i, t := range found {
				if t.Producer == id && t.First <= at {
					aborting[id], found[i].First = true, math.MaxInt64
				}
			}
			if marker, ok := log[at].Marker(); ok {
				aborting[id] = aborting[id] && marker.Commit
			} else if ended, committed := fate(log, at); !ended || committed == aborting[id] {
				d.t.Fatalf("offset %d: ended %t, committed %t, and left out %t", at, ended, committed, aborting[id])
			}
		}
	}
	// An open transaction that began before the start holds the stable offset there.
	if at := view.LastStable(); at > view.Start && at < batch.Offset(end) {
		if ended, _ := fate(log, at); ended || log[at].Control() {
			d.t.Fatalf("nothing is open at the stable offset %d", at)
		}
	}
}

func TestConsumersSeeJustWhatWasCommittedWhateverBefallsTheReplica(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng, d := rand.New(rand.NewPCG(seed, 7)), drive(t, EmptyCheckpoint(segmentlog.Mark{}, nil), nil)
			var log []batch.Batch
			settled, usedFiles := 0, false
			for range 150 {
				for range rng.IntN(60) {
					id := batch.ProducerID(rng.IntN(4))
					b := transactionalBatch(id)
					if rng.IntN(2) == 0 {
						b = batch.Marker{Producer: id, Turn: batch.Turn{Number: int32(len(log) + 1)}, Commit: rng.IntN(4) == 0}.Batch(now())
					}
					b.Stamp(batch.Offset(len(log)), 1)
					log = append(log, b)
					d.must(d.Write(log[len(log)-1:]))
				}
				switch rng.IntN(12) {
				case 0:
					log = log[:settled+rng.IntN(len(log)-settled+1)]
					d.must(d.Truncate(segmentlog.Count(len(log))))
				case 1:
					survivor := d.disk.PowerLoss(nil)
					d.Close()
					d.disk = survivor
					d.open()
					log = log[:d.Log().End().Batches]
				case 2:
					d.HideBefore(batch.Offset(rng.IntN(settled/2 + 1)))
				case 3:
					start := d.Log().Start()
					rebuilt := drive(t, EmptyCheckpoint(start, d.ProducersBefore(start.Offset)), nil)
					d.must(rebuilt.Write(log[start.Offset:]))
					rebuilt.audit(log, rng)
				case 4:
					d.audit(log, rng)
				default:
					settled += rng.IntN(len(log) - settled + 1)
					d.takeCheckpoint(settled)
				}
				usedFiles = usedFiles || d.aborts.To > 0
			}
			if d.audit(log, rng); !usedFiles || d.Log().Start().Offset == 0 {
				t.Error("the history was too short to reach the files and retention")
			}
		})
	}
}

// tracked is an Append that can tell whether it has been answered.
type tracked struct {
	Append
	answered bool
}

func (*tracked) Consumed()   {}
func (a *tracked) Answered() { a.answered = true }

func (d *driven) send(b batch.Batch, number int32) *tracked {
	a := &tracked{Append: Append{Batch: b, Permit: producer.Permit{Turn: batch.Turn{Number: number}}, Deadline: time.Now().Add(time.Hour)}}
	a.Client = a
	d.Append(&a.Append)
	return a
}

func (d *driven) writeQueue() { d.must(d.Write(d.Take(nil, 1, math.MaxInt))) }

func (d *driven) wantStable(when string, want batch.Offset) {
	d.t.Helper()
	if view, err := d.View(batch.NoEpoch); err != nil || view.LastStable() != want {
		d.t.Errorf("%s: the stable offset is %d, want %d: %v", when, view.LastStable(), want, err)
	}
}

func TestTheStableOffsetWaitsForTheMarkerAndAnswersForDurability(t *testing.T) {
	d := drive(t, EmptyCheckpoint(segmentlog.Mark{}, nil), map[string]string{"write.caching": "true"})
	reach := func(replicated, durable segmentlog.Count) {
		d.observe(Status{Epoch: 1, Leading: true, Replicated: replicated, Durable: durable})
	}
	reach(0, 0)
	marker := batch.Marker{Producer: 1, Turn: batch.Turn{Number: 1}, Commit: true}
	records := d.send(transactionalBatch(1), 1)
	d.writeQueue()
	both := []*tracked{d.send(marker.Batch(0), 0), d.send(marker.Batch(0), 0)}
	d.writeQueue()
	reach(1, 0)
	if d.wantStable("with the marker only written", 0); records.answered {
		t.Error("records were answered before they were durable")
	}
	reach(2, 1)
	if d.wantStable("with the marker visible", 2); !records.answered || both[0].answered || both[1].answered {
		t.Errorf("with only the records durable, answered are %t, %t and %t", records.answered, both[0].answered, both[1].answered)
	}
	if reach(2, 2); slices.ContainsFunc(both, func(a *tracked) bool { return !a.answered || a.Err != nil }) {
		t.Errorf("the marker and its repeat got %v and %v", both[0].Err, both[1].Err)
	}
}

func TestNeitherALateBatchNorALateMarkerTouchesAnotherTransaction(t *testing.T) {
	d := drive(t, EmptyCheckpoint(segmentlog.Mark{}, nil), nil)
	d.observe(Status{Epoch: 1, Leading: true})
	abort := batch.Marker{Producer: 1, Turn: batch.Turn{Number: 1}}
	d.send(abort.Batch(0), 0)
	if late := d.send(transactionalBatch(1), 1); late.Err == nil {
		t.Error("a batch was taken behind its own marker, which was still in the queue")
	}
	d.send(transactionalBatch(1), 2)
	d.writeQueue()
	d.send(abort.Batch(0), 0)
	d.writeQueue()
	d.observe(Status{Epoch: 1, Leading: true, Replicated: 9, Durable: 9})
	if d.wantStable("with the second transaction open", 1); d.Log().End().Offset != 2 {
		t.Errorf("the log ends at %d, and should hold one marker and one batch", d.Log().End().Offset)
	}
}

func TestAMarkerOfAnOlderEpochLeavesAloneAProducerWhoseMarkersAreForgotten(t *testing.T) {
	d := drive(t, EmptyCheckpoint(segmentlog.Mark{Offset: 5, Batches: 5}, producer.Table{1: {Epoch: 3, Transaction: producer.Transaction{Open: true, First: 4}}}), nil)
	d.observe(Status{Epoch: 1, Leading: true, Replicated: 5, Durable: 5})
	late := d.send(batch.Marker{Producer: 1, Turn: batch.Turn{Epoch: 2, Number: 1}, Commit: true}.Batch(0), 0)
	d.writeQueue()
	if table, _ := d.Producers(); !table[1].Open || !late.answered || late.Err != nil {
		t.Errorf("the marker left %+v, and is answered %t with %v", table[1], late.answered, late.Err)
	}
}

func TestARecordStaysInRangeWhenCompactionTakesTheListOfAbortsFromItsReader(t *testing.T) {
	const abortsInAFile = 1 << 14
	d := drive(t, EmptyCheckpoint(segmentlog.Mark{}, nil), nil)
	log := []batch.Batch{batchtest.Encode(batchtest.New(time.Now().UnixMilli(), nil))}
	for number := range int32(abortsInAFile) {
		log = append(log, transactionalBatch(1), batch.Marker{Producer: 1, Turn: batch.Turn{Number: number + 1}}.Batch(now()))
	}
	for offset, b := range log {
		b.Stamp(batch.Offset(offset), 1)
	}
	d.must(d.Write(log))
	d.takeCheckpoint(len(log))
	d.observe(Status{Epoch: 1, Leading: true})
	view, err := d.View(batch.NoEpoch)
	d.must(err)

	d.forgetAborts(batch.Offset(len(log)))
	d.takeCheckpoint(len(log))
	if d.takeCheckpoint(len(log)); d.sweptAborts != abortsInAFile {
		t.Fatalf("files were deleted up to entry %d", d.sweptAborts)
	}
	run, found, err := view.ReadCommitted(0, 1, true)
	if run.Release(); err != nil || run.To.Offset != 1 || len(found) > 0 {
		t.Errorf("the read ends at %d, with %d aborts: %v", run.To.Offset, len(found), err)
	}
}
