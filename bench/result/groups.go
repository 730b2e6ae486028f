package result

import (
	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/latency"
)

// AuditOf is the reading that a run's audit rests on.
type AuditOf string

// The readings behind an audit.
const (
	// OfGroups is what the run's consumers read: audit.Worst of the groups' audits.
	OfGroups AuditOf = "groups"
	// OfFinalLog is a fresh read after the run. A run without consumers has one,
	// and so does one with events or elections, since a new leader may lack
	// records that were already consumed.
	OfFinalLog AuditOf = "final-log"
)

// Group is one group of consumers, which reads every record of every topic.
type Group struct {
	RecordsPerSecond float64          `json:"records_per_second"` // in a drain, of the backlog
	LagRecords       *int64           `json:"lag_records"`
	EndToEnd         *latency.Summary `json:"end_to_end_us"`
	Audit            audit.Report     `json:"audit"`
	// Redelivered is records that a subscribed group was given again at the same
	// offset, as after a rebalance. They are no fault, and in no other count.
	Redelivered int64 `json:"redelivered"`
}

// Drain is the reading of a backlog, from the release of the connected
// consumers until every group has read the last record of it.
type Drain struct {
	BacklogRecords int64   `json:"backlog_records"`
	BacklogBytes   int64   `json:"backlog_bytes"` // of values
	FillSeconds    float64 `json:"fill_seconds"`
	// ProducersOn says that the producers went on at the workload's rate.
	ProducersOn bool    `json:"producers_on"`
	Seconds     float64 `json:"seconds"`
	// The rates are of the backlog, summed over the groups. Those of Consume also
	// count the new records that were read meanwhile.
	RecordsPerSecond   float64 `json:"records_per_second"`
	PayloadMBPerSecond float64 `json:"payload_mb_per_second"`
}

// Event is something that was done to the brokers during the run.
type Event struct {
	Name        string  `json:"name"`
	AtSeconds   float64 `json:"at_seconds"` // when it began, from the start of the measured window
	TookSeconds float64 `json:"took_seconds"`
	Leader      int32   `json:"leader"` // the broker that led the first partition
	Error       string  `json:"error,omitempty"`
}
