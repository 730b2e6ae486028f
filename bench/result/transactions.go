package result

import "github.com/millrace/millrace/bench/latency"

// Transactions is what a run's transactions came to. In such a run Produce counts a record
// when its commit is answered, and an aborted one never.
type Transactions struct {
	// Version is KIP-890's: in 1 a client adds partitions itself, and in 2 each transaction has its
	// own epoch. It is 0 if no transaction ended.
	Version int `json:"protocol_version"`
	// These are of the whole run. MeanSeconds runs from a first record to the answer to the end.
	Committed   int64   `json:"committed"`
	Aborted     int64   `json:"aborted"`
	RecordsEach float64 `json:"records_per_commit"`
	MeanSeconds float64 `json:"mean_seconds"`

	// These are of the measured window.
	CommittedInWindow int64   `json:"committed_in_window"`
	CommitsPerSecond  float64 `json:"commits_per_second"`
	// WrittenPerSecond counts records when they are acknowledged, the aborted too.
	WrittenPerSecond float64 `json:"written_records_per_second"`
	// CommitLatency runs from asking for a commit, once all its records are acknowledged, to the answer.
	CommitLatency *latency.Summary `json:"commit_latency_us"`
}

// TransactionLoad is the transactions that were asked for. Records or Seconds may be 0.
type TransactionLoad struct {
	Records    int     `json:"records"`
	Seconds    float64 `json:"seconds"`
	AbortShare float64 `json:"abort_share"`
}
