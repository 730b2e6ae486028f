// Package workload describes the load of one run, with its defaults and limits,
// and reads it from Millrace's files and the OpenMessaging Benchmark's.
//
// It is internal to Millrace and not offered as API.
package workload

import (
	"time"

	"github.com/millrace/millrace/bench/payload"
)

// The load generators.
const (
	ClientDriver = "client" // franz-go, as an application uses it
	RawDriver    = "raw"    // batches encoded ahead
)

// Setting is one KEY=VALUE.
type Setting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Workload is everything about a run that does not depend on the broker. Start
// from Default. Its methods replace slices and maps and never write into them,
// so a copy by assignment is independent.
//
// A lane is one partition of one topic, numbered topic*Partitions + partition.
type Workload struct {
	Name   string `json:"name"`
	Driver string `json:"driver"` // ClientDriver or RawDriver

	Topics     int `json:"topics"`
	Partitions int `json:"partitions"` // of each topic
	Replicas   int `json:"replicas"`
	Producers  int `json:"producers"` // in all; see ProducerTopics
	Groups     int `json:"groups"`    // each reads every record
	// Consumers is the number in each group. They divide the lanes. With none,
	// the audit reads after the run.
	Consumers int `json:"consumers"`
	// Subscribe makes the consumers join real groups, for their ConsumerTopics,
	// and then some may be idle. Otherwise each is given its lanes.
	Subscribe bool `json:"subscribe"`

	RecordSize int            `json:"record_size"`     // bytes of value; with Sizes, the largest
	Sizes      []payload.Size `json:"sizes,omitempty"` // empty if every value has RecordSize
	Keys       payload.Keys   `json:"keys"`
	Payload    payload.Body   `json:"payload"`

	Rate float64 `json:"rate"` // records a second over all producers, or 0 for flat out
	// FindRate asks for a search for the highest rate that is held, with an
	// end-to-end p99 within P99 unless that is 0. Rate is then 0. The caller
	// searches, with runs of AtRate.
	FindRate bool          `json:"find_rate,omitempty"`
	P99      time.Duration `json:"p99_ns,omitempty"`
	// Backlog is the bytes of values that are written before the consumers start.
	// Their drain is measured, with the producers stopped, or going on at Rate.
	Backlog  int64         `json:"backlog_bytes"`
	Warmup   time.Duration `json:"warmup_ns"`
	Duration time.Duration `json:"duration_ns"`
	Seed     uint64        `json:"seed"`

	Transactions Transactions `json:"transactions,omitzero"`

	// RetainBytes is about how much of one replica of all topics together the
	// broker is asked to keep, beside a Backlog, or 0 to leave retention and
	// segments to the broker.
	RetainBytes int64 `json:"retain_bytes"`
	// TopicSettings override those that follow from RetainBytes.
	TopicSettings map[string]string `json:"topic_settings,omitempty"`
	// Properties override the client's defaults, in order. The JSON form leaves
	// out the private ones: see Secrets.
	Properties []Setting `json:"properties,omitempty"`

	origin origin
}

// Default returns the workload that `bench run` runs without flags.
func Default() Workload {
	return Workload{
		Driver: ClientDriver, Topics: 1, Partitions: 6, Replicas: 1, Producers: 1, Groups: 1, Consumers: 1,
		RecordSize: 100,
		Keys: payload.Keys{
			Distribution: payload.NoKeys, Count: payload.DefaultKeys, Size: payload.DefaultKeySize, Exponent: payload.DefaultExponent,
		},
		Warmup: 2 * time.Second, Duration: 10 * time.Second, Seed: 1, RetainBytes: 1 << 30,
	}
}

// AtRate returns w as one run at a rate, or flat out at 0, with no search.
func (w *Workload) AtRate(rate float64) Workload {
	run := *w
	run.Rate, run.FindRate, run.P99 = rate, false, 0
	return run
}

// Lanes returns the number of partitions in all topics together.
func (w *Workload) Lanes() int { return w.Topics * w.Partitions }

// ProducerTopics returns the topics that a producer writes to, in order: topic
// producer%Topics if there are producers enough for every topic, and otherwise
// each topic t with t%Producers == producer.
func (w *Workload) ProducerTopics(producer int) []int { return w.topicsOf(producer, w.Producers) }

// ConsumerTopics returns the topics that a consumer of any group subscribes to,
// by the rule of ProducerTopics.
func (w *Workload) ConsumerTopics(consumer int) []int {
	return w.topicsOf(consumer, max(w.Consumers, 1))
}

func (w *Workload) topicsOf(client, clients int) (topics []int) {
	for topic := client % w.Topics; topic < w.Topics; topic += clients {
		topics = append(topics, topic)
	}
	return topics
}

// MeanSize returns the mean length of a value.
func (w *Workload) MeanSize() float64 {
	var bytes, weight float64
	for _, size := range w.sizes() {
		bytes, weight = bytes+float64(size.Bytes)*size.Weight, weight+size.Weight
	}
	return bytes / weight
}

func (w *Workload) sizes() []payload.Size {
	if len(w.Sizes) == 0 {
		return []payload.Size{{Bytes: w.RecordSize, Weight: 1}}
	}
	return w.Sizes
}

// Records returns the generator of a valid workload's keys, sizes and values.
// Call it once for a run, and take a Source from it for each producer.
func (w *Workload) Records() *payload.Generator {
	return payload.New(w.Keys, w.sizes(), w.Payload, w.Seed)
}
