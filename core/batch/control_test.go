package batch_test

import (
	"bytes"
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/batch/batchtest"
)

func TestAMarkerIsKafkasControlBatch(t *testing.T) {
	for kind, commit := range []bool{false, true} {
		marker := batch.Marker{Producer: 7, Turn: batch.Turn{Epoch: 3, Number: 0x01020304}, Commit: commit}
		want := batchtest.Encode(kmsg.RecordBatch{
			Magic: 2, Attributes: 0x30, FirstTimestamp: 99, MaxTimestamp: 99, ProducerID: 7, ProducerEpoch: 3, FirstSequence: -1, NumRecords: 1,
			Records: batchtest.AppendRecord(nil, kmsg.Record{Key: []byte{0, 0, 0, byte(kind)}, Value: []byte{0, 0, 1, 2, 3, 4}}),
		})
		if got := marker.Batch(99); !bytes.Equal(got, want) {
			t.Errorf("the marker is %x, want %x", got, want)
		}
		if read, ok := batch.Batch(want).Marker(); !ok || read != marker {
			t.Errorf("read %+v, %t, want %+v", read, ok, marker)
		}
		for size := batch.HeaderSize; size < len(want)-1; size++ {
			if _, ok := batch.Batch(want[:size]).Marker(); ok {
				t.Errorf("the first %d bytes are taken for a marker", size)
			}
		}
	}
}

func TestTurnsAreInOrderAcrossTheWrap(t *testing.T) {
	for _, pair := range [][2]batch.Turn{
		{{}, {Number: 1}},
		{{}, {Number: math.MaxInt32}},
		{{Number: 1}, {Number: 2}},
		{{Number: 9}, {Epoch: 1, Number: 2}},
		{{Number: math.MaxInt32}, {Number: batch.NextNumber(math.MaxInt32)}},
	} {
		if earlier, later := pair[0], pair[1]; !later.After(earlier) || earlier.After(later) || later.After(later) {
			t.Errorf("%+v is not strictly after %+v", later, earlier)
		}
	}
}
