package examples

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Reading removes nothing, so a consumer can start anywhere that retention has kept.
func Example_replay() {
	createTopic("history", 1)
	now := time.Now()
	producer := connect(kgo.DefaultProduceTopic("history"))
	defer producer.Close()
	for i, value := range []string{"3h ago", "2h ago", "1h ago"} {
		check(producer.ProduceSync(ctx, &kgo.Record{Value: []byte(value), Timestamp: now.Add(time.Duration(i-3) * time.Hour)}).FirstErr())
	}
	replay := func(from kgo.Offset, count int) {
		consumer := connect(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{"history": {0: from}}))
		defer consumer.Close()
		fmt.Printf("%q\n", values(poll(consumer, count)))
	}

	replay(kgo.NewOffset().AtStart(), 3)
	replay(kgo.NewOffset().At(1), 2)
	replay(kgo.NewOffset().AfterMilli(now.Add(-90*time.Minute).UnixMilli()), 1)
	// Output:
	// ["3h ago" "2h ago" "1h ago"]
	// ["2h ago" "1h ago"]
	// ["1h ago"]
}
