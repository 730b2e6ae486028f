package cleaner_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"

	"github.com/millrace/millrace/core/cleaner"
	"github.com/millrace/millrace/core/cleaner/cleanertest"
	"github.com/millrace/millrace/core/disk/simdisk"
)

// atEachOperation runs passes that thin, merge and purge, each time on a copy of
// one disk and with a fault at the next operation, until they end before it.
// fault returns the disk that a new process would find, or nil if it was not reached.
func atEachOperation(t *testing.T, fault func(r *replica, n int) *simdisk.Disk) {
	t.Parallel()
	r := newReplica(t, 7, "delete.retention.ms", "0", "segment.bytes", "1500")
	r.Keys = 12
	r.Random(45)
	r.EndTransactions()
	r.seal()
	dirty := r.disk.Kill()
	for n := 1; ; n++ {
		r.open(dirty.Kill())
		found := fault(r, n)
		if found == nil {
			if n < 30 {
				t.Fatalf("the passes took only %d operations", n)
			}
			return
		}
		r.open(found)
		r.check()
		r.checkFiles()
		r.checkComesToLiveData()
	}
}

func TestPowerCanFailAtEveryOperation(t *testing.T) {
	for name, chance := range map[string]*rand.Rand{"only what was flushed stays": nil, "any of the rest stays": rand.New(rand.NewPCG(1, 2))} {
		t.Run(name, func(t *testing.T) {
			atEachOperation(t, func(r *replica, n int) *simdisk.Disk {
				hook, survivor := r.disk.CutPower(simdisk.Nth(n, simdisk.Mutations), chance)
				r.disk.SetHook(hook)
				if r.clean(); !r.disk.Detached() {
					return nil
				}
				return <-survivor
			})
		})
	}
}

func TestTheProcessCanDieAtEveryOperation(t *testing.T) {
	atEachOperation(t, func(r *replica, n int) (found *simdisk.Disk) {
		d, nth := r.disk, simdisk.Nth(n, simdisk.Mutations)
		d.SetHook(func(op simdisk.Op) error {
			if nth(op) {
				found = d.Kill()
			}
			return nil
		})
		r.clean()
		return found
	})
}

func TestEveryOperationCanFail(t *testing.T) {
	atEachOperation(t, func(r *replica, n int) *simdisk.Disk {
		nth, reached := simdisk.Nth(n, func(simdisk.Op) bool { return true }), false
		r.disk.SetHook(simdisk.Fail(func(op simdisk.Op) bool {
			is := nth(op)
			reached = reached || is
			return is
		}, syscall.EIO))
		if _, err := r.passes(); err != nil && !errors.Is(err, syscall.EIO) {
			r.t.Fatalf("operation %d failed, and the pass says: %v", n, err)
		}
		if r.disk.SetHook(nil); !reached {
			return nil
		}
		// The log goes on, and holds only its active segment open.
		if r.check(); r.disk.OpenFiles() != 1 {
			r.t.Fatalf("operation %d failed, and %d files are open", n, r.disk.OpenFiles())
		}
		r.clean()
		return r.disk.PowerLoss(r.Rand)
	})
}

// This shows that the tests above can fail.
func TestADraftThatIsNotFlushedIsMissed(t *testing.T) {
	r := newReplica(t, 7)
	r.Random(45)
	r.seal()
	r.disk.SetHook(simdisk.Skip(simdisk.On(".log", simdisk.Flush)))
	r.clean()
	if _, err := r.recover(r.disk.PowerLoss(nil)); err == nil {
		t.Error("the log opens without its compacted segments")
	}
}

func TestAFullDiskIsFreedASegmentAtATime(t *testing.T) {
	r := newReplica(t, 3, "segment.bytes", "20000")
	for i := range 300 {
		r.Produce(cleanertest.Plain, cleanertest.Record{Key: string(rune(i % 100)), Value: string(slices.Repeat([]byte{byte(i)}, 200))})
	}
	r.seal()
	free, err := r.FreeBytes()
	must(t, err)
	used, size := simdisk.DefaultCapacity-free, r.Log().Size()

	r.disk.SetCapacity(used + 10)
	if _, err := r.passes(); !errors.Is(err, cleaner.ErrNoRoom) {
		t.Fatalf("with 10 bytes free, the pass says: %v", err)
	}
	r.check()
	r.checkFiles()

	r.disk.SetCapacity(used + 2000)
	r.clean()
	if read := r.check(); len(read) != 100 || r.Log().Size() > size/2 {
		t.Errorf("%d records in %d bytes are left of 300 in %d", len(read), r.Log().Size(), size)
	}
}
