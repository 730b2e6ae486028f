package api

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
)

const (
	// Versions before oldestProduce carry the old record formats.
	oldestProduce   = 3
	zstdProduce     = 7
	flexibleProduce = 9
	// maxProduced bounds the topics, and the partitions, in one request.
	maxProduced = 20_000
)

var errMalformedProduce = errors.New("its Produce request is malformed")

// produceRequest is decoded by hand, because a frame of this size must not
// allocate by what it declares. Its slices alias the frame.
type produceRequest struct {
	// transactionalID is nil for null.
	transactionalID []byte
	acks            int16
	timeoutMillis   int32
	topics          []producedTopic
	// batches holds the topics' partitions, one topic after another.
	batches []producedBatch
}

type producedTopic struct {
	name    string
	batches int
}

type producedBatch struct {
	partition int32
	records   []byte
}

// fields reads the types whose encoding changes with flexible versions.
type fields struct {
	kbin.Reader
	flexible bool
}

// length reads the length of a string, bytes or an array. It is -1 for null.
func (f *fields) length(wide bool) int {
	switch {
	case f.flexible:
		return int(f.Uvarint()) - 1
	case wide:
		return int(f.Int32())
	}
	return int(f.Int16())
}

func (f *fields) endStruct() {
	if f.flexible {
		skipTags(&f.Reader)
	}
}

func (r *produceRequest) decode(frame []byte, version int16) error {
	if version < oldestProduce {
		return fmt.Errorf("it sent Produce version %d, whose record format is not served", version)
	}
	f := fields{bodyOf(frame, version >= flexibleProduce), version >= flexibleProduce}
	if size := f.length(false); size >= 0 {
		r.transactionalID = f.Span(size)
	}
	r.acks, r.timeoutMillis = f.Int16(), f.Int32()
	for topics := f.length(true); topics > 0 && f.Ok(); topics-- {
		size := f.length(false)
		if size > 1<<15-1 {
			return errMalformedProduce
		}
		topic := producedTopic{name: string(f.Span(size)), batches: max(f.length(true), 0)}
		if len(r.topics) == maxProduced || len(r.batches)+topic.batches > maxProduced {
			return fmt.Errorf("its Produce request names more than %d topics or partitions", maxProduced)
		}
		for i := 0; i < topic.batches && f.Ok(); i++ {
			partition := f.Int32()
			r.batches = append(r.batches, producedBatch{partition, f.Span(max(f.length(true), 0))})
			f.endStruct()
		}
		f.endStruct()
		r.topics = append(r.topics, topic)
	}
	if f.endStruct(); !f.Ok() {
		return errMalformedProduce
	}
	return nil
}

// isOneBatch looks only at the frame of records:
//
//	base offset 8 | length of the rest 4 | leader epoch 4 | format 1
func isOneBatch(records []byte) bool {
	const lengthEnd, format = 12, 2
	reader := kbin.Reader{Src: records}
	reader.Int64()
	length := reader.Int32()
	reader.Int32()
	return reader.Int8() == format && int(length) == len(records)-lengthEnd
}
