package conformance

import (
	"slices"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/disk/simdisk"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

const unflushedBytes = "millrace_unflushed_bytes"

// onSegments selects operations on the segments of a topic's first partition.
func onSegments(p partition, kind simdisk.Kind) simdisk.Match {
	return simdisk.On(".log", kind).In(p.Topic + "-0")
}

func TestAcksAllAndConsumersWaitForTheFlush(t *testing.T) {
	t.Parallel()
	for name, own := range map[string]settings{"default": nil, "flush.messages=1": {"write.caching": "true", "flush.messages": "1"}} {
		t.Run(name, func(t *testing.T) {
			b, d := startSimulated(t, nil)
			c, consumer := b.connect(t), b.connect(t)
			p := c.newTopic(1, own)
			gate := hold(t, d, onSegments(p, simdisk.Flush))

			wantCode(t, "acks=1", c.produce(p.Produce(1, batchOf("a"))).ErrorCode, nil)
			durable := p.Produce(acksAll, batchOf("b"))
			check(t, c.Send(durable))
			eventually(t, "both batches are written", func() bool { return b.metric(unflushedBytes) == float64(2*len(batchOf("a"))) })
			c.wantSilence("acks=all")
			early := consumer.fetch(p.Fetch(0))
			equal(t, "bytes and watermark before the flush", []int64{int64(len(early.RecordBatches)), early.HighWatermark}, []int64{0, 0})
			equal(t, "offset by time before the flush", consumer.offset(p, recent), -1)
			check(t, consumer.Send(longPoll(p, 0, 1)))
			consumer.wantSilence("a long poll")

			gate.Open()
			equal(t, "offset", receive[*kmsg.ProduceResponse](c, durable).Topics[0].Partitions[0].BaseOffset, 1)
			equal(t, "the long poll has data", len(receive[*kmsg.FetchResponse](consumer, p.Fetch(0)).Topics[0].Partitions[0].RecordBatches) > 0, true)
			c.wantValues(p, "a", "b")
			eventually(t, "nothing is unflushed", func() bool { return b.metric(unflushedBytes) == 0 })
		})
	}
}

func TestAcksOneWaitsForTheWrite(t *testing.T) {
	t.Parallel()
	b, d := startSimulated(t, nil)
	c := b.connect(t)
	p := c.newTopic(1, nil)
	gate, request := hold(t, d, onSegments(p, simdisk.Write)), p.Produce(1, batchOf("a"))
	check(t, c.Send(request))
	await(t, "the write starts", gate.Reached())
	c.wantSilence("acks=1")
	gate.Open()
	wantCode(t, "acks=1", receive[*kmsg.ProduceResponse](c, request).Topics[0].Partitions[0].ErrorCode, nil)
}

func TestLatestOffsetCoversTheClientsOwnAcksOneWrite(t *testing.T) {
	t.Parallel()
	b, _ := startSimulated(t, nil)
	c := b.connect(t)
	p := c.newTopic(1, nil)
	for i := range int64(50) {
		c.produce(p.Produce(1, batchOf("a")))
		equal(t, "latest offset", c.offset(p, rawclient.Latest), i+1)
	}
}

func TestWriteCachingAnswersAndServesBeforeTheFlush(t *testing.T) {
	t.Parallel()
	b, d := startSimulated(t, nil)
	c := b.connect(t)
	p := c.newTopic(1, settings{"write.caching": "true"})
	gate := hold(t, d, onSegments(p, simdisk.Flush))
	c.append(p, batchOf("a"))
	c.wantValues(p, "a")
	equal(t, "unflushed bytes", b.metric(unflushedBytes), float64(len(batchOf("a"))))
	await(t, "a flush follows unasked", gate.Reached())
	gate.Open()
	eventually(t, "nothing is unflushed", func() bool { return b.metric(unflushedBytes) == 0 })
}

func TestBatchesThatArriveTogetherShareAFlush(t *testing.T) {
	t.Parallel()
	const batches = 40
	b, d := startSimulated(t, nil)
	c := b.connect(t)
	p := c.newTopic(1, nil)
	var flushes atomic.Int32
	gate, request := hold(t, d, onSegments(p, simdisk.Flush)), p.Produce(acksAll, batchOf("a"))
	d.SetHook(func(op simdisk.Op) error {
		if onSegments(p, simdisk.Flush)(op) {
			flushes.Add(1)
		}
		return gate.Hook(op)
	})
	before := b.metric("millrace_flushes_total")
	check(t, c.Send(slices.Repeat([]kmsg.Request{request}, batches)...))
	eventually(t, "every batch is written", func() bool { return b.metric(unflushedBytes) == float64(batches*len(batchOf("a"))) })
	gate.Open()
	for i := range int64(batches) {
		equal(t, "offset", receive[*kmsg.ProduceResponse](c, request).Topics[0].Partitions[0].BaseOffset, i)
	}
	if flushes.Load() > 2 {
		t.Errorf("%d flushes, where the held one and one more would do", flushes.Load())
	}
	eventually(t, "the metric counts the flushes", func() bool { return b.metric("millrace_flushes_total") > before })
}

func TestProduceTimesOutOnAHungFlush(t *testing.T) {
	t.Parallel()
	b, d := startSimulated(t, nil)
	c := b.connect(t)
	p := c.newTopic(1, nil)
	hold(t, d, onSegments(p, simdisk.Flush))
	request := p.Produce(acksAll, batchOf("a"))
	request.TimeoutMillis = 50
	wantCode(t, "acks=all", c.produce(request).ErrorCode, kerr.RequestTimedOut)
}

func TestFailedWriteOrFlushStopsOnlyThatPartition(t *testing.T) {
	t.Parallel()
	for _, kind := range []simdisk.Kind{simdisk.Write, simdisk.Flush} {
		t.Run(string(kind), func(t *testing.T) {
			b, d := startSimulated(t, nil)
			c := b.connect(t)
			p := c.newTopic(2, nil)
			d.SetHook(simdisk.Fail(simdisk.Nth(1, onSegments(p, kind)), syscall.EIO))
			for _, acks := range []int16{acksAll, acksAll, 1} {
				if code := c.produce(p.Produce(acks, batchOf("a"))).ErrorCode; code != kerr.NotLeaderForPartition.Code {
					wantCode(t, "producing to the failed partition", code, kerr.KafkaStorageError)
				}
			}
			healthy := partition{Topic: p.Topic, Index: 1}
			c.append(healthy, batchOf("b"))
			c.wantValues(healthy, "b")
		})
	}
}

func TestNearlyFullDiskRefusesWritesUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	b, d := startSimulated(t, settings{"log.min.free.bytes": "100000000"})
	c := b.connect(t)
	p := c.newTopic(1, nil)
	stored := c.append(p, batchOf("a")) + 1
	tryUntil := func(what string, want int16) {
		eventually(t, what, func() bool {
			code := c.produce(p.Produce(acksAll, batchOf("a"))).ErrorCode
			if code == 0 {
				stored++
			}
			return code == want
		})
		c.wantValues(p, slices.Repeat([]string{"a"}, int(stored))...)
	}
	d.SetCapacity(90_000_000)
	tryUntil("writes are refused", kerr.KafkaStorageError.Code)
	d.SetCapacity(simdisk.DefaultCapacity)
	tryUntil("writes are taken again", 0)
}
