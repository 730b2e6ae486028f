package batch_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"io"
	"math"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/batch/batchtest"
)

const now = 1_700_000_000_000

func lenient() *batch.Rules {
	return &batch.Rules{MaxBytes: 1 << 20, Now: now, MaxBehind: math.MaxInt64, MaxAhead: math.MaxInt64, MaxExpanded: 1 << 20}
}

// stamped returns a batch with one record for each timestamp.
func stamped(timestamps ...int64) kmsg.RecordBatch {
	b := batchtest.New(timestamps[0], make([][]byte, len(timestamps))...)
	b.Records, b.MaxTimestamp = nil, slices.Max(timestamps)
	for i, timestamp := range timestamps {
		b.Records = batchtest.AppendRecord(b.Records, kmsg.Record{
			OffsetDelta: int32(i), TimestampDelta64: timestamp - timestamps[0], Value: []byte("value"),
		})
	}
	return b
}

func mustAccept(t testing.TB, data []byte, rules *batch.Rules) batch.Batch {
	t.Helper()
	b, _, err := batch.Accept(data, rules)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

// framing is one way in which clients compress records.
type framing struct {
	name     string
	codec    batch.Codec
	compress func([]byte) []byte
}

func (f framing) encode(b kmsg.RecordBatch) []byte {
	b.Attributes, b.Records = b.Attributes|int16(f.codec), f.compress(b.Records)
	return batchtest.Encode(b)
}

var (
	plain      = framing{"none", batch.None, slices.Clone[[]byte]}
	compressed = []framing{
		{"gzip", batch.Gzip, streamed(func(to io.Writer) io.WriteCloser { return gzip.NewWriter(to) })},
		{"snappy", batch.Snappy, func(data []byte) []byte { return snappy.Encode(nil, data) }},
		{"xerial", batch.Snappy, xerial},
		{"lz4", batch.LZ4, streamed(func(to io.Writer) io.WriteCloser { return lz4.NewWriter(to) })},
		{"zstd", batch.Zstd, func(data []byte) []byte { return zstdEncoder().EncodeAll(data, nil) }},
		// A stream does not declare its size, which is how Java's clients write it.
		{"zstd stream", batch.Zstd, streamed(func(to io.Writer) io.WriteCloser {
			encoder := zstdEncoder()
			encoder.Reset(to)
			return encoder
		})},
	}
	framings = append([]framing{plain}, compressed...)
)

func zstdEncoder() *zstd.Encoder {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<17))
	if err != nil {
		panic(err)
	}
	return encoder
}

func streamed(open func(io.Writer) io.WriteCloser) func([]byte) []byte {
	return func(data []byte) []byte {
		var out bytes.Buffer
		writer := open(&out)
		if _, err := writer.Write(data); err != nil || writer.Close() != nil {
			panic("writing to memory failed")
		}
		return out.Bytes()
	}
}

func xerial(data []byte) []byte {
	out := []byte("\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01")
	for chunk := range slices.Chunk(data, 32<<10) {
		block := snappy.Encode(nil, chunk)
		out = append(binary.BigEndian.AppendUint32(out, uint32(len(block))), block...)
	}
	return out
}
