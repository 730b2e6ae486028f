package nullsink

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// A batch's count of records is the last field of its header.
	batchHeaderBytes = 61
	// maxAnswerBytes is room for the most partitions that the sink names. A
	// request whose answer would be larger closes its connection.
	maxAnswerBytes = 64 * maxPartitions
)

// produce discards a Produce request while it arrives, and appends an answer
// that stores every batch at offset 0. It allocates nothing once out has grown.
func (s *Sink) produce(in *stream, version int16, out []byte) (_ []byte, answered bool) {
	in.failed = in.failed || !serves(kmsg.Produce, version)
	in.flexible = version >= 9
	length := kbin.AppendArrayLen
	if in.flexible {
		length = kbin.AppendCompactArrayLen
	}
	endStructure := func() {
		if in.skipTags(); in.flexible {
			out = append(out, 0)
		}
	}

	endStructure() // the headers
	in.text()      // transactional id
	acks := in.int16()
	in.skip(4) // timeout
	var batches, records int64
	topics := in.length()
	for out = length(out, topics); topics > 0 && !in.failed; topics-- {
		name := in.text()
		if in.flexible {
			out = kbin.AppendCompactBytes(out, name)
		} else {
			out = append(kbin.AppendInt16(out, int16(len(name))), name...)
		}
		partitions := in.length()
		for out = length(out, partitions); partitions > 0 && !in.failed; partitions-- {
			out = appendStored(out, in.int32(), version)
			size := in.length()
			in.skip(batchHeaderBytes - 4)
			batches, records = batches+1, records+int64(in.int32())
			in.skip(size - batchHeaderBytes)
			endStructure()
			in.failed = in.failed || len(out) > maxAnswerBytes
		}
		endStructure()
		in.failed = in.failed || len(out) > maxAnswerBytes
	}
	out = kbin.AppendInt32(out, 0) // throttle time
	endStructure()

	if in.failed = in.failed || in.left != 0; !in.failed {
		s.batches.Add(batches)
		s.records.Add(records)
	}
	return out, acks != 0
}

func appendStored(out []byte, partition int32, version int16) []byte {
	out = kbin.AppendInt32(out, partition)
	out = kbin.AppendInt16(out, 0)  // error
	out = kbin.AppendInt64(out, 0)  // base offset
	out = kbin.AppendInt64(out, -1) // append time
	if version >= 5 {
		out = kbin.AppendInt64(out, 0) // log start
	}
	switch { // no record errors, and no message
	case version >= 9:
		out = append(out, 1, 0)
	case version == 8:
		out = kbin.AppendInt16(kbin.AppendInt32(out, 0), -1)
	}
	return out
}
