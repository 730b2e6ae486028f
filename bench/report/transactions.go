package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/units"
)

// fewCommits is how many each producer must have in the window for the rate to be within 5%.
const fewCommits = 20

// transactionLoad continues the line of Load.
func transactionLoad(load *result.TransactionLoad) string {
	if load == nil {
		return ""
	}
	var limits []string
	if load.Records > 0 {
		limits = append(limits, units.Plural(load.Records, "record"))
	}
	if load.Seconds > 0 {
		limits = append(limits, time.Duration(load.Seconds*float64(time.Second)).Round(time.Microsecond).String())
	}
	text := ", in transactions of " + strings.Join(limits, " or ")
	if load.AbortShare > 0 {
		text += fmt.Sprintf(" (%.4g%% aborted)", 100*load.AbortShare)
	}
	return text
}

func transactions(r *result.Result) string {
	t := r.Transactions
	if t == nil {
		return ""
	}
	text := fmt.Sprintf("%s commits/s, of %s and %s on average; %s committed and %s aborted in all",
		units.Rate(t.CommitsPerSecond), units.Plural(int(t.RecordsEach+0.5), "record"), units.Microseconds(t.MeanSeconds*1e6),
		units.Count(t.Committed), units.Count(t.Aborted))
	if t.Aborted > 0 {
		text += fmt.Sprintf("; %s records/s written with the aborted", units.Rate(t.WrittenPerSecond))
	}
	if t.Version > 0 {
		text += fmt.Sprintf("; protocol version %d", t.Version)
	}
	return text
}

// latencyNotes say how a run's latencies may be read.
func latencyNotes(r *result.Result) []string {
	notes := []string{Regime(r.Latency.Regime)}
	if r.Transactions == nil {
		return notes
	}
	note := "Only committed records are counted and timed. Produce latency includes the wait for the rest of a record's transaction"
	switch {
	case r.Latency.EndToEnd == nil:
	case r.Client.Properties["isolation.level"] == "read_committed":
		note += "; end to end also that for every transaction that began before it in its partition"
	default:
		note += "; end to end does not, since the consumers read uncommitted records"
	}
	return append(notes, note+".")
}

// coarse reports whether too few transactions ended in the window for its rate to be exact.
func coarse(r *result.Result) bool {
	return r.Transactions != nil && r.Transactions.CommittedInWindow < int64(fewCommits*r.Workload.Producers)
}
