// Package cleanertest writes random keyed histories to a partition, and holds what
// a consumer then reads against a plain map. Batches are made and read by a client
// library, and not by the broker's code.
//
// It is internal to Millrace and not offered as API.
package cleanertest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/batch/batchtest"
	"github.com/millrace/millrace/core/partition"
	"github.com/millrace/millrace/core/producer"
)

// Record is one that was written or read. A tombstone has no Value.
type Record struct {
	Offset     batch.Offset
	Epoch      batch.Epoch
	Time       batch.Timestamp
	Key, Value string
}

// Plain is the producer of batches that have none. Producer 0 is idempotent, and
// those from 1 to Transactional write transactions.
const (
	Plain         batch.ProducerID = -1
	Transactional batch.ProducerID = 3
)

// History is all that a partition has acknowledged.
type History struct {
	Rand *rand.Rand
	// Append returns once a batch is answered, with its leader's epoch.
	Append func(*partition.Append) batch.Epoch
	Now    func() batch.Timestamp
	// Keys is how many Random chooses from.
	Keys int

	// Records has them all, in order, and End follows the last record or marker.
	Records []Record
	End     batch.Offset
	// uncommitted has the offsets of records that are aborted, or in open transactions.
	uncommitted map[batch.Offset]bool
	producers   [Transactional + 1]struct {
		sequence, ended int32
		open            []batch.Offset
	}
}

// Random writes so many batches and markers.
func (h *History) Random(count int) {
	for range count {
		id := Plain + batch.ProducerID(h.Rand.IntN(int(Transactional)+2))
		if id > 0 && len(h.producers[id].open) > 0 && h.Rand.IntN(2) == 0 {
			h.EndTransaction(id, h.Rand.IntN(3) > 0)
			continue
		}
		records := make([]Record, 1+h.Rand.IntN(5))
		for i := range records {
			if records[i].Key = fmt.Sprint("key ", h.Rand.IntN(h.Keys)); h.Rand.IntN(5) > 0 {
				records[i].Value = fmt.Sprintf("%0*d", h.Rand.IntN(60), h.Rand.Uint32())
			}
		}
		h.Produce(id, records...)
	}
}

// Produce writes the keys and values of records as one batch, with a random codec.
func (h *History) Produce(id batch.ProducerID, records ...Record) {
	b, a := batchtest.New(int64(h.Now())), &partition.Append{}
	b.NumRecords, b.LastOffsetDelta, b.MaxTimestamp = int32(len(records)), int32(len(records)-1), b.FirstTimestamp
	for i := range records {
		r := &records[i]
		delta := -h.Rand.Int64N(3) * int64(i)
		r.Time = batch.Timestamp(b.FirstTimestamp + delta)
		encoded := kmsg.Record{OffsetDelta: int32(i), TimestampDelta64: delta, Key: []byte(r.Key), Headers: []kmsg.Header{{Key: r.Key}}}
		if r.Value != "" {
			encoded.Value = []byte(r.Value)
		}
		b.Records = batchtest.AppendRecord(b.Records, encoded)
	}
	Compress(&b, h.Rand.IntN(Framings))
	if id != Plain {
		p := &h.producers[id]
		b.ProducerID, b.ProducerEpoch, b.FirstSequence = int64(id), 0, p.sequence
		p.sequence += b.NumRecords
	}
	if id > 0 {
		const transactional = 0x10
		b.Attributes |= transactional
		a.Permit = producer.Permit{Turn: batch.Turn{Number: h.producers[id].ended + 1}}
	}
	a.Batch = batchtest.Encode(b)
	epoch := h.append(a, len(records))
	for i, r := range records {
		r.Offset, r.Epoch = a.BaseOffset+batch.Offset(i), epoch
		if h.Records = append(h.Records, r); id > 0 {
			h.uncommitted[r.Offset], h.producers[id].open = true, append(h.producers[id].open, r.Offset)
		}
	}
}

// EndTransaction writes a producer's marker.
func (h *History) EndTransaction(id batch.ProducerID, commit bool) {
	p := &h.producers[id]
	p.ended++
	h.append(&partition.Append{Batch: batch.Marker{Producer: id, Turn: batch.Turn{Number: p.ended}, Commit: commit}.Batch(h.Now())}, 1)
	for _, offset := range p.open {
		h.uncommitted[offset] = !commit
	}
	p.open = nil
}

// EndTransactions ends, at random, all that are open.
func (h *History) EndTransactions() {
	for id := range h.producers {
		if len(h.producers[id].open) > 0 {
			h.EndTransaction(batch.ProducerID(id), h.Rand.IntN(2) == 0)
		}
	}
}

func (h *History) append(a *partition.Append, offsets int) batch.Epoch {
	if h.uncommitted == nil {
		h.uncommitted = map[batch.Offset]bool{}
	}
	a.AcksAll, a.Deadline = true, time.Now().Add(time.Hour)
	epoch := h.Append(a)
	h.End = a.BaseOffset + batch.Offset(offsets)
	return epoch
}

// Stable is what the last stable offset must be.
func (h *History) Stable() batch.Offset {
	stable := h.End
	for _, p := range h.producers {
		if len(p.open) > 0 {
			stable = min(stable, p.open[0])
		}
	}
	return stable
}

// Committed returns what a read_committed consumer would get, from an offset on, without compaction.
func (h *History) Committed(from batch.Offset) []Record {
	stable := h.Stable()
	return slices.DeleteFunc(slices.Clone(h.Records), func(r Record) bool { return r.Offset < from || r.Offset >= stable || h.uncommitted[r.Offset] })
}

// Framings counts the ways of Compress: Kafka's five codecs, and snappy as Java frames it.
const Framings = 6

var compressors = func() (all []kgo.Compressor) {
	for _, codec := range []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		compressor, _ := kgo.DefaultCompressor(codec)
		all = append(all, compressor)
	}
	return all
}()

// compressLZ4 declares blocks of 64 KiB, as Java does. franz-go's 4 MiB would be
// allocated again and again under the race detector, which empties pools.
func compressLZ4(plain []byte) []byte {
	var out bytes.Buffer
	w := lz4.NewWriter(&out)
	if err := w.Apply(lz4.BlockSizeOption(lz4.Block64Kb)); err != nil {
		panic(err)
	}
	_, _ = w.Write(plain) // A bytes.Buffer takes everything.
	_ = w.Close()
	return out.Bytes()
}

// Compress compresses a batch's records in one of the Framings. 0 leaves them plain.
func Compress(b *kmsg.RecordBatch, framing int) {
	compress := func(plain []byte, codec int) []byte {
		if codec == int(batch.LZ4) {
			return compressLZ4(plain)
		}
		compressed, _ := compressors[codec-1].Compress(new(bytes.Buffer), plain)
		return compressed
	}
	switch framing {
	case 0:
	case Framings - 1:
		framed := []byte("\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01")
		for part := range slices.Chunk(b.Records, 100) {
			block := compress(part, int(batch.Snappy))
			framed = append(binary.BigEndian.AppendUint32(framed, uint32(len(block))), block...)
		}
		b.Records, b.Attributes = framed, b.Attributes|int16(batch.Snappy)
	default:
		b.Records, b.Attributes = compress(b.Records, framing), b.Attributes|int16(framing)
	}
}
