package rawdriver

import (
	"math"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/clientprops"
	"github.com/millrace/millrace/bench/driver"
	"github.com/millrace/millrace/bench/payload"
	"github.com/millrace/millrace/bench/workload"
)

// The stock holds values for two of the largest batches, so that none repeats
// within a batch and compresses for that reason, and at least minStockBytes.
const minStockBytes = 2 << 20

// shelf is values of one size, side by side, with their parts of the audit's check.
type shelf struct {
	size   int
	values []byte
	sums   []audit.Sum
}

func (s *shelf) value(index int) []byte { return s.values[index*s.size:][:s.size] }

// stockKey is what is worked out ahead for a key.
type stockKey struct {
	sum       audit.Sum
	partition int32 // if keys choose it
}

// stock is all of a run's records that can be made before it. It does not change.
type stock struct {
	records   *payload.Generator
	shelves   []shelf // one for each size
	keys      []stockKey
	keyBytes  int
	byKey     bool // keys choose the partition
	fullBatch int  // bytes of keys and values that a batch holds at most

	// If records have one size and no key, every full batch is laid out alike, and
	// these are whole ones. Batch n holds the values from n*len(ends) on.
	batches [][]byte
	ends    []int32 // where each record of such a batch ends
}

func newStock(run driver.Run) *stock {
	load, config := run.Workload, run.Client
	s := &stock{records: run.Records, keyBytes: load.Keys.Bytes()}
	s.fullBatch = min(config.BatchSize, config.BufferMemory)
	s.prepareKeys(load, config)
	sizes := load.Sizes
	if len(sizes) == 0 {
		sizes = []payload.Size{{Bytes: load.RecordSize, Weight: 1}}
	}
	var weight float64
	for _, size := range sizes {
		weight += size.Weight
	}

	values := float64(max(2*s.fullBatch, minStockBytes)) / load.MeanSize()
	source := s.records.Source(0)
	for _, size := range sizes {
		count := int(math.Ceil(values * size.Weight / weight))
		made := shelf{size.Bytes, make([]byte, count*size.Bytes), make([]audit.Sum, count)}
		for index := range count {
			source.Fill(made.value(index))
			made.sums[index] = audit.BodySum(made.value(index))
		}
		s.shelves = append(s.shelves, made)
	}
	if len(sizes) == 1 && s.keyBytes == 0 {
		s.prepareBatches(config)
	}
	return s
}

// prepareKeys asks the client driver's partitioner, so that a key goes where Java would send it.
func (s *stock) prepareKeys(load *workload.Workload, config *clientprops.Config) {
	partitioner := config.NewPartitioner(load.Seed).ForTopic("")
	s.keys = make([]stockKey, s.records.Keys())
	var specimen kgo.Record
	for index := range s.keys {
		specimen.Key = s.records.Key(index)
		s.keys[index].sum = audit.KeySum(specimen.Key)
		if s.byKey = partitioner.RequiresConsistency(&specimen); s.byKey {
			s.keys[index].partition = int32(partitioner.Partition(&specimen, load.Partitions))
		}
	}
}

func (s *stock) prepareBatches(config *clientprops.Config) {
	values := &s.shelves[0]
	for end := batchHeaderBytes; ; {
		count := len(s.ends)
		if end += recordBytes(count, 0, values.size); count > 0 && (end > config.BatchSize || (count+1)*values.size > config.BufferMemory) {
			break
		}
		s.ends = append(s.ends, int32(end))
	}
	s.fullBatch = len(s.ends) * values.size
	for first := 0; first+len(s.ends) <= len(values.sums); first += len(s.ends) {
		batch := make([]byte, batchHeaderBytes, s.ends[len(s.ends)-1])
		for index := range s.ends {
			batch = appendRecord(batch, index, nil, values.value(first+index))
		}
		s.batches = append(s.batches, batch)
	}
}

// shelfOf returns the index of the shelf for one of the workload's sizes.
func (s *stock) shelfOf(size int) int32 {
	index := 0
	for s.shelves[index].size != size {
		index++
	}
	return int32(index)
}
