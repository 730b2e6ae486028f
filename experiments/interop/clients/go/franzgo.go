package main

import (
	"context"
	"log"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"
)

type franzGo struct{}

var franzCodecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

func (franzGo) produce(ctx context.Context, brokers []string, topic, codec string, records []record) error {
	producer, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.ProducerBatchCompression(franzCodecs[codec]))
	if err != nil {
		return err
	}
	defer producer.Close()
	var messages []*kgo.Record
	for _, r := range records {
		message := &kgo.Record{Topic: topic, Key: r.key, Value: r.value}
		for _, h := range r.headers {
			message.Headers = append(message.Headers, kgo.RecordHeader(h))
		}
		messages = append(messages, message)
	}
	return producer.ProduceSync(ctx, messages...).FirstErr()
}

func (franzGo) consume(ctx context.Context, brokers []string, topic, group string) error {
	consumer, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic),
		kgo.WithLogger(kgo.BasicLogger(os.Stderr, kgo.LogLevelInfo, nil)))
	if err != nil {
		return err
	}
	defer consumer.Close()
	for ctx.Err() == nil {
		fetches := consumer.PollFetches(ctx)
		fetches.EachError(func(_ string, partition int32, err error) { log.Printf("partition %d: %v", partition, err) })
		for message := range fetches.RecordsAll() {
			r := record{key: message.Key, value: message.Value}
			for _, h := range message.Headers {
				r.headers = append(r.headers, header(h))
			}
			r.print(message.Partition, message.Offset)
		}
	}
	return nil
}
