// Package workload describes the load of one run, with its defaults and limits.
//
// It is internal to Millrace and not offered as API.
package workload

import (
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/clientprops"
)

// Limits of a workload.
const (
	MaxRecordSize = 64 << 20
	MaxPartitions = 10_000
	MaxReplicas   = 100
	MaxClients    = 1024    // producers, and consumers: each has its own connections and histograms
	MaxStreams    = 1 << 20 // producers times partitions: the audit keeps 64 bytes for each
	MinRate       = 0.01
	MaxRate       = 1e9
	MinDuration   = 100 * time.Millisecond
	MaxDuration   = 24 * time.Hour
)

const (
	// batchOverhead bounds what a batch of one record holds beside its value.
	batchOverhead = 100
	// requestOverhead is the room that a default request leaves beside a batch.
	requestOverhead = 1 << 10

	// The benchmark's own defaults for the client, the same for every broker.
	// Larger buffers add queueing and cache misses, and no throughput. Kafka's
	// 1 MiB a partition is one batch a fetch, too little for a consumer to catch up.
	defaultBufferMemory        = 8 << 20
	defaultFetchBytes          = 8 << 20
	defaultPartitionFetchBytes = 4 << 20

	minSegmentBytes = 1 << 20 // the least that Kafka takes
	maxSegmentBytes = 128 << 20
)

// Setting is one KEY=VALUE.
type Setting struct{ Name, Value string }

// Workload is everything about a run that does not depend on the broker.
type Workload struct {
	RecordSize int // bytes of value; records have no key
	Partitions int
	Replicas   int
	Producers  int
	Consumers  int     // they divide the partitions; with none, the audit reads after the run
	Rate       float64 // records a second over all producers, or 0 for flat out
	Warmup     time.Duration
	Duration   time.Duration
	Seed       uint64

	// RetainBytes is about how much of one replica of the topic the broker is
	// asked to keep, or 0 to leave retention and segments to the broker.
	RetainBytes int64
	// TopicSettings override those that follow from RetainBytes.
	TopicSettings map[string]string
	// Properties override the client's defaults, in order.
	Properties []Setting
}

// Default returns the workload that `bench run` runs without flags.
func Default() Workload {
	return Workload{
		RecordSize: 100, Partitions: 6, Replicas: 1, Producers: 1, Consumers: 1,
		Warmup: 2 * time.Second, Duration: 10 * time.Second, Seed: 1, RetainBytes: 1 << 30,
	}
}

// Validate reports the first thing that makes w impossible to run.
func (w *Workload) Validate() error {
	for _, count := range []struct {
		name               string
		value, least, most int
	}{
		{"record size", w.RecordSize, audit.MinRecordSize, MaxRecordSize},
		{"partitions", w.Partitions, 1, MaxPartitions},
		{"replicas", w.Replicas, 1, MaxReplicas},
		{"producers", w.Producers, 1, MaxClients},
		{"consumers", w.Consumers, 0, MaxClients},
	} {
		if count.value < count.least || count.value > count.most {
			return fmt.Errorf("%s must be from %d to %d, not %d", count.name, count.least, count.most, count.value)
		}
	}
	switch {
	case w.Consumers > w.Partitions:
		return fmt.Errorf("%d consumers cannot divide %d partitions", w.Consumers, w.Partitions)
	case w.Producers*w.Partitions > MaxStreams:
		return fmt.Errorf("producers times partitions must be at most %d", MaxStreams)
	case w.Rate != 0 && (!(w.Rate >= MinRate) || w.Rate > MaxRate): // The negation catches NaN.
		return fmt.Errorf("rate must be 0 (flat out) or from %v to %.0f, not %v", MinRate, MaxRate, w.Rate)
	case w.Duration < MinDuration || w.Duration > MaxDuration:
		return fmt.Errorf("duration must be from %v to %v, not %v", MinDuration, MaxDuration, w.Duration)
	case w.Warmup < 0 || w.Warmup > MaxDuration:
		return fmt.Errorf("warm-up must be from 0s to %v, not %v", MaxDuration, w.Warmup)
	case w.Rate != 0 && w.Rate*w.Duration.Seconds() < 1:
		return fmt.Errorf("at a rate of %v no record is due in %v", w.Rate, w.Duration)
	case w.RetainBytes < 0:
		return errors.New("the bytes to retain cannot be negative")
	}
	_, err := w.Client()
	return err
}

// Client returns the client's configuration: the benchmark's defaults, grown
// to fit one record, and then Properties.
func (w *Workload) Client() (clientprops.Config, error) {
	config := clientprops.Defaults()
	config.ClientID = "millrace-bench"
	config.BatchSize = max(config.BatchSize, w.RecordSize+batchOverhead)
	config.MaxRequestSize = max(config.MaxRequestSize, config.BatchSize+requestOverhead)
	config.BufferMemory = max(defaultBufferMemory, 2*w.RecordSize)
	config.FetchMaxBytes, config.MaxPartitionFetchBytes = defaultFetchBytes, defaultPartitionFetchBytes

	given := map[string]bool{}
	for _, property := range w.Properties {
		if err := config.Set(property.Name, property.Value); err != nil {
			return config, err
		}
		given[property.Name] = true
	}
	// A default gives way to a related limit that the user set.
	if !given["fetch.max.bytes"] {
		config.FetchMaxBytes = max(config.FetchMaxBytes, config.MaxPartitionFetchBytes)
	}
	if !given["batch.size"] {
		config.BatchSize = min(config.BatchSize, max(config.MaxRequestSize-requestOverhead, 512))
	}
	if !given["max.partition.fetch.bytes"] {
		config.MaxPartitionFetchBytes = min(config.MaxPartitionFetchBytes, config.FetchMaxBytes)
	}
	if config.ProducerType == clientprops.Sync {
		if given["linger.ms"] && config.LingerMs != 0 {
			return config, errors.New("a sync producer has one record outstanding and does not linger: leave linger.ms out")
		}
		config.LingerMs = 0
	}

	switch {
	case w.RecordSize+batchOverhead > config.BatchSize:
		return config, fmt.Errorf("a record of %d bytes needs a batch.size of at least %d, and a max.request.size to hold it",
			w.RecordSize, w.RecordSize+batchOverhead)
	case w.RecordSize > config.BufferMemory:
		return config, fmt.Errorf("a record of %d bytes does not fit in buffer.memory=%d", w.RecordSize, config.BufferMemory)
	}
	return config, config.Validate()
}

// Topic returns the settings that the run's topic is created with. Small
// segments that are deleted at once keep a long run from filling the disk.
func (w *Workload) Topic() map[string]string {
	settings := map[string]string{}
	if w.RetainBytes > 0 {
		retention := max(w.RetainBytes/int64(w.Partitions), minSegmentBytes)
		// Kafka refuses a batch that is larger than a segment.
		segment := max(min(retention/4, maxSegmentBytes), minSegmentBytes, int64(2*w.RecordSize))
		settings["retention.bytes"] = strconv.FormatInt(retention, 10)
		settings["segment.bytes"] = strconv.FormatInt(segment, 10)
		settings["file.delete.delay.ms"] = "0"
	}
	maps.Copy(settings, w.TopicSettings)
	return settings
}
