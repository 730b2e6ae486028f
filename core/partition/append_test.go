package partition

import (
	"log/slog"
	"testing"
	"time"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/batch/batchtest"
	"github.com/millrace/millrace/core/disk/simdisk"
	"github.com/millrace/millrace/core/segmentlog"
	"github.com/millrace/millrace/core/settings"
)

// countingGroup counts the calls of Queued.
type countingGroup struct {
	Group
	queued int
}

func (g *countingGroup) Queued() { g.queued++ }

func TestHeldBatchesWaitForReleaseOrForOneThatIsNotHeld(t *testing.T) {
	group := new(countingGroup)
	config := Config{Shared: NewShared(simdisk.New(), time.Hour, -1), Dir: "/t-0", Settings: new(settings.Topic), Logger: slog.Default()}
	p, err := Open(config, EmptyCheckpoint(segmentlog.Mark{}, nil), group, false)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	p.Observe(Status{Version: 1, Epoch: 1, Leading: true})
	add := func(held bool) func() {
		return func() {
			p.Append(&Append{Batch: batch.Batch(batchtest.Encode(batchtest.New(0, []byte("value")))), Held: held})
		}
	}
	for i, step := range []struct {
		do              func()
		waiting, queued int
	}{
		{add(true), 0, 0}, {add(true), 0, 0}, {p.Release, 2, 1}, {p.Release, 2, 1},
		{add(true), 2, 1}, {add(false), 4, 2}, {add(true), 4, 2},
		{func() { p.Take(nil, 1, 5) }, 0, 2}, {p.Release, 0, 2}, {add(false), 1, 3},
	} {
		if step.do(); p.Waiting() != step.waiting || group.queued != step.queued {
			t.Fatalf("after step %d, %d wait and the group was told %d times, want %d and %d", i, p.Waiting(), group.queued, step.waiting, step.queued)
		}
	}
}
