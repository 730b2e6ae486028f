package workload

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/bench/payload"
	"github.com/millrace/millrace/bench/yamlfile"
)

// loadText reads text as workloads/w.yaml, in a tree with a payload of 32 bytes.
func loadText(t *testing.T, text string) (Workload, error) {
	t.Helper()
	top := t.TempDir()
	for name, content := range map[string]string{"workloads/w.yaml": text, "payload/32.data": strings.Repeat("ab", 16)} {
		if err := os.MkdirAll(filepath.Join(top, filepath.Dir(name)), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(top, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	load, err := Load(filepath.Join(top, "workloads/w.yaml"))
	if err != nil {
		return load, err
	}
	return load, load.Validate()
}

func mustLoad(t *testing.T, text string) Workload {
	t.Helper()
	load, err := loadText(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return load
}

func expectSame(t *testing.T, got, want Workload) {
	t.Helper()
	if got.origin, want.origin = (origin{}), (origin{}); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

const everything = `version: 1
topics: 3
partitions: 4
replicas: 2
producers: 5
groups: 2
consumers: 20
subscribe: true
record-size: {100: 3, 1KiB: 1}
key-exponent: 1.2
keys: zipf
key-count: 50
key-size: 8
payload-file: ../payload/32.data
rate: 1e4
backlog: 1MB
warmup: 1s
duration: 1m
seed: 18446744073709551615
retain: 2GB
acks: 1
properties: {linger.ms: 0}
topic-settings: {write.caching: true}
`

func TestEveryFieldIsReadAndStored(t *testing.T) {
	load := mustLoad(t, everything)
	expectSame(t, load, Workload{
		Name: "w", Driver: ClientDriver, Topics: 3, Partitions: 4, Replicas: 2, Producers: 5, Groups: 2, Consumers: 20, Subscribe: true,
		RecordSize: 1024, Sizes: []payload.Size{{Bytes: 100, Weight: 3}, {Bytes: 1024, Weight: 1}},
		Keys:    payload.Keys{Distribution: payload.Zipf, Count: 50, Size: 8, Exponent: 1.2},
		Payload: payload.Body{File: "32.data", Data: []byte(strings.Repeat("ab", 16))},
		Rate:    1e4, Backlog: 1e6, Warmup: time.Second, Duration: time.Minute, Seed: math.MaxUint64, RetainBytes: 2e9,
		TopicSettings: map[string]string{"write.caching": "true"}, Properties: []Setting{{"acks", "1"}, {"linger.ms", "0"}},
	})
	if load.MeanSize() != 331 {
		t.Errorf("the mean size is %v", load.MeanSize())
	}
	encoded, err := json.Marshal(load)
	if err != nil {
		t.Fatal(err)
	}
	var decoded Workload
	if err := json.Unmarshal(encoded, &decoded); err != nil {
		t.Fatal(err)
	}
	expectSame(t, decoded, load)
	if err := json.Unmarshal([]byte(`{"version": 2}`), &decoded); err == nil {
		t.Error("a newer format was read")
	}
}

func TestAnOverlayLeavesTheOriginalAlone(t *testing.T) {
	base := mustLoad(t, everything)
	overlay, err := yamlfile.Parse("cell", []byte("{keys: none, acks: all, record-size: 64, payload-pool: 2, topic-settings: {a: b}}"))
	if err != nil {
		t.Fatal(err)
	}
	cell := base
	if err := cell.Apply(overlay); err != nil || cell.Validate() != nil {
		t.Fatal(err, cell.Validate())
	}
	expectSame(t, base, mustLoad(t, everything))
	if values := cell.ClientValues(); values["acks"] != "all" || values["linger.ms"] != "0" || len(cell.TopicSettings) != 2 ||
		cell.Keys.Keyed() || cell.MeanSize() != 64 || cell.Payload.Data != nil {
		t.Errorf("got %+v", cell)
	}
}

func TestSecretsAreNotStored(t *testing.T) {
	load := mustLoad(t, "properties: {security.protocol: SASL_SSL, sasl.mechanism: PLAIN, sasl.username: alice, sasl.password: hunter2}")
	encoded, err := json.Marshal(load)
	if public := string(encoded) + strings.Join(load.Arguments(), " "); err != nil || strings.Contains(public, "alice") || strings.Contains(public, "hunter2") {
		t.Errorf("%v: %s", err, public)
	}
	var elsewhere Workload
	if err := json.Unmarshal(encoded, &elsewhere); err != nil || elsewhere.Validate() == nil {
		t.Fatalf("without its secrets it must be read, and then refused: %v", err)
	}
	secrets, err := load.Secrets()
	elsewhere.Properties = append(elsewhere.Properties, secrets...)
	want, _ := load.Client()
	if got, invalid := elsewhere.Client(); err != nil || invalid != nil || got != want {
		t.Errorf("with its secrets: %v, %v", err, invalid)
	}
}

const openMessagingFile = `name: theirs
topics: 10
partitionsPerTopic: 2
messageSize: 32
payloadFile: "payload/32.data"
subscriptionsPerTopic: 2
consumerPerSubscription: 3
producersPerTopic: 4
producerRate: 500
testDurationMinutes: 5
`

func TestOpenMessagingFieldsMap(t *testing.T) {
	want := Default()
	want.Name, want.Topics, want.Partitions, want.RecordSize, want.Rate = "theirs", 10, 2, 32, 500
	want.Producers, want.Groups, want.Consumers, want.Subscribe = 40, 2, 30, true
	want.Warmup, want.Duration = time.Minute, 5*time.Minute
	want.Payload = payload.Body{File: "32.data", Data: []byte(strings.Repeat("ab", 16))}
	load := mustLoad(t, openMessagingFile)
	expectSame(t, load, want)

	if err := load.Set("topics", yamlfile.Scalar("--topics", "2")); err != nil || load.Producers != 8 || load.Consumers != 6 {
		t.Errorf("with 2 topics: %d producers, %d consumers, %v", load.Producers, load.Consumers, err)
	}
	if load := mustLoad(t, strings.Replace(openMessagingFile, "500", "0", 1)); !load.FindRate || load.P99 != 0 {
		t.Errorf("a producerRate of 0 gave %+v", load)
	}

	want.Keys.Distribution, want.Payload = payload.Uniform, payload.Body{Compressible: 0.75, Pool: 9}
	want.Backlog, want.Warmup = 3<<29, 0
	expectSame(t, mustLoad(t, strings.Replace(openMessagingFile, `"payload/32.data"`, "null", 1)+`keyDistributor: RANDOM_NANO
useRandomizedPayloads: true
randomBytesRatio: 0.25
randomizedPayloadPoolSize: 9
consumerBacklogSizeGB: 3
warmupDurationMinutes: 0
`), want)
}

func TestMistakesInFilesNameTheirLine(t *testing.T) {
	theirs := func(old, changed string) string { return strings.Replace(openMessagingFile, old, changed, 1) }
	for text, want := range map[string]string{
		"rate: 5\npartitons: 3":                  `:2: unknown field "partitons"; did you mean "partitions"?`,
		"record_size: 30":                        `did you mean "record-size"?`,
		"keys: zipff":                            `did you mean "zipf"?`,
		"rate: highst":                           `did you mean "highest"?`,
		"properties:\n  acks: 1\n  linger.sm: 1": `:3: client property "linger.sm" is not supported; did you mean "linger.ms"?`,
		"partitions: 2\nconsumers: 3\nseed: 1":   ":2: 3 consumers cannot divide 2 partitions",
		"record-size:\n  100: 1\n  5: 1":         ":3: record size must be from 20",
		"record-size: {100: 1, 200: 0}":          "a weight above 0",
		"record-size: {100: 0}":                  "a weight above 0",
		"key-count: 5":                           ":1: a count, size or exponent of keys needs a distribution",
		"key-exponent: 2\nkeys: uniform":         "an exponent is for zipf",
		"keys: uniform\nkey-size: 1":             ":2: the size of each of 10000 keys must be from 3",
		"rate: 5\np99: 1ms":                      ":2: p99 cannot go with rate",
		"acks: 1\nproperties: {acks: 0}":         ":1: acks cannot go with the property acks",
		"payload-file: nothing":                  ":1: the payload file cannot be read",
		"consumers: 0\nbacklog: 1GB":             ":2: groups, subscribing and a backlog",
		"properties: {session.timeout.ms: 9000}": "it is for a consumer in a group",

		theirs("producerRate", "producerrate"):                                 `:9: unknown field "producerrate"; did you mean "producerRate"?`,
		theirs("name: theirs", "replicas: 3"):                                  `:1: unknown field "replicas"`,
		theirs("messageSize: 32\n", ""):                                        `"messageSize" is missing`,
		theirs("messageSize: 32", "messageSize: 33"):                           "has 32 bytes, and messageSize is 33",
		theirs("32.data", "33.data"):                                           ":5: the payloadFile is at none of",
		theirs("topics: 10", "topics: 1000"):                                   ":8: producers must be from 1 to 1024, not 4000 (4 for each topic)",
		theirs("topics: 10", "topics: 1000000"):                                ":2: topics must be from 1 to 10000",
		theirs("Minutes: 5", "Minutes: 0"):                                     ":10: duration must be",
		theirs("500", "0\nconsumerBacklogSizeGB: 1"):                           "cannot be searched for with a backlog",
		openMessagingFile + "keyDistributor: KEY_ROUND_ROBN":                   `did you mean "KEY_ROUND_ROBIN"?`,
		openMessagingFile + "useRandomizedPayloads: true":                      ":11: useRandomizedPayloads needs",
		openMessagingFile + "consumerBacklogSizeGB: 1\nbacklogDrainRatio: 0.9": ":12: backlogDrainRatio must be 1",
	} {
		if _, err := loadText(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestEveryTopicHasAProducerAndEveryProducerATopic(t *testing.T) {
	for topics := 1; topics <= 7; topics++ {
		for producers := 1; producers <= 7; producers++ {
			load, writers, pairs := Workload{Topics: topics, Producers: producers}, make([]int, topics), 0
			for producer := range producers {
				for _, topic := range load.ProducerTopics(producer) {
					writers[topic]++
					pairs++
				}
			}
			if pairs != max(topics, producers) || slices.Min(writers) == 0 || slices.Max(writers)-slices.Min(writers) > 1 {
				t.Errorf("%d producers give %d topics %v writers", producers, topics, writers)
			}
		}
	}
}

func TestFootprints(t *testing.T) {
	for text, want := range map[string]float64{
		"{topics: 2, partitions: 2, replicas: 3, retain: 64MiB}":   3 * 80 << 20,
		"{rate: 1000, warmup: 0s, duration: 10s, record-size: 88}": 1e6,
		"{backlog: 8.8GB, record-size: 88}":                        10e9,
		"{retain: 0}":                                              math.Inf(1),
		"{topic-settings: {retention.bytes: -1}}":                  math.Inf(1),
	} {
		if load := mustLoad(t, text); load.ExpectedBytes() != want {
			t.Errorf("%s: got %v, want %v", text, load.ExpectedBytes(), want)
		}
	}
	// One key puts the whole backlog in one partition, and retention must leave it there.
	load := mustLoad(t, "{backlog: 5GB, keys: uniform, key-count: 1}")
	if kept, _ := strconv.ParseInt(load.Topic()["retention.bytes"], 10, 64); kept < 6e9 {
		t.Errorf("a partition keeps %d bytes", kept)
	}
}
