package segmentlog

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"
	"syscall"
	"testing"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/disk/simdisk"
)

const (
	firstLog   = testDir + "/00000000000000000000.log"
	firstIndex = testDir + "/00000000000000000000.idx"
)

// storedLog leaves one flushed segment of equal batches, with its index on disk.
func storedLog(t *testing.T, count int) (*simdisk.Disk, Manifest, []batch.Batch) {
	d := newDisk(t)
	l, err := Open(d, testDir, recovery(EmptyManifest(Mark{})))
	must(t, err)
	defer l.Close()
	batches := make([]batch.Batch, count)
	for i := range batches {
		batches[i] = stamped(batch.Offset(i), int64(i), bytes.Repeat([]byte("x"), 5000))
	}
	must(t, errors.Join(l.Append(batches, Rolling{Bytes: MaxSegmentBytes, Millis: 1 << 60}), l.Flush(), l.StoreIndex(), l.flushIndex(l.active())))
	return d, l.Manifest(), batches
}

func TestAnIndexThatIsDamagedOrMissingChangesNoAnswer(t *testing.T) {
	for name, harm := range map[string]func(*simdisk.Disk) error{
		"intact":  func(*simdisk.Disk) error { return nil },
		"missing": func(d *simdisk.Disk) error { return d.Remove(firstIndex) },
		"flipped": func(d *simdisk.Disk) error { return d.FlipBit(firstIndex, 300*entrySize+26, 3) },
		"garbage": func(d *simdisk.Disk) error { return disk.ReplaceFile(d, firstIndex, bytes.Repeat([]byte{7}, 5001)) },
	} {
		t.Run(name, func(t *testing.T) {
			d, manifest, batches := storedLog(t, 1200)
			must(t, harm(d))
			l, err := Open(d, testDir, recovery(manifest))
			must(t, err)
			defer l.Close()
			for i := 0; i < len(batches); i += 37 {
				run, err := l.ReadFromOffset(batch.Offset(i), Limit{Before: 1200, AtLeastOne: true})
				if must(t, err); !bytes.Equal(contents(t, run), batches[i]) {
					t.Fatalf("offset %d gave the batches from %v", i, run.From)
				}
			}
		})
	}
}

func TestNoFlippedHeaderOrRecordIsEverRead(t *testing.T) {
	for position := range int64(batch.HeaderSize + 3) {
		d, manifest, batches := storedLog(t, 5)
		must(t, d.FlipBit(firstLog, 2*int64(len(batches[0]))+position, 0))
		l, err := Open(d, testDir, recovery(manifest))
		must(t, err)
		run, err := l.ReadFromCount(0, Limit{Before: 5, Bytes: 1 << 20})
		if must(t, err); !bytes.Equal(contents(t, run), slices.Concat(batches[:2]...)) {
			t.Errorf("with byte %d of the third batch flipped, a read went on to %v", position, run.To)
		}
		if _, err := l.ReadFromCount(2, Limit{Before: 5, Bytes: 1 << 20}); !errors.Is(err, ErrDamaged) {
			t.Errorf("with byte %d flipped, reading the batch gave %v", position, err)
		}
		if _, err := l.Verify(1 << 20); !errors.Is(err, ErrDamaged) {
			t.Errorf("with byte %d flipped, Verify gave %v", position, err)
		}
		l.Close()
	}
}

func TestAFlippedBitPastTheManifestIsNotTakenForATornWrite(t *testing.T) {
	for bit := range int64(8 * (batch.HeaderSize + 3)) {
		d, _, batches := storedLog(t, 2)
		must(t, d.FlipBit(firstLog, int64(len(batches[0]))+bit/8, uint(bit%8)))
		given := recovery(EmptyManifest(Mark{}))
		if _, err := Open(d, testDir, given); !errors.Is(err, ErrDamaged) {
			t.Fatalf("with bit %d of the last batch flipped, Open gave %v", bit, err)
		}
		given.Salvage = true
		l, err := Open(d, testDir, given)
		if must(t, err); l.End() != (Mark{1, 1}) {
			t.Fatalf("with bit %d flipped, a salvage ended at %v", bit, l.End())
		}
		l.Close()
	}
}

func TestNoFailureToReadMakesOpenRemoveAnything(t *testing.T) {
	for failing := 1; ; failing++ {
		d, _, batches := storedLog(t, 3)
		seen := 0
		d.SetHook(func(op simdisk.Op) error {
			if !simdisk.Mutations(op) {
				if seen++; seen == failing {
					return &fs.PathError{Op: string(op.Kind), Err: syscall.EIO}
				}
			}
			return nil
		})
		if l, err := Open(d, testDir, recovery(EmptyManifest(Mark{}))); err == nil {
			l.Close()
		}
		d.SetHook(nil)
		if left, _ := disk.ReadFile(d, firstLog); !bytes.Equal(left, slices.Concat(batches...)) {
			t.Fatalf("failing operation %d left %d bytes", failing, len(left))
		}
		if seen < failing {
			return
		}
	}
}

