package runner

import (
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
	broker.Label, broker.Brokers, broker.Loopback, broker.TopicSettings = r.Label, r.topic.brokers, r.topic.loopback(), r.topic.reported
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

	measured.Client.Driver, measured.Client.Properties = "client", r.client.Values()
	measured.Workload = result.Workload{
		Producer: string(r.client.ProducerType), Acks: string(r.client.Acks),
		RecordSize: load.RecordSize, Payload: "incompressible",
		Partitions: load.Partitions, Replicas: load.Replicas, Producers: load.Producers, Consumers: load.Consumers,
		Rate: load.Rate, WarmupSeconds: load.Warmup.Seconds(), DurationSeconds: load.Duration.Seconds(),
		Seed: load.Seed, TopicSettings: load.Topic(),
	}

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
	maps.Copy(settings, r.topic.reported)
	_, hasWriteCaching := r.topic.reported["write.caching"]
	measured.Durability = durability(r.client.Acks, load.Replicas, settings, broker.Started || hasWriteCaching)
	if broker.InMemory() {
		measured.Durability = "none, as the data folder is in memory (" + broker.FileSystem + ")"
	}
	measured.Replay = r.replay(broker.Settings)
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
		return "flushed to disk on " + who
	case !flushesByDefault && everyMessage:
		return "written on " + who + ", with flush.messages=1"
	case flushesByDefault || flushKnown:
		return "written on " + who + ", without waiting for a flush"
	}
	return "written on " + who + "; whether it is flushed is not known"
}

// replay spells out every setting, so that it holds if a default changes.
func (r *run) replay(brokerSettings map[string]string) []string {
	load := r.load
	args := []string{
		"bench", "run",
		"--record-size", strconv.Itoa(load.RecordSize), "--partitions", strconv.Itoa(load.Partitions),
		"--replicas", strconv.Itoa(load.Replicas), "--producers", strconv.Itoa(load.Producers),
		"--consumers", strconv.Itoa(load.Consumers), "--rate", strconv.FormatFloat(load.Rate, 'f', -1, 64),
		"--warmup", load.Warmup.String(), "--duration", load.Duration.String(),
		"--seed", strconv.FormatUint(load.Seed, 10), "--retain", strconv.FormatInt(load.RetainBytes, 10),
	}
	if r.Processes != nil {
		args = append(args, "--brokers", strconv.Itoa(r.topic.brokers))
	}
	add := func(flag string, settings map[string]string) {
		for _, name := range slices.Sorted(maps.Keys(settings)) {
			args = append(args, flag, name+"="+settings[name])
		}
	}
	add("--topic-setting", load.Topic())
	add("--set", brokerSettings)
	add("-X", r.client.Values())
	return args
}

var (
	absolutePath = regexp.MustCompile(`(^|[\s"'=,(])/[^\s"':,)]+`)
	ipAddress    = regexp.MustCompile(`\b\d{1,3}(\.\d{1,3}){3}\b|\[[0-9a-fA-F:]+(%\w+)?\]`)
)

// anonymous returns an error's text without hosts and paths, or "" for nil.
func (r *run) anonymous(err error) string {
	if err == nil {
		return ""
	}
	text := ipAddress.ReplaceAllString(err.Error(), "HOST")
	for _, host := range r.topic.hosts {
		if host != "" {
			text = regexp.MustCompile(`\b`+regexp.QuoteMeta(host)+`\b`).ReplaceAllString(text, "HOST")
		}
	}
	return absolutePath.ReplaceAllString(text, "${1}PATH")
}
