package conformance

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

// third is a value of which three batches fill a segment of 1024 bytes.
var third = strings.Repeat("x", 250)

func (b *broker) segmentPath(p partition, base int64) string {
	return filepath.Join(b.config.DataDir, fmt.Sprintf("%s-%d/%020d.log", p.Topic, p.Index, base))
}

// hasSegments tells whether the partition's .log files have just these base offsets.
func (b *broker) hasSegments(p partition, bases ...int64) bool {
	paths, err := filepath.Glob(filepath.Join(filepath.Dir(b.segmentPath(p, 0)), "*.log"))
	check(b.t, err)
	return slices.EqualFunc(paths, bases, func(path string, base int64) bool { return path == b.segmentPath(p, base) })
}

func TestSegmentsRollBySizeAndHoldOnlyBatches(t *testing.T) {
	t.Parallel()
	b := start(t, settings{"log.segment.bytes": "1024"})
	c := b.connect(t)
	p := c.newTopic(1, nil)
	for range 7 {
		c.append(p, batchOf(third))
	}
	equal(t, "segments start at 0, 3 and 6", b.hasSegments(p, 0, 3, 6), true)
	content, err := os.ReadFile(b.segmentPath(p, 3))
	check(t, err)
	equal(t, "the second segment", content, slices.Concat(storedAs(3, c.epoch(p), third), storedAs(4, c.epoch(p), third), storedAs(5, c.epoch(p), third)))
	c.wantValues(p, slices.Repeat([]string{third}, 7)...)
	// The first segment can never give this much, and the consumer must not be left waiting at its end.
	equal(t, "a long poll at a segment's end has data", len(c.fetch(longPoll(p, 2, 2*len(batchOf(third)))).RecordBatches) > 0, true)
}

func TestSegmentsRollByAge(t *testing.T) {
	millraceOnly(t)
	b, c := connectToNew(t)
	p := c.newTopic(1, settings{"segment.ms": "60000"})
	for _, age := range []int64{200_000, 150_000, 100_000, 90_000, 0} {
		c.append(p, batchAt(recent-age, "a"))
	}
	equal(t, "segments start at 0, 2 and 4", b.hasSegments(p, 0, 2, 4), true)
}

var eagerRetention = settings{"log.retention.check.interval.ms": "10", "log.segment.bytes": "1024"}

func TestRetentionBySizeKeepsAtLeastTheLimit(t *testing.T) {
	t.Parallel()
	b := start(t, eagerRetention)
	c := b.connect(t)
	p := c.newTopic(1, settings{"retention.bytes": "1500"})
	for range 13 {
		c.append(p, batchOf(third))
	}
	eventually(t, "two segments are deleted", func() bool { return b.hasSegments(p, 6, 9, 12) })
	wantTrimmed := func(c client) {
		equal(t, "earliest offset", c.offset(p, rawclient.Earliest), 6)
		equal(t, "offset by time", c.offset(p, 0), 6)
		equal(t, "log start in a fetch", c.fetch(p.Fetch(6)).LogStartOffset, 6)
		wantCode(t, "fetching what is gone", c.fetch(p.Fetch(5)).ErrorCode, kerr.OffsetOutOfRange)
		c.wantValues(p, slices.Repeat([]string{third}, 7)...)
	}
	wantTrimmed(c)
	wantTrimmed(b.restart().connect(t))
}

func TestRetentionByTimeTakesOnlyExpiredSegments(t *testing.T) {
	t.Parallel()
	b := start(t, eagerRetention)
	c := b.connect(t)
	p, old := c.newTopic(1, settings{"retention.ms": "3600000"}), recent-2*time.Hour.Milliseconds()
	c.append(p, batchAt(old, third, third, third))
	for _, timestamp := range []int64{recent, old, old, old} {
		c.append(p, batchAt(timestamp, third))
	}
	eventually(t, "the first segment is deleted", func() bool { return c.offset(p, rawclient.Earliest) > 0 })
	equal(t, "earliest offset", c.offset(p, rawclient.Earliest), 3)
	c.wantValues(p, third, third, third, third)
}

func TestQuietPartitionExpiresWhollyAndKeepsItsOffsets(t *testing.T) {
	t.Parallel()
	b := start(t, eagerRetention)
	c := b.connect(t)
	p, kept := c.newTopic(1, settings{"retention.ms": "1000"}), c.newTopic(1, settings{"retention.ms": "-1"})
	for _, p := range []partition{kept, p} {
		c.append(p, batchAt(recent-5000, "a", "b"))
	}
	eventually(t, "the only segment is replaced", func() bool { return b.hasSegments(p, 2) })
	c = b.restart().connect(t)
	equal(t, "earliest and latest", []int64{c.offset(p, rawclient.Earliest), c.offset(p, rawclient.Latest)}, []int64{2, 2})
	equal(t, "next offset", c.append(p, batchOf("c")), 2)
	c.wantValues(kept, "a", "b")
}
