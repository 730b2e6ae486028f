//go:build interop

package interop

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// The classes behind Kafka's scripts.
const (
	configsTool  = "ConfigCommand"
	groupsTool   = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"
	reassignTool = "org.apache.kafka.tools.reassign.ReassignPartitionsCommand"
)

func TestTools(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, nil)
	for name, test := range map[string]func(*testing.T, *cluster){
		"topics": testTopics, "configs": testConfigs, "consumer-groups": testConsumerGroups,
		"reassign-partitions": testReassignment, "delete-records": testDeleteRecords, "perf-test": testPerformance,
		"dump-log": testDumpLog, "transactions": testTransactions,
	} {
		t.Run(name, func(t *testing.T) { test(t, c) })
	}
}

// printed is a tool's standard output, with one space for each run of blanks.
type printed string

// tool runs one of Kafka's tools against the cluster. The arguments are split at spaces.
func (c *cluster) tool(t *testing.T, class, args string, more ...string) printed {
	t.Helper()
	output, err := run(t.Context(), "", kafkaTool(class, slices.Concat([]string{"--bootstrap-server", c.bootstrap()}, strings.Fields(args), more)...))
	must(t, err)
	return squeezed(output)
}

func squeezed(output string) printed {
	return printed(regexp.MustCompile(`[ \t]+`).ReplaceAllString(output, " "))
}

// match says which of some regular expressions the output lacks. Several tools
// exit with 0 after an error, so only their output shows that they worked.
func (p printed) match(patterns ...string) error {
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(string(p)) {
			return fmt.Errorf("%q is not in the output:\n%s", pattern, p)
		}
	}
	return nil
}

// expect runs a tool once, and demands the patterns in its output.
func (c *cluster) expect(t *testing.T, class, args string, patterns ...string) {
	t.Helper()
	must(t, c.tool(t, class, args).match(patterns...))
}

// expectSoon runs a tool until its output has the patterns. As in Kafka, a
// change reaches the other brokers a moment after it is acknowledged.
func (c *cluster) expectSoon(t *testing.T, class, args string, patterns ...string) {
	t.Helper()
	await(t, func() error { return c.tool(t, class, args).match(patterns...) })
}

// fill writes records of a size to partition 0, each in a batch of its own.
func (c *cluster) fill(t *testing.T, topic string, count, size int) error {
	producer, err := kgo.NewClient(kgo.SeedBrokers(c.addresses...), kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0))
	if err != nil {
		return err
	}
	defer producer.Close()
	for i := range count {
		if err := producer.ProduceSync(t.Context(), kgo.KeySliceRecord(fmt.Append(nil, i), make([]byte, size))).FirstErr(); err != nil {
			return err
		}
	}
	return nil
}

func tempFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input.json")
	must(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func testDumpLog(t *testing.T, c *cluster) {
	_, err := c.admin.CreateTopic(t.Context(), 1, 3, nil, "dumped")
	must(t, err)
	must(t, c.fill(t, "dumped", 3, 100))
	segment := filepath.Join(c.brokers[0].DataDir, "dumped-0", "00000000000000000000.log")
	await(t, func() error { // Broker 1 may be the replica that the acknowledgement did not wait for.
		output, err := run(t.Context(), "", kafkaTool("DumpLogSegments", "--deep-iteration", "--files", segment))
		if err != nil {
			return err
		}
		return printed(output).match(`^baseOffset: 2 lastOffset: 2 count: 1 .* isvalid: true`, `offset: 2 .* keySize: 1 valueSize: 100`)
	})
}

func testTopics(t *testing.T, c *cluster) {
	const tool = "TopicCommand"
	c.expect(t, tool, "--create --topic made --partitions 2 --replication-factor 3 --config retention.ms=123456", "Created topic made")
	c.awaitPartitions(t, "made", c.settled)
	c.tool(t, tool, "--alter --topic made --partitions 4")
	c.expectSoon(t, tool, "--describe --topic made",
		`PartitionCount: 4 ReplicationFactor: 3 Configs: \S*retention.ms=123456`,
		`Partition: 3 Leader: [123] Replicas: \d,\d,\d Isr: \d,\d,\d`)
	c.expect(t, tool, "--list", "^made$")
	c.tool(t, tool, "--delete --topic made")
	await(t, func() error {
		if list := c.tool(t, tool, "--list"); list.match("^made$") == nil {
			return fmt.Errorf("the deleted topic is listed:\n%s", list)
		}
		return nil
	})
}

func testConfigs(t *testing.T, c *cluster) {
	const topic, size = "--entity-type topics --entity-name tuned ", 2000
	c.createTopic(t, "tuned", 1)
	c.expect(t, configsTool, topic+"--alter --add-config max.message.bytes=1000,retention.ms=7200000", "Completed updating config")
	c.expectSoon(t, configsTool, topic+"--describe", "^ max.message.bytes=1000 ", "^ retention.ms=7200000 ")
	await(t, func() error {
		if err := c.fill(t, "tuned", 1, size); !errors.Is(err, kerr.MessageTooLarge) {
			return fmt.Errorf("a record over the new limit was not refused as too large: %w", err)
		}
		return nil
	})
	c.expect(t, configsTool, topic+"--alter --delete-config max.message.bytes", "Completed updating config")
	await(t, func() error { return c.fill(t, "tuned", 1, size) })
	c.expectSoon(t, configsTool, topic+"--describe --all", "^ max.message.bytes=1048588 ", "^ retention.ms=7200000 ")
	c.expect(t, configsTool, "--entity-type brokers --entity-name 2 --describe --all", "^ num.partitions=1 ")
}

func testConsumerGroups(t *testing.T, c *cluster) {
	const group = "--group watchers "
	c.createTopic(t, "watched", 1)
	must(t, c.fill(t, "watched", 10, 10))
	m := startMember(t.Context(), t, console{}.consumer(c.bootstrap(), "watched", "watchers"))
	t.Cleanup(func() { <-m.exited })
	await(t, func() error {
		must(t, m.ending())
		if stored, err := c.committed(t.Context(), "watchers", "watched", 1); err != nil || stored[0] != 10 {
			return fmt.Errorf("the group has committed %v: %w", stored, err)
		}
		return nil
	})
	c.expect(t, groupsTool, "--list --state", "^watchers Stable")
	c.expect(t, groupsTool, group+"--describe", `^watchers watched 0 10 10 0 console-consumer-\S+ /127.0.0.1 console-consumer`)
	c.expect(t, groupsTool, group+"--describe --state", `range Stable 1`)
	c.expect(t, groupsTool, group+"--delete", "GroupNotEmptyException")
	must(t, m.stop())

	c.expect(t, groupsTool, group+"--reset-offsets --topic watched --to-offset 4 --execute", "^watchers watched 0 4")
	c.expect(t, groupsTool, group+"--describe", "^watchers watched 0 4 10 6 ")
	c.expect(t, "org.apache.kafka.tools.consumer.ConsoleConsumer",
		group+"--topic watched --max-messages 1 --formatter-property print.offset=true", `^Offset:4 `)
	c.expect(t, groupsTool, group+"--delete-offsets --topic watched", "^watched 0 Successful")
	c.expect(t, groupsTool, group+"--reset-offsets --topic watched --to-latest --execute", "^watchers watched 0 10")
	c.expect(t, groupsTool, group+"--delete", "was successful")
	if stored, err := c.committed(t.Context(), "watchers", "watched", 1); err == nil && stored[0] != 0 {
		t.Errorf("the deleted group still has the offset %d", stored[0])
	}
}

// testTransactions ends two open transactions from outside, in the two ways that an operator has.
func testTransactions(t *testing.T, c *cluster) {
	const tool = "TransactionsCommand"
	c.createTopic(t, "stuck", 1)
	open := func(id string) *kgo.Client {
		producer := c.newClient(t, kgo.TransactionalID(id), kgo.TransactionTimeout(10*time.Minute), kgo.DefaultProduceTopic("stuck"))
		must(t, producer.BeginTransaction())
		must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(id)).FirstErr())
		return producer
	}
	awaitStable := func(want int64) {
		t.Helper()
		await(t, func() error {
			if stable := c.ends(t, "stuck", c.admin.ListCommittedOffsets)[0]; stable != want {
				return fmt.Errorf("the last stable offset is %d, want %d", stable, want)
			}
			return nil
		})
	}
	open("first")
	second := open("second")
	c.expect(t, tool, "describe --transactional-id second", `^[123] second \d+ \d+ Ongoing 600000 \d+ \d+ stuck-0`)
	c.tool(t, tool, "abort --topic stuck --partition 0 --start-offset 0")
	awaitStable(1)
	c.tool(t, tool, "forceTerminateTransaction --transactionalId second")
	awaitStable(4)
	if err := second.EndTransaction(t.Context(), kgo.TryCommit); err == nil {
		t.Error("a transaction was committed after it had been terminated")
	}
	if records := c.readAll(t, "stuck", kgo.ReadCommitted()); len(records) > 0 {
		t.Errorf("%d aborted records are read as committed", len(records))
	}
}

