package cleaner_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/batch/batchtest"
	"github.com/millrace/millrace/core/cleaner/cleanertest"
	"github.com/millrace/millrace/core/disk/simdisk"
	"github.com/millrace/millrace/core/partition"
	"github.com/millrace/millrace/core/segmentlog"
)

// put writes a batch for each key. An empty value is a tombstone.
func (r *replica) put(value string, keys ...string) {
	for _, key := range keys {
		r.Produce(cleanertest.Plain, cleanertest.Record{Key: key, Value: value})
	}
}

func numbered(count int) (keys []string) {
	for i := range count {
		keys = append(keys, fmt.Sprint("key ", i))
	}
	return keys
}

func (r *replica) wantOffsets(when string, want ...batch.Offset) {
	r.t.Helper()
	r.checkpoint()
	r.clean()
	var got []batch.Offset
	for _, record := range r.check() {
		got = append(got, record.Offset)
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("%s, the log has the offsets %v, and should have %v", when, got, want)
	}
}

func TestATombstoneStaysForItsRetentionFromThePassThatCoveredIt(t *testing.T) {
	r := newReplica(t, 1, "delete.retention.ms", "1000")
	r.put("v", "a", "b")
	r.put("", "a")
	r.seal()
	r.now += 5000
	r.wantOffsets("after the first pass", 1, 2)
	r.open(r.disk.PowerLoss(nil))
	r.now += 999
	r.wantOffsets("just before its time", 1, 2)
	r.now++
	r.wantOffsets("at its time, with nothing written since", 1)
}

func TestTheLagsHoldBackAndForceAPass(t *testing.T) {
	r := newReplica(t, 1, "min.compaction.lag.ms", "100", "max.compaction.lag.ms", "1000", "min.cleanable.dirty.ratio", "0.9")
	r.put("v", "a", "a", "b")
	r.seal()
	r.now += 99
	r.wantOffsets("within the least lag", 0, 1, 2)
	r.now++
	r.wantOffsets("after the least lag", 1, 2)
	r.put("v", "b")
	r.now += 1000
	r.clean()
	r.wantOffsets("within the most lag", 1, 2, 3)
	r.now++
	r.clean()
	r.wantOffsets("after the most lag, in the active segment and below the ratio", 1, 3)
}

func TestAPassWaitsForTheDirtyRatio(t *testing.T) {
	r := newReplica(t, 1, "min.cleanable.dirty.ratio", "0.5")
	for i, step := range []struct{ written, passes int }{{40, 1}, {20, 0}, {40, 1}} {
		r.put("v", numbered(step.written)...)
		if r.seal(); r.clean() != step.passes {
			t.Fatalf("step %d should take %d passes", i, step.passes)
		}
	}
}

func TestNothingIsCleanedFromAnOpenTransactionOn(t *testing.T) {
	r := newReplica(t, 1)
	r.put("v", "a", "b")
	r.seal()
	r.Produce(1, cleanertest.Record{Key: "a", Value: "open"})
	r.put("v", "b")
	r.seal()
	r.wantOffsets("while it is open", 0, 1)
	r.EndTransaction(1, false)
	r.wantOffsets("once it is aborted", 0, 3)
}

func TestKeysThatDoNotFitTakeMorePasses(t *testing.T) {
	r := newReplica(t, 1, "min.cleanable.dirty.ratio", "0.9", "delete.retention.ms", "0")
	r.limit(1, math.MaxFloat64)
	r.Random(20)
	r.EndTransactions()
	r.seal()
	if passes, live := r.clean(), cleanertest.Live(r.Committed(0)); passes < len(live) || !slices.Equal(r.check(), live) {
		t.Errorf("%d passes of one key each left %v, and %v are live", passes, r.check(), live)
	}
}

func TestSmallSegmentsAreMergedAndUnchangedOnesLeftAlone(t *testing.T) {
	r := newReplica(t, 1)
	r.put("v", numbered(50)...)
	r.seal()
	r.disk.SetHook(simdisk.Fail(simdisk.On(".log", simdisk.Create), errors.New("a segment without a change was rewritten")))
	r.clean()
	r.disk.SetHook(nil)
	for range 20 {
		r.put("w", numbered(50)...)
	}
	r.seal()
	written, size := len(r.Log().Manifest()), r.Log().Size()
	r.clean()
	segments := r.Log().Manifest()
	if len(segments) > written/10 || r.Log().Size() > size/15 {
		t.Fatalf("%d segments of %d bytes became %d of %d", written, size, len(segments), r.Log().Size())
	}
	for _, s := range segments[:len(segments)-2] {
		if s.Bytes <= 512 || s.Bytes > 1536+batch.HeaderSize {
			t.Errorf("a segment has %d bytes, and segment.bytes is 1024", s.Bytes)
		}
	}
}

func TestMergingDoesNotKeepOldRecordsFromRetention(t *testing.T) {
	r := newReplica(t, 1, "cleanup.policy", "compact,delete", "retention.ms", "1000")
	r.put("v", "old")
	for range 14 {
		r.put("v", "busy")
		r.seal()
		r.clean()
		r.now += 100
	}
	r.wantOffsets("a good while after retention.ms", 14)
}

func TestARangeInFlightOutlivesItsSegment(t *testing.T) {
	r := newReplica(t, 1)
	r.put("v", "a", "a", "a")
	r.seal()
	run, err := r.Log().ReadFromOffset(0, segmentlog.Limit{Before: math.MaxInt64, Bytes: 1 << 20})
	must(t, err)
	defer run.Release()
	before, after := make([]byte, run.Length), make([]byte, run.Length)
	must(t, run.CopyTo(before))
	r.wantOffsets("after the pass", 2)
	if must(t, run.CopyTo(after)); !bytes.Equal(before, after) {
		t.Error("the bytes of a fetch changed under it")
	}
}

