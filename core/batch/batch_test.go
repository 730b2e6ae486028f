package batch_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch"
)

func TestHeaderFieldsAndStampAgreeWithKmsg(t *testing.T) {
	produced := func(b *kmsg.RecordBatch) { b.ProducerID, b.ProducerEpoch, b.FirstSequence = 1<<40, 7, 99 }
	b := batch.Batch(edited(produced))
	b.Stamp(1<<33, 12)
	want := edited(func(b *kmsg.RecordBatch) {
		produced(b)
		b.FirstOffset, b.PartitionLeaderEpoch = 1<<33, 12
	})
	if !bytes.Equal(b, want) || b.CheckSum() != nil {
		t.Errorf("the stamped batch is %x, want %x", []byte(b), want)
	}
	for name, right := range map[string]bool{
		"BaseOffset": b.BaseOffset() == 1<<33, "NextOffset": b.NextOffset() == 1<<33+3, "Epoch": b.Epoch() == 12,
		"Size": b.Size() == int64(len(b)), "RecordCount": b.RecordCount() == 3, "MaxTimestamp": b.MaxTimestamp() == now+2,
		"ProducerID": b.ProducerID() == 1<<40, "ProducerEpoch": b.ProducerEpoch() == 7, "FirstSequence": b.FirstSequence() == 99,
	} {
		if !right {
			t.Errorf("%s is wrong", name)
		}
	}
}

func stored(base int64) []byte { return edited(func(b *kmsg.RecordBatch) { b.FirstOffset = base }) }

func TestCutSplitsARun(t *testing.T) {
	first, rest, err := batch.Cut(slices.Concat(stored(5), stored(8)), 5)
	if err != nil || !bytes.Equal(first, stored(5)) || !bytes.Equal(rest, stored(8)) {
		t.Errorf("got %d and %d bytes, %v", len(first), len(rest), err)
	}
}

// The leader epoch is the one field that nothing in a batch vouches for.
func TestCutNoticesEveryTearAndEveryFlippedBitOutsideTheEpoch(t *testing.T) {
	good := stored(5)
	for at := range good {
		if _, _, err := batch.Cut(good[:at], 5); err == nil {
			t.Errorf("a batch torn at byte %d passed", at)
		}
		for bit := range 8 {
			run := slices.Concat(good, stored(8))
			run[at] ^= 1 << bit
			if _, _, err := batch.Cut(run, 5); err == nil && (at < 12 || at >= 16) {
				t.Errorf("a flip of bit %d in byte %d passed", bit, at)
			}
		}
	}
	if _, _, err := batch.Cut(make([]byte, 512), 0); err == nil {
		t.Error("a sector of zeros passed")
	}
}
