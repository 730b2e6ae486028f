// Package clientprops maps Kafka's client property names to franz-go. Every
// command that takes -X goes through it, so a name means the same everywhere.
// A name or value that franz-go cannot honour is an error, never ignored.
//
// It is internal to Millrace and not offered as API.
package clientprops

import (
	"errors"
	"fmt"
	"math"
	"time"
)

// Acks is how many replicas must have a record before the broker answers.
type Acks string

// The values of acks.
const (
	AcksNone   Acks = "0"
	AcksLeader Acks = "1"
	AcksAll    Acks = "all"
)

// ProducerType is how an application treats the outcome of a send. The
// caller honours it: franz-go has no such setting.
type ProducerType string

// The values of producer.type.
const (
	Sync          ProducerType = "sync"            // wait for each outcome before the next send
	Async         ProducerType = "async"           // receive outcomes in a callback
	FireAndForget ProducerType = "fire-and-forget" // ignore outcomes
)

// ReadCommitted is the isolation.level that hides open and aborted transactions.
const ReadCommitted = "read_committed"

// Unlimited is the value of a limit that is switched off.
const Unlimited = -1

// idempotentInFlight is the number of requests that franz-go keeps in flight
// with idempotence on. It cannot be changed.
const idempotentInFlight = 5

// Config holds a value for every property. Start from Defaults. Durations are
// in milliseconds and sizes in bytes, as in Kafka.
type Config struct {
	ClientID         string
	MetadataMaxAgeMs int
	RetryBackoffMs   int
	RequestTimeoutMs int
	SendBuffer       int // or Unlimited, which leaves it to the system
	ReceiveBuffer    int // or Unlimited, which leaves it to the system

	ProducerType      ProducerType
	Acks              Acks
	Idempotent        bool
	MaxInFlight       int
	BatchSize         int
	LingerMs          int
	BufferMemory      int
	MaxBlockMs        int // or Unlimited
	MaxRequestSize    int
	Retries           int
	DeliveryTimeoutMs int // or Unlimited
	Compression       string
	Partitioner       string

	FetchMinBytes          int
	FetchMaxBytes          int
	FetchMaxWaitMs         int
	MaxPartitionFetchBytes int
	MaxPollRecords         int // or Unlimited; the caller passes it to PollRecords
	CheckCRCs              bool
	IsolationLevel         string

	OffsetReset OffsetReset
	Group       Group
	Security    Security
}

// Defaults returns the Java client's defaults, with these exceptions. A batch
// may be as large as a broker takes by default, because franz-go refuses a
// record larger than batch.size where Java sends it alone, and a request has
// room for several. Idempotence is off, so that acks can change alone.
// max.block.ms, delivery.timeout.ms, max.poll.records and the socket buffers
// are not limited. A consumer with no offset starts at the earliest.
func Defaults() Config {
	return Config{
		ClientID:         "millrace",
		MetadataMaxAgeMs: 300_000,
		RetryBackoffMs:   100,
		RequestTimeoutMs: 30_000,
		SendBuffer:       Unlimited,
		ReceiveBuffer:    Unlimited,

		ProducerType:      Async,
		Acks:              AcksAll,
		MaxInFlight:       5,
		BatchSize:         1_000_000,
		LingerMs:          5,
		BufferMemory:      32 << 20,
		MaxBlockMs:        Unlimited,
		MaxRequestSize:    16 << 20,
		Retries:           math.MaxInt32,
		DeliveryTimeoutMs: Unlimited,
		Compression:       "none",
		Partitioner:       partitionDefault,

		FetchMinBytes:          1,
		FetchMaxBytes:          50 << 20,
		FetchMaxWaitMs:         500,
		MaxPartitionFetchBytes: 1 << 20,
		MaxPollRecords:         Unlimited,
		CheckCRCs:              true,
		IsolationLevel:         "read_uncommitted",

		OffsetReset: ResetEarliest,
		Group: Group{
			SessionTimeoutMs:     45_000,
			HeartbeatIntervalMs:  3000,
			MaxPollIntervalMs:    300_000,
			AutoCommit:           true,
			AutoCommitIntervalMs: 5000,
			Assignors:            "range,cooperative-sticky",
		},
	}
}

// Validate reports properties that are valid alone but not together.
func (c *Config) Validate() error {
	switch {
	case c.Idempotent && c.Acks != AcksAll:
		return errors.New("enable.idempotence=true needs acks=all")
	case c.Idempotent && c.MaxInFlight != idempotentInFlight:
		return fmt.Errorf("with enable.idempotence=true this client keeps %d requests in flight, so max.in.flight.requests.per.connection cannot be %d",
			idempotentInFlight, c.MaxInFlight)
	case c.BatchSize+requestOverhead > c.MaxRequestSize:
		return fmt.Errorf("max.request.size=%d has no room for one batch of batch.size=%d and %d bytes of request header",
			c.MaxRequestSize, c.BatchSize, requestOverhead)
	case c.MaxPartitionFetchBytes > c.FetchMaxBytes:
		return fmt.Errorf("max.partition.fetch.bytes=%d is more than fetch.max.bytes=%d", c.MaxPartitionFetchBytes, c.FetchMaxBytes)
	case c.Group.HeartbeatIntervalMs >= c.Group.SessionTimeoutMs:
		return fmt.Errorf("heartbeat.interval.ms=%d must be less than session.timeout.ms=%d", c.Group.HeartbeatIntervalMs, c.Group.SessionTimeoutMs)
	}
	return c.Security.validate()
}

// FitBatch makes batches as large as a topic takes, so that any record which
// the topic takes can be sent, and grows the limits that must hold a batch. The
// properties that the user has given stay as they are.
func (c *Config) FitBatch(topicLimit int, given map[string]bool) {
	if !given["batch.size"] {
		if given["max.request.size"] {
			topicLimit = min(topicLimit, c.MaxRequestSize-requestOverhead)
		}
		c.BatchSize = max(topicLimit, minBatchSize)
	}
	if !given["max.request.size"] {
		c.MaxRequestSize = min(max(c.MaxRequestSize, c.BatchSize+requestOverhead), maxSize)
	}
	if !given["buffer.memory"] {
		c.BufferMemory = max(c.BufferMemory, c.BatchSize)
	}
}

// PreferIdempotence turns idempotence on unless the user has given it or a
// property that rules it out, as the Java client does.
func (c *Config) PreferIdempotence(given map[string]bool) {
	if !given["enable.idempotence"] {
		c.Idempotent = c.Acks == AcksAll && c.MaxInFlight == idempotentInFlight && c.Retries > 0
	}
}

// requestOverhead bounds what a Produce request of one batch holds beside it:
// a header, a client id and a topic name.
const requestOverhead = 600

func milliseconds(n int) time.Duration { return time.Duration(n) * time.Millisecond }
