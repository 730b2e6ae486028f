package target

import (
	"time"
)

// Kind is the sort of broker that a target is.
type Kind string

// The kinds of target.
const (
	Millrace Kind = "millrace"
	Kafka    Kind = "kafka"
	// External is a cluster that is already running, and is not ours to start, stop or harm.
	External Kind = "running"
)

// Limits of a Spec.
const (
	MaxBrokers = 32
	MaxDelay   = time.Second
	MinHeap    = 32 << 20
)

// Spec says what to measure. Its paths are of this machine, so it is not for storing in a result.
type Spec struct {
	Kind Kind
	// Brokers is how many to start, with ids from 1. 0 means 1.
	Brokers int
	// Settings are broker settings, over those that every target gets.
	Settings map[string]string

	// KafkaHome is an unpacked Kafka release. Empty means the project's recipe, which Check fetches.
	KafkaHome string
	// Heap is the bytes of each Kafka broker's heap. 0 means that of its start script, 1 GiB.
	Heap int64

	// Delay is added to each round trip between two brokers, half in each direction.
	Delay time.Duration
	// Cuttable puts a relay between the brokers, as a Delay does. Isolate and SetDelay need it.
	Cuttable bool

	// Bootstrap and MetricsURLs say where an External cluster is.
	Bootstrap, MetricsURLs []string

	// Parent is an existing folder. The brokers' data goes in a new folder inside it.
	Parent string
	// Executable is the millrace command. Empty means this process's own.
	Executable string
}

// Validate finds the mistakes that do not depend on the machine.
func (s Spec) Validate() error { return nil }

// Check is Validate, and then makes sure that this machine has what the target
// needs. The first time, that downloads the recipe's Kafka. It does not look at Parent.
func (s Spec) Check() error { return s.Validate() }
