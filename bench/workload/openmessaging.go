package workload

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/millrace/millrace/bench/payload"
	"github.com/millrace/millrace/bench/yamlfile"
)

// Facts of the OpenMessaging Benchmark.
const (
	openMessagingKeys    = 10_000
	openMessagingKeySize = 10
	openMessagingWarmup  = 1 // minutes
)

// openMessaging is a workload file of the OpenMessaging Benchmark.
type openMessaging struct {
	name                                   string
	topics, partitions, size               int
	subscriptions, producers, consumers    int
	rate, backlogGiB, minutes, warmMinutes int
	distributor                            string
	randomized                             bool
	randomShare, drainRatio                float64
	pool                                   int
	file                                   string

	at map[string]yamlfile.Node // each value that was given
}

// fields takes any count, however large, so that flags can scale a file down
// before Validate sees it.
func (o *openMessaging) fields() yamlfile.Fields {
	count := func(field *int, least int) func(yamlfile.Node) error {
		return yamlfile.IntInto(field, least, math.MaxInt32)
	}
	return yamlfile.Fields{
		"name":                      yamlfile.Into(&o.name, yamlfile.Node.Text),
		"topics":                    count(&o.topics, 1),
		"partitionsPerTopic":        count(&o.partitions, 1),
		"keyDistributor":            yamlfile.ChoiceInto(&o.distributor, "NO_KEY", "KEY_ROUND_ROBIN", "RANDOM_NANO"),
		"messageSize":               count(&o.size, 1),
		"useRandomizedPayloads":     yamlfile.Into(&o.randomized, yamlfile.Node.Bool),
		"randomBytesRatio":          floatInto(&o.randomShare, 1),
		"randomizedPayloadPoolSize": yamlfile.IntInto(&o.pool, 0, payload.MaxPool),
		"payloadFile":               yamlfile.Into(&o.file, yamlfile.Node.Text),
		"subscriptionsPerTopic":     count(&o.subscriptions, 0),
		"producersPerTopic":         count(&o.producers, 1),
		"consumerPerSubscription":   count(&o.consumers, 0),
		"producerRate":              count(&o.rate, 0),
		"consumerBacklogSizeGB":     yamlfile.IntInto(&o.backlogGiB, 0, MaxBacklog>>30),
		"backlogDrainRatio":         floatInto(&o.drainRatio, 1),
		"testDurationMinutes":       yamlfile.IntInto(&o.minutes, 0, 1e6),
		"warmupDurationMinutes":     yamlfile.IntInto(&o.warmMinutes, 0, 1e6),
	}
}

// isOpenMessaging reports whether more of the names belong to that format than
// to Millrace's, so that one stray name is reported in the format of the rest.
func isOpenMessaging(entries []yamlfile.Entry) bool {
	theirs, ours, lead := new(openMessaging).fields(), new(Workload).fields(), 0
	for _, entry := range entries {
		if theirs[entry.Name] != nil {
			lead++
		}
		if ours[entry.Name] != nil {
			lead--
		}
	}
	return lead > 0
}

