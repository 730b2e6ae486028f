//go:build interop

package interop

import (
	"fmt"
	"slices"
	"strings"
)

// client is one way to produce and consume.
type client struct {
	name string
	driver
	// idempotent is set if its producer is so by default.
	idempotent bool
	// staysInGroup is set if it carries its membership to a new coordinator. The others join afresh.
	staysInGroup bool
	// newProtocol is set if it is another client's consumer, with KIP-848's protocol. It does not produce.
	newProtocol bool
}

var clients = []client{
	{name: "java", driver: javaDriver(), idempotent: true, staysInGroup: true},
	{name: "console", driver: console{}, idempotent: true, staysInGroup: true},
	{name: "kcat", driver: kcat{}, staysInGroup: true},
	{name: "confluent-kafka", driver: python("with_confluent_kafka.py"), staysInGroup: true},
	{name: "kafka-python", driver: python("with_kafka_python.py"), idempotent: true, staysInGroup: true},
	{name: "franz-go", driver: library{installed("go-client"), "franz-go"}, idempotent: true, staysInGroup: true},
	{name: "sarama", driver: library{installed("go-client"), "sarama"}},
	{name: "kafka-go", driver: library{installed("go-client"), "kafka-go"}},
	{name: "kafkajs", driver: library{"node", "clients/node/client.js"}},
	{name: "java-848", driver: javaDriver(), staysInGroup: true, newProtocol: true},
	{name: "confluent-kafka-848", driver: python("with_confluent_kafka.py"), staysInGroup: true, newProtocol: true},
}

// driver knows a client's command lines.
type driver interface {
	producer(bootstrap, topic string, s shipment) (args []string, input string)
	consumer(bootstrap, topic, group string) []string
}

// library is the start of the command line of a driver under clients/.
type library []string

func javaDriver() library { return java("Client") }

// java returns the command line that runs one of the classes that run.sh has compiled.
func java(class string, flags ...string) []string {
	return slices.Concat([]string{
		"java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dlog4j2.configurationFile=../kafka/log4j2.properties",
		"-cp", installed("java") + ":../../.kafka/libs/*:" + installed("streams/*"),
	}, flags, []string{class})
}

func python(script string) library {
	return library{installed("venv/bin/python"), "clients/python/" + script}
}

func (l library) producer(bootstrap, topic string, s shipment) ([]string, string) {
	return slices.Concat(l, []string{"produce", bootstrap, topic, string(s.codec)}), consoleLines(s)
}

func (l library) consumer(bootstrap, topic, group string) []string {
	return slices.Concat(l, []string{"consume", bootstrap, topic, group})
}

func consoleLines(s shipment) string {
	var lines strings.Builder
	for _, r := range s.records {
		fmt.Fprintf(&lines, "%s\t%s\t%s\n", r.headers, r.key, r.value)
	}
	return lines.String()
}

// console is kafka-console-producer and kafka-console-consumer.
type console struct{}

func (console) producer(bootstrap, topic string, s shipment) ([]string, string) {
	args := kafkaTool("ConsoleProducer", "--bootstrap-server", bootstrap, "--topic", topic, "--compression-codec", string(s.codec))
	for _, property := range []string{"parse.headers=true", "parse.key=true", "null.marker=" + null} {
		args = append(args, "--reader-property", property)
	}
	return args, consoleLines(s)
}

func (console) consumer(bootstrap, topic, group string) []string {
	args := kafkaTool("org.apache.kafka.tools.consumer.ConsoleConsumer",
		"--bootstrap-server", bootstrap, "--topic", topic, "--group", group, "--from-beginning")
	for _, property := range []string{"print.partition=true", "print.offset=true", "print.headers=true", "print.key=true", "null.literal=" + null} {
		args = append(args, "--formatter-property", property)
	}
	return args
}

type kcat struct{}

func (kcat) producer(bootstrap, topic string, s shipment) ([]string, string) {
	args := []string{"kcat", "-P", "-b", bootstrap, "-t", topic, "-z", string(s.codec), "-K", "\t", "-Z"}
	for header := range strings.SplitSeq(s.headers, ",") {
		args = append(args, "-H", strings.Replace(header, ":", "=", 1))
	}
	var lines strings.Builder
	for _, r := range s.records {
		// With -Z, an empty field is a null.
		fmt.Fprintf(&lines, "%s\t%s\n", strings.TrimSuffix(r.key, null), strings.TrimSuffix(r.value, null))
	}
	return args, lines.String()
}

func (kcat) consumer(bootstrap, topic, group string) []string {
	return []string{
		"kcat", "-b", bootstrap, "-G", group, "-X", "auto.offset.reset=earliest",
		"-u", "-Z", "-f", `Partition:%p\tOffset:%o\t%h\t%k\t%s\n`, topic,
	}
}
