package runner

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/bench/clientprops"
	"github.com/millrace/millrace/bench/result"
)

// describe records what was run, and on what.
func (r *run) describe(measured *result.Result) {
	load, broker := r.load, &measured.Broker
	broker.Label, broker.Brokers, broker.Loopback, broker.TopicSettings = r.Label, len(r.topics.brokers), r.topics.loopback(), r.topics.reported
	if r.Processes != nil {
		broker.Started = true
		r.Processes.Describe(broker)
		broker.Settings = maps.Clone(broker.Settings)
		for name, value := range broker.Settings {
			broker.Settings[name] = absolutePath.ReplaceAllString(value, "${1}PATH")
		}
	}
	if broker.Label == "" {
		broker.Label = "Kafka-protocol broker"
	}

	measured.Client.Driver, measured.Client.Properties = load.Driver, load.ClientValues()
	measured.Workload = result.Workload{
		Producer: string(r.client.ProducerType), Acks: string(r.client.Acks),
		RecordSize: load.RecordSize, Payload: load.Payload.String(),
		Partitions: load.Partitions, Replicas: load.Replicas, Producers: load.Producers, Consumers: load.Consumers,
		Rate: load.Rate, WarmupSeconds: load.Warmup.Seconds(), DurationSeconds: load.Duration.Seconds(),
		Seed: load.Seed, TopicSettings: load.Topic(),
		Name: load.Name, Topics: load.Topics, Groups: load.Groups, Subscribe: load.Subscribe,
		Keys: "none", MeanRecordSize: load.MeanSize(), BacklogBytes: load.Backlog,
	}
	if load.Keys.Keyed() {
		measured.Workload.Keys = load.Keys.String()
	}
	if t := load.Transactions; t.On() {
		measured.Workload.Transactions = &result.TransactionLoad{Records: t.Records, Seconds: t.Time.Seconds(), AbortShare: t.Aborts}
	}
	if r.draining() {
		measured.Workload.WarmupSeconds = 0
	}
	measured.Workload.Whole, _ = json.Marshal(load) // A valid workload holds nothing that JSON cannot.

	// Later sources override earlier ones, as they do on the broker.
	settings := map[string]string{}
	for topicName, brokerName := range map[string]string{
		"write.caching": "write.caching", "flush.messages": "log.flush.interval.messages", "min.insync.replicas": "min.insync.replicas",
	} {
		if value, ok := broker.Settings[brokerName]; ok {
			settings[topicName] = value
		}
	}
	maps.Copy(settings, load.Topic())
	maps.Copy(settings, r.topics.reported)
	_, hasWriteCaching := r.topics.reported["write.caching"]
	startedMillrace := broker.Started && broker.Kind != result.KindKafka
	measured.Durability = durability(r.client.Acks, load.Replicas, settings, startedMillrace || hasWriteCaching)
	if broker.InMemory() {
		measured.Durability = "none, as the data folder is in memory (" + broker.FileSystem + ")"
	}
	measured.Replay = append([]string{"bench", "run"}, load.Arguments()...)
	if startedMillrace {
		measured.Replay = append(measured.Replay, "--brokers", strconv.Itoa(broker.Brokers))
		for _, name := range slices.Sorted(maps.Keys(broker.Settings)) {
			measured.Replay = append(measured.Replay, "--set", name+"="+broker.Settings[name])
		}
	}
}

// The parts of durability's answer that say that an acknowledgement waited for a flush.
const (
	flushedPrefix = "flushed to disk on "
	flushedSuffix = ", with flush.messages=1"
)

func waitedForFlush(durability string) bool {
	return strings.HasPrefix(durability, flushedPrefix) || strings.HasSuffix(durability, flushedSuffix)
}

// durability says what the answer to a send promised, from the topic's
// settings as far as they are known. It claims a flush only on evidence.
// flushesByDefault is true of a broker that has write.caching, as Millrace does:
// without it, acks=all waits for a flush on a majority, or on min.insync.replicas if more.
func durability(acks clientprops.Acks, replicas int, settings map[string]string, flushesByDefault bool) string {
	if acks == clientprops.AcksNone {
		return "none, as the broker does not answer"
	}
	flushInterval, flushKnown := settings["flush.messages"]
	everyMessage := flushInterval == "1"

	who := "the leader"
	switch {
	case replicas == 1:
		who = "the only replica"
	case acks == clientprops.AcksAll && flushesByDefault:
		least, _ := strconv.Atoi(settings["min.insync.replicas"])
		who = fmt.Sprintf("%d of %d replicas", min(max(replicas/2+1, least), replicas), replicas)
	case acks == clientprops.AcksAll:
		who = "every in-sync replica of " + strconv.Itoa(replicas)
	}
	switch {
	case flushesByDefault && acks == clientprops.AcksAll && (everyMessage || !strings.EqualFold(settings["write.caching"], "true")):
		return flushedPrefix + who
	case !flushesByDefault && everyMessage:
		return "written on " + who + flushedSuffix
	case flushesByDefault || flushKnown:
		return "written on " + who + ", without waiting for a flush"
	}
	return "written on " + who + "; whether it is flushed is not known"
}

var (
	absolutePath = regexp.MustCompile(`(^|[\s"'=,(])/[^\s"':,)]+`)
	ipAddress    = regexp.MustCompile(`\b\d{1,3}(\.\d{1,3}){3}\b|\[[0-9a-fA-F:]+(%\w+)?\]`)
)

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func (r *run) anonymous(text string) string { return Anonymous(text, r.topics.hosts...) }

// Anonymous returns an error's text without IP addresses, absolute paths and the given host names.
func Anonymous(text string, hosts ...string) string {
	if text == "" {
		return ""
	}
	text = ipAddress.ReplaceAllString(text, "HOST")
	for _, host := range hosts {
		if host != "" {
			text = regexp.MustCompile(`\b`+regexp.QuoteMeta(host)+`\b`).ReplaceAllString(text, "HOST")
		}
	}
	return absolutePath.ReplaceAllString(text, "${1}PATH")
}
