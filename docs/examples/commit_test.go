package examples

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The client commits on a timer. A poll tells it that the records of the poll before are done with.
func Example_commitAutomatically() {
	createTopic("auto", 1, "a", "b", "c")
	client := join("auto", "auto", kgo.AutoCommitInterval(100*time.Millisecond))
	defer client.Close()

	fmt.Println(values(poll(client, 2)))
	fmt.Println(values(poll(client, 1)))
	for committed("auto", "auto") < 2 {
		time.Sleep(10 * time.Millisecond)
	}
	fmt.Println("committed", committed("auto", "auto"))
	// Output:
	// [a b]
	// [c]
	// committed 2
}

// The consumer waits for the commit of all that it has polled.
func Example_commitSync() {
	createTopic("sync", 1, "a", "b", "c")
	client := join("sync", "sync", kgo.DisableAutoCommit())
	defer client.Close()

	fmt.Println(values(poll(client, 3)))
	check(client.CommitUncommittedOffsets(ctx))
	fmt.Println("committed", committed("sync", "sync"))
	// Output:
	// [a b c]
	// committed 3
}

// The consumer goes on while a commit is under way. One that fails is not tried
// again, since the next covers it. The last has no next, so it is synchronous.
func Example_commitAsync() {
	createTopic("async", 1, "a", "b", "c")
	client := join("async", "async", kgo.DisableAutoCommit())
	defer client.Close()

	fmt.Println(values(poll(client, 2)))
	outcome := make(chan error, 1)
	client.CommitOffsets(ctx, client.UncommittedOffsets(),
		func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
			if err == nil { // Each partition has an outcome of its own.
				err = kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
			}
			outcome <- err
		})
	fmt.Println(values(poll(client, 1)))
	check(<-outcome)
	fmt.Println("committed", committed("async", "async"))
	check(client.CommitUncommittedOffsets(ctx))
	fmt.Println("committed", committed("async", "async"))
	// Output:
	// [a b]
	// [c]
	// committed 2
	// committed 3
}

// The consumer commits part of a poll. What is stored is the next offset to read.
func Example_commitAChosenOffset() {
	createTopic("chosen", 1, "a", "b", "c")
	client := join("chosen", "chosen", kgo.DisableAutoCommit())
	defer client.Close()

	done := poll(client, 3)[1]
	check(client.CommitRecords(ctx, done))
	fmt.Printf("%s is at offset %d; committed %d\n", done.Value, done.Offset, committed("chosen", "chosen"))
	// Output: b is at offset 1; committed 2
}
