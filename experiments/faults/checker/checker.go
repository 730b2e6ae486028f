// Package checker finds the anomalies in a history. It shares no code with the
// broker, and does no I/O.
//
// It is internal to Millrace and not offered as API.
package checker

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/experiments/faults/history"
)

// Kind is a way to break a promise.
type Kind string

// The kinds of anomaly. docs/faults.md defines them.
const (
	Lost        Kind = "lost"
	Duplicated  Kind = "duplicated"
	Reordered   Kind = "reordered"
	Phantom     Kind = "phantom"
	Conflict    Kind = "conflict"
	Skipped     Kind = "skipped"
	Refused     Kind = "refused"
	Diverged    Kind = "diverged"
	Unrecovered Kind = "unrecovered"
	Crashed     Kind = "crashed"

	LostCommit      Kind = "lost-commit"
	StaleCommit     Kind = "stale-commit"
	PhantomCommit   Kind = "phantom-commit"
	SharedPartition Kind = "shared-partition"

	AbortedRead        Kind = "aborted-read"
	TornTransaction    Kind = "torn-transaction"
	LostWrite          Kind = "lost-write"
	TornOffset         Kind = "torn-offset"
	HangingTransaction Kind = "hanging-transaction"
	Unfenced           Kind = "unfenced"

	LostValue  Kind = "lost-value"
	RevivedKey Kind = "revived-key"
)

// maxExamples keeps a report short. One fault in a broker makes thousands of cases.
const maxExamples = 3

// Anomaly is all the cases of one kind.
type Anomaly struct {
	Kind     Kind
	Cases    int
	Examples []string
}

func (a Anomaly) String() string {
	return fmt.Sprintf("%s (%d): %s", a.Kind, a.Cases, strings.Join(a.Examples, "; "))
}

// Report has the anomalies in the order in which they were found. It is empty
// for a sound history.
type Report []Anomaly

// Has tells whether there is an anomaly of a kind.
func (r Report) Has(kind Kind) bool { return r.index(kind) >= 0 }

func (r Report) index(kind Kind) int {
	return slices.IndexFunc(r, func(a Anomaly) bool { return a.Kind == kind })
}

func (r *Report) addf(kind Kind, format string, args ...any) {
	if !r.Has(kind) {
		*r = append(*r, Anomaly{Kind: kind})
	}
	a := &(*r)[r.index(kind)]
	if a.Cases++; len(a.Examples) < maxExamples {
		a.Examples = append(a.Examples, fmt.Sprintf(format, args...))
	}
}

// checks are independent of one another. A new workload adds its own.
var checks = []func(*history.History, *Report){checkRecovery, checkRecords, checkOrder, checkPolls, checkFinalReplicas, checkGroup, checkTenures, checkCommitted}

// Check returns every anomaly in a history.
func Check(h *history.History) (report Report) {
	for _, check := range checks {
		check(h, &report)
	}
	return report
}

// finalLog returns nil for a partition that could not be read.
func finalLog(h *history.History, partition history.Partition) *history.Log {
	if i := slices.IndexFunc(h.Logs, func(log history.Log) bool { return log.Partition == partition }); i >= 0 {
		return &h.Logs[i]
	}
	return nil
}

// retired tells whether retention may have taken an offset by the end of the run.
func retired(h *history.History, partition history.Partition, offset history.Offset) bool {
	log := finalLog(h, partition)
	return h.RetentionBytes > 0 && (log == nil || offset < log.Start)
}
