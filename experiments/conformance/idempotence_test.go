package conformance

import (
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch/batchtest"
	"github.com/millrace/millrace/core/disk/simdisk"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

type producer struct {
	id    int64
	epoch int16
}

func (c client) newProducer() producer { return c.newProducerAt(4) }

func (c client) newProducerAt(version int16) producer {
	c.t.Helper()
	request := at(version, rawclient.InitProducerID())
	settle(c.t, func() bool { return call[*kmsg.InitProducerIDResponse](c, request).ErrorCode == 0 })
	response := call[*kmsg.InitProducerIDResponse](c, request)
	check(c.t, kerr.ErrorForCode(response.ErrorCode))
	return producer{response.ProducerID, response.ProducerEpoch}
}

func (p producer) batch(sequence int32, values ...string) []byte {
	b := recordsAt(recent, values...)
	b.ProducerID, b.ProducerEpoch, b.FirstSequence = p.id, p.epoch, sequence
	return batchtest.Encode(b)
}

func (c client) wantRefused(what string, p partition, batch []byte, want *kerr.Error) {
	c.t.Helper()
	result := c.produce(p.Produce(acksAll, batch))
	wantCode(c.t, what, result.ErrorCode, want)
	equal(c.t, what+" has no offset", result.BaseOffset, -1)
}

func TestLastFiveBatchesAreRemembered(t *testing.T) {
	_, c := connectToNew(t)
	p, me := c.newTopic(1, nil), c.newProducer()
	for sequence := int32(0); sequence < 12; sequence += 2 {
		c.append(p, me.batch(sequence, "a", "b"))
	}
	for sequence := int32(2); sequence < 12; sequence += 2 {
		equal(t, "offset of a repeat", c.append(p, me.batch(sequence, "a", "b")), int64(sequence))
	}
	c.wantRefused("a repeat of the sixth last", p, me.batch(0, "a", "b"), kerr.OutOfOrderSequenceNumber)
	c.wantRefused("part of a repeat", p, me.batch(10, "a"), kerr.OutOfOrderSequenceNumber)
	c.wantRefused("a gap", p, me.batch(13, "a"), kerr.OutOfOrderSequenceNumber)
	equal(t, "offset of the next", c.append(p, me.batch(12, "a")), 12)
}

func TestStrangerStartsAnywhereAndSequencesWrap(t *testing.T) {
	_, c := connectToNew(t)
	p, me, other := c.newTopic(1, nil), c.newProducer(), c.newProducer()
	c.append(p, other.batch(0, "a"))
	c.append(p, me.batch(math.MaxInt32-1, "b", "c", "d"))
	c.append(p, me.batch(1, "e"))
	c.append(p, other.batch(1, "f"))
	equal(t, "offset of a repeat", c.append(p, me.batch(math.MaxInt32-1, "b", "c", "d")), 1)
	c.wantValues(p, "a", "b", "c", "d", "e", "f")
}

func TestNewEpochStartsAtZeroAndFencesTheOld(t *testing.T) {
	_, c := connectToNew(t)
	p, old := c.newTopic(1, nil), c.newProducer()
	bumped := producer{old.id, old.epoch + 1}
	c.append(p, old.batch(0, "a"))
	c.wantRefused("a new epoch that goes on counting", p, bumped.batch(1, "x"), kerr.OutOfOrderSequenceNumber)
	c.append(p, bumped.batch(0, "b"))
	c.wantRefused("the old epoch", p, old.batch(1, "x"), kerr.InvalidProducerEpoch)
	c.wantValues(p, "a", "b")
}

func TestPipelinedRepeatsAndGapsLeaveNoTrace(t *testing.T) {
	_, c := connectToNew(t)
	p, me := c.newTopic(1, nil), c.newProducer()
	var requests []kmsg.Request
	for _, sequence := range []int32{0, 0, 1, 3, 2, 1} {
		requests = append(requests, p.Produce(acksAll, me.batch(sequence, string('a'+sequence))))
	}
	check(t, c.Send(requests...))
	for i, want := range []int64{0, 0, 1, -1, 2, 1} {
		equal(t, "offset", receive[*kmsg.ProduceResponse](c, requests[i]).Topics[0].Partitions[0].BaseOffset, want)
	}
	c.wantValues(p, "a", "b", "c")
}

func TestRepeatWaitsForItsOriginalsFlush(t *testing.T) {
	t.Parallel()
	b, d := startSimulated(t, nil)
	first, second := b.connect(t), b.connect(t)
	p := first.newTopic(1, nil)
	request := p.Produce(acksAll, first.newProducer().batch(0, "a"))
	gate := hold(t, d, simdisk.On(".log", simdisk.Flush).In(p.Topic+"-0"))
	check(t, first.Send(request))
	await(t, "the flush starts", gate.Reached())
	check(t, second.Send(request))
	second.wantSilence("a repeat of an unflushed batch")
	gate.Open()
	for _, c := range []client{first, second} {
		equal(t, "offset", receive[*kmsg.ProduceResponse](c, request).Topics[0].Partitions[0].BaseOffset, 0)
	}
	first.wantValues(p, "a")
}

func TestProducersAreRememberedAcrossARestart(t *testing.T) {
	millraceOnly(t)
	b, c := connectToNew(t)
	p, me := c.newTopic(1, nil), c.newProducer()
	c.append(p, me.batch(0, "a"))
	c = b.restart().connect(t)
	equal(t, "offset of a repeat", c.append(p, me.batch(0, "a")), 0)
	c.wantRefused("a gap", p, me.batch(2, "x"), kerr.OutOfOrderSequenceNumber)
	c.append(p, me.batch(1, "b"))
	c.wantValues(p, "a", "b")
	equal(t, "a new producer's id is new", c.newProducer().id != me.id, true)
}

func TestABatchCannotOvertakeAProducersRefusedFirstOne(t *testing.T) {
	t.Parallel()
	b, d := startSimulated(t, nil)
	c := b.connect(t)
	p, probe, from := c.newTopic(1, nil), c.newTopic(1, nil), c.newProducer()
	refusing := func() bool { return c.produce(probe.Produce(acksAll, batchOf("probe"))).ErrorCode != 0 }
	d.SetCapacity(100 << 20)
	eventually(t, "the disk counts as full", refusing)
	c.wantRefused("the first", p, from.batch(0, "a"), kerr.KafkaStorageError)
	d.SetCapacity(simdisk.DefaultCapacity)
	eventually(t, "the disk has room", func() bool { return !refusing() })
	c.wantRefused("the second, sent behind it", p, from.batch(1, "b"), kerr.OutOfOrderSequenceNumber)
	c.append(p, from.batch(0, "a"))
	c.append(p, from.batch(1, "b"))
	c.wantValues(p, "a", "b")
}