func (w *Workload) applyOpenMessaging(mapping yamlfile.Node) error {
	o := openMessaging{warmMinutes: openMessagingWarmup, drainRatio: 1, at: map[string]yamlfile.Node{}}
	fields := o.fields()
	for name, read := range fields {
		fields[name] = func(n yamlfile.Node) error {
			if n.IsNull() && (name == "name" || name == "payloadFile") { // That benchmark's generator writes them so.
				return nil
			}
			o.at[name] = n
			return read(n)
		}
	}
	if err := mapping.Decode(fields, "topics", "partitionsPerTopic", "messageSize", "producersPerTopic", "testDurationMinutes"); err != nil {
		return err
	}
	if o.backlogGiB > 0 && o.drainRatio != 1 {
		return o.at["backlogDrainRatio"].Errorf("backlogDrainRatio must be 1: the audit reads every record, so a backlog is always drained whole")
	}
	if err := w.readOpenMessagingPayload(&o, mapping); err != nil {
		return err
	}

	w.Name, w.Topics, w.Partitions, w.RecordSize, w.Sizes = o.name, o.topics, o.partitions, o.size, nil
	w.Groups, w.Consumers, w.Subscribe = 1, 0, o.subscriptions > 0 && o.consumers > 0
	w.origin.perTopic.producers, w.origin.perTopic.consumers = o.producers, 0
	if w.Subscribe {
		w.Groups, w.origin.perTopic.consumers = o.subscriptions, o.consumers
	}
	w.followTopics()
	w.Keys = payload.Keys{Distribution: payload.NoKeys, Count: openMessagingKeys, Size: openMessagingKeySize, Exponent: payload.DefaultExponent}
	switch o.distributor {
	case "KEY_ROUND_ROBIN":
		w.Keys.Distribution = payload.RoundRobin
	case "RANDOM_NANO":
		w.Keys.Distribution = payload.Uniform
	}
	w.Rate, w.FindRate, w.P99 = float64(o.rate), o.rate == 0, 0
	// That benchmark counts an unread record once for each subscription.
	w.Backlog = int64(o.backlogGiB) << 30 / int64(w.Groups)
	w.Warmup, w.Duration = time.Duration(o.warmMinutes)*time.Minute, time.Duration(o.minutes)*time.Minute

	for _, pair := range []Setting{
		{"name", "name"}, {"topics", "topics"}, {"partitions", "partitionsPerTopic"}, {"record-size", "messageSize"},
		{"producers", "producersPerTopic"}, {"groups", "subscriptionsPerTopic"}, {"consumers", "consumerPerSubscription"},
		{"duration", "testDurationMinutes"}, {"warmup", "warmupDurationMinutes"}, {"rate", "producerRate"}, {"backlog", "consumerBacklogSizeGB"},
	} {
		if at, given := o.at[pair.Value]; given {
			w.note(pair.Name, at)
		}
	}
	return nil
}

func (w *Workload) readOpenMessagingPayload(o *openMessaging, mapping yamlfile.Node) error {
	switch {
	case o.randomized && o.pool == 0:
		return o.at["useRandomizedPayloads"].Errorf("useRandomizedPayloads needs a randomizedPayloadPoolSize of at least 1")
	case o.randomized: // As in that benchmark, this wins over a payloadFile.
		w.Payload = payload.Body{Compressible: 1 - o.randomShare, Pool: o.pool}
		return nil
	case o.file == "":
		return mapping.Errorf("there is no payload: give a payloadFile, or useRandomizedPayloads: true")
	}
	at := o.at["payloadFile"]
	path, err := findPayloadFile(o.file, at.Dir())
	if err == nil {
		err = w.readPayloadFile(path)
	}
	if err == nil && len(w.Payload.Data) != o.size {
		err = fmt.Errorf("%s has %d bytes, and messageSize is %d", path, len(w.Payload.Data), o.size)
	}
	return at.Wrap(err)
}

// findPayloadFile looks where the OpenMessaging Benchmark does, in the working
// folder. Its files expect that to be the top of its tree, so next come the
// workload's own folder and the two above it.
func findPayloadFile(name, dir string) (string, error) {
	if filepath.IsAbs(name) {
		return name, nil
	}
	var tried []string
	for _, folder := range []string{".", dir, filepath.Join(dir, ".."), filepath.Join(dir, "..", "..")} {
		path := filepath.Join(folder, name)
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
		if !slices.Contains(tried, path) {
			tried = append(tried, path)
		}
	}
	return "", fmt.Errorf("the payloadFile is at none of %q: copy it from the OpenMessaging Benchmark's payload folder", tried)
}

// followTopics scales the counts that were given for each topic.
func (w *Workload) followTopics() {
	if each := w.origin.perTopic.producers; each > 0 {
		w.Producers = each * w.Topics
	}
	if each := w.origin.perTopic.consumers; each > 0 {
		w.Consumers = each * w.Topics
	}
}

// advice explains a count that is out of range because it was given for each topic.
func (o *origin) advice(field string) string {
	switch each := map[string]int{"producers": o.perTopic.producers, "consumers": o.perTopic.consumers}[field]; {
	case each > 0:
		return fmt.Sprintf(" (%d for each topic): give fewer --topics, or the total with --%s", each, field)
	case field == "topics" && o.perTopic.producers > 0:
		return ": scale the file down with --topics"
	}
	return ""
}
