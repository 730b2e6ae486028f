package conformance

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

// longPoll outlasts the test's patience, so only data or an event can end it.
func longPoll(p partition, offset int64, minBytes int) *kmsg.FetchRequest {
	request := p.Fetch(offset)
	request.MinBytes, request.MaxWaitMillis = int32(minBytes), int32(4*rawclient.Patience.Milliseconds())
	return request
}

func withSecondPartition(request *kmsg.FetchRequest) *kmsg.FetchRequest {
	second := request.Topics[0].Partitions[0]
	second.Partition = 1
	request.Topics[0].Partitions = append(request.Topics[0].Partitions, second)
	return request
}

func TestFetchStartsWithTheBatchThatHoldsTheOffset(t *testing.T) {
	_, c := connectToNew(t)
	p := c.newTopic(1, nil)
	c.append(p, batchOf("a", "b", "c"))
	c.append(p, batchOf("d", "e"))
	first, second := storedAs(0, c.epoch(p), "a", "b", "c"), storedAs(3, c.epoch(p), "d", "e")
	both := slices.Concat(first, second)
	// The last is empty and not nil, which would be null on the wire.
	for offset, want := range [][]byte{both, both, both, second, second, {}} {
		equal(t, "batches", c.fetch(p.Fetch(int64(offset))).RecordBatches, want)
	}
}

func TestFetchErrorsComeAtOnceWithEmptyRecords(t *testing.T) {
	_, c := connectToNew(t)
	p := c.newTopic(1, nil)
	c.append(p, batchOf("a"))
	futureEpoch := longPoll(p, 1, 1)
	futureEpoch.Topics[0].Partitions[0].CurrentLeaderEpoch = c.epoch(p) + 1
	for request, want := range map[*kmsg.FetchRequest]*kerr.Error{
		longPoll(p, 2, 1):                                   kerr.OffsetOutOfRange,
		longPoll(p, -1, 1):                                  kerr.OffsetOutOfRange,
		longPoll(p, math.MaxInt64, 1):                       kerr.OffsetOutOfRange,
		longPoll(partition{Topic: p.Topic, Index: 1}, 0, 1): kerr.UnknownTopicOrPartition,
		longPoll(partition{Topic: newName()}, 0, 1):         kerr.UnknownTopicOrPartition,
		futureEpoch: kerr.UnknownLeaderEpoch,
	} {
		result := c.fetch(request)
		wantCode(t, "Fetch", result.ErrorCode, want)
		equal(t, "records with "+want.Message, result.RecordBatches, []byte{})
		equal(t, "watermark with "+want.Message, result.HighWatermark, -1)
	}
}

func TestOnlyTheFirstBatchMayPassTheByteLimits(t *testing.T) {
	_, c := connectToNew(t)
	p, size := c.newTopic(2, nil), len(batchOf("a"))
	for i := range int32(6) {
		c.append(partition{Topic: p.Topic, Index: i % 2}, batchOf("a"))
	}
	for _, limits := range []struct{ total, each, wantFirst, wantSecond int }{
		{1, 1 << 20, 1, 0}, {1 << 20, 1, 1, 0}, {0, 0, 1, 0}, {1 << 20, 2 * size, 2, 2}, {4 * size, 1 << 20, 3, 1}, {1 << 20, size + 10, 1, 1},
	} {
		request := p.Fetch(0)
		request.MaxBytes, request.Topics[0].Partitions[0].PartitionMaxBytes = int32(limits.total), int32(limits.each)
		topics := call[*kmsg.FetchResponse](c, withSecondPartition(request)).Topics
		equal(t, "entries for one topic", len(topics), 1)
		first, second := topics[0].Partitions[0], topics[0].Partitions[1]
		if len(first.RecordBatches)/size != limits.wantFirst || len(second.RecordBatches)/size != limits.wantSecond || second.HighWatermark != 3 {
			t.Errorf("%+v: got %d and %d bytes of %d-byte batches, and watermark %d", limits, len(first.RecordBatches), len(second.RecordBatches), size, second.HighWatermark)
		}
	}
}

func TestLongPollWaitsForMinBytesOnAnyPartition(t *testing.T) {
	b, producer := connectToNew(t)
	p, consumer := producer.newTopic(2, nil), b.connect(t)
	second := partition{Topic: p.Topic, Index: 1}
	request := withSecondPartition(longPoll(p, 0, len(batchOf("a"))+1))
	check(t, consumer.Send(request, rawclient.Metadata()))
	consumer.wantSilence("an empty topic")
	producer.append(second, batchOf("a"))
	consumer.wantSilence("a byte too few")
	producer.append(second, batchOf("b"))
	result := receive[*kmsg.FetchResponse](consumer, request).Topics[0].Partitions[1]
	equal(t, "bytes", len(result.RecordBatches), 2*len(batchOf("a")))
	equal(t, "watermark", result.HighWatermark, 2)
	receive[*kmsg.MetadataResponse](consumer, rawclient.Metadata())
}

func TestLongPollEndsAtMaxWaitWithWhatThereIs(t *testing.T) {
	_, c := connectToNew(t)
	p := c.newTopic(1, nil)
	c.append(p, batchOf("a"))
	request, began := longPoll(p, 0, 1<<20), time.Now()
	request.MaxWaitMillis = 100
	equal(t, "batches", c.fetch(request).RecordBatches, storedAs(0, c.epoch(p), "a"))
	if waited := time.Since(began); waited < 90*time.Millisecond {
		t.Errorf("the fetch was held for only %v", waited)
	}
}

func TestLongPollEndsWhenItsTopicIsDeleted(t *testing.T) {
	millraceOnly(t)
	b, c := connectToNew(t)
	p, consumer := c.newTopic(1, nil), b.connect(t)
	check(t, consumer.Send(longPoll(p, 0, 1)))
	consumer.wantSilence("an empty topic")
	call[*kmsg.DeleteTopicsResponse](c, rawclient.DeleteTopic(p.Topic))
	code := receive[*kmsg.FetchResponse](consumer, p.Fetch(0)).Topics[0].Partitions[0].ErrorCode
	if code != kerr.NotLeaderForPartition.Code {
		wantCode(t, "Fetch", code, kerr.UnknownTopicOrPartition)
	}
}

func TestAbortedListComesOnlyUnderReadCommitted(t *testing.T) {
	_, c := connectToNew(t)
	p := c.newTopic(1, nil)
	c.append(p, batchOf("a"))
	request := p.Fetch(0)
	equal(t, "aborted list under read_uncommitted", c.fetch(request).AbortedTransactions, nil)
	request.IsolationLevel = 1
	result := c.fetch(request)
	equal(t, "aborted transactions", len(result.AbortedTransactions), 0)
	equal(t, "last stable offset", result.LastStableOffset, 1)
	equal(t, "batches", result.RecordBatches, storedAs(0, c.epoch(p), "a"))
}

func TestUnknownFetchSessionIsRefused(t *testing.T) {
	_, c := connectToNew(t)
	request := c.newTopic(1, nil).Fetch(0)
	request.SessionID, request.SessionEpoch = 12345, 1
	wantCode(t, "an incremental fetch", call[*kmsg.FetchResponse](c, request).ErrorCode, kerr.FetchSessionIDNotFound)
	request.SessionID, request.SessionEpoch = 0, 0
	wantCode(t, "asking for a session", c.fetch(request).ErrorCode, nil)
}
