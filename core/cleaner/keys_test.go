package cleaner

import (
	"fmt"
	"hash/maphash"
	"testing"

	"github.com/millrace/millrace/core/batch"
)

func TestTheKeysStayWithinTheirBudget(t *testing.T) {
	seed := maphash.MakeSeed()
	for _, budget := range []int64{1000, 50_000, 3 << 20} {
		table := keyTable{budget: budget, hash: func(key []byte) uint64 { return maphash.Bytes(seed, key) }}
		key, count := func(i batch.Offset) []byte { return fmt.Appendf(nil, "%020d", i) }, batch.Offset(0)
		for table.put(key(count), count) {
			count++
		}
		held := int64(len(table.slots) * slotSize)
		for _, chunk := range table.chunks {
			held += int64(cap(chunk))
		}
		// The docs promise room for a key in 90 bytes more than its own.
		if held > budget || int64(count) < budget/(20+90) {
			t.Errorf("a budget of %d holds %d keys in %d bytes", budget, count, held)
		}
		if !table.put(key(0), count) || table.latest(key(0)) != count || table.latest(key(count)) != batch.NoOffset {
			t.Error("a full table must still update its keys, and only those")
		}
		for i := batch.Offset(1); i < count; i++ {
			if found := table.latest(key(i)); found != i {
				t.Fatalf("key %d is at offset %d", i, found)
			}
		}
	}
}

func TestCohortsAreBoundedAndNeverRipenEarly(t *testing.T) {
	var progress Progress
	const added = 500
	for i := 1; i <= added; i++ {
		progress = progress.with(Cohort{Before: batch.Offset(i), Since: batch.Timestamp(i)})
	}
	if len(progress.Waiting) != maxCohorts || progress.Waiting[0].Before != 1 || progress.Waiting[maxCohorts-1].Before != added {
		t.Fatalf("the cohorts are %v", progress.Waiting)
	}
	for i, c := range progress.Waiting[1:] {
		// All that follows the one before waits for this one's time.
		if waits := c.Before - progress.Waiting[i].Before; int64(c.Since) != int64(c.Before) || waits > added/4 {
			t.Errorf("cohort %d is %+v, and holds up %d others", i+1, c, waits)
		}
	}
}
