package workload

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/bench/clientprops"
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

	// Many producers share a total, or a flat-out run would spend its first
	// seconds filling their buffers. Each keeps room for one whole batch.
	totalBufferMemory = 32 << 20
	minBufferMemory   = 1 << 20
)

// runProperties are those that differ between a run's clients.
var runProperties = []string{"group.id", "group.instance.id"}

// Client returns the client's configuration: the benchmark's defaults, grown
// to fit one record, and then Properties.
func (w *Workload) Client() (clientprops.Config, error) {
	record := w.RecordSize + w.Keys.Bytes()
	config := clientprops.Defaults()
	config.ClientID = "millrace-bench"
	config.BatchSize = max(config.BatchSize, record+batchOverhead)
	config.MaxRequestSize = max(config.MaxRequestSize, config.BatchSize+requestOverhead)
	config.BufferMemory = max(min(defaultBufferMemory, totalBufferMemory/max(w.Producers, 1)), minBufferMemory, 2*record)
	config.FetchMaxBytes, config.MaxPartitionFetchBytes = defaultFetchBytes, defaultPartitionFetchBytes

	given := map[string]bool{}
	for _, property := range w.Properties {
		if slices.Contains(runProperties, property.Name) {
			return config, fmt.Errorf("%s cannot be set: the run names its own groups and members", property.Name)
		}
		if err := config.SetFor(w.Roles(), property.Name, property.Value); err != nil {
			return config, err
		}
		given[property.Name] = true
	}
	if w.Transactions.On() {
		if err := w.transact(&config, given); err != nil {
			return config, err
		}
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
	case record+batchOverhead > config.BatchSize:
		return config, fmt.Errorf("a record of %d bytes needs a batch.size of at least %d, and a max.request.size to hold it",
			record, record+batchOverhead)
	case record > config.BufferMemory:
		return config, fmt.Errorf("a record of %d bytes does not fit in buffer.memory=%d", record, config.BufferMemory)
	}
	return config, config.Validate()
}

// Roles returns what the run's clients do, which decides the properties they take.
func (w *Workload) Roles() clientprops.Role {
	if w.Subscribe {
		return clientprops.Produces | clientprops.Fetches | clientprops.Joins
	}
	return clientprops.Produces | clientprops.Fetches
}
