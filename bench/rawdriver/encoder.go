package rawdriver

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/clientprops"
)

const (
	firstFlexibleProduce = 9
	// writeBytes is how much of a request is gathered for one system call. With a
	// batch it bounds an encoder's memory, unless that compresses.
	writeBytes = 128 << 10
)

var wireAcks = map[clientprops.Acks]int16{clientprops.AcksNone: 0, clientprops.AcksLeader: 1, clientprops.AcksAll: -1}

// encoder turns batches into Produce requests, for one goroutine. Once its
// buffers have grown it allocates nothing.
type encoder struct {
	*shared
	stock    *stock
	producer int
	acks     int16
	// These are nil and 0 without transactions.
	transactionalID *string
	flags           int16

	nextBatch  int   // of the stock
	nextValues []int // on each shelf

	frame []byte // a request without its batches
	cuts  []int  // where in it each belongs
	out   []byte

	compressor kgo.Compressor // nil without compression
	squeezed   bytes.Buffer
	packed     []byte // the request's batches, since its size depends on theirs
}

func newEncoder(p *producer) *encoder {
	e := &encoder{shared: p.shared, stock: p.stock, producer: p.id, acks: wireAcks[p.run.Client.Acks]}
	for _, values := range p.stock.shelves { // Producers begin at different values.
		e.nextValues = append(e.nextValues, p.id*len(values.sums)/p.run.Workload.Producers)
	}
	if p.transactions != nil {
		e.transactionalID, e.flags = &p.transactions.coordinator.id, transactionalFlag
	}
	e.compressor, _ = kgo.DefaultCompressor(p.run.Client.Codec()) // It fails only for an unknown codec.
	return e
}

// write sends one request. It does not touch the batches once its last byte may have left.
func (e *encoder) write(broker *connection, version int16, batches []*batch) error {
	e.packed = e.packed[:0]
	size := 0
	for _, b := range batches {
		if b.wireBytes = b.bytes; e.compressor != nil {
			if err := e.pack(b); err != nil {
				return err
			}
		}
		size += b.wireBytes
	}
	e.buildFrame(broker, version, batches)
	binary.BigEndian.PutUint32(e.frame, uint32(len(e.frame)-4+size))

	e.out = e.out[:0]
	framed, packed := 0, e.packed
	for i, b := range batches {
		if len(e.out) >= writeBytes {
			if _, err := broker.socket.Write(e.out); err != nil {
				return err
			}
			e.out = e.out[:0]
		}
		e.out, framed = append(e.out, e.frame[framed:e.cuts[i]]...), e.cuts[i]
		if e.compressor != nil {
			e.out, packed = append(e.out, packed[:b.wireBytes]...), packed[b.wireBytes:]
			continue
		}
		begins := len(e.out)
		e.out = e.appendBatch(e.out, b)
		seal(e.out[begins:], e.flags, b.count, b.timestamp, b.identity)
	}
	e.out = append(e.out, e.frame[framed:]...)
	_, err := broker.socket.Write(e.out)
	return err
}

// pack adds a batch to packed. As in the client driver, it stays as it is
// unless compression makes it smaller.
func (e *encoder) pack(b *batch) error {
	e.out = e.appendBatch(e.out[:0], b)
	plain := e.out[batchHeaderBytes:]
	e.squeezed.Reset()
	records, codec := e.compressor.Compress(&e.squeezed, plain)
	if codec == kgo.CodecError {
		return fatalError{errors.New("a batch could not be compressed")}
	}
	if len(records) >= len(plain) {
		records, codec = plain, kgo.CodecNone
	}
	begins := len(e.packed)
	e.packed = append(append(e.packed, e.out[:batchHeaderBytes]...), records...)
	seal(e.packed[begins:], e.flags|int16(codec), b.count, b.timestamp, b.identity)
	b.wireBytes = len(e.packed) - begins
	return nil
}

