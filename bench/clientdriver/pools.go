package clientdriver

import (
	"context"
	"math/bits"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A bundle holds at most this many records, or these bytes of values.
const (
	maxBundleRecords = 256
	maxBundleBytes   = 64 << 10
)

// bundle is records that lie side by side in memory, go to one partition, and
// are reused together. The client walks a batch three times; with records
// reused one by one it missed the cache at every step.
//
// A bundle is the context of its records, which is how one finds its way back.
type bundle struct {
	context.Context
	records  []kgo.Record
	returned int // put's own
}

// recordPool reuses a producer's records and their values. One goroutine may
// get while another puts. It holds what the client has buffered at once, and up
// to two bundles more for each partition, which is at most as much again.
type recordPool struct {
	topic      string
	recordSize int
	bundleSize int
	unused     [][]kgo.Record // the rest of each partition's bundle; get's own
	free       chan *bundle
}

// newRecordPool returns a pool for a client that buffers at most the given records.
func newRecordPool(topic string, partitions, recordSize, buffered int) *recordPool {
	size := max(min(maxBundleRecords, maxBundleBytes/recordSize, buffered/(2*partitions)), 1)
	return &recordPool{
		topic: topic, recordSize: recordSize, bundleSize: size,
		unused: make([][]kgo.Record, partitions),
		free:   make(chan *bundle, 2*(buffered/size+1)),
	}
}

// get returns a record for the partition, with a value to overwrite.
func (p *recordPool) get(partition int32) *kgo.Record {
	unused := p.unused[partition]
	if len(unused) == 0 {
		select {
		case reused := <-p.free:
			unused = reused.records
		default:
			unused = p.allocate().records
		}
	}
	p.unused[partition] = unused[1:]
	unused[0].Partition = partition
	return &unused[0]
}

// put takes back a record that the client has finished with.
func (p *recordPool) put(record *kgo.Record) {
	owner := record.Context.(*bundle)
	if owner.returned++; owner.returned < len(owner.records) {
		return
	}
	owner.returned = 0
	select {
	case p.free <- owner:
	default: // It is left to the collector.
	}
}

func (p *recordPool) allocate() *bundle {
	fresh := &bundle{Context: context.Background(), records: make([]kgo.Record, p.bundleSize)}
	values := make([]byte, p.bundleSize*p.recordSize)
	for i := range fresh.records {
		fresh.records[i] = kgo.Record{Topic: p.topic, Value: values[i*p.recordSize:][:p.recordSize:p.recordSize], Context: fresh}
	}
	return fresh
}

// slabPool reuses the slices that franz-go decodes a fetched batch into, in
// classes of powers of two. The collector empties it.
type slabPool struct{ classes [bits.UintSize]sync.Pool }

var _ kgo.PoolRecords = (*slabPool)(nil)

func (p *slabPool) GetRecords(n int) []kgo.Record {
	class := bits.Len(uint(max(n, 1) - 1))
	if slab, ok := p.classes[class].Get().(*[]kgo.Record); ok {
		return *slab
	}
	return make([]kgo.Record, 1<<class)
}

func (p *slabPool) PutRecords(slab []kgo.Record) {
	p.classes[bits.Len(uint(cap(slab)))-1].Put(&slab)
}
