//go:build interop

package interop

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const compactedTopic = "compacted"

// TestCompacted has every client read a log with gaps: within batches of every
// codec, between batches, and where a segment has kept only an empty batch.
func TestCompacted(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, map[string]string{"log.cleaner.backoff.ms": "100", "group.initial.rebalance.delay.ms": "0"})
	want := writeCompacted(t, c)

	var running sync.WaitGroup
	for _, client := range clients {
		// The others would show the same library again.
		if client.newProtocol || client.name == "console" {
			continue
		}
		running.Go(func() {
			t.Run(client.name, func(t *testing.T) {
				m := startMember(t.Context(), t, client.consumer(c.bootstrap(), compactedTopic, client.name))
				t.Cleanup(func() { <-m.exited })
				var got []delivery
				await(t, func() error {
					must(t, m.ending())
					fresh, err := m.take()
					must(t, err)
					if got = append(got, fresh...); len(got) < len(want) {
						return fmt.Errorf("it has read only %v", got)
					}
					return nil
				})
				if !slices.Equal(got, want) {
					t.Errorf("it read %v, want %v", got, want)
				}
			})
		})
	}
	running.Wait()

	t.Run("dump-log", func(t *testing.T) {
		files, err := filepath.Glob(filepath.Join(c.brokers[0].DataDir, compactedTopic+"-0", "*.*.log"))
		must(t, err)
		output, err := run(t.Context(), "", kafkaTool("DumpLogSegments", "--deep-iteration", "--files", strings.Join(files, ",")))
		must(t, err)
		patterns := []string{`count: 0 .* isvalid: true`}
		for _, compression := range codecs {
			patterns = append(patterns, fmt.Sprintf(`count: 1 .* compresscodec: %s .* isvalid: true`, compression))
		}
		must(t, printed(output).match(patterns...))
		if strings.Contains(output, "isvalid: false") {
			t.Errorf("a batch is not valid:\n%s", output)
		}
	})
}

// writeCompacted returns what is left of a topic once it has been compacted: the last record of each key.
func writeCompacted(t *testing.T, c *cluster) (kept []delivery) {
	const segmentBytes = 4096
	_, err := c.admin.CreateTopic(t.Context(), 1, 1, map[string]*string{
		"segment.bytes": new(fmt.Sprint(segmentBytes)), "min.cleanable.dirty.ratio": new("0"), "delete.retention.ms": new("0"),
	}, compactedTopic)
	must(t, err)
	write := func(compression kgo.CompressionCodec, size int, keys ...string) {
		producer := c.newClient(t, kgo.DefaultProduceTopic(compactedTopic), kgo.ProducerBatchCompression(compression), kgo.ManualFlushing())
		defer producer.Close()
		var failed kgo.FirstErrPromise
		var records []*kgo.Record
		for _, key := range keys {
			r := &kgo.Record{Key: []byte(key), Headers: []kgo.RecordHeader{{Key: "size", Value: fmt.Append(nil, size)}}}
			if size > 0 {
				r.Value = []byte(strings.Repeat("v", size))
			}
			producer.Produce(t.Context(), r, failed.Promise())
			records = append(records, r)
		}
		must(t, producer.Flush(t.Context()))
		must(t, failed.Err())
		for _, r := range records {
			kept = slices.DeleteFunc(kept, func(d delivery) bool { return d.key == string(r.Key) })
			if r.Value != nil {
				kept = append(kept, delivery{position{0, r.Offset}, storedFrom(r).record})
			}
		}
	}
	const large = segmentBytes * 3 / 4
	plain := kgo.NoCompression()
	write(plain, large, "replaced")
	write(plain, large, "deleted")
	for i, compression := range []kgo.CompressionCodec{plain, kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		write(compression, 200, "replaced", "only "+string(codecs[i]), "deleted")
	}
	write(plain, large, "replaced")
	write(plain, large, "replaced")
	// Once this tombstone goes, its segment ends with an empty batch.
	write(plain, 0, "deleted")
	write(plain, large, "active")

	_, err = c.admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}}, compactedTopic)
	must(t, err)
	await(t, func() error {
		if left := len(c.readAll(t, compactedTopic, kgo.ReadUncommitted())); left > len(kept) {
			return fmt.Errorf("%d records are left, for %d keys", left, len(kept))
		}
		return nil
	})
	return kept
}