func testReassignment(t *testing.T, c *cluster) {
	c.expect(t, "TopicCommand", "--create --topic moved --replica-assignment 1:2", "Created topic moved")
	must(t, c.fill(t, "moved", 20, 100_000))
	before := c.readLog(t, "moved")
	must(t, c.tool(t, reassignTool, "--generate --broker-list 2,3 --topics-to-move-json-file",
		tempFile(t, `{"version":1,"topics":[{"topic":"moved"}]}`)).match(`"replicas":\[1,2\]`, `"replicas":\[(2,3|3,2)\]`))

	plan := tempFile(t, `{"version":1,"partitions":[{"topic":"moved","partition":0,"replicas":[3,2]}]}`)
	must(t, c.tool(t, reassignTool, "--execute --throttle 1000000 --reassignment-json-file", plan).match(
		"throttle limit was set to 1000000 B/s", "Successfully started partition reassignment for moved-0"))
	const broker, topic = "--describe --entity-type brokers --entity-name 1", "--describe --entity-type topics --entity-name moved"
	c.expectSoon(t, configsTool, broker, "^ leader.replication.throttled.rate=1000000 ")
	c.expectSoon(t, configsTool, topic, "^ follower.replication.throttled.replicas=0:3 ")

	c.awaitPartitions(t, "moved", func(p partitionState) bool { return slices.Equal(p.Replicas, []int32{3, 2}) && p.Leader > 1 })
	await(t, func() error {
		return c.tool(t, reassignTool, "--verify --reassignment-json-file", plan).match(
			"Reassignment of partition moved-0 is completed", "Clearing broker-level throttles", "Clearing topic-level throttles")
	})
	for _, args := range []string{broker, topic} {
		c.expectSoon(t, configsTool, args, `Dynamic configs for .* are:\s*\z`)
	}
	c.expectSoon(t, "LogDirsCommand", "--describe --broker-list 3 --topic-list moved", `"partition":"moved-0","size":2\d{6},`)
	if after := c.readLog(t, "moved"); !slices.Equal(after[0], before[0]) {
		t.Errorf("the %d records after the move are not the %d before it", len(after[0]), len(before[0]))
	}
}

func testDeleteRecords(t *testing.T, c *cluster) {
	c.createTopic(t, "trimmed", 1)
	must(t, c.fill(t, "trimmed", 10, 10))
	must(t, c.tool(t, "DeleteRecordsCommand", "--offset-json-file",
		tempFile(t, `{"version":1,"partitions":[{"topic":"trimmed","partition":0,"offset":7}]}`)).match("trimmed-0 low_watermark: 7"))
	c.expect(t, "GetOffsetShell", "--topic trimmed --time earliest", "^trimmed:0:7$")
}

func testPerformance(t *testing.T, c *cluster) {
	c.createTopic(t, "timed", 3)
	c.expect(t, "ProducerPerformance", "--topic timed --num-records 50000 --record-size 100 --throughput -1", "^50000 records sent")
	// The columns are the start, the end, megabytes, megabytes a second and records.
	c.expect(t, "ConsumerPerformance", "--topic timed --num-records 50000 --timeout 100000", `^[^,]+, [^,]+, 4\.768\d, [\d.]+, 50000, `)
}
