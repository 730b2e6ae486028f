package rawdriver

import (
	"cmp"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
)

// answerReader reads Produce responses of one version. Unlike kmsg it allocates
// nothing, unless the broker sends an error's message.
type answerReader struct {
	version    int16
	flexible   bool
	partitions int32
	firstLanes map[string]int32 // by a topic's name or id, whichever the version has
	from       kbin.Reader
}

func newAnswerReader(common *shared, version int16) *answerReader {
	r := &answerReader{
		version: version, flexible: version >= firstFlexibleProduce,
		partitions: int32(common.run.Workload.Partitions), firstLanes: map[string]int32{},
	}
	for topic, name := range common.run.Topics {
		if version >= firstTopicIDVersion {
			name = string(common.cluster.layout().topicIDs[topic][:])
		}
		r.firstLanes[name] = int32(topic) * r.partitions
	}
	return r
}

// read notes in each batch of a request what the answer says of it.
func (r *answerReader) read(answer []byte, batches []*batch) error {
	r.from = kbin.Reader{Src: answer}
	unanswered := len(batches)
	for topics := r.length(); topics > 0 && r.from.Ok(); topics-- {
		var topic []byte
		if r.version >= firstTopicIDVersion {
			topic = r.from.Span(16)
		} else {
			topic = r.text()
		}
		first, known := r.firstLanes[string(topic)]
		for partitions := r.length(); partitions > 0; partitions-- {
			partition, code, message := r.partition()
			if !r.from.Ok() {
				break
			}
			index, sent := slices.BinarySearchFunc(batches, first+partition, func(b *batch, lane int32) int { return cmp.Compare(b.lane.id, lane) })
			if !known || !sent || partition < 0 || partition >= r.partitions || batches[index].answered {
				return errors.New("it names a partition that the request did not, or names one twice")
			}
			b := batches[index]
			b.answered, b.code, b.message = true, code, string(message)
			unanswered--
		}
		r.skipTags()
	}
	switch {
	case !r.from.Ok():
		return errors.New("it is cut short")
	case unanswered > 0:
		return errors.New("it leaves a partition out")
	}
	return nil
}

func (r *answerReader) partition() (partition int32, code int16, message []byte) {
	partition, code = r.from.Int32(), r.from.Int16()
	r.from.Span(16) // the base offset and the append time
	if r.version >= 5 {
		r.from.Span(8) // the log's start
	}
	if r.version >= 8 {
		for faults := r.length(); faults > 0 && r.from.Ok(); faults-- {
			r.from.Int32() // a record's index
			r.text()
			r.skipTags()
		}
		message = r.text()
	}
	r.skipTags()
	return partition, code, message
}

func (r *answerReader) length() int32 {
	if r.flexible {
		return r.from.CompactArrayLen()
	}
	return r.from.ArrayLen()
}

// text reads a string that may be null.
func (r *answerReader) text() []byte {
	if r.flexible {
		return r.from.CompactNullableBytes()
	}
	return r.from.Span(max(int(r.from.Int16()), 0))
}

func (r *answerReader) skipTags() {
	if r.flexible {
		skipTags(&r.from)
	}
}