func TestOpenTellsLostDataFromATornTail(t *testing.T) {
	d, manifest, batches := storedLog(t, 5)
	cut := slices.Concat(batches...)[:4*len(batches[0])+100]
	must(t, disk.ReplaceFile(d, firstLog, cut))
	if _, err := Open(d, testDir, recovery(manifest)); !errors.Is(err, ErrDamaged) {
		t.Errorf("a log that ends below its manifest gave %v", err)
	}
	forgetful := recovery(EmptyManifest(Mark{}))
	forgetful.EpochOf = func(Count) batch.Epoch { return 1 }
	if _, err := Open(d, testDir, forgetful); !errors.Is(err, ErrDamaged) {
		t.Errorf("batches from an epoch that the replica has forgotten gave %v", err)
	}
	if left, _ := disk.ReadFile(d, firstLog); !bytes.Equal(left, cut) {
		t.Fatal("a refused Open changed the segment")
	}
	l, err := Open(d, testDir, recovery(EmptyManifest(Mark{})))
	must(t, err)
	defer l.Close()
	if l.End() != (Mark{4, 4}) {
		t.Errorf("past the manifest, a torn fifth batch left the log ending at %v", l.End())
	}
}

// FuzzSegment opens any bytes as a segment and an index. What is recovered must
// be an intact prefix of the segment, and the log must take appends after it.
func FuzzSegment(f *testing.F) {
	two := slices.Concat(stamped(0, 5, []byte("a"), []byte("b")), stamped(2, 9, []byte("c")))
	f.Add([]byte(two), new(segment).appendEntry(nil, boundary{Mark: Mark{1, 2}, position: 7}))
	f.Add([]byte(two[:len(two)-1]), []byte{})
	f.Add(make([]byte, 200), make([]byte, 64))
	f.Fuzz(func(t *testing.T, segment, index []byte) {
		d := newDisk(t)
		must(t, errors.Join(d.MkdirAll(testDir), disk.ReplaceFile(d, firstLog, segment), disk.ReplaceFile(d, firstIndex, index)))
		l, err := Open(d, testDir, recovery(EmptyManifest(Mark{})))
		if errors.Is(err, ErrDamaged) {
			return
		}
		must(t, err)
		defer l.Close()
		kept, added := segment[:l.Size()], stamped(l.End().Offset, 1, []byte("more"))
		must(t, l.Append([]batch.Batch{added}, Rolling{Bytes: MaxSegmentBytes, Millis: 1 << 62}))
		var read []byte
		must(t, l.Scan(0, l.End().Batches, func(b batch.Batch) { read = append(read, b...) }))
		if !bytes.Equal(read, slices.Concat(kept, added)) {
			t.Errorf("the log holds %d bytes that are not the %d kept and the %d added", len(read), len(kept), len(added))
		}
	})
}

func TestAReadThatFailsAfterTheCheckHasTheSegmentCheckedAgain(t *testing.T) {
	for name, harm := range map[string]func(*simdisk.Disk, disk.File) error{
		"cut short": func(_ *simdisk.Disk, file disk.File) error { return file.Truncate(2000) },
		"unreadable": func(d *simdisk.Disk, _ disk.File) error {
			d.SetHook(simdisk.Fail(simdisk.On(logSuffix, simdisk.Read), syscall.EIO))
			return nil
		},
	} {
		d, manifest, _ := storedLog(t, 1)
		l, err := Open(d, testDir, recovery(manifest))
		must(t, err)
		_, err = l.Verify(1 << 20)
		must(t, err)
		run, err := l.ReadFromCount(0, Limit{Before: 1, Bytes: 1 << 20})
		must(t, err)
		must(t, harm(d, run.File))
		if err := run.CopyTo(make([]byte, run.Length)); err == nil {
			t.Errorf("%s: the batch was read", name)
		}
		if _, err := l.Verify(1 << 20); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: Verify gave %v", name, err)
		}
		run.Release()
		l.Close()
	}
}

func TestAReadThatATruncationCutShortIsNoDamage(t *testing.T) {
	d, manifest, _ := storedLog(t, 3)
	l, err := Open(d, testDir, recovery(manifest))
	must(t, err)
	defer l.Close()
	run, err := l.ReadFromCount(0, Limit{Before: 3, Bytes: 1 << 20})
	must(t, err)
	defer run.Release()
	must(t, l.Truncate(1))
	if err := run.CopyTo(make([]byte, run.Length)); err == nil {
		t.Error("the removed batches were read")
	}
	if checked, err := l.Verify(1 << 20); checked == 0 || err != nil {
		t.Errorf("Verify checked %d bytes, and gave %v", checked, err)
	}
}

func TestReadsThatGoOnFailingDoNotHoldTheCheckBack(t *testing.T) {
	const count = 5
	d, manifest, _ := storedLog(t, count)
	l, err := Open(d, testDir, recovery(manifest))
	must(t, err)
	defer l.Close()
	for range count {
		l.doubt(Mark{})
		_, err := l.Verify(1)
		must(t, err)
	}
	if checked, err := l.Verify(1); checked != 0 || err != nil {
		t.Errorf("after a step for each batch, %d bytes were still to check: %v", checked, err)
	}
}
