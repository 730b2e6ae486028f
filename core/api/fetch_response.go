package api

import (
	"encoding/binary"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/wire"
)

// A response that is all in memory leaves in one system call, where sendfile takes
// five and another goroutine. So up to maxCopiedRecords bytes of a partition are
// copied, while the response stays small enough for a client that never reads it.
const maxCopiedRecords, maxCopiedResponse = 4 << 10, 32 << 10

// fetchEncoder writes a Fetch response of version 4 or later. kmsg's encoder
// would copy the records, which here stay in their files.
type fetchEncoder struct {
	wire.Response
	version  int16
	flexible bool
	spliced  int64
}

// encodeFetch takes over records, which has a range for each partition of each topic.
func encodeFetch(head header, response *kmsg.FetchResponse, records [][]disk.Range) wire.Response {
	e := fetchEncoder{version: response.Version, flexible: response.IsFlexible()}
	e.Bytes = kbin.AppendInt32(head.begin(e.flexible, fetchSize(records)), response.ThrottleMillis)
	if e.version >= 7 {
		e.Bytes = kbin.AppendInt32(kbin.AppendInt16(e.Bytes, response.ErrorCode), response.SessionID)
	}
	e.length(len(response.Topics))
	for t, topic := range response.Topics {
		switch {
		case e.version >= topicIDFetch:
			e.Bytes = kbin.AppendUuid(e.Bytes, topic.TopicID)
		case e.flexible:
			e.Bytes = kbin.AppendCompactString(e.Bytes, topic.Topic)
		default:
			e.Bytes = kbin.AppendString(e.Bytes, topic.Topic)
		}
		e.length(len(topic.Partitions))
		for p := range topic.Partitions {
			e.partition(&topic.Partitions[p], records[t][p])
		}
		e.tags()
	}
	e.tags(encodeBrokers(response.Brokers))
	binary.BigEndian.PutUint32(e.Bytes, uint32(int64(len(e.Bytes)-4)+e.spliced))
	return e.Response
}

// fetchSize guesses the bytes of a response, without those that stay in files.
func fetchSize(records [][]disk.Range) int {
	const partitionSize = 48
	size, copied := usualResponseSize, 0
	for _, topic := range records {
		for _, r := range topic {
			if size += partitionSize; r.Length <= maxCopiedRecords {
				copied += int(r.Length)
			}
		}
	}
	return size + min(copied, maxCopiedResponse)
}

func (e *fetchEncoder) partition(p *kmsg.FetchResponseTopicPartition, records disk.Range) {
	e.Bytes = kbin.AppendInt16(kbin.AppendInt32(e.Bytes, p.Partition), p.ErrorCode)
	e.Bytes = kbin.AppendInt64(kbin.AppendInt64(e.Bytes, p.HighWatermark), p.LastStableOffset)
	if e.version >= 5 {
		e.Bytes = kbin.AppendInt64(e.Bytes, p.LogStartOffset)
	}
	if p.AbortedTransactions == nil {
		e.length(-1)
	} else {
		e.length(len(p.AbortedTransactions))
	}
	for _, aborted := range p.AbortedTransactions {
		e.Bytes = kbin.AppendInt64(kbin.AppendInt64(e.Bytes, aborted.ProducerID), aborted.FirstOffset)
		e.tags()
	}
	if e.version >= 11 {
		e.Bytes = kbin.AppendInt32(e.Bytes, p.PreferredReadReplica)
	}
	if e.length(int(records.Length)); records.Length > 0 && !e.copy(records) {
		e.Splices, e.spliced = append(e.Splices, wire.Splice{At: len(e.Bytes), Range: records}), e.spliced+records.Length
	}
	var diverged, leader []byte
	if p.DivergingEpoch.Epoch >= 0 {
		diverged = append(kbin.AppendInt64(kbin.AppendInt32(nil, p.DivergingEpoch.Epoch), p.DivergingEpoch.EndOffset), 0)
	}
	if p.CurrentLeader.LeaderID >= 0 {
		leader = append(kbin.AppendInt32(kbin.AppendInt32(nil, p.CurrentLeader.LeaderID), p.CurrentLeader.LeaderEpoch), 0)
	}
	e.tags(diverged, leader)
}

// copy puts a few records into the response itself, and releases them. If they
// cannot be read, that is for the sender to find and report.
func (e *fetchEncoder) copy(records disk.Range) bool {
	start, size := len(e.Bytes), int(records.Length)
	if size > maxCopiedRecords || start+size > maxCopiedResponse {
		return false
	}
	bytes := slices.Grow(e.Bytes, size)[:start+size]
	if records.CopyTo(bytes[start:]) != nil {
		return false
	}
	e.Bytes = bytes
	records.Release()
	return true
}

func encodeBrokers(brokers []kmsg.FetchResponseBroker) (encoded []byte) {
	if len(brokers) > 0 {
		encoded = kbin.AppendCompactArrayLen(nil, len(brokers))
	}
	for _, broker := range brokers {
		encoded = kbin.AppendCompactString(kbin.AppendInt32(encoded, broker.NodeID), broker.Host)
		encoded = append(kbin.AppendCompactNullableString(kbin.AppendInt32(encoded, broker.Port), broker.Rack), 0)
	}
	return encoded
}

// length writes the length of an array or of bytes, which is -1 for null.
func (e *fetchEncoder) length(n int) {
	if e.flexible {
		e.Bytes = kbin.AppendUvarint(e.Bytes, uint32(n+1))
	} else {
		e.Bytes = kbin.AppendInt32(e.Bytes, int32(n))
	}
}

// tags ends a struct with its tagged fields, numbered from 0. Nil ones are left out.
func (e *fetchEncoder) tags(values ...[]byte) {
	if !e.flexible {
		return
	}
	count := len(e.Bytes)
	e.Bytes = append(e.Bytes, 0)
	for tag, value := range values {
		if value != nil {
			e.Bytes[count]++
			e.Bytes = append(kbin.AppendUvarint(kbin.AppendUvarint(e.Bytes, uint32(tag)), uint32(len(value))), value...)
		}
	}
}
