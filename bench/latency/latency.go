// Package latency records times in HdrHistograms, in microseconds.
//
// It is internal to Millrace and not offered as API.
package latency

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

const (
	// Longest is the longest time a histogram holds. Longer ones count as it.
	Longest = 48 * time.Hour

	significantDigits = 3
	maxListed         = 4096
)

// Histogram counts times to three significant digits, in at most 230 KiB. It
// is for one goroutine at a time.
type Histogram struct {
	// The first maxListed times are only listed, so that the hundreds of
	// clients of a short run do not each clear and merge a whole table.
	listed []int64
	table  *hdrhistogram.Histogram
	// The table has yet to count the latest time, which came repeats times in a
	// row, as it does for the records of a batch.
	latest, repeats int64
}

// New returns an empty histogram.
func New() *Histogram { return new(Histogram) }

// counts moves the listed times into the table, and returns it.
func (h *Histogram) counts() *hdrhistogram.Histogram {
	if h.table == nil {
		h.table = hdrhistogram.New(1, Longest.Microseconds(), significantDigits)
		for _, value := range h.listed {
			_ = h.table.RecordValue(value) // It fails only out of range.
		}
		h.listed = nil
	}
	if h.repeats > 0 {
		_ = h.table.RecordValues(h.latest, h.repeats)
		h.repeats = 0
	}
	return h.table
}

// Record counts one time, rounded up to a whole microsecond.
func (h *Histogram) Record(elapsed time.Duration) { h.RecordMany(elapsed, 1) }

// RecordMany counts the same time n times.
func (h *Histogram) RecordMany(elapsed time.Duration, n int64) {
	microseconds := int64((min(max(elapsed, 1), Longest) + time.Microsecond - 1) / time.Microsecond)
	if h.table == nil && n == 1 && len(h.listed) < maxListed {
		h.listed = append(h.listed, microseconds)
		return
	}
	if microseconds != h.latest || h.table == nil {
		h.counts()
		h.latest = microseconds
	}
	h.repeats += n
}

// Merge adds every count of other to h.
func (h *Histogram) Merge(other *Histogram) {
	table := h.counts()
	for _, value := range other.listed {
		_ = table.RecordValue(value) // It fails only out of range.
	}
	if other.table != nil {
		table.Merge(other.counts())
	}
}

// Count returns how many times were recorded.
func (h *Histogram) Count() int64 {
	if h.table == nil {
		return int64(len(h.listed))
	}
	return h.counts().TotalCount()
}

// Percentile returns the time, in microseconds, that the given percentage of
// records did not exceed.
func (h *Histogram) Percentile(percent float64) int64 { return h.counts().ValueAtPercentile(percent) }

// Bucket is the number of records whose time was From to To microseconds,
// both included.
type Bucket struct{ From, To, Count int64 }

// Buckets returns the buckets that are not empty, in order.
func (h *Histogram) Buckets() []Bucket {
	var buckets []Bucket
	for _, bar := range h.counts().Distribution() {
		if bar.Count > 0 {
			buckets = append(buckets, Bucket{bar.From, bar.To, bar.Count})
		}
	}
	return buckets
}

// Summary is the usual percentiles of a histogram, in microseconds.
type Summary struct {
	Count int64   `json:"count"`
	Mean  float64 `json:"mean"`
	P50   int64   `json:"p50"`
	P90   int64   `json:"p90"`
	P99   int64   `json:"p99"`
	P999  int64   `json:"p999"`
	P9999 int64   `json:"p9999"`
	Max   int64   `json:"max"`
}

// Summary returns nil if nothing was recorded, so that no zero is taken for a
// measurement.
func (h *Histogram) Summary() *Summary {
	if h.Count() == 0 {
		return nil
	}
	return &Summary{
		Count: h.Count(), Mean: h.counts().Mean(), Max: h.counts().Max(),
		P50: h.Percentile(50), P90: h.Percentile(90), P99: h.Percentile(99),
		P999: h.Percentile(99.9), P9999: h.Percentile(99.99),
	}
}

// WriteLog writes h in HdrHistogram's log format, as one interval.
func (h *Histogram) WriteLog(w io.Writer, start time.Time, length time.Duration) error {
	base := start.Truncate(time.Second).UnixMilli() // The header holds whole seconds.
	h.counts().SetStartTimeMs(start.UnixMilli())
	h.counts().SetEndTimeMs(start.Add(length).UnixMilli())
	log := hdrhistogram.NewHistogramLogWriter(w)
	log.SetBaseTime(base)
	return errors.Join(
		log.OutputLogFormatVersion(),
		log.OutputComment("[Values are in microseconds; Interval_Max is in seconds]"),
		log.OutputStartTime(base),
		log.OutputBaseTime(base),
		log.OutputLegend(),
		log.OutputIntervalHistogram(h.counts()),
	)
}

// ReadLog merges every interval of a log such as WriteLog writes.
func ReadLog(r io.Reader) (*Histogram, error) {
	h, log := New(), hdrhistogram.NewHistogramLogReader(r)
	for {
		interval, err := log.NextIntervalHistogram()
		switch {
		case err != nil:
			return nil, fmt.Errorf("read a histogram log: %w", err)
		case interval != nil:
			if err := h.add(interval); err != nil {
				return nil, err
			}
		case h.table == nil:
			return nil, errors.New("the histogram log holds no interval")
		default:
			return h, nil
		}
	}
}

func (h *Histogram) add(other *hdrhistogram.Histogram) error {
	if dropped := h.counts().Merge(other); dropped > 0 {
		return fmt.Errorf("a histogram holds %d times longer than %v", dropped, Longest)
	}
	return nil
}

// MarshalText returns HdrHistogram's compressed encoding, or nothing if h is empty.
func (h *Histogram) MarshalText() ([]byte, error) {
	if h.Count() == 0 {
		return nil, nil
	}
	return h.counts().Encode(hdrhistogram.V2CompressedEncodingCookieBase)
}

// UnmarshalText replaces h with what MarshalText encoded.
func (h *Histogram) UnmarshalText(text []byte) error {
	if *h = (Histogram{}); len(text) == 0 {
		return nil
	}
	decoded, err := hdrhistogram.Decode(text)
	if err != nil {
		return fmt.Errorf("decode a histogram: %w", err)
	}
	return h.add(decoded)
}
