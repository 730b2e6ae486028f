package examples

import (
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
)

// tick is a logical clock: a producer numbers its records 1, 2, 3 in a header.
type tick uint64

func (t tick) record(partition int32, value string) *kgo.Record {
	header := kgo.RecordHeader{Key: "clock", Value: strconv.AppendUint(nil, uint64(t), 10)}
	return &kgo.Record{Partition: partition, Value: []byte(value), Headers: []kgo.RecordHeader{header}}
}

func tickOf(record *kgo.Record) tick {
	return tick(must(strconv.ParseUint(string(record.Headers[0].Value), 10, 64)))
}

// A record that the application sends again has a new offset, but the same tick.
func Example_dropDuplicates() {
	createTopic("transfers", 1)
	client := connect(kgo.DefaultProduceTopic("transfers"), kgo.ConsumeTopics("transfers"))
	defer client.Close()
	check(client.ProduceSync(ctx, tick(1).record(0, "pay 10"), tick(2).record(0, "pay 20")).FirstErr())
	// The producer restarts, and does not know whether tick 2 arrived.
	check(client.ProduceSync(ctx, tick(2).record(0, "pay 20"), tick(3).record(0, "pay 20")).FirstErr())

	// Keep one mark for each producer and partition, and store it atomically with the work's result.
	var applied tick
	for _, record := range poll(client, 4) {
		if tickOf(record) <= applied {
			fmt.Println("dropped offset", record.Offset)
			continue
		}
		applied = tickOf(record)
		fmt.Printf("tick %d: %s\n", applied, record.Value)
	}
	// Output:
	// tick 1: pay 10
	// tick 2: pay 20
	// dropped offset 2
	// tick 3: pay 20
}

// Partitions arrive in any order. A record is held back until every earlier tick has come.
func Example_orderAcrossPartitions() {
	createTopic("steps", 2)
	client := connect(kgo.DefaultProduceTopic("steps"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	defer client.Close()
	for i, step := range []string{"open", "write", "flush", "close"} {
		check(client.ProduceSync(ctx, tick(i+1).record(int32(i%2), step)).FirstErr())
	}
	var arrived []*kgo.Record
	for _, partition := range []int32{1, 0} { // Partition 0 lags.
		client.AddConsumePartitions(map[string]map[int32]kgo.Offset{"steps": {partition: kgo.NewOffset().AtStart()}})
		arrived = append(arrived, poll(client, 2)...)
	}

	var ordered []*kgo.Record
	next, held := tick(1), map[tick]*kgo.Record{}
	for _, record := range arrived {
		for held[tickOf(record)] = record; held[next] != nil; next++ {
			ordered = append(ordered, held[next])
			delete(held, next)
		}
	}
	fmt.Println("arrived", values(arrived))
	fmt.Println("ordered", values(ordered))
	// Output:
	// arrived [write close open flush]
	// ordered [open write flush close]
}
