package examples

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A key's partition is its hash modulo the count, so growing a topic moves keys.
func Example_growingRemapsKeys() {
	createTopic("accounts", 4)
	place := func() (partitions []int32) {
		client := connect(kgo.DefaultProduceTopic("accounts"))
		defer client.Close()
		for _, key := range []string{"ada", "bob", "cy", "dee", "eve"} {
			partitions = append(partitions, must(client.ProduceSync(ctx, kgo.KeyStringRecord(key, "")).First()).Partition)
		}
		return partitions
	}
	admin := kadm.NewClient(connect())
	defer admin.Close()

	fmt.Println("of 4:", place())
	check(must(admin.UpdatePartitions(ctx, 5, "accounts")).Error())
	fmt.Println("of 5:", place())
	// Output:
	// of 4: [1 2 0 2 0]
	// of 5: [1 3 2 4 0]
}
