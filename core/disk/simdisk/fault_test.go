package simdisk_test

import (
	"errors"
	"syscall"
	"testing"

	"github.com/millrace/millrace/core/disk/simdisk"
)

var flushes = simdisk.On("/f", simdisk.Flush)

func TestFailedFlushForgetsDirtyData(t *testing.T) {
	d, file := durable(t, "a")
	d.SetHook(simdisk.Fail(simdisk.Nth(1, flushes), syscall.EIO))
	check(t, write(file, "b", 1))
	if err := file.Flush(); !errors.Is(err, syscall.EIO) {
		t.Fatalf("the flush returned %v", err)
	}
	check(t, errors.Join(write(file, "c", 2), file.Flush()))
	wantContent(t, d, "abc")
	wantContent(t, d.PowerLoss(nil), "a\x00c")
}

func TestSkippedFlushStoresNothing(t *testing.T) {
	d, file := durable(t, "a")
	d.SetHook(simdisk.Skip(flushes))
	check(t, errors.Join(write(file, "b", 1), file.Flush()))
	wantContent(t, d.PowerLoss(nil), "a")
	d.SetHook(nil)
	check(t, file.Flush())
	wantContent(t, d.PowerLoss(nil), "ab")
}

func TestHeldFlushCoversOnlyEarlierWrites(t *testing.T) {
	d, file := durable(t, "a")
	gate := simdisk.NewGate(flushes)
	d.SetHook(gate.Hook)
	check(t, write(file, "b", 1))
	flushed := make(chan error)
	go func() { flushed <- file.Flush() }()
	<-gate.Reached()
	check(t, write(file, "c", 2))
	wantContent(t, d.PowerLoss(nil), "a")
	gate.Open()
	check(t, <-flushed)
	wantContent(t, d.PowerLoss(nil), "ab")
}

func TestCutPowerComesBeforeTheNthOperation(t *testing.T) {
	for n, want := range map[int]string{1: "a", 2: "a", 3: "ab", 4: "ab"} {
		d, file := durable(t, "a")
		hook, survivor := d.CutPower(simdisk.Nth(n, simdisk.Mutations), nil)
		d.SetHook(simdisk.Chain(simdisk.Fail(simdisk.On("/other", simdisk.Write), syscall.EIO), hook))
		wantContent(t, d, "a")
		check(t, errors.Join(write(file, "b", 1), file.Flush(), write(file, "c", 2), file.Flush()))
		wantContent(t, <-survivor, want)
	}
}

func TestFullDiskWritesShortAndFreesOnLastClose(t *testing.T) {
	d, file := durable(t, "abc")
	d.SetCapacity(5)
	wantFree := func(want int64) {
		t.Helper()
		if free, err := d.FreeBytes("/"); err != nil || free != want {
			t.Errorf("FreeBytes = %d, %v, want %d", free, err, want)
		}
	}
	wantFree(2)
	if err := write(file, "defg", 3); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the write returned %v", err)
	}
	check(t, write(file, "A", 0))
	wantContent(t, d, "Abcde")
	check(t, d.Remove("/f"))
	wantFree(0)
	check(t, file.Close())
	wantFree(5)
}

func TestFlipBitDamagesFlushedBytes(t *testing.T) {
	d, _ := durable(t, "abc")
	check(t, d.FlipBit("/f", 1, 5))
	wantContent(t, d, "aBc")
	wantContent(t, d.PowerLoss(nil), "aBc")
	if d.FlipBit("/f", 3, 0) == nil {
		t.Error("a bit past the end was flipped")
	}
}
