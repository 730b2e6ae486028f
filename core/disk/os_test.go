package disk_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"testing"

	"github.com/millrace/millrace/core/disk"
)

func TestWriteVectorTakesMoreSlicesThanOneSystemCall(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	file, err := disk.OS{}.Create(path)
	check(t, err)
	parts := make([][]byte, 3000)
	for i := range parts {
		parts[i] = bytes.Repeat([]byte{byte(i)}, i%5)
	}
	want := append(make([]byte, 7), slices.Concat(parts...)...)
	if file.Descriptor() < 0 {
		t.Error("a real file has no descriptor")
	}
	check(t, errors.Join(file.WriteVectorAt(parts, 7), file.Flush(), file.Close()))
	if got, err := disk.ReadFile(disk.OS{}, path); !bytes.Equal(got, want) {
		t.Errorf("read %d bytes (%v) that are not the %d written", len(got), err, len(want))
	}
}

func TestLockKeepsOutASecondHolderUntilClosed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	first, err := disk.OS{}.Lock(path)
	check(t, err)
	if _, err := (disk.OS{}).Lock(path); !errors.Is(err, disk.ErrLocked) {
		t.Fatalf("a second lock returned %v", err)
	}
	check(t, first.Close())
	second, err := disk.OS{}.Lock(path)
	check(t, err)
	check(t, second.Close())
}

func TestFreeBytesAndSyncDirNeedTheFolder(t *testing.T) {
	files, dir := disk.OS{}, t.TempDir()
	if free, err := files.FreeBytes(dir); err != nil || free <= 0 {
		t.Errorf("FreeBytes = %d, %v", free, err)
	}
	check(t, files.SyncDir(dir))
	_, err := files.FreeBytes(dir + "/none")
	for _, err := range []error{err, files.SyncDir(dir + "/none")} {
		if !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("a missing folder gave %v", err)
		}
	}
}

func TestAdvance(t *testing.T) {
	for n, want := range []string{"[ab  cde]", "[b  cde]", "[cde]", "[de]", "[e]", "[]"} {
		parts := [][]byte{nil, []byte("ab"), {}, []byte("cde")}
		if got := fmt.Sprintf("%s", disk.Advance(parts, n)); got != want {
			t.Errorf("Advance by %d = %s, want %s", n, got, want)
		}
	}
}
