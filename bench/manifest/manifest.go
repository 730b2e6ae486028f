// Package manifest defines experiment.json: what an experiment set out to run,
// and which folder holds each run. With those folders it is all that a report
// needs. It holds no figure that a run folder holds.
//
// It is internal to Millrace and not offered as API.
package manifest

import (
	"slices"

	"github.com/millrace/millrace/bench/ceilings"
)

// SchemaVersion changes when a field of experiment.json is removed or changes its meaning.
const SchemaVersion = 1

// File is the name of an experiment folder's manifest.
const File = "experiment.json"

// Kind chooses the summary that an experiment gets.
type Kind string

// The kinds of summary. A search on its own is a Plain experiment with Searches and no Runs.
const (
	Plain  Kind = "plain"  // every cell on every target, and ratios if there is a subject and a baseline
	Versus Kind = "versus" // the subject over the baseline, pooled over the headline cells
	Acks   Kind = "acks"   // a decision table of acks settings
)

// Manifest is one experiment. It holds no host name, user name or absolute path.
type Manifest struct {
	SchemaVersion int    `json:"schema_version"`
	Name          string `json:"name"`
	Title         string `json:"title,omitempty"`
	Question      string `json:"question,omitempty"`
	Kind          Kind   `json:"kind"`
	// Quick is true of a shortened experiment, whose figures are not to be quoted.
	Quick bool `json:"quick"`
	// Omitted is the ids of the cells of the whole experiment that were not asked for, and are not in Cells.
	Omitted []string `json:"omitted_cells,omitempty"`
	// Pairing says in a sentence how the targets' durability was matched.
	Pairing string `json:"pairing,omitempty"`
	// Notes are further conditions, printed as they are.
	Notes []string `json:"notes,omitempty"`
	// Replay is the arguments of `millrace` that repeat the experiment.
	Replay []string `json:"replay,omitempty"`
	// Digest identifies the experiment's file and options, so that a resumption can refuse a change.
	Digest   string             `json:"digest,omitempty"`
	Ceilings *ceilings.Ceilings `json:"ceilings,omitempty"`
	Warmups  []Warmup           `json:"warmups,omitempty"`

	Targets []Target `json:"targets"`
	Cells   []Cell   `json:"cells"`
	// Runs is every run that is planned, done or not, so that a report can tell what is missing.
	Runs     []Run        `json:"runs"`
	Searches []Search     `json:"searches,omitempty"`
	Heaps    []HeapSearch `json:"heap_searches,omitempty"`
}

// Side is a target's place in a ratio.
type Side string

// Ratios are the subject over the baseline. At most one target has each side.
const (
	Subject  Side = "subject"
	Baseline Side = "baseline"
)

// Target is one contestant. How many brokers it has belongs to the cell.
type Target struct {
	ID    string `json:"id"`
	Title string `json:"title,omitempty"` // such as "Apache Kafka 4.4.0"
	Kind  string `json:"kind,omitempty"`  // millrace, kafka or running
	Side  Side   `json:"side,omitempty"`
	TLS   bool   `json:"tls,omitempty"` // it was started with TLS
}

// Metric is the figure that a cell is run for.
type Metric string

// The metrics.
const (
	Throughput Metric = "throughput" // records produced a second
	Drain      Metric = "drain"      // records of a backlog read a second
	Latency    Metric = "latency"    // p50 and p99, at a fixed rate or in a closed loop
	Loss       Metric = "loss"       // records lost to the cell's Fault
)

// Role is what a cell's figure counts towards.
type Role string

// The roles. A cell with none is reported on its own.
const (
	Headline Role = "headline" // pooled into the experiment's ratios
	Beside   Role = "beside"   // printed next to the cell that Cell.Beside names, and never pooled
)

// Fault is what is done to the leader in a cell's runs.
type Fault string

// The faults that the acks table has columns for. Any other text is shown in the matrix only.
const (
	Kill    Fault = "kill"
	Isolate Fault = "isolate"
)

// Factor is one varied setting, as the experiment's file spells it.
type Factor struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Cell is one load under one set of conditions, run on one or more targets.
// The acks table takes producer, producers, acks, replicas and write.caching
// from the runs' results, and the rest from here.
type Cell struct {
	ID string `json:"id"`
	// Title names the load. Cells that differ only in Brokers may share it.
	Title   string   `json:"title,omitempty"`
	Factors []Factor `json:"factors,omitempty"`
	Metric  Metric   `json:"metric"`
	Role    Role     `json:"role,omitempty"`
	Beside  string   `json:"beside,omitempty"`
	Brokers int      `json:"brokers,omitempty"`  // 0 if not known before the run
	DelayMs float64  `json:"delay_ms,omitempty"` // added between brokers
	Fault   Fault    `json:"fault,omitempty"`
	// Rate is a fixed rate that was derived from other runs, and RateFrom says
	// how, as in "half of Apache Kafka's peak in a-1".
	Rate     float64 `json:"rate,omitempty"`
	RateFrom string  `json:"rate_from,omitempty"`
}

