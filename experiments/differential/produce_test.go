package differential

import (
	"bytes"
	"compress/gzip"
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch/batchtest"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

var produceProbes = []probe{
	{
		api: kmsg.Produce, costly: true, except: `Records=null`, // Kafka never answers.
		prepare: func(c *client) kmsg.Request { return produce(c.topic("t", 1), 0, batchOf(0, "a", "b")) },
		effect: func(c *client) {
			// Kafka answers acks=1 before its high watermark moves, and acks=all after.
			c.do(produce(c.name("t"), 0, batchOf(2, "c")))
			c.ask("the log", part(c.name("t"), 0).Fetch(0))
		},
	},
	{api: kmsg.InitProducerID, prepare: func(*client) kmsg.Request { return rawclient.InitProducerID() }},
	{api: kmsg.InitProducerID, name: " again", except: "^Transaction", prepare: func(*client) kmsg.Request {
		return with(rawclient.InitProducerID(), func(r *kmsg.InitProducerIDRequest) { r.ProducerID, r.ProducerEpoch = 7, 3 })
	}},
	{
		api: kmsg.DeleteRecords, costly: true,
		prepare: func(c *client) kmsg.Request { return deleteRecords(c.filled(), 3) },
		effect:  func(c *client) { c.ask("the start", part(c.name("t"), 0).ListOffsets(rawclient.Earliest)) },
	},
}

func produceCases() []scenario {
	return slices.Concat(
		atVersions("old formats", oldFormats, 0, 1, 2),
		atVersions("batches", oddBatches, 11),
		atVersions("codecs", codecs, 6, 7),
		atVersions("topic rules", topicRules, 7, 11),
		atVersions("idempotence", idempotence, 3, 11),
		atVersions("trimming", trimming, 2),
	)
}

func oldFormats(c *client) {
	c.ask("produce", at(c.version, produce(c.topic("t", 1), 0, batchOf(0, "a"))))
}

func oddBatches(c *client) {
	changed := func(change func(*kmsg.RecordBatch)) []byte {
		b := batchOf(0, "a", "b")
		change(&b)
		return batchtest.Encode(b)
	}
	good := changed(func(*kmsg.RecordBatch) {})
	for label, encoded := range map[string][]byte{
		"two batches":            slices.Concat(good, good),
		"cut short":              good[:len(good)-1],
		"cut within the header":  good[:20],
		"cut within the length":  good[:10],
		"a byte too many":        append(slices.Clone(good), 0),
		"wrong checksum":         with(slices.Clone(good), func(b []byte) { b[len(b)-2]++ }),
		"magic 1":                changed(func(b *kmsg.RecordBatch) { b.Magic = 1 }),
		"magic 3":                changed(func(b *kmsg.RecordBatch) { b.Magic = 3 }),
		"base offset 5":          changed(func(b *kmsg.RecordBatch) { b.FirstOffset = 5 }),
		"leader epoch 9":         changed(func(b *kmsg.RecordBatch) { b.PartitionLeaderEpoch = 9 }),
		"no records":             changed(func(b *kmsg.RecordBatch) { *b = batchOf(0) }),
		"count too high":         changed(func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 3, 2 }),
		"count too low":          changed(func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 1, 0 }),
		"wrong last delta":       changed(func(b *kmsg.RecordBatch) { b.LastOffsetDelta = 5 }),
		"wrong max timestamp":    changed(func(b *kmsg.RecordBatch) { b.MaxTimestamp = 1 }),
		"far in the future":      changed(func(b *kmsg.RecordBatch) { *b = batchOf(1<<32, "a") }),
		"no timestamp":           changed(func(b *kmsg.RecordBatch) { *b = batchOf(-began-1, "a") }),
		"unknown codec":          changed(func(b *kmsg.RecordBatch) { b.Attributes = 7 }),
		"gzip that is not":       changed(func(b *kmsg.RecordBatch) { b.Attributes = 1 }),
		"claims the append time": changed(func(b *kmsg.RecordBatch) { b.Attributes = 0x08 }),
		"transactional":          changed(func(b *kmsg.RecordBatch) { *b = sequenced(5, 0, 0, "a"); b.Attributes = 0x10 }),
		"control":                changed(func(b *kmsg.RecordBatch) { b.Attributes = 0x20 }),
		"negative sequence":      changed(func(b *kmsg.RecordBatch) { *b = sequenced(5, 0, -1, "a") }),
		"null value and headers": changed(func(b *kmsg.RecordBatch) {
			*b = batchOf(0, "")
			b.Records = batchtest.AppendRecord(nil, kmsg.Record{Key: []byte{}, Headers: []kmsg.Header{{Key: "h"}, {Key: "h", Value: []byte("v")}}})
		}),
	} {
		c.within(label, func() {
			p := part(c.topic("t", 1), 0)
			c.ask("produce", p.Produce(rawclient.AcksAll, encoded))
			c.ask("the log", p.Fetch(0))
		})
	}
}

