package batch_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/batch/batchtest"
)

func varied() kmsg.RecordBatch {
	b := batchtest.New(now, nil, []byte{}, bytes.Repeat([]byte("long "), 30_000))
	b.NumRecords, b.LastOffsetDelta = 4, 3
	b.Records = batchtest.AppendRecord(b.Records, kmsg.Record{
		OffsetDelta: 3, TimestampDelta64: -1 << 35, Key: []byte("key"),
		Headers: []kmsg.Header{{Key: "a", Value: []byte("b")}, {Key: ""}},
	})
	return b
}

func TestAcceptLeavesEveryCodecAsItCame(t *testing.T) {
	var producers sync.WaitGroup
	for _, f := range framings {
		producers.Go(func() {
			sent, wantExpanded := f.encode(varied()), len(varied().Records)
			if f.codec == batch.None {
				wantExpanded = 0
			}
			for range 3 {
				b, expanded, err := batch.Accept(slices.Clone(sent), lenient())
				if err != nil || !bytes.Equal(b, sent) || expanded != wantExpanded || b.Codec() != f.codec {
					t.Errorf("%s: %v, with %d bytes expanded of %d", f.name, err, expanded, wantExpanded)
				}
			}
			if batch.IsCompressed(sent) != (f.codec != batch.None) || batch.IsCompressed(sent[:30]) {
				t.Errorf("%s: IsCompressed is wrong", f.name)
			}
		})
	}
	producers.Wait()
}

func TestExpansionLimitIsInclusive(t *testing.T) {
	for _, f := range compressed {
		t.Run(f.name, func(t *testing.T) {
			data, rules := f.encode(varied()), lenient()
			rules.MaxExpanded = len(varied().Records)
			mustAccept(t, data, rules)
			for _, rules.MaxExpanded = range []int{rules.MaxExpanded - 1, 1, 0} {
				wantRefusal(t, data, rules, kerr.MessageTooLarge)
			}
		})
	}
}

func withPayload(codec batch.Codec, payload []byte) []byte {
	return framing{codec: codec, compress: func([]byte) []byte { return payload }}.encode(stamped(now))
}

// A bomb repeats one compressed megabyte, so the test never holds what it expands to.
func TestBombsAreRefusedAndChargedInFull(t *testing.T) {
	for _, f := range compressed {
		t.Run(f.name, func(t *testing.T) {
			unit := f.compress(make([]byte, 1<<20))
			var bomb []byte
			switch f.name {
			case "snappy":
				bomb = append(binary.AppendUvarint(nil, 1<<31-1), unit[3:]...)
			case "xerial":
				bomb = slices.Concat(unit, bytes.Repeat(unit[16:], 15))
			case "lz4":
				bomb = f.compress(make([]byte, 8<<20))
			default:
				bomb = bytes.Repeat(unit, 500)
			}
			data, rules := withPayload(f.codec, bomb), lenient()
			rules.MaxExpanded = 2 << 20
			wantRefusal(t, data, rules, kerr.MessageTooLarge)
			if _, charged, _ := batch.Accept(data, rules); charged != rules.MaxExpanded {
				t.Errorf("the bomb was charged %d bytes", charged)
			}
			mustAccept(t, f.encode(varied()), lenient())
		})
	}
}

func TestBrokenStreamsAreCorrupt(t *testing.T) {
	for _, f := range compressed {
		whole := f.compress(stamped(now).Records)
		for name, payload := range map[string][]byte{
			"garbage":   []byte("this is not compressed at all"),
			"halved":    whole[:len(whole)*3/4],
			"last byte": whole[:len(whole)-1],
		} {
			t.Run(f.name+"/"+name, func(t *testing.T) {
				wantRefusal(t, withPayload(f.codec, payload), lenient(), kerr.CorruptMessage)
				mustAccept(t, withPayload(f.codec, whole), lenient())
			})
		}
	}
}

// A consumer in another language would fail on any of these, at every attempt.
func TestEveryTruncatedStreamIsRefused(t *testing.T) {
	for _, f := range compressed {
		whole := f.compress(stamped(now).Records)
		for length := range whole {
			if _, _, err := batch.Accept(withPayload(f.codec, whole[:length]), lenient()); err == nil {
				t.Errorf("%s: %d bytes of %d were accepted", f.name, length, len(whole))
			}
		}
	}
}

func TestS2BlocksAreNotSnappy(t *testing.T) {
	//nolint:staticcheck // Deprecated or not, a client can send it.
	f := framing{codec: batch.Snappy, compress: func(data []byte) []byte { return s2.Encode(nil, data) }}
	wantRefusal(t, f.encode(varied()), lenient(), kerr.CorruptMessage)
}

// A decoder that regrows its output for each frame takes time that is quadratic
// in their number, and a batch has room for tens of thousands.
func TestManyZstdFramesDoNotRegrowTheOutputEachTime(t *testing.T) {
	const frames = 400
	data := withPayload(batch.Zstd, bytes.Repeat(zstdEncoder().EncodeAll(make([]byte, 12<<10), nil), frames))
	rules := lenient()
	rules.MaxExpanded = 4 << 20
	if allocations := testing.AllocsPerRun(1, func() { wantRefusal(t, data, rules, kerr.MessageTooLarge) }); allocations > frames/4 {
		t.Errorf("%v allocations for %d frames", allocations, frames)
	}
}
