package differential

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch/batchtest"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

func compactionCases() []scenario {
	return slices.Concat(
		atVersions("compaction of keys", compactedKeys, 12),
		atVersions("compaction of codecs", compactedCodecs, 12),
		atVersions("compaction of tombstones", compactedTombstones, 12),
		atVersions("compaction of transactions", compactedTransactions, 12),
		atVersions("compaction and producers", compactedProducers, 12),
	)
}

// keyed is as batchOf, for records written as key=value. A key alone is a tombstone, and a value alone has no key.
func keyed(after int64, pairs ...string) kmsg.RecordBatch {
	b := batchOf(after, pairs...)
	b.Records = nil
	for i, pair := range pairs {
		record := kmsg.Record{TimestampDelta64: int64(i), OffsetDelta: int32(i), Headers: []kmsg.Header{{Key: "h", Value: []byte{byte(i)}}}}
		key, value, hasValue := strings.Cut(pair, "=")
		if key != "" {
			record.Key = []byte(key)
		}
		if hasValue {
			record.Value = []byte(value)
		}
		b.Records = batchtest.AppendRecord(b.Records, record)
	}
	return b
}

const leastSegment = 1 << 20

// uncompacted makes a topic that is not yet compacted, so that no cleaner sees a part of what a case writes.
func (c *client) uncompacted(settings ...string) string {
	c.names.Decode = true
	return c.topic("t", 1, append(settings, "segment.bytes", fmt.Sprint(leastSegment), "min.cleanable.dirty.ratio", "0")...)
}

// roll ends the active segment, with a record that fills the next.
func (c *client) roll(topic, key string) {
	c.must(produce(topic, 0, keyed(90, key+"="+strings.Repeat("x", leastSegment-120))))
}

// compact turns compaction on, and waits until the record at an offset has gone.
func (c *client) compact(topic string, doomed int64) {
	c.roll(topic, "end")
	c.must(alterTopic(topic, set("cleanup.policy", "compact")))
	await("the cleaner", func() bool { return !c.holds(topic, doomed) })
}

func (c *client) holds(topic string, offset int64) bool {
	request := with(part(topic, 0).Fetch(offset), func(r *kmsg.FetchRequest) { r.MaxBytes = 1 })
	fetched := as[*kmsg.FetchResponse](c.do(request)).Topics[0].Partitions[0]
	decoded, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{KeepControlRecords: true}, &fetched, kgo.DefaultDecompressor(), nil)
	return slices.ContainsFunc(decoded.Records, func(r *kgo.Record) bool { return r.Offset == offset })
}

// showCompacted reads a log as a consumer would from each offset below end, in both isolation levels.
func (c *client) showCompacted(topic string, end int64) {
	const label = "the log"
	for offset := range end {
		c.consume(fmt.Sprint(label, " from ", offset), topic, offset, false)
	}
	c.consume(label+" committed", topic, 0, true)
	for name, timestamp := range map[string]int64{"start": rawclient.Earliest, "end": rawclient.Latest, "first time": began} {
		c.ask(label+" "+name, part(topic, 0).ListOffsets(timestamp))
	}
}

// consume records the records that a consumer is given from an offset to the log's end.
func (c *client) consume(label, topic string, offset int64, committed bool) {
	options := kgo.ProcessFetchPartitionOpts{Offset: offset}
	request := part(topic, 0).Fetch(offset)
	if committed {
		options.IsolationLevel, request = kgo.ReadCommitted(), committedOnly(request)
	}
	var records []*kgo.Record
	for {
		request.Topics[0].Partitions[0].FetchOffset = options.Offset
		fetched := as[*kmsg.FetchResponse](c.do(request)).Topics[0].Partitions[0]
		decoded, next := kgo.ProcessFetchPartition(options, &fetched, kgo.DefaultDecompressor(), nil)
		if decoded.Err != nil {
			failf("reading from %d: %w", options.Offset, decoded.Err)
		}
		if records = append(records, decoded.Records...); next == options.Offset {
			break
		}
		options.Offset = next
	}
	answer := c.names.Records(records)
	answer.Parts[".Position"] = Answer{Value: fmt.Sprint(options.Offset)}
	c.steps = append(c.steps, Step{Label: c.scope + label, API: kmsg.Fetch, Version: request.Version, Answer: answer})
}

