package tally

import (
	"math"
	"testing"
	"time"
)

func TestAHistogramCountsEachDurationUpToItsBound(t *testing.T) {
	var h Histogram
	for _, took := range []time.Duration{0, time.Millisecond, time.Millisecond + 1, time.Hour} {
		h.Observe(took)
	}
	count, sum, upTo := h.Read()
	if count != 4 || math.Abs(sum-3600.002) > 1e-9 || upTo[0.0005] != 1 || upTo[0.001] != 2 || upTo[0.0025] != 3 || upTo[30] != 3 {
		t.Errorf("got %d, %v and %v", count, sum, upTo)
	}
}

func BenchmarkAnswered(b *testing.B) {
	requests, started := new(Requests), time.Now()
	for b.Loop() {
		came := time.Since(started)
		requests.Answered(0, time.Since(started)-came, 100, 50, false)
	}
}
