package latency

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

func TestPercentilesComeFromMergedCounts(t *testing.T) {
	fast, slow := New(), New()
	for range 985 {
		fast.Record(99*time.Microsecond + 1) // rounds up
	}
	for range 15 {
		slow.Record(2 * time.Millisecond)
	}
	fast.Merge(slow)
	if got := fast.Summary(); got.Count != 1000 || got.P50 != 100 || got.P90 != 100 || got.P99 != 2000 || got.Max != 2000 {
		t.Errorf("got %+v", got)
	}
}

func TestEveryReaderCountsTheLatestTimes(t *testing.T) {
	for name, count := range map[string]func(*Histogram) int64{
		"Count":   (*Histogram).Count,
		"Summary": func(h *Histogram) int64 { return h.Summary().Count },
		"Buckets": func(h *Histogram) int64 { return h.Buckets()[0].Count + h.Buckets()[1].Count },
		"Merge": func(h *Histogram) int64 {
			into := New()
			into.Merge(h)
			return into.Count()
		},
	} {
		histogram := New()
		for _, elapsed := range []time.Duration{time.Millisecond, time.Second, time.Millisecond, time.Millisecond} {
			histogram.RecordMany(elapsed, 2)
		}
		if got := count(histogram); got != 8 {
			t.Errorf("%s counts %d of 8", name, got)
		}
	}
}

func TestNoTimeIsDropped(t *testing.T) {
	histogram := New()
	if histogram.Summary() != nil {
		t.Error("an empty histogram has a summary")
	}
	for _, elapsed := range []time.Duration{-time.Second, 0, Longest, 10 * Longest} {
		histogram.Record(elapsed)
	}
	if got := histogram.Summary(); got.Count != 4 || got.P50 != 1 || got.Max < Longest.Microseconds() {
		t.Errorf("got %+v", got)
	}
}

func TestTheLogReadsBack(t *testing.T) {
	histogram, start := New(), time.UnixMilli(1_800_000_000_250)
	for i := range 5000 {
		histogram.Record(time.Duration(i*i) * time.Microsecond)
	}
	var log bytes.Buffer
	if err := histogram.WriteLog(&log, start, 10*time.Second); err != nil {
		t.Fatal(err)
	}
	read, err := hdrhistogram.NewHistogramLogReader(&log).NextIntervalHistogram()
	if err != nil {
		t.Fatal(err)
	}
	if !read.Equals(histogram.counts()) || read.StartTimeMs() != start.UnixMilli() || read.EndTimeMs() != start.UnixMilli()+10_000 {
		t.Errorf("read %d values from %d to %d ms", read.TotalCount(), read.StartTimeMs(), read.EndTimeMs())
	}
}

func TestAHistogramSurvivesEveryFormAtAnySize(t *testing.T) {
	for _, count := range []int64{1, maxListed, 3 * maxListed} {
		h, merged, decoded := New(), New(), New()
		for i := range count {
			h.Record(time.Duration(i*i) * time.Microsecond)
		}
		merged.Merge(h)
		text, err := h.MarshalText()
		var log bytes.Buffer
		if err = errors.Join(err, decoded.UnmarshalText(text), h.WriteLog(&log, time.Now(), time.Second)); err != nil {
			t.Fatal(err)
		}
		read, err := ReadLog(&log)
		if err != nil {
			t.Fatal(err)
		}
		for _, other := range []*Histogram{merged, decoded, read} {
			if other.Count() != count || *other.Summary() != *h.Summary() {
				t.Errorf("%+v became %+v", h.Summary(), other.Summary())
			}
		}
	}
	for _, damaged := range []string{"", "0.000,1.000,0.001,HISTnothing\n"} {
		if _, err := ReadLog(bytes.NewBufferString(damaged)); err == nil {
			t.Errorf("read %q", damaged)
		}
	}
}
