package multiraft

import (
	"testing"
	"time"

	"github.com/millrace/millrace/core/ident"
)

func TestTheMetadataGroupSharesItsWorkerWithNoOther(t *testing.T) {
	for count := uint64(2); count <= maxSharedWorkers+1; count++ {
		w, used := &workers{count: count}, map[uint64]bool{}
		for group := ident.MetadataGroup; group < 100; group++ {
			shard := w.shard(group)
			if used[shard%count] = true; w.group(shard) != group {
				t.Errorf("%d workers: shard %d is group %d, want %d", count, shard, w.group(shard), group)
			}
			if group != ident.MetadataGroup && w.saving(group) == w.saving(ident.MetadataGroup) {
				t.Errorf("%d workers: group %d shares the metadata's", count, group)
			}
		}
		if len(used) != int(count) {
			t.Errorf("%d of %d workers have groups", len(used), count)
		}
	}
}

func TestAPauseOfTheProcessIsNoHungDisk(t *testing.T) {
	began := time.Unix(1000, 0)
	watch, now := diskWatch{limit: 2 * time.Second, ticked: began}, began.Add(time.Minute)
	resumed := now
	for ; now.Sub(resumed) <= watch.limit; now = now.Add(tickInterval) {
		if watch.tick(now); watch.overdue(began) {
			t.Fatalf("a flush is overdue %v after the process resumed", now.Sub(resumed))
		}
	}
	if watch.tick(now); !watch.overdue(began) || watch.overdue(time.Time{}) {
		t.Error("after the limit, want a flush in progress to be overdue, and no other")
	}
}
