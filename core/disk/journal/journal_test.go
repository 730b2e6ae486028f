package journal

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/disk/simdisk"
)

const crowd = 8

var quiet = slog.New(slog.DiscardHandler)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// crowdedJournal journals every flush that it may.
func crowdedJournal(t *testing.T, d *simdisk.Disk) *FS {
	t.Helper()
	check(disk.MkdirDurable(d, "/data/p"))
	j := must(Open(d, "/data", ".log", 1, quiet))
	t.Cleanup(func() { _ = j.Close() })
	return j
}

// modelled is a file with what was written to it, and how much of that was flushed.
type modelled struct {
	disk    *simdisk.Disk
	path    string
	file    disk.File
	content []byte
	flushed int
}

func (m *modelled) create(j *FS) (err error) {
	m.content, m.flushed = nil, 0
	if m.file, err = j.Create(m.path); err != nil {
		return err
	}
	return errors.Join(m.file.Flush(), j.SyncDir("/data/p"))
}

func (m *modelled) append(content []byte) error {
	position := int64(len(m.content))
	m.content = append(m.content, content...)
	if err := m.file.WriteVectorAt([][]byte{content}, position); err != nil {
		return err
	}
	return m.flush()
}

func (m *modelled) flush() error {
	err := m.file.Flush()
	// A disk that has lost power goes on answering.
	if err == nil && (m.disk == nil || !m.disk.Detached()) {
		m.flushed = len(m.content)
	}
	return err
}

func (m *modelled) step(j *FS, random *rand.Rand) error {
	content := bytes.Repeat([]byte{byte(1 + random.IntN(255))}, 1+random.IntN(900))
	switch keep := random.IntN(len(m.content) + 1); random.IntN(30) {
	case 0:
		m.content, m.flushed = m.content[:keep], min(m.flushed, keep)
		return errors.Join(m.file.Truncate(int64(keep)), m.flush())
	case 1:
		m.flushed = 0
		return errors.Join(j.Remove(m.path), m.create(j))
	case 2:
		return m.create(j)
	case 3:
		m.content, m.flushed = content, 0
		err := disk.ReplaceFile(j, m.path, content)
		if err == nil {
			m.file, err = j.Open(m.path)
		}
		return err
	case 5:
		return j.retire()
	case 4:
		m.flushed = min(m.flushed, keep)
		content = content[:copy(m.content[keep:], content)]
		return errors.Join(m.file.WriteVectorAt([][]byte{content}, int64(keep)), m.flush())
	}
	return m.append(content)
}

// lostAfterPowerLoss cuts the power at a seeded operation, and returns the first file that lacks what it had flushed.
func lostAfterPowerLoss(t *testing.T, seed uint64, also simdisk.Hook) (lost string, copies int64) {
	t.Helper()
	d, random := simdisk.New(), rand.New(rand.NewPCG(seed, 0))
	j := crowdedJournal(t, d)
	files := make([]modelled, 3)
	for i := range files {
		files[i].disk, files[i].path = d, fmt.Sprintf("/data/p/%d.log", i)
		check(files[i].create(j))
	}
	cut, survivor := d.CutPower(simdisk.Nth(1+random.IntN(300), simdisk.Mutations), rand.New(rand.NewPCG(seed, 1)))
	d.SetHook(simdisk.Chain(cut, also))
	for !d.Detached() {
		check(files[random.IntN(len(files))].step(j, random))
	}
	after := <-survivor
	check(must(Open(after, "/data", ".log", crowd, quiet)).Close())
	after = after.PowerLoss(random)
	for _, m := range files {
		if found, _ := disk.ReadFile(after, m.path); !bytes.HasPrefix(found, m.content[:m.flushed]) {
			return m.path, j.Copied()
		}
	}
	return "", j.Copied()
}

func TestWhatWasFlushedSurvivesAPowerLossAtAnyStep(t *testing.T) {
	var copies int64
	for seed := range uint64(400) {
		lost, copied := lostAfterPowerLoss(t, seed, simdisk.Chain())
		if copies += copied; lost != "" {
			t.Fatalf("seed %d: %s lacks what it had flushed", seed, lost)
		}
	}
	if copies < 2000 {
		t.Errorf("only %d flushes went through the journal", copies)
	}
}

func TestThatCheckFindsAJournalThatIsNotFlushed(t *testing.T) {
	for seed := range uint64(100) {
		if lost, _ := lostAfterPowerLoss(t, seed, simdisk.Skip(simdisk.On(".journal", simdisk.Flush))); lost != "" {
			return
		}
	}
	t.Error("nothing was lost")
}

// journalled returns a file whose last three appends are durable only in the journal.
func journalled(j *FS, name string) *modelled {
	m := &modelled{path: "/data/p/" + name}
	check(m.create(j))
	for _, word := range []string{"one", "two", "three", "four"} {
		check(m.append([]byte(word)))
	}
	return m
}

func volumesOn(d *simdisk.Disk) []string {
	return slices.DeleteFunc(must(d.List("/data")), func(name string) bool { return !strings.HasSuffix(name, ".journal") })
}