func TestAReadThatASwapOvertakesFindsTheNewSegment(t *testing.T) {
	r := newReplica(t, 1)
	r.put("v", "a", "a", "a")
	r.seal()
	r.disk.SetHook(func(op simdisk.Op) error {
		if op.Kind == simdisk.Open {
			r.disk.SetHook(nil)
			r.clean()
		}
		return nil
	})
	if read := r.check(); len(read) != 1 {
		t.Errorf("the consumer got %v", read)
	}
}

func TestTheThrottleHoldsAPassUntilItIsInterrupted(t *testing.T) {
	r := newReplica(t, 1, "segment.bytes", "1000000")
	r.limit(1<<20, 1)
	for r.Log().Size() < 150<<10 {
		r.put(string(make([]byte, 20<<10)), "a")
	}
	r.seal()
	ctx, cancel := context.WithCancel(t.Context())
	defer time.AfterFunc(50*time.Millisecond, cancel).Stop()
	if ran, err := r.pass(ctx); ran || !errors.Is(err, context.Canceled) {
		t.Fatalf("at a byte a second, the pass says %v, %v", ran, err)
	}
	r.checkFiles()
}

func TestAThinnedBatchKeepsItsFrame(t *testing.T) {
	for framing := range cleanertest.Framings {
		r := newReplica(t, 1)
		const logAppendTime = 0x08
		b := batchtest.New(5)
		for i, key := range [][]byte{[]byte("a"), nil, {}, []byte("a"), nil} {
			b.Records = batchtest.AppendRecord(b.Records, kmsg.Record{OffsetDelta: int32(i), Key: key, Value: make([]byte, 40<<10)})
		}
		b.NumRecords, b.LastOffsetDelta, b.Attributes, b.MaxTimestamp = 5, 4, logAppendTime, int64(r.now)
		b.ProducerID, b.ProducerEpoch, b.FirstSequence = 9, 2, 7
		cleanertest.Compress(&b, framing)
		r.append(&partition.Append{Batch: batchtest.Encode(b)})
		r.seal()
		r.clean()

		var got kmsg.RecordBatch
		var offsets []batch.Offset
		thinned := r.batches()[0]
		must(t, errors.Join(got.ReadFrom(thinned), thinned.Keys(func(k batch.Keyed) bool {
			offsets = append(offsets, k.Offset)
			return true
		})))
		// The empty key is a key, and the null one is none.
		if !slices.Equal(offsets, []batch.Offset{2, 3}) || bytes.HasPrefix(got.Records, []byte("\x82SNAPPY")) != (framing == cleanertest.Framings-1) {
			t.Errorf("framing %d keeps the offsets %v in %.20q", framing, offsets, got.Records)
		}
		b.NumRecords, b.PartitionLeaderEpoch, b.Records = 2, epoch, got.Records
		if !bytes.Equal(thinned, batchtest.Encode(b)) {
			t.Errorf("framing %d has the header %x, and should have %x", framing, thinned[:batch.HeaderSize], batchtest.Encode(b)[:batch.HeaderSize])
		}
		if found, err := r.Log().FindTime(r.now, 0, math.MaxInt64); err != nil || found.Offset != 2 {
			t.Errorf("the append time is found at %+v: %v", found, err)
		}
	}
}

// The CRC leaves out a batch's offset and epoch, and across gaps they follow from nothing.
func TestDamageToACompactedSegmentIsNeverServedOrCleanedAway(t *testing.T) {
	r := newReplica(t, 1, "segment.bytes", "1000000")
	for _, key := range numbered(400) {
		r.put("v", key, key, key, key)
	}
	r.seal()
	r.clean()
	intact, s, position := r.check(), r.Log().Manifest()[0], int64(0)
	for _, b := range r.batches()[:300] {
		position += b.Size()
	}
	sound := r.disk.Kill()
	for field, at := range map[string]int64{"offset": 7, "length": 11, "epoch": 15, "records": 65} {
		d := sound.Kill()
		must(t, d.FlipBit(fmt.Sprintf("%s/%020d.%d.log", folder, 0, s.Edition), position+at, 0))
		r.open(d)
		read, err := cleanertest.Consume(r.Partition, 0, 1<<20)
		if !errors.Is(err, segmentlog.ErrDamaged) || len(read) < 100 || len(read) > 300 || !slices.Equal(read, intact[:len(read)]) {
			t.Errorf("with a bit of the %s flipped, a consumer gets %d records and then: %v", field, len(read), err)
		}
		if last, err := cleanertest.Consume(r.Partition, r.End-1, 1<<20); err != nil || len(last) != 1 {
			t.Errorf("with a bit of the %s flipped, the end of the segment gives %v: %v", field, last, err)
		}
		if _, err := r.Log().Verify(1 << 30); !errors.Is(err, segmentlog.ErrDamaged) {
			t.Errorf("with a bit of the %s flipped, the check says: %v", field, err)
		}
		end := r.End
		r.put("w", "key 0")
		r.seal()
		if _, err := r.passes(); !errors.Is(err, segmentlog.ErrDamaged) {
			t.Errorf("with a bit of the %s flipped, the cleaner says: %v", field, err)
		}
		r.End = end
	}
}