func codecs(c *client) {
	topic := c.topic("t", 1)
	for i, codec := range []kgo.CompressionCodec{kgo.GzipCompression().WithLevel(gzip.BestSpeed), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		compressor, err := kgo.DefaultCompressor(codec)
		if err != nil {
			failf("%w", err)
		}
		b := batchOf(int64(10*i), strings.Repeat("a", 100), "b")
		records, kind := compressor.Compress(new(bytes.Buffer), b.Records)
		b.Records, b.Attributes = records, int16(kind)
		c.ask([]string{"gzip", "snappy", "lz4", "zstd"}[i], at(c.version, produce(topic, 0, b)))
	}
	c.ask("fetch before zstd", at(9, part(topic, 0).Fetch(0)))
	c.ask("fetch", at(10, part(topic, 0).Fetch(0)))
	c.ask("a time within a batch", part(topic, 0).ListOffsets(began+11))
}

func topicRules(c *client) {
	try := func(label string, b kmsg.RecordBatch, settings ...string) {
		c.within(label, func() {
			topic := c.topic("t", 1, settings...)
			c.ask("produce", at(c.version, produce(topic, 0, b)))
			c.ask("the log", part(topic, 0).Fetch(0))
		})
	}
	try("at the size limit", batchOf(0, "a"), "max.message.bytes", "69")
	try("over the size limit", batchOf(0, "a"), "max.message.bytes", "68")
	try("larger than a segment", batchOf(0, strings.Repeat("a", 1<<20)), "max.message.bytes", "2000000", "segment.bytes", "1048576")
	try("no key to compact by", batchOf(0, "a", "b"), "cleanup.policy", "compact")
	try("append time", batchOf(0, "a"), "message.timestamp.type", "LogAppendTime")
	try("too old", batchOf(-5000, "a"), "message.timestamp.before.max.ms", "1000")
	try("too few replicas", batchOf(0, "a"), "min.insync.replicas", "2")
	try("a codec for the topic", batchOf(0, "a"), "compression.type", "gzip")
	c.ask("the offsets topic", at(c.version, produce(offsetsTopic, 0, batchOf(0, "a"))))
}

func sequenced(producer int64, epoch int16, sequence int32, values ...string) kmsg.RecordBatch {
	b := batchOf(0, values...)
	b.ProducerID, b.ProducerEpoch, b.FirstSequence = producer, epoch, sequence
	return b
}

func idempotence(c *client) {
	topic := c.topic("t", 2)
	send := func(label string, b kmsg.RecordBatch) { c.ask(label, at(c.version, produce(topic, 0, b))) }
	send("first", sequenced(1, 0, 0, "a", "b"))
	send("first again", sequenced(1, 0, 0, "a", "b"))
	send("first with other values", sequenced(1, 0, 0, "x", "y"))
	send("overlapping", sequenced(1, 0, 1, "b", "c"))
	send("a gap", sequenced(1, 0, 3, "d"))
	for i, value := range []string{"c", "d", "e", "f", "g"} {
		send("next "+value, sequenced(1, 0, int32(2+i), value))
	}
	send("the fifth from last again", sequenced(1, 0, 2, "c"))
	send("the sixth from last again", sequenced(1, 0, 0, "a", "b"))
	send("a new epoch in mid sequence", sequenced(1, 1, 7, "h"))
	send("a new epoch", sequenced(1, 1, 0, "h"))
	send("the old epoch", sequenced(1, 0, 7, "i"))
	send("the old epoch's last again", sequenced(1, 0, 6, "g"))
	send("a stranger in mid sequence", sequenced(2, 3, 40, "j"))
	send("the last sequence", sequenced(3, 0, math.MaxInt32, "k"))
	send("wrapped around", sequenced(3, 0, 0, "l"))
	send("wrapping within a batch", sequenced(4, 0, math.MaxInt32, "m", "n"))
	send("after that", sequenced(4, 0, 1, "o"))
	c.ask("the log", part(topic, 0).Fetch(0))
	c.ask("mid sequence in an empty log", at(c.version, produce(topic, 1, sequenced(2, 0, 40, "a"))))
}

func trimming(c *client) {
	topic := c.filled()
	p := part(topic, 0)
	c.ask("past the end", deleteRecords(topic, 6))
	c.ask("into a batch", deleteRecords(topic, 3))
	c.ask("backwards", deleteRecords(topic, 1))
	c.ask("fetch before the start", p.Fetch(2))
	c.ask("fetch at the start", p.Fetch(3))
	c.ask("a time before the start", p.ListOffsets(began))
	c.ask("the latest time", p.ListOffsets(rawclient.MaxTimestamp))
	c.ask("produce", produce(topic, 0, batchOf(30, "f")))
	c.ask("all", deleteRecords(topic, rawclient.Latest))
	c.ask("fetch from nothing", p.Fetch(6))
	c.ask("the start of nothing", p.ListOffsets(rawclient.Earliest))
	c.ask("a time in nothing", p.ListOffsets(began))
	c.ask("the epoch's end", p.EpochEnd(0))
	for i, policy := range []string{"compact", "compact,delete", ""} {
		c.ask("policy "+policy, deleteRecords(c.topic(strings.Repeat("p", i+1), 1, "cleanup.policy", policy), 0))
	}
	c.ask("the offsets topic", deleteRecords(offsetsTopic, 0))
}
