package disk_test

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"syscall"
	"testing"

	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/disk/simdisk"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestContextCarriesTheFileLayer(t *testing.T) {
	if files := disk.FromContext(t.Context()); files != (disk.OS{}) {
		t.Errorf("a plain context gave %T", files)
	}
	simulated := simdisk.New()
	if files := disk.FromContext(disk.WithFS(t.Context(), simulated)); files != simulated {
		t.Errorf("the context gave %T", files)
	}
}

func TestReplaceFileLeavesOldOrNewAtEveryCut(t *testing.T) {
	for seed := range uint64(300) {
		d, rng := simdisk.New(), rand.New(rand.NewPCG(seed, 0))
		check(t, disk.ReplaceFile(d, "/f", []byte("the old")))
		hook, survivor := d.CutPower(simdisk.Nth(int(seed%6)+1, simdisk.Mutations), rng)
		d.SetHook(hook)
		check(t, disk.ReplaceFile(d, "/f", []byte("new")))
		var content []byte
		var err error
		if d.Detached() {
			if content, err = disk.ReadFile(<-survivor, "/f"); string(content) == "the old" {
				continue
			}
		} else {
			content, err = disk.ReadFile(d.PowerLoss(rng), "/f")
		}
		if err != nil || string(content) != "new" {
			t.Fatalf("seed %d: the file holds %q, %v", seed, content, err)
		}
	}
}

func TestReplaceFileReportsEveryFailureAndClosesItsFile(t *testing.T) {
	for _, kind := range []simdisk.Kind{simdisk.Create, simdisk.Write, simdisk.Flush, simdisk.Rename, simdisk.SyncDir} {
		d := simdisk.New()
		check(t, disk.ReplaceFile(d, "/f", []byte("old")))
		d.SetHook(simdisk.Fail(simdisk.On("", kind), syscall.EIO))
		if err := disk.ReplaceFile(d, "/f", []byte("new")); !errors.Is(err, syscall.EIO) || d.OpenFiles() != 0 {
			t.Errorf("a failed %s returned %v and left %d files open", kind, err, d.OpenFiles())
		}
		if content, err := disk.ReadFile(d.PowerLoss(nil), "/f"); string(content) != "old" {
			t.Errorf("after a failed %s the file holds %q, %v", kind, content, err)
		}
	}
}

func TestReadFileReportsAMissingFile(t *testing.T) {
	if _, err := disk.ReadFile(disk.OS{}, t.TempDir()+"/none"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestMkdirDurableSurvivesPowerLoss(t *testing.T) {
	d := simdisk.New()
	check(t, disk.MkdirDurable(d, "/a/b/c"))
	check(t, disk.MkdirDurable(d, "/a/b/c"))
	_, err := d.PowerLoss(nil).Stat("/a/b/c")
	check(t, err)
}

// A process that was killed between the mkdir and the sync leaves a folder that
// exists and is not durable.
func TestMkdirDurableSyncsAFolderThatExists(t *testing.T) {
	d := simdisk.New()
	check(t, d.MkdirAll("/data"))
	d = d.Kill()
	check(t, disk.MkdirDurable(d, "/data"))
	_, err := d.PowerLoss(nil).Stat("/data")
	check(t, err)
}

func TestSharedFileClosesWithItsLastHolder(t *testing.T) {
	d := simdisk.New()
	file, err := d.Create("/f")
	check(t, err)
	shared := disk.Share(file)
	held := disk.Range{File: shared.Hold()}
	shared.Release()
	disk.Range{}.Release()
	if d.OpenFiles() != 1 {
		t.Fatal("the file closed while a range held it")
	}
	held.Release()
	if d.OpenFiles() != 0 {
		t.Fatal("the file stayed open with no holder")
	}
}
