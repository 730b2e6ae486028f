package crash

import (
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch/batchtest"
	"github.com/millrace/millrace/core/disk/simdisk"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

// ofTheCleaner selects the writing of compacted segments, the checkpoints that
// swap them in, and the removal of the old ones.
func ofTheCleaner(op simdisk.Op) bool {
	compacted := strings.Count(filepath.Base(op.Path), ".") == 2
	return simdisk.Mutations(op) && compacted || op.Kind == simdisk.Remove || inPebble(op)
}

// table reads a compacted partition into a map, and counts its records.
func (m *machine) table(p rawclient.Partition) (table map[string]string, records int, end int64) {
	m.t.Helper()
	end, err := m.conn.Offset(p, rawclient.Latest)
	check(m.t, err)
	table = map[string]string{}
	for from := int64(0); from < end; {
		response := &call[*kmsg.FetchResponse](m, p.Fetch(from)).Topics[0].Partitions[0]
		fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: from}, response, kgo.DefaultDecompressor(), nil)
		if fetched.Err != nil || next <= from {
			m.t.Fatalf("a fetch at offset %d leads to %d: %v, %v", from, next, fetched.Err, kerr.ErrorForCode(response.ErrorCode))
		}
		for _, r := range fetched.Records {
			update(table, r.Key, r.Value)
		}
		from, records = next, records+len(fetched.Records)
	}
	return table, records, end
}

func update(table map[string]string, key, value []byte) {
	if table[string(key)] = string(value); value == nil {
		delete(table, string(key))
	}
}

func TestCrashDuringCompaction(t *testing.T) {
	eachSeed(t, 2, func(t *testing.T, seed uint64) {
		m, p := newMachine(t, seed), rawclient.Partition{Topic: topic}
		m.settings = map[string]string{"log.cleaner.backoff.ms": "10", "log.retention.check.interval.ms": "10"}
		if seed%2 == 1 {
			m.settings["log.journal.min.flushes"] = "1"
		}
		m.start()
		m.createTopic(topic, 1, map[string]string{
			"cleanup.policy": "compact", "segment.bytes": "1024", "delete.retention.ms": "0", "min.cleanable.dirty.ratio": "0", "max.compaction.lag.ms": "20",
		})
		want, written := map[string]string{}, int64(0)
		for range 4 {
			hook, successor := m.arm(either[m.rng.IntN(2)], simdisk.Nth(1+m.rng.IntN(80), ofTheCleaner))
			m.disk.SetHook(hook)
			var last kmsg.Record
			for {
				last = kmsg.Record{Key: fmt.Append(nil, m.rng.IntN(40))}
				if m.rng.IntN(4) > 0 {
					last.Value = fmt.Append(nil, written)
				}
				b := batchtest.New(0, nil)
				b.Records = batchtest.AppendRecord(nil, last)
				// An answer that comes after the crash binds nobody.
				if m.append(p, batchtest.Encode(b)); m.disk.Detached() {
					break
				}
				update(want, last.Key, last.Value)
				written++
			}
			m.replace(successor())
			// A reader that the cleaner overtakes may miss a tombstone, which has no retention here.
			m.settings["log.cleaner.enable"] = "false"
			m.start()
			got, _, end := m.table(p)
			check(t, m.stop())
			delete(m.settings, "log.cleaner.enable")
			m.start()
			if end == written+1 {
				update(want, last.Key, last.Value)
				written++
			}
			if end != written || !maps.Equal(got, want) {
				t.Fatalf("%d records give %v, and %d should give %v", end, got, written, want)
			}
		}
		eventually(t, "only the live records are left", func() bool {
			got, records, _ := m.table(p)
			return records == len(want) && maps.Equal(got, want)
		})
	})
}
