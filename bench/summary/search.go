package summary

import (
	"github.com/millrace/millrace/bench/latency"
	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/units"
)

// Search is a search for the highest rate that holds a p99, with the figures of its steps.
type Search struct {
	manifest.Search
	Steps []Step `json:"steps"`
}

// Step is one run of a search. Its figures are null if the run did not complete.
type Step struct {
	manifest.Step
	Achieved *float64 `json:"records_per_second"`
	// Saturated says that Latency is queueing.
	Saturated bool             `json:"saturated"`
	Latency   *latency.Summary `json:"latency_us"` // the one that the target is for
	Result    *result.Result   `json:"-"`
}

// MissedBelow reports whether a rate under the best did not hold, which makes the best doubtful.
func (s Search) MissedBelow() bool {
	for _, step := range s.Steps {
		if s.Best != nil && step.Rate > 0 && step.Rate < *s.Best && !step.Held {
			return true
		}
	}
	return false
}

// LatencyName says which latency the target is for.
func (s Search) LatencyName() string {
	if s.OfProduce {
		return "produce"
	}
	return "end-to-end"
}

// Goal says what a target must keep at a rate: "pace", or "end-to-end p99 within 10 ms".
func (s Search) Goal() string {
	if s.P99Microseconds == 0 {
		return "pace"
	}
	return s.LatencyName() + " p99 within " + units.Microseconds(float64(s.P99Microseconds))
}

func (s *Summary) loadSearches(dir string) error {
	for _, planned := range s.Manifest.Searches {
		search := Search{Search: planned, Steps: []Step{}}
		for _, entry := range planned.Steps {
			r, err := readRun(dir, entry.Folder, true)
			if err != nil {
				return err
			}
			step := Step{Step: entry, Result: r}
			if r != nil {
				r.Histograms = result.Histograms{}
			}
			if r != nil && r.Status == result.Completed {
				step.Achieved, step.Saturated, step.Latency = &r.Produce.RecordsPerSecond, r.Latency.Regime == result.Saturated, r.Latency.EndToEnd
				if planned.OfProduce {
					step.Latency = r.Latency.Produce
				}
			}
			search.Steps = append(search.Steps, step)
		}
		s.Searches = append(s.Searches, search)
	}
	return nil
}

// Heap is a search for the smallest good heap, with the figures of its steps.
type Heap struct {
	manifest.HeapSearch
	Steps []HeapStep `json:"steps"`
	// PeakRSSBytes is the largest broker's peak resident memory at the smallest good heap.
	PeakRSSBytes *int64 `json:"peak_rss_bytes"`
}

// Shrank tells whether a heap below the target's own, the first step's, was
// good. If none was, its memory shows only what it was given.
func (h Heap) Shrank() bool {
	return h.SmallestBytes != nil && len(h.Steps) > 0 && *h.SmallestBytes < h.Steps[0].HeapBytes
}

// HeapStep is one run with one heap. Its figures are null if the run did not complete.
type HeapStep struct {
	manifest.HeapStep
	Achieved     *float64 `json:"records_per_second"`
	PeakRSSBytes *int64   `json:"peak_rss_bytes"`
}

func (s *Summary) loadHeaps(dir string) error {
	for _, planned := range s.Manifest.Heaps {
		heap := Heap{HeapSearch: planned, Steps: []HeapStep{}}
		for _, entry := range planned.Steps {
			r, err := readRun(dir, entry.Folder, true)
			if err != nil {
				return err
			}
			step := HeapStep{HeapStep: entry}
			if r != nil && r.Status == result.Completed {
				step.Achieved, step.PeakRSSBytes = new(r.Produce.RecordsPerSecond), r.Broker.PeakRSSBytes
			}
			if entry.Good && planned.SmallestBytes != nil && entry.HeapBytes == *planned.SmallestBytes {
				heap.PeakRSSBytes = step.PeakRSSBytes
			}
			heap.Steps = append(heap.Steps, step)
		}
		s.Heaps = append(s.Heaps, heap)
	}
	return nil
}
