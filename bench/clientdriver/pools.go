package clientdriver

import (
	"context"
	"math/bits"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// A bundle holds at most this many records, or these bytes of values.
	maxBundleRecords = 256
	maxBundleBytes   = 64 << 10
	// maxIdleRecords bounds the unused parts of the bundles of all producers and lanes.
	maxIdleRecords = 64 << 10
)

// bundle is records that lie side by side in memory, go to one lane, and are
// reused together. The client walks a batch three times; with records reused
// one by one it missed the cache at every step.
//
// A bundle is the context of its records, which is how one finds its way back.
type bundle struct {
	context.Context
	pool     *recordPool
	lane     int32
	records  []kgo.Record
	returned int // put's own
}

// recordPool reuses a producer's records of one size, and their values. One
// goroutine may get while another puts. It holds what the client has buffered at
// once, and up to two bundles more for each lane, which is at most as much again.
type recordPool struct {
	recordSize int
	bundleSize int
	unused     [][]kgo.Record // the rest of each lane's bundle, or nil for bundles of one; get's own
	free       chan *bundle
}

// newRecordPool returns a pool for one of several producers, whose client
// buffers about the given records of this size.
func newRecordPool(producers, lanes, recordSize, buffered int) *recordPool {
	size := max(min(maxBundleRecords, maxBundleBytes/recordSize, buffered/(2*lanes), maxIdleRecords/(producers*lanes)), 1)
	pool := &recordPool{recordSize: recordSize, bundleSize: size, free: make(chan *bundle, 2*(buffered/size+1))}
	if size > 1 {
		pool.unused = make([][]kgo.Record, lanes)
	}
	return pool
}

// get returns a record for the lane, with a value to overwrite.
func (p *recordPool) get(lane int32) *kgo.Record {
	if p.unused == nil {
		return &p.take(lane)[0]
	}
	unused := p.unused[lane]
	if len(unused) == 0 {
		unused = p.take(lane)
	}
	p.unused[lane] = unused[1:]
	return &unused[0]
}

func (p *recordPool) take(lane int32) []kgo.Record {
	var taken *bundle
	select {
	case taken = <-p.free:
	default:
		taken = p.allocate()
	}
	taken.lane = lane
	return taken.records
}

// put takes back one of the bundle's records, which the client has finished with.
func (b *bundle) put() {
	if b.returned++; b.returned < len(b.records) {
		return
	}
	b.returned = 0
	select {
	case b.pool.free <- b:
	default: // It is left to the collector.
	}
}

func (p *recordPool) allocate() *bundle {
	fresh := &bundle{Context: context.Background(), pool: p, records: make([]kgo.Record, p.bundleSize)}
	values := make([]byte, p.bundleSize*p.recordSize)
	for i := range fresh.records {
		fresh.records[i] = kgo.Record{Value: values[i*p.recordSize:][:p.recordSize:p.recordSize], Context: fresh}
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
