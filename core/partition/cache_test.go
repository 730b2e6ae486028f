package partition

import (
	"testing"
	"time"

	"github.com/millrace/millrace/core/segmentlog"
)

func TestTheSlowestReaderIsKnownFromTheReads(t *testing.T) {
	type read struct {
		from, to segmentlog.Count
		after    time.Duration
	}
	var many []read
	for i := range segmentlog.Count(maxReaders + 1) {
		many = append(many, read{from: 10 * i, to: 10*i + 1})
	}
	const unknown = -1
	for name, c := range map[string]struct {
		reads []read
		want  segmentlog.Count
	}{
		"nobody reads":               {nil, unknown},
		"one goes on":                {[]read{{0, 5, 0}, {5, 9, 0}, {9, 12, 0}}, 9},
		"a waiting fetch rereads":    {[]read{{0, 5, 0}, {5, 6, 0}, {5, 7, 0}, {5, 8, 0}, {8, 9, 0}}, 8},
		"one lags":                   {[]read{{100, 105, 0}, {3, 4, 0}, {105, 110, 0}, {4, 6, 0}}, 4},
		"one of two falls behind":    {[]read{{0, 5, 0}, {0, 5, 0}, {5, 9, 0}, {9, 20, 0}, {5, 7, 0}, {20, 30, 0}}, 5},
		"one stopped a moment ago":   {[]read{{3, 4, 0}, {100, 105, readerPatience / 2}}, 3},
		"one stopped long ago":       {[]read{{3, 4, 0}, {100, 105, readerPatience}}, 100},
		"there are too many":         {many, unknown},
		"there were too many before": {append(many[:len(many):len(many)], read{200, 201, readerPatience}), 200},
	} {
		var r readers
		now := time.Unix(1_000_000, 0)
		for _, one := range c.reads {
			now = now.Add(one.after)
			r.note(one.from, one.to, now)
		}
		if got, known := r.slowest(now); known != (c.want != unknown) || known && got != c.want {
			t.Errorf("%s: got %d (known: %v), want %d", name, got, known, c.want)
		}
	}
}

func TestTheOldestConsumedStretchesMakeRoom(t *testing.T) {
	c := consumedCache{limit: 100}
	for i, step := range []struct {
		bytes   int64
		evicted int
	}{{60, 0}, {40, 0}, {1, 1}, {500, 3}, {100, 0}} {
		old := c.replace(keptStretch{stretch{from: segmentlog.Count(i)}, step.bytes})
		if len(old) != step.evicted || len(old) > 0 && int(old[len(old)-1].from) != i-len(c.kept) {
			t.Errorf("stretch %d evicted %v, want the oldest %d", i, old, step.evicted)
		}
	}
}
