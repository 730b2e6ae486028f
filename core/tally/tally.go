// Package tally counts what happens at the rate of requests: with a few atomic
// additions, no lock and no allocation. Each zero value is ready for use, from
// any goroutine. Package metrics reads the counts when it is asked.
//
// It is internal to Millrace and not offered as API.
package tally

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

const microsecond, millisecond, second = time.Microsecond, time.Millisecond, time.Second

// bounds are the upper ends of a Histogram's buckets. One more takes the rest.
var bounds = [...]time.Duration{
	50 * microsecond, 100 * microsecond, 250 * microsecond, 500 * microsecond,
	millisecond, 2500 * microsecond, 5 * millisecond, 10 * millisecond, 25 * millisecond, 50 * millisecond,
	100 * millisecond, 250 * millisecond, 500 * millisecond, second, 2500 * millisecond, 10 * second, 30 * second,
}

// Histogram counts durations.
type Histogram struct {
	counts [len(bounds) + 1]atomic.Uint64
	// micros is the sum. In nanoseconds, thousands of long polls would overflow it in weeks.
	micros atomic.Int64
}

// Observe counts one duration.
func (h *Histogram) Observe(took time.Duration) {
	bucket := 0
	for bucket < len(bounds) && took > bounds[bucket] {
		bucket++
	}
	h.counts[bucket].Add(1)
	h.micros.Add((took + microsecond/2).Microseconds())
}

// Read returns the count, the sum, and the count up to each bound, all times in seconds.
func (h *Histogram) Read() (count uint64, sum float64, upTo map[float64]uint64) {
	upTo = make(map[float64]uint64, len(bounds))
	for i, bound := range bounds {
		count += h.counts[i].Load()
		upTo[bound.Seconds()] = count
	}
	return count + h.counts[len(bounds)].Load(), float64(h.micros.Load()) / 1e6, upTo
}

// Request is the totals of one type of request.
type Request struct {
	Time                    Histogram
	Received, Sent, Aborted atomic.Int64
}

// Requests has the totals by API key, with room for keys that Kafka has yet to give out.
type Requests [128]Request

// Answered counts a request, and the bytes of it and of its response.
func (r *Requests) Answered(key int16, took time.Duration, received, sent int, aborted bool) {
	if key < 0 || int(key) >= len(r) {
		return
	}
	totals := &r[key]
	totals.Time.Observe(took)
	totals.Received.Add(int64(received))
	totals.Sent.Add(int64(sent))
	if aborted {
		totals.Aborted.Add(1)
	}
}

// Refusal is an API key and an error code.
type Refusal struct{ Key, Code int16 }

// Refusals counts what clients were refused. That is rare, and may take a lock.
type Refusals struct {
	mu     sync.Mutex
	byCode map[Refusal]int64
}

// Add counts the error code of one partition in a response, unless it is 0.
func (r *Refusals) Add(key, code int16) {
	if code == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byCode == nil {
		r.byCode = map[Refusal]int64{}
	}
	r.byCode[Refusal{key, code}]++
}

// ByCode returns what Add has counted.
func (r *Refusals) ByCode() map[Refusal]int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.byCode)
}