// showBatches fetches what fits below the record that ended the segment.
func (c *client) showBatches(topic string) {
	c.ask("the batches", with(committedOnly(part(topic, 0).Fetch(0)), func(r *kmsg.FetchRequest) { r.MaxBytes = leastSegment / 2 }))
}

func compactedKeys(c *client) {
	topic := c.uncompacted()
	for i, pairs := range [][]string{{"a=1", "b=1"}, {"c=1", "d=1", "e=1"}, {"=no key", "f="}, {"a=2", "c=2", "a=3"}, {"b=2", "e=2"}} {
		c.must(produce(topic, 0, keyed(int64(10*i), pairs...)))
	}
	c.compact(topic, 0)
	c.showCompacted(topic, 13)
	c.showBatches(topic)
	c.ask("the time of a record that has gone", part(topic, 0).ListOffsets(began+12))
	c.ask("no key", produce(topic, 0, keyed(0, "a=4", "=no key")))
	c.ask("the next offset", produce(topic, 0, keyed(0, "a=4")))
}

func compactedCodecs(c *client) {
	topic := c.uncompacted()
	for i, codec := range []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		compressor, err := kgo.DefaultCompressor(codec)
		if err != nil {
			failf("%w", err)
		}
		b := keyed(int64(10*i), "shared=old", fmt.Sprint("own", i, "=", strings.Repeat("v", 30)), "shared=new")
		records, kind := compressor.Compress(new(bytes.Buffer), b.Records)
		b.Records, b.Attributes = records, int16(kind)
		c.must(produce(topic, 0, b))
	}
	c.compact(topic, 0)
	c.showCompacted(topic, 2)
	c.showBatches(topic)
}

func compactedTombstones(c *client) {
	for label, retention := range map[string]string{"kept": "86400000", "dropped": "0"} {
		c.within(label, func() {
			topic := c.uncompacted("delete.retention.ms", retention)
			c.must(produce(topic, 0, keyed(0, "a=1", "b=1", "c=1")))
			c.must(produce(topic, 0, keyed(10, "a", "b", "d=1")))
			c.must(produce(topic, 0, keyed(20, "b=2")))
			c.compact(topic, 0)
			if label == "dropped" {
				// Kafka drops a tombstone in a later pass, and makes one only for new records.
				c.roll(topic, "later")
				await("the tombstone to go", func() bool { return !c.holds(topic, 3) })
			}
			c.showCompacted(topic, 5)
			c.showBatches(topic)
		})
	}
}

func compactedTransactions(c *client) {
	topic := c.uncompacted()
	x, y := c.newProducer("x", topic, true), c.newProducer("y", topic, false)
	c.write(&x, keyed(0, "a=1", "b=1", "c=1"))
	c.finish(&x, true)
	c.write(&x, keyed(10, "a=aborted", "b", "d=aborted"))
	c.write(&y, keyed(20, "c=2"))
	c.finish(&x, false)
	c.finish(&y, true)
	c.compact(topic, 2)
	c.showCompacted(topic, 1)
	c.showBatches(topic)

	// What an open transaction wrote replaces nothing yet.
	c.write(&x, keyed(30, "a=open"))
	c.roll(topic, "later")
	c.consume("with one open", topic, 0, true)
	c.finish(&x, true)
	c.roll(topic, "last")
	await("the cleaner", func() bool { return !c.holds(topic, 0) })
	c.consume("with that committed", topic, 0, true)
}

// compactedProducers shows that a producer whose every record has gone keeps its place.
func compactedProducers(c *client) {
	topic := c.uncompacted()
	send := func(sequence int32, pairs ...string) *kmsg.ProduceRequest {
		b := keyed(0, pairs...)
		b.ProducerID, b.ProducerEpoch, b.FirstSequence = strangerID, 0, sequence
		return produce(topic, 0, b)
	}
	c.must(send(0, "a=1", "b=1"))
	c.must(send(2, "a=2"))
	c.must(produce(topic, 0, keyed(10, "a=3", "b=3")))
	c.compact(topic, 0)
	c.showBatches(topic)
	c.ask("the producers", describeProducers(topic, 0))
	c.ask("its last again", send(2, "a=2"))
	c.ask("a gap", send(4, "a=4"))
	c.ask("its next", send(3, "a=4"))
}
