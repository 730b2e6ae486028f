package batch_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/batch/batchtest"
	"github.com/millrace/millrace/core/refusal"
)

// FuzzAccept wants every input refused with a code, or else readable in full by
// a client. Sealing lets mutations past the checksum.
func FuzzAccept(f *testing.F) {
	for _, framing := range framings {
		f.Add(framing.encode(stamped(now, now-5, now+300)), true)
	}
	f.Add(edited(only(numbers(0, 0, 0, 1, 7, 1, 7, 1, 1, 7, -1))), true)
	f.Add([]byte{}, false)
	f.Fuzz(func(t *testing.T, input []byte, seal bool) {
		data := slices.Clone(input)
		if seal && len(data) >= batch.HeaderSize {
			batchtest.Seal(data)
		}
		if first, rest, err := batch.Cut(data, 0); err == nil && !bytes.Equal(slices.Concat(first, rest), data) {
			t.Fatal("Cut lost bytes")
		}
		b, _, err := batch.Accept(data, lenient())
		if err != nil {
			if _, refused := errors.AsType[*refusal.Error](err); !refused {
				t.Fatalf("%v has no code", err)
			}
			return
		}
		if _, rest, err := batch.Cut(b, 0); err != nil || len(rest) > 0 {
			t.Fatalf("recovery would turn down an accepted batch: %v", err)
		}
		read, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{},
			&kmsg.FetchResponseTopicPartition{RecordBatches: b}, kgo.DefaultDecompressor(), nil)
		if read.Err != nil || len(read.Records) != int(b.RecordCount()) {
			t.Fatalf("a client reads %d of %d accepted records: %v", len(read.Records), b.RecordCount(), read.Err)
		}
		if offset, _, err := b.FirstFrom(0, b.MaxTimestamp()); err != nil || offset == batch.NoOffset && b.MaxTimestamp() >= 0 {
			t.Fatalf("no record has the batch's maximum timestamp: %v", err)
		}
	})
}
