package main

import (
	"context"
	"log"

	"github.com/segmentio/kafka-go"
)

type kafkaGo struct{}

func (kafkaGo) produce(ctx context.Context, brokers []string, topic, codec string, records []record) error {
	// The default is acks=0, with which a writer cannot say that its records arrived.
	writer := &kafka.Writer{Addr: kafka.TCP(brokers...), Topic: topic, RequiredAcks: kafka.RequireAll}
	if err := writer.Compression.UnmarshalText([]byte(codec)); err != nil {
		return err
	}
	var messages []kafka.Message
	for _, r := range records {
		message := kafka.Message{Key: r.key, Value: r.value}
		for _, h := range r.headers {
			message.Headers = append(message.Headers, kafka.Header(h))
		}
		messages = append(messages, message)
	}
	if err := writer.WriteMessages(ctx, messages...); err != nil {
		return err
	}
	return writer.Close()
}

func (kafkaGo) consume(ctx context.Context, brokers []string, topic, group string) error {
	reader := kafka.NewReader(kafka.ReaderConfig{Brokers: brokers, Topic: topic, GroupID: group, ErrorLogger: log.Default()})
	for ctx.Err() == nil {
		message, err := reader.FetchMessage(ctx)
		if err == nil {
			r := record{key: message.Key, value: message.Value}
			for _, h := range message.Headers {
				r.headers = append(r.headers, header(h))
			}
			r.print(int32(message.Partition), message.Offset)
			err = reader.CommitMessages(ctx, message)
		}
		// After an error the reader joins again, and goes on from its last commit.
		if err != nil {
			log.Print(err)
		}
	}
	return reader.Close()
}