// Warmup is the unmeasured runs that prepared a target for a cell.
type Warmup struct {
	Cell   string    `json:"cell"`
	Target string    `json:"target"`
	Rates  []float64 `json:"rates"`  // records a second, in order
	Steady bool      `json:"steady"` // the rate had stopped changing
	// ColdStartSeconds is the load that a target which had just started got before those.
	ColdStartSeconds float64 `json:"cold_start_seconds,omitempty"`
	// ColdStartRates are those of the same sync load, repeated through that time.
	ColdStartRates []float64 `json:"cold_start_rates,omitempty"`
	// ColdStartUnsteady says that those had reached no plateau when the time ran out.
	ColdStartUnsteady bool   `json:"cold_start_unsteady,omitempty"`
	Error             string `json:"error,omitempty"` // why they ended early
}

// State is how far a run has come.
type State string

// The states of a run.
const (
	Pending State = "pending" // not run yet, or to be run again
	Done    State = "done"    // its folder holds a result, whose own status may be a failure
	Failed  State = "failed"  // Error says why; its folder may hold a result or not
	Skipped State = "skipped" // it cannot be run here, and Error says why
)

// Run is one repeat of one cell on one target.
type Run struct {
	Cell   string `json:"cell"`
	Target string `json:"target"`
	Repeat int    `json:"repeat"` // from 1
	Order  int    `json:"order"`  // its place in the whole experiment, from 1
	Folder string `json:"folder"` // inside the experiment's folder, with slashes
	State  State  `json:"state"`
	Error  string `json:"error,omitempty"`
}

// Search is a search for the highest rate of a cell's load that holds a p99.
type Search struct {
	Cell   string `json:"cell"`
	Target string `json:"target"`
	Repeat int    `json:"repeat,omitempty"`
	// P99Microseconds is the target. It is for end-to-end latency, or produce latency if OfProduce.
	P99Microseconds int64 `json:"p99_target_us"`
	OfProduce       bool  `json:"of_produce,omitempty"`
	// Steps are in the order they were tried.
	Steps []Step `json:"steps"`
	// Best is the search's answer in records a second, or null if no rate held.
	Best     *float64 `json:"best_rate"`
	Finished bool     `json:"finished"`
	// Converged says that a rate close above Best was tried, and missed.
	Converged bool   `json:"converged"`
	Error     string `json:"error,omitempty"`
}

// Step is one run of a search.
type Step struct {
	Rate   float64 `json:"rate"`   // asked for; 0 is flat out
	Folder string  `json:"folder"` // empty if the run left no result
	Held   bool    `json:"held"`   // the rate and the p99 target both
	Reason string  `json:"reason,omitempty"`
}

// HeapSearch is a search for the smallest JVM heap with which a target keeps
// 95% of its peak in a cell. The first step is the control, at the target's own heap.
type HeapSearch struct {
	Cell   string     `json:"cell"`
	Target string     `json:"target"`
	Steps  []HeapStep `json:"steps"`
	// SmallestBytes is the heap of the step whose memory is reported, or null if none was good.
	SmallestBytes *int64 `json:"smallest_good_heap_bytes"`
	Finished      bool   `json:"finished"`
}

// HeapStep is one run with one heap.
type HeapStep struct {
	HeapBytes int64  `json:"heap_bytes"`
	Folder    string `json:"folder"` // empty if the run left no result
	Good      bool   `json:"good"`
	Reason    string `json:"reason,omitempty"`
}

// Unfinished reports whether any run or search of a cell, or of all for "", is still to do.
func (m *Manifest) Unfinished(cell string) bool {
	of := func(id string) bool { return cell == "" || cell == id }
	return slices.ContainsFunc(m.Runs, func(r Run) bool { return of(r.Cell) && r.State == Pending }) ||
		slices.ContainsFunc(m.Searches, func(s Search) bool { return of(s.Cell) && !s.Finished }) ||
		cell == "" && slices.ContainsFunc(m.Heaps, func(s HeapSearch) bool { return !s.Finished })
}
