package clientdriver

import (
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestARecordIsNotReusedWhileTheClientHasIt(t *testing.T) {
	const partitions, buffered = 3, 600
	pool, random := newRecordPool(1, partitions, 100, buffered), rand.New(rand.NewPCG(1, 0))
	var queues [partitions][]*kgo.Record
	held, everSeen := map[*kgo.Record]bool{}, map[*kgo.Record]bool{}
	for range 100_000 {
		partition := random.IntN(partitions)
		if len(held) < buffered && random.IntN(100) < 55 {
			record := pool.get(int32(partition))
			if held[record] || len(record.Value) != 100 || record.Context.(*bundle).lane != int32(partition) {
				t.Fatalf("got %+v, held already: %v", record, held[record])
			}
			held[record], everSeen[record], queues[partition] = true, true, append(queues[partition], record)
		} else if queue := queues[partition]; len(queue) > 0 {
			delete(held, queue[0])
			queue[0].Context.(*bundle).put()
			queues[partition] = queue[1:]
		}
	}
	if len(everSeen) > 2*buffered {
		t.Errorf("%d records were allocated for a buffer of %d", len(everSeen), buffered)
	}
}

func TestSlabsAreLargeEnough(t *testing.T) {
	var pool slabPool
	for n := range 300 {
		slab := pool.GetRecords(n)
		if cap(slab) < n {
			t.Fatalf("asked for %d records, got %d", n, cap(slab))
		}
		pool.PutRecords(slab)
		pool.PutRecords(make([]kgo.Record, n+1))
	}
}
