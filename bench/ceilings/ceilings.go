// Package ceilings holds what machines can do with no broker in the way, and
// judges a run against it. It measures nothing: package probe does.
//
// It is internal to Millrace and not offered as API.
package ceilings

import (
	"slices"

	"github.com/millrace/millrace/bench/machine"
)

// SchemaVersion changes when a field of Ceilings is removed or changes its meaning.
const SchemaVersion = 1

// Ceilings are those of one machine, or of several and the links between them.
// A figure that was not measured is nil.
type Ceilings struct {
	SchemaVersion int    `json:"schema_version"`
	Quick         bool   `json:"quick"` // few and short samples
	Hosts         []Host `json:"hosts"`
	Links         []Link `json:"links,omitempty"`
}

// Host is the ceilings of one machine.
type Host struct {
	// Name is empty for the only machine, and else a label from the hosts file:
	// never an address or the name that the system has.
	Name       string          `json:"name,omitempty"`
	Machine    machine.Machine `json:"machine"`
	Disk       Disk            `json:"disk"`
	Loopback   Path            `json:"loopback"`
	Generators []Generator     `json:"generators,omitempty"`
	// Notes say why a figure is missing, or what it is not.
	Notes []string `json:"notes,omitempty"`
}

// Disk is the file system that holds the brokers' data.
type Disk struct {
	FileSystem string `json:"file_system,omitempty"`
	// Buffered is large writes through the page cache and a final flush. Direct bypasses the cache.
	Buffered *Figure `json:"buffered_bytes_per_second"`
	Direct   *Figure `json:"direct_bytes_per_second"`
	// FlushMicros is the median time to append 4 KiB and flush it.
	FlushMicros *Figure `json:"flush_us"`
	// Flushes is the rate of those on one file, and ParallelFlushes on several at once.
	Flushes         *Figure `json:"flushes_per_second"`
	ParallelFlushes *Figure `json:"parallel_flushes_per_second"`
	// SocketToCache copies from a loopback socket to files and never flushes.
	// SocketToDisk counts only what it has flushed.
	SocketToCache *Figure `json:"socket_to_cache_bytes_per_second"`
	SocketToDisk  *Figure `json:"socket_to_disk_bytes_per_second"`
}

// Path is TCP in one direction.
type Path struct {
	Bandwidth       *Figure `json:"bytes_per_second"`
	RoundTripMicros *Figure `json:"round_trip_us"`
}

// Link is the path from one Host to another, by their names.
type Link struct {
	From string `json:"from"`
	To   string `json:"to"`
	Path
}

// Generator is one producer of a driver, flat out against a sink that stores nothing.
type Generator struct {
	Driver     string  `json:"driver"`
	RecordSize int     `json:"record_size"`
	Records    *Figure `json:"records_per_second"`
}

// Figure is the repeats of one measurement.
type Figure struct {
	Median  float64   `json:"median"`
	Min     float64   `json:"min"`
	Max     float64   `json:"max"`
	Samples []float64 `json:"samples"` // in the order taken
}

// Summarize returns the figure of samples, or nil if there are none.
func Summarize(samples []float64) *Figure {
	if len(samples) == 0 {
		return nil
	}
	sorted := slices.Sorted(slices.Values(samples))
	last := len(sorted) - 1
	return &Figure{
		Median: (sorted[last/2] + sorted[(last+1)/2]) / 2,
		Min:    sorted[0], Max: sorted[last], Samples: slices.Clone(samples),
	}
}
