package examples

import (
	"context"
	"log"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace"
)

// The examples share a broker, and each has topics and groups of its own.
var (
	brokerAddress string
	// ctx ends an example that would otherwise wait for ever.
	ctx context.Context
)

func TestMain(m *testing.M) {
	var cancel context.CancelFunc
	ctx, cancel = context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	dir := must(os.MkdirTemp("", "millrace-examples"))
	defer func() { check(os.RemoveAll(dir)) }()
	// By default a new group waits 3 s for more members before it assigns anything.
	broker := must(millrace.Start(ctx, millrace.Config{DataDir: dir, Settings: map[string]string{"group.initial.rebalance.delay.ms": "0"}}))
	defer func() { check(broker.Close()) }()
	brokerAddress = broker.Addr()
	m.Run()
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// connect returns a client, which the caller closes. Its short intervals keep the examples quick.
func connect(options ...kgo.Opt) *kgo.Client {
	return must(kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(brokerAddress), kgo.HeartbeatInterval(50 * time.Millisecond), kgo.MetadataMinAge(50 * time.Millisecond),
		kgo.FetchMaxWait(50 * time.Millisecond),
	}, options...)...))
}

// join returns a member of a group that reads a topic.
func join(group, topic string, options ...kgo.Opt) *kgo.Client {
	return connect(append(options, kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic))...)
}

// createTopic also deals the values to the new partitions in turn.
func createTopic(topic string, partitions int32, values ...string) {
	client := connect()
	defer client.Close()
	must(kadm.NewClient(client).CreateTopic(ctx, partitions, 1, nil, topic))
	deal(topic, partitions, values...)
}

func deal(topic string, partitions int32, values ...string) {
	client := connect(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	defer client.Close()
	for i, value := range values {
		check(client.ProduceSync(ctx, &kgo.Record{Topic: topic, Partition: int32(i) % partitions, Value: []byte(value)}).FirstErr())
	}
}

// poll waits for exactly count records.
func poll(client *kgo.Client, count int) (records []*kgo.Record) {
	for len(records) < count {
		fetches := client.PollRecords(ctx, count-len(records))
		check(fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

func values(records []*kgo.Record) (texts []string) {
	for _, record := range records {
		texts = append(texts, string(record.Value))
	}
	return texts
}

// committed returns a group's offset in partition 0 of a topic, or -1.
func committed(group, topic string) int64 {
	client := connect()
	defer client.Close()
	if offset, found := must(kadm.NewClient(client).FetchOffsets(ctx, group)).Lookup(topic, 0); found {
		return offset.At
	}
	return -1
}
