package examples

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Members of one group divide the partitions, so each record goes to one of them.
func Example_queue() {
	createTopic("jobs", 2)
	hasShare := make(chan struct{}, 2)
	hire := func() *kgo.Client {
		return join("workers", "jobs", kgo.Balancers(kgo.RangeBalancer()),
			kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, assigned map[string][]int32) {
				if len(assigned["jobs"]) == 1 {
					hasShare <- struct{}{}
				}
			}))
	}
	one, other := hire(), hire()
	defer one.Close()
	defer other.Close()
	<-hasShare
	<-hasShare

	deal("jobs", 2, "a", "b", "c", "d")
	shares := [][]string{values(poll(one, 2)), values(poll(other, 2))}
	slices.SortFunc(shares, slices.Compare)
	fmt.Println(shares)
	// Output: [[a c] [b d]]
}

// Each group has offsets of its own, so each gets every record.
func Example_publishSubscribe() {
	createTopic("signups", 1, "ada", "bob")
	for _, group := range []string{"mailer", "analytics"} {
		subscriber := join(group, "signups")
		fmt.Println(group, values(poll(subscriber, 2)))
		subscriber.Close()
	}
	// Output:
	// mailer [ada bob]
	// analytics [ada bob]
}

// A member commits before it gives a partition away, so that the next owner repeats nothing.
func Example_rebalanceListener() {
	createTopic("events", 1, "a", "b")
	listen := func(name string) *kgo.Client {
		// A rebalance waits until the records of a poll are done with.
		return join("listeners", "events", kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(),
			kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, assigned map[string][]int32) {
				fmt.Println(name, "takes", assigned)
			}),
			kgo.OnPartitionsRevoked(func(ctx context.Context, client *kgo.Client, revoked map[string][]int32) {
				check(client.CommitUncommittedOffsets(ctx))
				fmt.Println(name, "commits, and gives up", revoked)
			}),
			kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
				fmt.Println(name, "is too late to commit", lost)
			}))
	}

	first := listen("first")
	fmt.Println("first reads", values(poll(first, 1)))
	first.CloseAllowingRebalance()
	second := listen("second")
	fmt.Println("second reads", values(poll(second, 1)))
	second.CloseAllowingRebalance()
	// Output:
	// first takes map[events:[0]]
	// first reads [a]
	// first commits, and gives up map[events:[0]]
	// second takes map[events:[0]]
	// second reads [b]
	// second commits, and gives up map[events:[0]]
}
