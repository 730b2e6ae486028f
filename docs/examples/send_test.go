package examples

import (
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// With no callback, nobody learns of a failure.
func Example_fireAndForget() {
	createTopic("clicks", 1)
	client := connect(kgo.DefaultProduceTopic("clicks"), kgo.ConsumeTopics("clicks"))
	defer client.Close()

	client.Produce(ctx, kgo.StringRecord("first"), nil)
	client.Produce(ctx, kgo.SliceRecord(make([]byte, 2<<20)), nil) // Too large, and lost in silence.
	client.Produce(ctx, kgo.StringRecord("third"), nil)
	check(client.Flush(ctx)) // Close would drop what is still buffered.

	fmt.Println(values(poll(client, 2)))
	// Output: [first third]
}

// Each record waits for its acknowledgement, and so costs a round trip and a flush.
func Example_syncSend() {
	createTopic("payments", 1)
	client := connect(kgo.DefaultProduceTopic("payments"))
	defer client.Close()

	for _, value := range []string{"debit", "credit"} {
		record, err := client.ProduceSync(ctx, kgo.StringRecord(value)).First()
		check(err)
		fmt.Printf("%s is at offset %d\n", record.Value, record.Offset)
	}
	// Output:
	// debit is at offset 0
	// credit is at offset 1
}

// Records share batches, and each still has its outcome reported.
func Example_asyncSend() {
	createTopic("readings", 1)
	client := connect(kgo.DefaultProduceTopic("readings"))
	defer client.Close()

	for _, value := range []string{"19.5", "19.7", "20.1"} {
		// Callbacks run one at a time, in order within a partition, and must not block.
		client.Produce(ctx, kgo.StringRecord(value), func(record *kgo.Record, err error) {
			fmt.Printf("%s: offset %d, error %v\n", record.Value, record.Offset, err)
		})
	}
	check(client.Flush(ctx))
	// Output:
	// 19.5: offset 0, error <nil>
	// 19.7: offset 1, error <nil>
	// 20.1: offset 2, error <nil>
}

// A retriable error can pass with time. A fatal one meets the same record again.
func Example_retriableAndFatalErrors() {
	// The client's own retries are off, so that the first error shows.
	client := connect(kgo.DefaultProduceTopic("invoices"), kgo.UnknownTopicRetries(0))
	defer client.Close()
	send := func(record *kgo.Record) {
		err := client.ProduceSync(ctx, record).FirstErr()
		switch code, refused := errors.AsType[*kerr.Error](err); {
		case err == nil:
			fmt.Println("stored")
		case !refused:
			fmt.Println("outcome unknown:", err)
		case code.Retriable:
			fmt.Println("retriable:", code.Message)
		default:
			fmt.Println("fatal:", code.Message)
		}
	}

	send(kgo.StringRecord("invoice 1"))
	createTopic("invoices", 1)
	send(kgo.StringRecord("invoice 1"))
	send(&kgo.Record{Value: []byte("invoice 2"), Timestamp: time.Now().AddDate(1, 0, 0)})
	// Output:
	// retriable: UNKNOWN_TOPIC_OR_PARTITION
	// stored
	// fatal: INVALID_TIMESTAMP
}

// One busy customer gets the last partition, and the others are hashed over the rest.
func Example_customPartitioner() {
	createTopic("sales", 4)
	choose := func(record *kgo.Record, partitions int) int {
		if string(record.Key) == "megacorp" || partitions == 1 {
			return partitions - 1
		}
		return int(crc32.ChecksumIEEE(record.Key) % uint32(partitions-1))
	}
	client := connect(kgo.DefaultProduceTopic("sales"),
		kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(func(string) func(*kgo.Record, int) int { return choose })))
	defer client.Close()

	for _, customer := range []string{"megacorp", "ada", "bob", "ada"} {
		record := must(client.ProduceSync(ctx, kgo.KeyStringRecord(customer, "a sale")).First())
		fmt.Println(customer, "goes to partition", record.Partition)
	}
	// Output:
	// megacorp goes to partition 3
	// ada goes to partition 0
	// bob goes to partition 2
	// ada goes to partition 0
}
