package conformance

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

func (c client) listOffsets(request *kmsg.ListOffsetsRequest) kmsg.ListOffsetsResponseTopicPartition {
	c.t.Helper()
	return call[*kmsg.ListOffsetsResponse](c, request).Topics[0].Partitions[0]
}

func (c client) epochEnd(request *kmsg.OffsetForLeaderEpochRequest) kmsg.OffsetForLeaderEpochResponseTopicPartition {
	c.t.Helper()
	return call[*kmsg.OffsetForLeaderEpochResponse](c, request).Topics[0].Partitions[0]
}

func TestListOffsetsOnAnEmptyPartition(t *testing.T) {
	_, c := connectToNew(t)
	p := c.newTopic(1, nil)
	for timestamp, want := range map[int64]int64{rawclient.Earliest: 0, rawclient.Latest: 0, rawclient.MaxTimestamp: -1, 0: -1} {
		equal(t, "offset", c.offset(p, timestamp), want)
	}
}

func TestListOffsetsFindsTimestampsThatAreOutOfOrder(t *testing.T) {
	b, c := connectToNew(t)
	p, value := c.newTopic(1, settings{"segment.bytes": "1048576"}), strings.Repeat("x", 20_000)
	var timestamps []int64
	for i := range int64(60) {
		first := recent + 10*i - 300*(i%3)
		c.append(p, batchAt(first, value, value))
		timestamps = append(timestamps, first, first+1)
	}
	search := func(c client) {
		for target := recent - 700; target < recent+700; target += 7 {
			want := []int64{-1, -1}
			for offset, timestamp := range timestamps {
				if timestamp >= target {
					want = []int64{int64(offset), timestamp}
					break
				}
			}
			result := c.listOffsets(p.ListOffsets(target))
			equal(t, "offset and timestamp", []int64{result.Offset, result.Timestamp}, want)
		}
		result := c.listOffsets(p.ListOffsets(rawclient.MaxTimestamp))
		equal(t, "the latest timestamp", []int64{result.Offset, result.Timestamp}, []int64{115, timestamps[115]})
	}
	search(c)
	if foreignBroker == "" {
		search(b.restart().connect(t))
	}
}

func TestOffsetRequestsFailWithMinusOne(t *testing.T) {
	_, c := connectToNew(t)
	p := c.newTopic(1, nil)
	for target, want := range map[partition]*kerr.Error{
		p: kerr.UnknownLeaderEpoch, {Topic: p.Topic, Index: 1}: kerr.UnknownTopicOrPartition, {Topic: newName()}: kerr.UnknownTopicOrPartition,
	} {
		list, end := target.ListOffsets(rawclient.Latest), target.EpochEnd(0)
		list.Topics[0].Partitions[0].CurrentLeaderEpoch, end.Topics[0].Partitions[0].CurrentLeaderEpoch = 1000, 1000
		listed, ended := c.listOffsets(list), c.epochEnd(end)
		wantCode(t, "ListOffsets", listed.ErrorCode, want)
		wantCode(t, "OffsetForLeaderEpoch", ended.ErrorCode, want)
		equal(t, "results", []int64{listed.Offset, listed.Timestamp, int64(listed.LeaderEpoch), ended.EndOffset, int64(ended.LeaderEpoch)}, []int64{-1, -1, -1, -1, -1})
	}
	future := c.epochEnd(p.EpochEnd(c.epoch(p) + 1))
	equal(t, "the end of a future epoch", []int64{int64(future.ErrorCode), future.EndOffset, int64(future.LeaderEpoch)}, []int64{0, -1, -1})
}

func TestEachRestartBeginsAnEpochAndFencesTheLast(t *testing.T) {
	millraceOnly(t)
	b, c := connectToNew(t)
	p, ends := c.newTopic(1, nil), map[int32]int64{}
	for _, values := range [][]string{{"a", "b"}, nil, {"c"}} {
		if values != nil {
			c.append(p, batchOf(values...))
		}
		old := c.epoch(p)
		ends[old] = c.offset(p, rawclient.Latest)
		b = b.restart()
		if c = b.connect(t); c.epoch(p) <= old {
			t.Fatalf("epoch %d follows epoch %d", c.epoch(p), old)
		}
		stale := p.Fetch(0)
		stale.Topics[0].Partitions[0].CurrentLeaderEpoch = old
		wantCode(t, "a fetch in the old epoch", c.fetch(stale).ErrorCode, kerr.FencedLeaderEpoch)
	}
	c.append(p, batchOf("d"))
	ends[c.epoch(p)] = 4
	for epoch, want := range ends {
		result := c.epochEnd(p.EpochEnd(epoch))
		equal(t, "end of an epoch", result.EndOffset, want)
		equal(t, "the epoch found is no later", result.LeaderEpoch >= 0 && result.LeaderEpoch <= epoch, true)
	}
}
