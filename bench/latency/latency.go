// Package latency records times in HdrHistograms, in microseconds.
//
// It is internal to Millrace and not offered as API.
package latency

import (
	"errors"
	"io"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

const (
	// Longest is the longest time a histogram holds. Longer ones count as it.
	Longest = 48 * time.Hour

	significantDigits = 3
)

// Histogram counts times to three significant digits, in 230 KiB. It is for
// one goroutine at a time.
type Histogram struct{ counts *hdrhistogram.Histogram }

// New returns an empty histogram.
func New() *Histogram {
	return &Histogram{hdrhistogram.New(1, Longest.Microseconds(), significantDigits)}
}

// Record counts one time, rounded up to a whole microsecond.
func (h *Histogram) Record(elapsed time.Duration) {
	microseconds := (min(max(elapsed, 1), Longest) + time.Microsecond - 1) / time.Microsecond
	_ = h.counts.RecordValue(int64(microseconds)) // It fails only out of range.
}

// Merge adds every count of other to h.
func (h *Histogram) Merge(other *Histogram) { h.counts.Merge(other.counts) }

// Count returns how many times were recorded.
func (h *Histogram) Count() int64 { return h.counts.TotalCount() }

// Percentile returns the time, in microseconds, that the given percentage of
// records did not exceed.
func (h *Histogram) Percentile(percent float64) int64 { return h.counts.ValueAtPercentile(percent) }

// Bucket is the number of records whose time was From to To microseconds,
// both included.
type Bucket struct{ From, To, Count int64 }

// Buckets returns the buckets that are not empty, in order.
func (h *Histogram) Buckets() []Bucket {
	var buckets []Bucket
	for _, bar := range h.counts.Distribution() {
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
		Count: h.Count(), Mean: h.counts.Mean(), Max: h.counts.Max(),
		P50: h.Percentile(50), P90: h.Percentile(90), P99: h.Percentile(99),
		P999: h.Percentile(99.9), P9999: h.Percentile(99.99),
	}
}

// WriteLog writes h in HdrHistogram's log format, as one interval.
func (h *Histogram) WriteLog(w io.Writer, start time.Time, length time.Duration) error {
	base := start.Truncate(time.Second).UnixMilli() // The header holds whole seconds.
	h.counts.SetStartTimeMs(start.UnixMilli())
	h.counts.SetEndTimeMs(start.Add(length).UnixMilli())
	log := hdrhistogram.NewHistogramLogWriter(w)
	log.SetBaseTime(base)
	return errors.Join(
		log.OutputLogFormatVersion(),
		log.OutputComment("[Values are in microseconds; Interval_Max is in seconds]"),
		log.OutputStartTime(base),
		log.OutputBaseTime(base),
		log.OutputLegend(),
		log.OutputIntervalHistogram(h.counts),
	)
}
