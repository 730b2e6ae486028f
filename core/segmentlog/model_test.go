package segmentlog

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/batch/batchtest"
	"github.com/millrace/millrace/core/disk/simdisk"
)

const (
	testDir   = "/data/t-0"
	testEpoch = 3
)

var smallSegments = Rolling{Bytes: 60 << 10, Millis: 1 << 60}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newDisk(t testing.TB) *simdisk.Disk {
	d := simdisk.New()
	must(t, errors.Join(d.MkdirAll("/data"), d.SyncDir("/")))
	return d
}

func recovery(manifest Manifest) Recovery {
	return Recovery{Manifest: manifest, EpochOf: func(Count) batch.Epoch { return testEpoch }, Visit: func(batch.Batch) {}, Cut: func(int64) {}}
}

func stamped(base batch.Offset, timestamp int64, values ...[]byte) batch.Batch {
	b := batch.Batch(batchtest.Encode(batchtest.New(timestamp, values...)))
	b.Stamp(base, testEpoch)
	return b
}

func contents(t testing.TB, run Run) []byte {
	t.Helper()
	defer run.Release()
	data := make([]byte, run.Length)
	if run.Length > 0 {
		_, err := run.File.ReadAt(data, run.Position)
		must(t, err)
	}
	return data
}

// model is a log as a plain list, beside the real one.
type model struct {
	t        *testing.T
	rng      *rand.Rand
	disk     *simdisk.Disk
	log      *Log
	start    Mark
	batches  []batch.Batch
	flushed  Count
	manifest Manifest
}

func (m *model) end() Mark {
	if n := len(m.batches); n > 0 {
		return Mark{m.start.Batches + Count(n), m.batches[n-1].NextOffset()}
	}
	return m.start
}

func (m *model) open() {
	var err error
	m.log, err = Open(m.disk, testDir, recovery(m.manifest))
	must(m.t, err)
}

func (m *model) append() {
	known := len(m.batches)
	for range 1 + m.rng.IntN(30) {
		values := make([][]byte, 1+m.rng.IntN(4))
		for i := range values {
			values[i] = bytes.Repeat([]byte{byte(m.rng.Uint32())}, m.rng.IntN(1<<m.rng.IntN(13)))
		}
		m.batches = append(m.batches, stamped(m.end().Offset, int64(m.end().Offset)+m.rng.Int64N(200), values...))
	}
	must(m.t, m.log.Append(m.batches[known:], smallSegments))
}

func (m *model) keep(count Count) { m.batches = m.batches[:count-m.start.Batches] }

func (m *model) step() {
	switch m.rng.IntN(12) {
	case 0:
		must(m.t, m.log.Flush())
		m.flushed = m.end().Batches
	case 1:
		manifest := m.log.Manifest()
		must(m.t, m.log.Flush())
		m.flushed, m.manifest = m.end().Batches, manifest.Retain(Retention{Bytes: 200 << 10, Millis: -1}, m.log.Size())
		must(m.t, m.log.DropBefore(m.manifest.Start()))
		m.batches, m.start = m.batches[m.manifest.Start().Batches-m.start.Batches:], m.manifest.Start()
	case 2:
		least := m.manifest.End().Batches
		m.flushed = least + Count(m.rng.Int64N(int64(m.end().Batches-least)+1))
		must(m.t, m.log.Truncate(m.flushed))
		m.keep(m.flushed)
	case 3:
		m.disk = m.disk.PowerLoss(m.rng)
		m.log.Close()
		m.open()
		if got := m.log.End().Batches; got < m.flushed || got > m.end().Batches {
			m.t.Fatalf("recovered %d batches, of %d written and %d flushed", got, m.end().Batches, m.flushed)
		}
		m.flushed = m.log.End().Batches
		m.keep(m.flushed)
	case 4:
		if m.rng.IntN(4) > 0 {
			return
		}
		start := Mark{m.end().Batches + 5, m.manifest.End().Offset + batch.Offset(m.rng.IntN(300))}
		must(m.t, m.log.Restart(EmptyManifest(start), nil, func() error { return nil }))
		m.start, m.batches, m.flushed, m.manifest = start, nil, start.Batches, EmptyManifest(start)
	default:
		m.append()
	}
}

func (m *model) check() {
	if m.log.Start() != m.start || m.log.End() != m.end() {
		m.t.Fatalf("the log spans %v to %v, and should span %v to %v", m.log.Start(), m.log.End(), m.start, m.end())
	}
	if len(m.batches) == 0 {
		return
	}
	first := m.rng.IntN(len(m.batches))
	wanted, from := m.batches[first], m.start.Batches+Count(first)
	limit := Limit{Before: from + 1 + Count(m.rng.IntN(40)), Bytes: m.rng.Int64N(30 << 10), AtLeastOne: true}
	run, err := m.log.ReadFromOffset(wanted.BaseOffset()+batch.Offset(m.rng.Int32N(wanted.RecordCount())), limit)
	must(m.t, err)
	read := m.batches[first:][:run.To.Batches-from]
	if run.From.Batches != from || len(read) == 0 || run.To.Batches > limit.Before || !bytes.Equal(contents(m.t, run), slices.Concat(read...)) {
		m.t.Fatalf("a read from batch %d within %+v returned %v to %v", from, limit, run.From, run.To)
	}
	if len(read) > 1 && run.Length > limit.Bytes {
		m.t.Fatalf("a read returned %d bytes, over its limit of %d", run.Length, limit.Bytes)
	}
	endsSegment := slices.ContainsFunc(m.log.Manifest(), func(s Summary) bool { return s.End == run.To })
	if !endsSegment && run.To.Batches < limit.Before && run.Length+int64(len(m.batches[first+len(read)])) <= limit.Bytes {
		m.t.Fatalf("a read within %+v stopped early, at %v", limit, run.To)
	}

	target, expected := wanted.MaxTimestamp()+batch.Timestamp(m.rng.IntN(5))-2, NotFound
	for _, b := range m.batches {
		if b.MaxTimestamp() >= target {
			// The records of a test batch are a millisecond apart.
			behind := min(int64(b.MaxTimestamp()-target), int64(b.LastOffsetDelta()))
			expected = Found{b.NextOffset() - 1 - batch.Offset(behind), b.MaxTimestamp() - batch.Timestamp(behind), testEpoch}
			break
		}
	}
	if found, err := m.log.FindTime(max(target, 0), 0, m.end().Batches); target >= 0 && (err != nil || found != expected) {
		m.t.Fatalf("time %d is at %+v (%v), and should be at %+v", target, found, err, expected)
	}
}

func TestLogAgreesWithAPlainListThroughCrashes(t *testing.T) {
	for seed := range uint64(25) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			m := &model{t: t, rng: rand.New(rand.NewPCG(seed, 0)), disk: newDisk(t), manifest: EmptyManifest(Mark{})}
			m.open()
			for range 150 {
				m.step()
				m.check()
			}
			var scanned []batch.Batch
			must(t, m.log.Scan(m.start.Batches, m.end().Batches, func(b batch.Batch) { scanned = append(scanned, bytes.Clone(b)) }))
			if !bytes.Equal(slices.Concat(scanned...), slices.Concat(m.batches...)) {
				t.Errorf("a scan found %d batches, which are not the %d written", len(scanned), len(m.batches))
			}
			if m.log.Close(); m.disk.OpenFiles() != 0 {
				t.Errorf("%d files are still open", m.disk.OpenFiles())
			}
		})
	}
}
