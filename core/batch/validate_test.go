package batch_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/batch/batchtest"
	"github.com/millrace/millrace/core/refusal"
)

// wantRefusal also wants the refused bytes left as they came.
func wantRefusal(t *testing.T, data []byte, rules *batch.Rules, want *kerr.Error) {
	t.Helper()
	sent := slices.Clone(data)
	b, _, err := batch.Accept(data, rules)
	if !errors.Is(err, want) || b != nil {
		t.Errorf("got %v (%v), want %s", kerr.ErrorForCode(refusal.Code(err)), err, want.Message)
	}
	if !bytes.Equal(data, sent) {
		t.Error("a refused batch was changed")
	}
}

func edited(edit func(*kmsg.RecordBatch)) []byte {
	b := stamped(now, now+1, now+2)
	edit(&b)
	return batchtest.Encode(b)
}

func TestAcceptRefusesBadEnvelopes(t *testing.T) {
	good := plain.encode(stamped(now))
	declaring := func(length int32) []byte {
		data := slices.Clone(good)
		binary.BigEndian.PutUint32(data[8:], uint32(length))
		return data
	}
	for name, c := range map[string]struct {
		data []byte
		want *kerr.Error
	}{
		"empty":             {nil, kerr.InvalidRecord},
		"cut in the header": {good[:40], kerr.InvalidRecord},
		"cut in a record":   {good[:len(good)-1], kerr.InvalidRecord},
		"two batches":       {slices.Concat(good, good), kerr.InvalidRecord},
		"length too short":  {declaring(20), kerr.CorruptMessage},
		"length negative":   {declaring(-1), kerr.CorruptMessage},
		"length huge":       {declaring(math.MaxInt32), kerr.InvalidRecord},
		"format 1":          {edited(func(b *kmsg.RecordBatch) { b.Magic = 1 }), kerr.InvalidRecord},
		"format 3":          {edited(func(b *kmsg.RecordBatch) { b.Magic = 3 }), kerr.InvalidRecord},
		"unknown codec":     {edited(func(b *kmsg.RecordBatch) { b.Attributes = 5 }), kerr.UnsupportedCompressionType},
		"base offset":       {edited(func(b *kmsg.RecordBatch) { b.FirstOffset = 1 }), kerr.InvalidRecord},
		"no records":        {batchtest.Encode(batchtest.New(now)), kerr.InvalidRecord},
		"negative count":    {edited(func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = math.MinInt32, math.MaxInt32 }), kerr.InvalidRecord},
		"last offset delta": {edited(func(b *kmsg.RecordBatch) { b.LastOffsetDelta++ }), kerr.InvalidRecord},
		"control":           {edited(func(b *kmsg.RecordBatch) { b.Attributes = 0x20 }), kerr.InvalidRecord},
		"delete horizon":    {edited(func(b *kmsg.RecordBatch) { b.Attributes = 0x40 }), kerr.InvalidRecord},
		"no producer id":    {edited(func(b *kmsg.RecordBatch) { b.Attributes = 0x10 }), kerr.InvalidRecord},
		"no sequence":       {edited(func(b *kmsg.RecordBatch) { b.ProducerID, b.ProducerEpoch = 1, 0 }), kerr.InvalidRecord},
		"no producer epoch": {edited(func(b *kmsg.RecordBatch) { b.ProducerID, b.FirstSequence = 1, 0 }), kerr.InvalidRecord},
	} {
		t.Run(name, func(t *testing.T) { wantRefusal(t, c.data, lenient(), c.want) })
	}
}

func TestAcceptRefusesEveryDamagedByteUnderTheChecksum(t *testing.T) {
	good := plain.encode(stamped(now, now))
	for at := 17; at < len(good); at++ {
		damaged := slices.Clone(good)
		damaged[at] ^= 1 << (at % 8)
		wantRefusal(t, damaged, lenient(), kerr.CorruptMessage)
	}
}

func TestSizeLimitIsInclusive(t *testing.T) {
	data, rules := plain.encode(stamped(now)), lenient()
	rules.MaxBytes = len(data)
	mustAccept(t, data, rules)
	rules.MaxBytes--
	wantRefusal(t, data, rules, kerr.MessageTooLarge)
}