// appendBatch appends room for a batch's header, and its records, stamped.
func (e *encoder) appendBatch(dst []byte, b *batch) []byte {
	dst = slices.Grow(dst, b.bytes)
	stamp := audit.Stamp{Producer: e.producer, Sequence: b.sequence, Due: b.firstDue}
	if b.first == nil {
		return e.appendWhole(dst, b, stamp)
	}
	dst = dst[:len(dst)+batchHeaderBytes]
	lane, index := b.lane.id, 0
	for part := b.first; part != nil; part = part.next {
		for _, record := range part.entries[:part.used] {
			values, next := &e.stock.shelves[record.shelf], &e.nextValues[record.shelf]
			if *next++; *next == len(values.sums) {
				*next = 0
			}
			var key []byte
			sum := values.sums[*next]
			if record.key >= 0 {
				key, sum = e.stock.records.Key(int(record.key)), sum^e.stock.keys[record.key].sum
			}
			dst = appendRecord(dst, index, key, values.value(*next))
			stamp.Due = record.due
			audit.Restamp(dst[len(dst)-1-values.size:len(dst)-1], sum, lane, stamp)
			stamp.Sequence++
			index++
		}
	}
	return dst
}

// appendWhole copies the beginning of a batch of the stock, and writes only its stamps.
func (e *encoder) appendWhole(dst []byte, b *batch, stamp audit.Stamp) []byte {
	e.nextBatch = (e.nextBatch + 1) % len(e.stock.batches)
	begins, values, lane := len(dst), &e.stock.shelves[0], b.lane.id
	dst = append(dst, e.stock.batches[e.nextBatch][:b.bytes]...)
	whole, sums := dst[begins:], values.sums[e.nextBatch*len(e.stock.ends):]
	for index, end := range e.stock.ends[:b.count] {
		audit.Restamp(whole[int(end)-1-values.size:end-1], sums[index], lane, stamp)
		stamp.Sequence++
	}
	return dst
}

// buildFrame encodes all of a request but its size and its batches.
func (e *encoder) buildFrame(broker *connection, version int16, batches []*batch) {
	flexible, partitions := version >= firstFlexibleProduce, int32(e.run.Workload.Partitions)
	appendLength, noTags := kbin.AppendArrayLen, ""
	frame := broker.appendHeader(e.frame[:0], kmsg.Produce, version, flexible)
	if flexible {
		appendLength, noTags = kbin.AppendCompactArrayLen, "\x00"
		frame = kbin.AppendCompactNullableString(frame, e.transactionalID)
	} else {
		frame = kbin.AppendNullableString(frame, e.transactionalID)
	}
	frame = kbin.AppendInt32(kbin.AppendInt16(frame, e.acks), int32(e.run.Client.RequestTimeoutMs))

	topics := 0
	for rest := batches; len(rest) > 0; topics++ {
		rest = rest[ofFirstTopic(rest, partitions):]
	}
	frame, e.cuts = appendLength(frame, topics), e.cuts[:0]
	for len(batches) > 0 {
		switch topic := batches[0].lane.id / partitions; {
		case version >= firstTopicIDVersion:
			frame = kbin.AppendUuid(frame, e.cluster.layout().topicIDs[topic])
		case flexible:
			frame = kbin.AppendCompactString(frame, e.run.Topics[topic])
		default:
			frame = kbin.AppendString(frame, e.run.Topics[topic])
		}
		count := ofFirstTopic(batches, partitions)
		frame = appendLength(frame, count)
		for _, b := range batches[:count] {
			frame = appendLength(kbin.AppendInt32(frame, b.lane.id%partitions), b.wireBytes)
			e.cuts = append(e.cuts, len(frame))
			frame = append(frame, noTags...)
		}
		frame, batches = append(frame, noTags...), batches[count:]
	}
	frame = append(frame, noTags...)
	e.frame = frame
}

// ofFirstTopic returns how many of some batches, in the order of lanes, are of the first's topic.
func ofFirstTopic(batches []*batch, partitions int32) (count int) {
	for count < len(batches) && batches[count].lane.id/partitions == batches[0].lane.id/partitions {
		count++
	}
	return count
}
