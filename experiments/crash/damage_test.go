package crash

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch/batchtest"
	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/disk/simdisk"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

var (
	victim    = rawclient.Partition{Topic: topic}
	bystander = rawclient.Partition{Topic: topic, Index: 1}
	// longValue is large enough that segments get index entries. Four fill a segment.
	longValue = strings.Repeat("x", 20_000)
)

const victimDir = dataDir + "/" + topic + "-0"

func victimFile(base int, suffix string) string {
	return fmt.Sprintf("%s/%020d%s", victimDir, base, suffix)
}

// stoppedWithData returns a machine whose broker stopped cleanly, with ten
// records in the victim's segments 0, 4 and 8.
func stoppedWithData(t *testing.T) *machine {
	t.Parallel()
	m := newMachine(t, 0)
	m.start()
	m.createTopic(topic, 2, map[string]string{"segment.bytes": "90000"})
	// The timestamps differ, or a batch with a flipped offset could equal an intact one.
	now := time.Now().UnixMilli()
	for i := range int64(10) {
		m.append(victim, batchtest.Encode(batchtest.New(now+i, []byte(longValue))))
	}
	m.append(bystander, batchOf("a"))
	check(t, m.stop())
	return m
}

func truncate(d *simdisk.Disk, path string, size int64) error {
	file, err := d.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Truncate(size), file.Close())
}

func TestLogThatLostFlushedDataGoesOffline(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(*simdisk.Disk) error{
		"last segment cut":       func(d *simdisk.Disk) error { return truncate(d, victimFile(8, ".log"), int64(len(batchOf(longValue)))) },
		"last segment missing":   func(d *simdisk.Disk) error { return d.Remove(victimFile(8, ".log")) },
		"middle segment missing": func(d *simdisk.Disk) error { return d.Remove(victimFile(4, ".log")) },
		"folder missing":         func(d *simdisk.Disk) error { return d.RemoveAll(victimDir) },
	} {
		t.Run(name, func(t *testing.T) {
			m := stoppedWithData(t)
			check(t, damage(m.disk))
			// The first start must not tidy away the evidence.
			for range 2 {
				m.start()
				if values, err := m.values(victim); err == nil {
					t.Errorf("the partition serves %d records of 10", len(values))
				}
				if offset, err := m.produce(victim, 1, batchOf("b")); err == nil {
					t.Errorf("the partition gave out offset %d again", offset)
				}
				m.wantValues(bystander, "a")
				_ = m.stop()
			}
		})
	}
}

// A consumer's own CRC check catches a flipped record, but nothing in a client
// catches a flipped base offset.
func TestFlippedBitIsFoundAndThenNeverServed(t *testing.T) {
	t.Parallel()
	second := int64(len(batchOf(longValue)))
	for name, position := range map[string]int64{"base offset": second + 7, "length": second + 10, "record": second + 5000} {
		t.Run(name, func(t *testing.T) {
			m := stoppedWithData(t)
			check(t, m.disk.FlipBit(victimFile(4, ".log"), position, 1))
			segment, err := disk.ReadFile(m.disk, victimFile(4, ".log"))
			check(t, err)
			damagedBatch := segment[second : 2*second]
			m.start()
			fetch := func(offset int64) *kmsg.FetchResponseTopicPartition {
				return &call[*kmsg.FetchResponse](m, victim.Fetch(offset)).Topics[0].Partitions[0]
			}
			eventually(t, "the damaged batch is refused", func() bool { return fetch(5).ErrorCode != 0 })
			for offset := range int64(10) {
				if served := fetch(offset); bytes.Contains(served.RecordBatches, damagedBatch) {
					t.Errorf("a fetch at offset %d serves the damaged batch", offset)
				} else if offset < 5 && len(served.RecordBatches) == 0 {
					t.Errorf("a fetch at offset %d, before the damage, fails with code %d", offset, served.ErrorCode)
				}
			}
			m.wantValues(bystander, "a")
		})
	}
}

func TestDamagedIndexCostsNoRecord(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(d *simdisk.Disk, path string) error{
		"missing": (*simdisk.Disk).Remove,
		"cut":     func(d *simdisk.Disk, path string) error { return truncate(d, path, 5) },
		"flipped": func(d *simdisk.Disk, path string) error { return d.FlipBit(path, 3, 0) },
		"garbage": func(d *simdisk.Disk, path string) error { return disk.ReplaceFile(d, path, []byte(longValue[:500])) },
	} {
		t.Run(name, func(t *testing.T) {
			m := stoppedWithData(t)
			check(t, damage(m.disk, victimFile(4, ".idx")))
			m.start()
			m.wantValues(victim, slices.Repeat([]string{longValue}, 10)...)
			for offset := range int64(10) {
				if first := m.firstOffsetFetched(victim, offset); first != offset {
					t.Errorf("a fetch at offset %d starts at %d", offset, first)
				}
			}
		})
	}
}

// After a failed flush Linux still reads the data from its cache, and never
// writes it. A broker that restarts and trusts it builds on a hole.
func TestRestartAfterAFailedFlushBuildsOnNoHole(t *testing.T) {
	m := stoppedWithData(t)
	m.start()
	m.disk.SetHook(simdisk.Fail(simdisk.Nth(1, simdisk.On(victimFile(8, ".log"), simdisk.Flush)), syscall.EIO))
	if _, err := m.produce(victim, rawclient.AcksAll, batchOf("doomed")); err == nil {
		t.Fatal("a batch was acknowledged though its flush failed")
	}
	m.replace(m.disk.Kill())
	m.start()
	if _, err := m.produce(victim, rawclient.AcksAll, batchOf("promised")); err != nil {
		m.wantValues(bystander, "a")
		return // Staying offline is safe too.
	}
	served, err := m.values(victim)
	check(t, err)
	m.replace(m.disk.PowerLoss(nil))
	m.start()
	m.wantValues(victim, served...)
}
