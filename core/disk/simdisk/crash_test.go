package simdisk_test

import (
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/disk/simdisk"
)

const missing = "(missing)"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(file disk.File, text string, position int64) error {
	return file.WriteVectorAt([][]byte{[]byte(text)}, position)
}

// durable returns a disk with one file, /f, whose name and content survive.
func durable(t *testing.T, content string) (*simdisk.Disk, disk.File) {
	t.Helper()
	d := simdisk.New()
	check(t, disk.ReplaceFile(d, "/f", []byte(content)))
	file, err := d.Open("/f")
	check(t, err)
	return d, file
}

func read(t *testing.T, d *simdisk.Disk, path string) string {
	t.Helper()
	content, err := disk.ReadFile(d, path)
	if errors.Is(err, fs.ErrNotExist) {
		return missing
	}
	check(t, err)
	return string(content)
}

func wantContent(t *testing.T, d *simdisk.Disk, want string) {
	t.Helper()
	if got := read(t, d, "/f"); got != want {
		t.Errorf("the file holds %q, want %q", got, want)
	}
}

// wantOutcomes cuts the power many times over, and wants to see exactly these outcomes.
func wantOutcomes(t *testing.T, d *simdisk.Disk, outcome func(*simdisk.Disk) string, want ...string) {
	t.Helper()
	seen := map[string]bool{}
	for seed := range uint64(500) {
		seen[outcome(d.PowerLoss(rand.New(rand.NewPCG(seed, 0))))] = true
	}
	slices.Sort(want)
	if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, want) {
		t.Errorf("power losses left %q, want %q", got, want)
	}
}

func TestPowerLossKeepsFlushedBytesAndTearsTheRest(t *testing.T) {
	flushed, unflushed := strings.Repeat("f", 700), strings.Repeat("u", 2000)
	d, file := durable(t, flushed)
	check(t, write(file, unflushed, 700))
	wantOutcomes(t, d, func(after *simdisk.Disk) string {
		tail, kept := strings.CutPrefix(read(t, after, "/f"), flushed)
		switch {
		case !kept || len(tail) > len(unflushed) || strings.Trim(tail, "u\x00") != "":
			return "damaged"
		case tail == "":
			return "dropped"
		case tail == unflushed:
			return "whole"
		case strings.Contains(tail, "\x00u"):
			return "hole"
		case strings.Contains(tail, "\x00"):
			return "zeros at the end"
		}
		return "prefix"
	}, "dropped", "whole", "hole", "zeros at the end", "prefix")
}

func TestPowerLossMayUndoATruncation(t *testing.T) {
	d, file := durable(t, "abc")
	check(t, file.Truncate(1))
	check(t, write(file, "X", 1))
	seen := map[string]bool{}
	for seed := range uint64(500) {
		seen[read(t, d.PowerLoss(rand.New(rand.NewPCG(seed, 0))), "/f")] = true
	}
	for _, want := range []string{"abc", "a", "aX", "aXc"} {
		if !seen[want] {
			t.Errorf("no power loss left %q, only %v", want, seen)
		}
	}
	check(t, file.Flush())
	wantOutcomes(t, d, func(after *simdisk.Disk) string { return read(t, after, "/f") }, "aX")
}

func listing(t *testing.T) func(*simdisk.Disk) string {
	return func(after *simdisk.Disk) string {
		names, err := after.List("/")
		check(t, err)
		return strings.Join(names, " ")
	}
}

func TestNamesSurviveOnlyOnceTheirFolderIsSynced(t *testing.T) {
	d, _ := durable(t, "old")
	file, err := d.Create("/g")
	check(t, err)
	check(t, errors.Join(write(file, "flushed", 0), file.Flush(), d.Remove("/f")))
	wantOutcomes(t, d, listing(t), "", "f", "g", "f g")
	check(t, d.SyncDir("/"))
	wantOutcomes(t, d, listing(t), "g")
}

// Pebble creates a MANIFEST and renames CURRENT to name it, with no sync of the folder between.
func TestRenameIsAtomicAndFollowsEarlierChanges(t *testing.T) {
	d, _ := durable(t, "old")
	_, err := d.Create("/manifest")
	check(t, errors.Join(err, d.Rename("/f", "/g")))
	wantOutcomes(t, d, listing(t), "f", "f manifest", "g manifest")
}

func TestSyncedFolderIsLostWithItsUnsyncedName(t *testing.T) {
	d := simdisk.New()
	check(t, errors.Join(d.MkdirAll("/a"), disk.ReplaceFile(d, "/a/f", []byte("x"))))
	wantOutcomes(t, d, func(after *simdisk.Disk) string { return read(t, after, "/a/f") }, "x", missing)
}

func TestKillKeepsWritesUnflushed(t *testing.T) {
	d, file := durable(t, "a")
	_, err := d.Lock("/lock")
	check(t, errors.Join(err, write(file, "b", 1)))
	next := d.Kill()
	wantContent(t, next, "ab")
	wantContent(t, next.PowerLoss(nil), "a")
	_, err = next.Lock("/lock")
	check(t, err)
	reopened, err := next.Open("/f")
	check(t, err)
	check(t, reopened.Flush())
	wantContent(t, next.PowerLoss(nil), "ab")
	wantContent(t, d.PowerLoss(nil), "a")
}

func TestDetachedDiskWorksAndReachesNoSuccessor(t *testing.T) {
	for name, cut := range map[string]func(*simdisk.Disk) *simdisk.Disk{
		"kill":       (*simdisk.Disk).Kill,
		"power loss": func(d *simdisk.Disk) *simdisk.Disk { return d.PowerLoss(nil) },
	} {
		d, file := durable(t, "a")
		before, next := d.Detached(), cut(d)
		if before || !d.Detached() || next.Detached() {
			t.Errorf("%s: Detached was %t and is %t, and the successor's is %t", name, before, d.Detached(), next.Detached())
		}
		check(t, errors.Join(write(file, "b", 0), file.Flush()))
		wantContent(t, d, "b")
		wantContent(t, next, "a")
	}
}
