package examples

import (
	"bytes"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

// An aborted record stays in the log, and only read_committed leaves it out.
func Example_readCommitted() {
	createTopic("ledger", 1)
	producer := connect(kgo.TransactionalID("teller"), kgo.DefaultProduceTopic("ledger"))
	defer producer.Close()
	transact := func(value string, end kgo.TransactionEndTry) {
		check(producer.BeginTransaction())
		check(producer.ProduceSync(ctx, kgo.StringRecord(value)).FirstErr())
		check(producer.EndTransaction(ctx, end))
	}
	transact("aborted", kgo.TryAbort)
	transact("committed", kgo.TryCommit)

	careful := connect(kgo.ConsumeTopics("ledger"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer careful.Close()
	fmt.Println(values(poll(careful, 1)))
	plain := connect(kgo.ConsumeTopics("ledger"))
	defer plain.Close()
	fmt.Println(values(poll(plain, 2)))
	// Output:
	// [committed]
	// [aborted committed]
}

// The result and the offset are committed together, so a crash before that leaves neither.
func Example_exactlyOnce() {
	createTopic("quiet", 1, "a", "b")
	createTopic("loud", 1)
	shout := func(crash bool) {
		session := must(kgo.NewGroupTransactSession(
			kgo.SeedBrokers(brokerAddress), kgo.TransactionalID("shouter"), kgo.DefaultProduceTopic("loud"),
			kgo.ConsumerGroup("shouters"), kgo.ConsumeTopics("quiet"), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		))
		defer session.Close()
		record := poll(session.Client(), 1)[0]
		check(session.Begin())
		check(session.ProduceSync(ctx, kgo.SliceRecord(bytes.ToUpper(record.Value))).FirstErr())
		if crash {
			return
		}
		fmt.Printf("%s committed: %t\n", record.Value, must(session.End(ctx, kgo.TryCommit)))
	}
	shout(true)
	shout(false)
	shout(false)

	reader := connect(kgo.ConsumeTopics("loud"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer reader.Close()
	fmt.Println(values(poll(reader, 2)))
	// Output:
	// a committed: true
	// b committed: true
	// [A B]
}
