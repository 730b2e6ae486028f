package batch_test

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
)

func TestTimestampsMustBeNearTheBrokers(t *testing.T) {
	rules := lenient()
	rules.MaxBehind, rules.MaxAhead = 1000, 10
	mustAccept(t, plain.encode(stamped(now, now-1000, now+10, -1)), rules)
	for _, timestamp := range []int64{now - 1001, now + 11, 0, -2, math.MaxInt64, math.MinInt64} {
		wantRefusal(t, plain.encode(stamped(timestamp)), rules, kerr.InvalidTimestamp)
		wantRefusal(t, compressed[0].encode(stamped(now, timestamp)), rules, kerr.InvalidTimestamp)
	}
}

func TestAcceptCorrectsTheHeadersTimestamps(t *testing.T) {
	for _, f := range framings {
		honest := stamped(now, now+9, now-3)
		for _, claimed := range []int64{-1, now, math.MaxInt64} {
			lying := honest
			lying.MaxTimestamp, lying.Attributes = claimed, 0x08
			if b := mustAccept(t, f.encode(lying), lenient()); !bytes.Equal(b, f.encode(honest)) || b.AppendTime() != batch.NoTimestamp {
				t.Errorf("%s: a claimed maximum of %d became %d, with append time %d", f.name, claimed, b.MaxTimestamp(), b.AppendTime())
			}
		}
	}
}

func TestLogAppendTimeReplacesTheProducers(t *testing.T) {
	rules := lenient()
	rules.LogAppendTime, rules.MaxBehind, rules.MaxAhead = true, 0, 0
	for _, f := range framings {
		sent := f.encode(stamped(5, now+1e9))
		b := mustAccept(t, slices.Clone(sent), rules)
		if b.AppendTime() != now || b.MaxTimestamp() != now || b.CheckSum() != nil || !bytes.Equal(b[batch.HeaderSize:], sent[batch.HeaderSize:]) {
			t.Errorf("%s: append time %d, maximum %d, checksum %v, or the records changed", f.name, b.AppendTime(), b.MaxTimestamp(), b.CheckSum())
		}
		b.Stamp(40, 1)
		wantFirst(t, b, 6, 40, now)
		wantFirst(t, b, now+1, batch.NoOffset, batch.NoTimestamp)
	}
}

func wantFirst(t *testing.T, b batch.Batch, target batch.Timestamp, wantOffset batch.Offset, wantTime batch.Timestamp) {
	t.Helper()
	if offset, timestamp, err := b.FirstFrom(0, target); err != nil || offset != wantOffset || timestamp != wantTime {
		t.Errorf("FirstFrom(0, %d) = %d, %d, %v, want %d, %d", target, offset, timestamp, err, wantOffset, wantTime)
	}
}

func TestFirstFromGoesByOffsetNotByTime(t *testing.T) {
	for _, f := range framings {
		t.Run(f.name, func(t *testing.T) {
			b := mustAccept(t, f.encode(stamped(20, 10, 40, 30, 50, 50)), lenient())
			b.Stamp(100, 1)
			wantFirst(t, b, 0, 100, 20)
			wantFirst(t, b, 10, 100, 20)
			wantFirst(t, b, 21, 102, 40)
			wantFirst(t, b, 30, 102, 40)
			wantFirst(t, b, 50, 104, 50)
			wantFirst(t, b, 51, batch.NoOffset, batch.NoTimestamp)
		})
	}
}