// numbers encodes varints. A record's attributes byte is the varint 0.
func numbers(values ...int64) (data []byte) {
	for _, value := range values {
		data = binary.AppendVarint(data, value)
	}
	return data
}

// only makes a batch hold one record, with these bytes after its length.
func only(fields ...[]byte) func(*kmsg.RecordBatch) {
	return func(b *kmsg.RecordBatch) {
		body := slices.Concat(fields...)
		b.NumRecords, b.LastOffsetDelta, b.Records = 1, 0, append(numbers(int64(len(body))), body...)
	}
}

func TestAcceptRefusesBadRecordsUnderEveryCodec(t *testing.T) {
	mustAccept(t, edited(only(numbers(0, 0, 0, -1, -1, 0))), lenient())
	for name, edit := range map[string]func(*kmsg.RecordBatch){
		"fewer than declared":     func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 4, 3 },
		"far fewer than declared": func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = math.MaxInt32, math.MaxInt32-1 },
		"more than declared":      func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 2, 1 },
		"a byte after the last":   func(b *kmsg.RecordBatch) { b.Records = append(b.Records, 0) },
		"the last cut short":      func(b *kmsg.RecordBatch) { b.Records = b.Records[:len(b.Records)-1] },
		"negative length":         func(b *kmsg.RecordBatch) { b.Records[0] = 1 },
		"huge length":             func(b *kmsg.RecordBatch) { b.Records = append(numbers(math.MaxInt64), b.Records...) },
		"zero length":             only(),
		"offset delta":            only(numbers(0, 0, 1, -1, -1, 0)),
		"key length -2":           only(numbers(0, 0, 0, -2, -1, 0)),
		"key past the end":        only(numbers(0, 0, 0, 3, -1, 0)),
		"huge value":              only(numbers(0, 0, 0, -1, math.MaxInt64, 0)),
		"no header count":         only(numbers(0, 0, 0, -1, -1)),
		"negative header count":   only(numbers(0, 0, 0, -1, -1, -1)),
		"huge header count":       only(numbers(0, 0, 0, -1, -1, math.MaxInt64, 0, 0)),
		"null header key":         only(numbers(0, 0, 0, -1, -1, 1, -1, -1)),
		"padding":                 only(numbers(0, 0, 0, -1, -1, 0, 0)),
		"endless varint":          only(numbers(0), bytes.Repeat([]byte{0x80}, 12), numbers(0, -1, -1, 0)),
		// Java's consumer throws on a 32-bit varint of more than five bytes, and can never pass the batch.
		"six-byte varint": only(numbers(0, 0), []byte{0x80, 0x80, 0x80, 0x80, 0x80, 0}, numbers(-1, -1, 0)),
	} {
		for _, f := range framings {
			t.Run(name+"/"+f.name, func(t *testing.T) {
				b := stamped(now, now+1, now+2)
				edit(&b)
				wantRefusal(t, f.encode(b), lenient(), kerr.InvalidRecord)
			})
		}
	}
}

func TestCompactedTopicNeedsKeys(t *testing.T) {
	rules := lenient()
	rules.RequireKeys = true
	mustAccept(t, edited(only(numbers(0, 0, 0, 0, -1, 0))), rules)
	wantRefusal(t, edited(only(numbers(0, 0, 0, -1, -1, 0))), rules, kerr.InvalidRecord)
}

func hundredByteRecords(n int) []byte {
	return batchtest.Encode(batchtest.New(now, slices.Repeat([][]byte{make([]byte, 100)}, n)...))
}

func TestAcceptAllocatesNothingForAPlainBatch(t *testing.T) {
	data, rules := hundredByteRecords(1000), lenient()
	if allocations := testing.AllocsPerRun(20, func() { mustAccept(t, data, rules) }); allocations != 0 {
		t.Errorf("%v allocations for each batch", allocations)
	}
}

func BenchmarkAccept(b *testing.B) {
	for _, f := range framings {
		for _, records := range []int{1, 150, 9000} {
			b.Run(fmt.Sprintf("%s/%d", f.name, records), func(b *testing.B) {
				whole := batchtest.New(now, slices.Repeat([][]byte{make([]byte, 100)}, records)...)
				data, rules := f.encode(whole), lenient()
				b.SetBytes(int64(len(whole.Records)))
				b.ReportAllocs()
				for b.Loop() {
					if _, _, err := batch.Accept(data, rules); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
