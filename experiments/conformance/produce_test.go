package conformance

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch/batchtest"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

// The codec numbers in a batch's attributes.
const (
	gzipCodec   = 1
	snappyCodec = 2
	zstdCodec   = 4
)

func gzipped(t *testing.T, data []byte) []byte {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	writer.Comment = "a broker that recompresses loses this"
	_, err := writer.Write(data)
	check(t, err)
	check(t, writer.Close())
	return out.Bytes()
}

func zstdBatch(t *testing.T, values ...string) kmsg.RecordBatch {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
	check(t, err)
	b := recordsAt(recent, values...)
	b.Attributes, b.Records = zstdCodec, encoder.EncodeAll(b.Records, nil)
	return b
}

func TestBatchesAreStoredAsSentButForOffsetAndEpoch(t *testing.T) {
	_, c := connectToNew(t)
	p, plain := c.newTopic(1, nil), recordsAt(recent, "a", "b")
	compressed := func(codec int16, records []byte) kmsg.RecordBatch {
		b := plain
		b.Attributes, b.Records = codec, records
		return b
	}
	block := snappy.Encode(nil, plain.Records)
	xerial := append(binary.BigEndian.AppendUint32([]byte("\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01"), uint32(len(block))), block...)
	for i, b := range []kmsg.RecordBatch{
		plain, compressed(gzipCodec, gzipped(t, plain.Records)), compressed(snappyCodec, block), compressed(snappyCodec, xerial), zstdBatch(t, "a", "b"),
	} {
		b.PartitionLeaderEpoch = int32(i*1000 - 1)
		b.FirstOffset = c.append(p, batchtest.Encode(b))
		b.PartitionLeaderEpoch = c.epoch(p)
		equal(t, "offset", b.FirstOffset, int64(2*i))
		equal(t, "stored batch", c.fetch(p.Fetch(b.FirstOffset)).RecordBatches, batchtest.Encode(b))
	}
}

func TestZstdNeedsAVersionThatKnowsIt(t *testing.T) {
	_, c := connectToNew(t)
	request := c.newTopic(1, nil).Produce(acksAll, batchtest.Encode(zstdBatch(t, "a")))
	wantCode(t, "v6", c.produce(at(6, request)).ErrorCode, kerr.UnsupportedCompressionType)
	wantCode(t, "v7", c.produce(at(7, request)).ErrorCode, nil)
}

func TestPartitionsOfOneRequestSucceedAndFailApart(t *testing.T) {
	_, c := connectToNew(t)
	p, unknown := c.newTopic(2, nil), partition{Topic: newName()}
	request, damaged := p.Produce(acksAll, batchOf("a")), batchOf("b")
	damaged[len(damaged)-2]++
	request.Topics[0].Partitions = append(request.Topics[0].Partitions,
		kmsg.ProduceRequestTopicPartition{Partition: 1, Records: damaged},
		kmsg.ProduceRequestTopicPartition{Partition: 2, Records: batchOf("c")},
		kmsg.ProduceRequestTopicPartition{Partition: -1, Records: batchOf("d")})
	request.Topics = append(request.Topics, unknown.Produce(acksAll, batchOf("e")).Topics...)
	type outcome struct {
		code   int16
		offset int64
	}
	got, absent := map[partition]outcome{}, outcome{kerr.UnknownTopicOrPartition.Code, -1}
	for _, topic := range call[*kmsg.ProduceResponse](c, request).Topics {
		for _, result := range topic.Partitions {
			got[partition{Topic: topic.Topic, Index: result.Partition}] = outcome{result.ErrorCode, result.BaseOffset}
		}
	}
	equal(t, "outcomes", got, map[partition]outcome{
		p: {0, 0}, {Topic: p.Topic, Index: 1}: {kerr.CorruptMessage.Code, -1},
		{Topic: p.Topic, Index: 2}: absent, {Topic: p.Topic, Index: -1}: absent, unknown: absent,
	})
	c.wantValues(p, "a")
	wantCode(t, "Produce creates no topic", c.describe(unknown.Topic).ErrorCode, kerr.UnknownTopicOrPartition)
}

func TestProduceRefusesAcksThatItCannotHonour(t *testing.T) {
	_, c := connectToNew(t)
	p := c.newTopic(1, nil)
	for _, acks := range []int16{2, -2} {
		wantCode(t, "acks out of range", c.produce(p.Produce(acks, batchOf("a"))).ErrorCode, kerr.InvalidRequiredAcks)
	}
	c.wantValues(p)
}

func TestMinInSyncReplicasIsCappedAtTheReplicaCount(t *testing.T) {
	_, c := connectToNew(t)
	p := c.newTopic(1, settings{"min.insync.replicas": "2"})
	c.append(p, batchOf("a"))
	c.wantValues(p, "a")
}

