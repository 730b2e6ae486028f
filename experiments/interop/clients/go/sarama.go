package main

import (
	"context"
	"errors"
	"log"
	"time"

	"github.com/IBM/sarama"
)

type saramaClient struct{}

func (saramaClient) produce(_ context.Context, brokers []string, topic, codec string, records []record) error {
	sarama.Logger = log.Default()
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true // SyncProducer demands it.
	if err := config.Producer.Compression.UnmarshalText([]byte(codec)); err != nil {
		return err
	}
	producer, err := sarama.NewSyncProducer(brokers, config)
	if err != nil {
		return err
	}
	var messages []*sarama.ProducerMessage
	for _, r := range records {
		message := &sarama.ProducerMessage{Topic: topic, Key: saramaEncoder(r.key), Value: saramaEncoder(r.value)}
		for _, h := range r.headers {
			message.Headers = append(message.Headers, sarama.RecordHeader{Key: []byte(h.Key), Value: h.Value})
		}
		messages = append(messages, message)
	}
	if err := producer.SendMessages(messages); err != nil {
		return err
	}
	return producer.Close()
}

func saramaEncoder(field []byte) sarama.Encoder {
	if field == nil {
		return nil
	}
	return sarama.ByteEncoder(field)
}

func (saramaClient) consume(ctx context.Context, brokers []string, topic, group string) error {
	sarama.Logger = log.Default()
	config := sarama.NewConfig()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	consumer, err := sarama.NewConsumerGroup(brokers, group, config)
	if err != nil {
		return err
	}
	// Consume lasts for one generation, and sarama leaves it to its caller to join again.
	for ctx.Err() == nil {
		if err := consumer.Consume(ctx, []string{topic}, saramaPrinter{}); err != nil {
			log.Print(err)
			time.Sleep(config.Metadata.Retry.Backoff)
		}
	}
	// sarama tries LeaveGroup once. If the coordinator has just moved, the session expires instead.
	if err := consumer.Close(); !errors.Is(err, sarama.ErrNotCoordinatorForConsumer) {
		return err
	}
	return nil
}

type saramaPrinter struct{}

func (saramaPrinter) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (saramaPrinter) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (saramaPrinter) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		r := record{key: message.Key, value: message.Value}
		for _, h := range message.Headers {
			r.headers = append(r.headers, header{string(h.Key), h.Value})
		}
		r.print(message.Partition, message.Offset)
		session.MarkMessage(message, "")
	}
	return nil
}
