package conformance

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

func (b *broker) franzGo(t *testing.T, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.address))...)
	check(t, err)
	t.Cleanup(client.Close)
	return client
}

func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), rawclient.Patience)
	t.Cleanup(cancel)
	return ctx
}

func consume(t *testing.T, consumer *kgo.Client, n int) (records []*kgo.Record) {
	t.Helper()
	for ctx := patiently(t); len(records) < n; {
		fetches := consumer.PollFetches(ctx)
		check(t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

// summary holds all that a producer chose of a record, and tells null from empty.
func summary(r *kgo.Record) string {
	return fmt.Sprintf("%d %#v %#v %#v", r.Timestamp.UnixMilli(), r.Key, r.Value, r.Headers)
}

func TestRecordsSurviveEveryCodecAndAcks(t *testing.T) {
	b, _ := connectToNew(t)
	codecs := []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
	modes := [][]kgo.Opt{
		nil,
		{kgo.DisableIdempotentWrite(), kgo.RequiredAcks(kgo.LeaderAck())},
		{kgo.DisableIdempotentWrite(), kgo.RequiredAcks(kgo.NoAck())},
	}
	for number, codec := range codecs {
		t.Run(fmt.Sprint("codec ", number), func(t *testing.T) {
			topic := b.connect(t).newTopic(int32(len(modes)), nil).Topic
			sent := map[int32][]string{}
			for index, mode := range modes {
				producer := b.franzGo(t, append(mode, kgo.ProducerBatchCompression(codec), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
				padding := []kgo.RecordHeader{{Key: "padding", Value: []byte(strings.Repeat("compress me ", 40))}, {Key: "null"}}
				records := []*kgo.Record{{Key: []byte("key")}, {Value: []byte("value")}, {Key: []byte{}, Value: []byte{}}}
				for i, r := range records {
					r.Topic, r.Partition, r.Headers, r.Timestamp = topic, int32(index), padding, time.UnixMilli(recent-int64(i%2)*1000)
					sent[r.Partition] = append(sent[r.Partition], summary(r))
				}
				check(t, producer.ProduceSync(patiently(t), records...).FirstErr())
			}
			got := map[int32][]string{}
			for _, r := range consume(t, b.franzGo(t, kgo.ConsumeTopics(topic)), 3*len(modes)) {
				got[r.Partition] = append(got[r.Partition], summary(r))
				equal(t, "codec", int(r.Attrs.CompressionType()), number)
			}
			equal(t, "records", got, sent)
		})
	}
}

func TestDefaultClientCreatesATopicAndReadsItBackInOrder(t *testing.T) {
	const records = 20_000
	b, _ := connectToNew(t)
	topic := newName()
	client := b.franzGo(t, kgo.AllowAutoTopicCreation(), kgo.DefaultProduceTopic(topic), kgo.ProducerBatchMaxBytes(16<<10))
	all := make([]*kgo.Record, records)
	for i := range all {
		all[i] = kgo.StringRecord(fmt.Sprint(i))
	}
	check(t, client.ProduceSync(patiently(t), all...).FirstErr())
	for i, r := range consume(t, b.franzGo(t, kgo.ConsumeTopics(topic), kgo.FetchMaxPartitionBytes(20_000)), records) {
		if r.Offset != int64(i) || string(r.Value) != fmt.Sprint(i) {
			t.Fatalf("record %d has offset %d and value %s", i, r.Offset, r.Value)
		}
	}
}