func TestMessageMaxBytesIsTheBrokersUnlessTheTopicHasItsOwn(t *testing.T) {
	t.Parallel()
	value := strings.Repeat("x", 500)
	c := start(t, settings{"message.max.bytes": strconv.Itoa(len(batchOf(value)))}).connect(t)
	p := c.newTopic(1, nil)
	wantCode(t, "a byte too many", c.produce(p.Produce(acksAll, batchOf(value+"x"))).ErrorCode, kerr.MessageTooLarge)
	equal(t, "offset of a batch at the limit", c.append(p, batchOf(value)), 0)

	roomy, large := c.newTopic(1, settings{"max.message.bytes": "4000000"}), strings.Repeat("y", 3_000_000)
	c.append(roomy, batchOf(large))
	c.wantValues(roomy, large)
}

func TestLogAppendTimeIsTheBrokersClock(t *testing.T) {
	_, c := connectToNew(t)
	p := c.newTopic(1, settings{"message.timestamp.type": "LogAppendTime"})
	before := time.Now().UnixMilli()
	stamp := c.produce(p.Produce(acksAll, batchAt(5, "a", "b"))).LogAppendTime
	if after := time.Now().UnixMilli(); stamp < before || stamp > after {
		t.Errorf("the append time %d is not from %d to %d", stamp, before, after)
	}
	log, err := c.ReadLog(p)
	check(t, err)
	equal(t, "the second record's timestamp", log.Records[1].Timestamp.UnixMilli(), stamp)
	equal(t, "its type", log.Records[1].Attrs.TimestampType(), 1)
}

func TestTopicSettingsRefuseRecords(t *testing.T) {
	_, c := connectToNew(t)
	p := c.newTopic(1, settings{"message.timestamp.before.max.ms": "3600000"})
	for _, timestamp := range []int64{recent - 2*time.Hour.Milliseconds(), recent + 2*time.Hour.Milliseconds()} {
		wantCode(t, "a distant timestamp", c.produce(p.Produce(acksAll, batchAt(timestamp, "a"))).ErrorCode, kerr.InvalidTimestamp)
	}
	compacted := c.newTopic(1, settings{"cleanup.policy": "compact"})
	wantCode(t, "no key", c.produce(compacted.Produce(acksAll, batchOf("a"))).ErrorCode, kerr.InvalidRecord)
}

func TestPipelinedRequestsAreAnsweredInOrder(t *testing.T) {
	_, c := connectToNew(t)
	p := c.newTopic(1, nil)
	var requests []kmsg.Request
	var values []string
	for i := range 120 {
		value := strconv.Itoa(i)
		batch := batchOf(value)
		if i%4 == 1 {
			b := recordsAt(recent, value)
			b.Attributes, b.Records = gzipCodec, gzipped(t, b.Records)
			batch = batchtest.Encode(b)
		}
		values, requests = append(values, value), append(requests, p.Produce([]int16{acksAll, 1, 0}[i%3], batch))
		if i%10 == 0 {
			requests = append(requests, rawclient.Metadata(p.Topic), p.Fetch(0))
		}
	}
	check(t, c.Send(requests...))
	offset := int64(0)
	for _, request := range requests {
		produce, isProduce := request.(*kmsg.ProduceRequest)
		if !isProduce {
			receive[kmsg.Response](c, request)
			continue
		}
		if produce.Acks != 0 {
			equal(t, "offset", receive[*kmsg.ProduceResponse](c, request).Topics[0].Partitions[0].BaseOffset, offset)
		}
		offset++
	}
	c.append(p, batchOf("last"))
	c.wantValues(p, append(values, "last")...)
}

func TestFailedAcksZeroClosesTheConnection(t *testing.T) {
	b, c := connectToNew(t)
	p := c.newTopic(1, nil)
	for _, request := range []kmsg.Request{partition{Topic: newName()}.Produce(0, batchOf("a")), p.Produce(0, batchOf("a")[:62])} {
		c := b.connect(t)
		check(t, c.Send(request))
		c.wantClosed()
	}
}

func TestAcksZeroIsStoredThoughTheProducerHangsUp(t *testing.T) {
	b, c := connectToNew(t)
	p, producer := c.newTopic(1, nil), b.connect(t)
	check(t, producer.Send(slices.Repeat([]kmsg.Request{p.Produce(0, batchOf(strings.Repeat("x", 5000)))}, 200)...))
	check(t, producer.Close())
	eventually(t, "every batch is stored", func() bool { return c.offset(p, rawclient.Latest) == 200 })
}