func TestFlushesInACrowdShareOneAndALoneFlushIsNotCopied(t *testing.T) {
	d := simdisk.New()
	j := crowdedJournal(t, d)
	j.crowd = crowd
	var files []*modelled
	for i := range 40 {
		files = append(files, journalled(j, fmt.Sprint(i, ".log")))
	}
	if j.Copied() != 0 {
		t.Fatalf("%d lone flushes were copied", j.Copied())
	}
	// No flush ends until all have begun.
	var flushes atomic.Int64
	var arrived, done sync.WaitGroup
	arrived.Add(len(files))
	d.SetHook(func(op simdisk.Op) error {
		if op.Kind == simdisk.Flush && strings.HasSuffix(op.Path, ".log") || op.Kind == simdisk.Read {
			arrived.Done()
		}
		if op.Kind == simdisk.Flush {
			flushes.Add(1)
			arrived.Wait()
		}
		return nil
	})
	for _, m := range files {
		done.Go(func() { check(m.append([]byte("five"))) })
	}
	done.Wait()
	d.SetHook(simdisk.Chain())
	if j.Copied() != int64(len(files)-crowd+1) || flushes.Load() >= int64(len(files)) {
		t.Errorf("%d of %d flushes were copied, and the disk saw %d", j.Copied(), len(files), flushes.Load())
	}
	if check(j.Close()); len(volumesOn(d)) > 0 {
		t.Errorf("%v outlasted Close", volumesOn(d))
	}
}

func TestAFlippedBitInAnyRoundIsReported(t *testing.T) {
	d := simdisk.New()
	journalled(crowdedJournal(t, d), "0.log")
	after := d.Kill()
	path := "/data/" + volumesOn(after)[0]
	for round, word := range []string{"two", "three", "four"} {
		for bit := range 8 * (roundHeader + copyHeader + len("p/0.log"+word) + 1) {
			check(after.FlipBit(path, int64(round*blockSize+bit/8), uint(bit%8)))
			if _, err := Open(after, "/data", ".log", crowd, quiet); !errors.Is(err, ErrDamaged) || len(volumesOn(after)) != 1 {
				t.Fatalf("with bit %d of round %d flipped, Open gave %v, and left %v", bit, round, err, volumesOn(after))
			}
			check(after.FlipBit(path, int64(round*blockSize+bit/8), uint(bit%8)))
		}
	}
}

func TestFilesFlushThemselvesWhenTheJournalFails(t *testing.T) {
	for _, kind := range []simdisk.Kind{simdisk.Create, simdisk.Write, simdisk.Flush} {
		d := simdisk.New()
		j := crowdedJournal(t, d)
		d.SetHook(simdisk.Fail(simdisk.On(".journal", kind), syscall.ENOSPC))
		m := journalled(j, "0.log")
		if found := must(disk.ReadFile(d.PowerLoss(nil), m.path)); !bytes.Equal(found, m.content) || j.Copied() != 0 {
			t.Errorf("with %v failing, the file has %q after %d copies", kind, found, j.Copied())
		}
	}
}

func TestTheJournalOutlastsAFileWhoseFlushFailed(t *testing.T) {
	for _, removed := range []bool{false, true} {
		d := simdisk.New()
		j := crowdedJournal(t, d)
		bad, good := journalled(j, "bad.log"), journalled(j, "good.log")
		d.SetHook(simdisk.Fail(simdisk.Nth(1, simdisk.On("bad.log", simdisk.Flush)), syscall.EIO))
		if first, second := j.retire(), j.retire(); !errors.Is(first, syscall.EIO) || !errors.Is(second, syscall.EIO) {
			t.Fatalf("retiring gave %v, and then %v", first, second)
		}
		if err := bad.file.Flush(); !errors.Is(err, syscall.EIO) {
			t.Errorf("the file's owner is told %v", err)
		}
		good.content = good.content[:len("one")]
		check(errors.Join(good.file.Truncate(int64(len(good.content))), good.append([]byte("five"))))
		if removed {
			check(errors.Join(j.Remove(bad.path), j.retire()))
		}
		after := d.PowerLoss(nil)
		must(Open(after, "/data", ".log", crowd, quiet))
		found, err := disk.ReadFile(after, bad.path)
		if removed != errors.Is(err, fs.ErrNotExist) || !removed && !bytes.Equal(found, bad.content) {
			t.Errorf("removed %v: the file has %q, %v", removed, found, err)
		}
		if found := must(disk.ReadFile(after, good.path)); !bytes.Equal(found, good.content) {
			t.Errorf("the other file has %q", found)
		}
	}
}

func TestAFileThatWasRemovedLeavesNoCopyInItsSuccessor(t *testing.T) {
	d := simdisk.New()
	j := crowdedJournal(t, d)
	old := journalled(j, "0.log")
	check(j.Remove(old.path))
	successor := &modelled{path: old.path}
	check(errors.Join(successor.create(j), successor.append(bytes.Repeat([]byte("new"), 20)), old.append([]byte("late"))))
	after := d.PowerLoss(nil)
	must(Open(after, "/data", ".log", crowd, quiet))
	if found := must(disk.ReadFile(after, old.path)); !bytes.Equal(found, successor.content) {
		t.Errorf("the new file has %q", found)
	}
}

// BenchmarkFlush appends 200 bytes to each of 100 files at once, and flushes them.
func BenchmarkFlush(b *testing.B) {
	for _, suffix := range []string{".log", ".other"} {
		b.Run(map[string]string{".log": "journalled", ".other": "direct"}[suffix], func(b *testing.B) {
			dir := b.TempDir()
			j := must(Open(disk.OS{}, dir, ".log", crowd, quiet))
			defer func() { check(j.Close()) }()
			files := make([]modelled, 100)
			for i := range files {
				files[i].file = must(j.Create(fmt.Sprint(dir, "/", i, suffix)))
				defer func() { check(files[i].file.Close()) }()
			}
			for b.Loop() {
				var round sync.WaitGroup
				for i := range files {
					round.Go(func() { check(files[i].append(make([]byte, 200))) })
				}
				round.Wait()
			}
		})
	}
}
