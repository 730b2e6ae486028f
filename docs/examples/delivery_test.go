package examples

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The commit comes first, so a crash before the work loses a record.
func Example_atMostOnce() {
	createTopic("alerts", 1, "a", "b")
	consume := func(crash bool) {
		client := join("pager", "alerts", kgo.DisableAutoCommit())
		defer client.Close()
		record := poll(client, 1)[0]
		check(client.CommitRecords(ctx, record))
		if crash {
			return
		}
		fmt.Printf("handled %s\n", record.Value)
	}
	consume(true)
	consume(false)
	// Output: handled b
}

// The work comes first, so a crash before the commit repeats a record.
func Example_atLeastOnce() {
	createTopic("orders", 1, "a", "b")
	consume := func(crash bool) {
		client := join("shipping", "orders", kgo.DisableAutoCommit())
		defer client.Close()
		record := poll(client, 1)[0]
		fmt.Printf("handled %s\n", record.Value)
		if crash {
			return
		}
		check(client.CommitRecords(ctx, record))
	}
	consume(true)
	consume(false)
	consume(false)
	// Output:
	// handled a
	// handled a
	// handled b
}
