// Package report presents runs and experiments: as text, and as folders with
// plots, CSV, Markdown and a web page. What users named stays text in each.
//
// It is internal to Millrace and not offered as API.
package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/latency"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/units"
)

// Fact is one labelled line. The terminal and the page show the same ones.
type Fact struct{ Label, Text string }

// Load says in one line what was asked of the broker.
func Load(r *result.Result) string {
	load := r.Workload
	replicas := units.Plural(load.Replicas, "replica")
	if r.Broker.Brokers > 1 {
		replicas += " on " + units.Plural(r.Broker.Brokers, "broker")
	}
	size, partitions, consumers := units.Count(int64(load.RecordSize))+"-byte records", units.Plural(load.Partitions, "partition"), units.Plural(load.Consumers, "consumer")
	if load.MeanRecordSize > 0 && load.MeanRecordSize != float64(load.RecordSize) {
		size = fmt.Sprintf("records of %s bytes on average", units.Count(int64(load.MeanRecordSize+0.5)))
	}
	if load.Keys != "" && load.Keys != "none" {
		size += " (keys: " + load.Keys + ")"
	}
	if payload := unusualPayload(r); payload != "" {
		size += " (payload: " + payload + ")"
	}
	if load.Topics > 1 {
		partitions = units.Plural(load.Topics, "topic") + " × " + partitions
	}
	if load.Groups > 1 {
		consumers = units.Plural(load.Groups, "group") + " of " + consumers
	}
	if load.BacklogBytes > 0 {
		consumers += fmt.Sprintf(", a backlog of %s MB", units.Short(float64(load.BacklogBytes)/1e6))
	}
	return fmt.Sprintf("%s, acks=%s, %s, %s, %s × %s, %s",
		units.Plural(load.Producers, load.Producer+" producer"), load.Acks, pace(load)+transactionLoad(load.Transactions), size, partitions, replicas, consumers)
}

// unusualPayload is empty for the default, which goes without saying.
func unusualPayload(r *result.Result) string {
	if r.Workload.Payload == "incompressible" {
		return ""
	}
	return r.Workload.Payload
}

func pace(load result.Workload) string {
	if load.Rate > 0 {
		return "at " + units.Rate(load.Rate) + " records/s"
	}
	return "flat out"
}

func changes(modified bool) string {
	if modified {
		return ", with changes"
	}
	return ""
}

func facts(r *result.Result) []Fact {
	return present(
		Fact{"Backlog", backlog(r.Drain)}, Fact{"Produced", produced(r)}, Fact{"Transactions", transactions(r)},
		Fact{"Durability", r.Durability}, Fact{"Consumed", consumed(r.Consume)},
		Fact{"Audit", Verdict(r.Audit) + ": " + auditCounts(r.Audit) + auditBasis(r)}, Fact{"Events", events(r)},
		Fact{"Client", ClientSettings(r)}, Fact{"Replication", replication(r)}, Fact{"Client cost", clientCost(&r.Client)},
		Fact{"Broker cost", brokerCost(&r.Broker)}, Fact{"Broker disk", brokerDisk(r)}, Fact{"Bottleneck", bottleneck(r.Limit)},
	)
}

// present leaves out the facts that have no text.
func present(facts ...Fact) []Fact {
	return slices.DeleteFunc(facts, func(fact Fact) bool { return fact.Text == "" })
}

func produced(r *result.Result) string {
	if onlyDrains(r) {
		return ""
	}
	return fmt.Sprintf("%s records/s %s (%.1f MB/s of payload, %s a batch), over %.4g s",
		units.Rate(r.Produce.RecordsPerSecond), r.Produce.Basis, r.Produce.PayloadMBPerSecond,
		units.Plural(int(r.Produce.RecordsPerBatch+0.5), "record"), r.MeasuredSeconds)
}

func consumed(consume result.Consume) string {
	if consume.RecordsPerSecond == nil {
		return "no consumer ran; the audit read the topic afterwards"
	}
	if consume.KeptUp == nil || consume.LagRecords == nil {
		return units.Rate(*consume.RecordsPerSecond) + " records/s"
	}
	pace := "fell behind"
	if *consume.KeptUp {
		pace = "kept up"
	}
	return fmt.Sprintf("%s records/s; %s, with %s left to read at the end", units.Rate(*consume.RecordsPerSecond), pace, units.Count(*consume.LagRecords))
}

// Verdict is an audit in a word or two.
func Verdict(report audit.Report) string {
	switch {
	case !report.Clean:
		return "FAULTS"
	case !report.Complete:
		return "incomplete"
	}
	return "clean"
}

func auditCounts(report audit.Report) string {
	counts := []string{
		units.Count(report.Sent) + " sent", units.Count(report.Acknowledged) + " acknowledged", units.Count(report.Consumed) + " consumed",
		units.Count(report.Lost) + " lost", units.Count(report.Duplicated) + " duplicated",
		units.Count(report.Reordered) + " reordered", units.Count(report.Corrupt) + " corrupt",
	}
	if report.Aborted+report.AbortedRead > 0 {
		counts = append(counts, units.Count(report.Aborted)+" aborted", units.Count(report.AbortedRead)+" aborted and read")
	}
	if report.Failed > 0 {
		counts = append(counts, units.Count(report.Failed)+" failed")
	}
	if report.Unaudited > 0 {
		counts = append(counts, units.Count(report.Unaudited)+" unaudited")
	}
	return strings.Join(counts, ", ")
}

// ClientSettings lists the properties that shape a producer's load.
func ClientSettings(r *result.Result) string {
	var settings []string
	if r.Client.Driver == "raw" {
		settings = []string{"raw driver (batches encoded ahead):"}
	}
	for _, name := range []string{"batch.size", "linger.ms", "max.in.flight.requests.per.connection", "compression.type", "enable.idempotence"} {
		settings = append(settings, name+"="+r.Client.Properties[name])
	}
	return strings.Join(settings, " ")
}

func cpu(used *result.CPU) string {
	if used == nil {
		return ""
	}
	return fmt.Sprintf("%.2f cores (%s ns a record)", used.Cores, units.Count(int64(used.NanosecondsPerRecord)))
}

func brokerCost(broker *result.Broker) string {
	var parts []string
	if broker.CPU != nil {
		parts = append(parts, cpu(broker.CPU))
		if broker.Brokers > 1 {
			parts[0] += " over " + units.Plural(broker.Brokers, "broker")
		}
	}
	var peaks []string
	for _, peak := range broker.PeakRSSBytesEach {
		peaks = append(peaks, fmt.Sprintf("%.0f", float64(peak)/(1<<20)))
	}
	if len(peaks) > 0 {
		parts = append(parts, "peak memory "+strings.Join(peaks, " + ")+" MiB")
	}
	if broker.ReadyMs != nil {
		parts = append(parts, fmt.Sprintf("ready in %.0f ms", *broker.ReadyMs))
	}
	return strings.Join(parts, ", ")
}

func replication(r *result.Result) string {
	var parts []string
	if lag := r.Replication.FollowerLag; lag != nil {
		text := fmt.Sprintf("follower lag of %s records at the median, %s at most", units.Count(lag.Median), units.Count(lag.Max))
		if lag.AtEnd != nil {
			text += ", " + units.Count(*lag.AtEnd) + " at the end"
		}
		parts = append(parts, text)
	}
	if elections := r.Replication.Elections; elections != nil && r.Workload.Replicas > 1 {
		parts = append(parts, units.Plural(int(*elections), "election"))
	}
	return strings.Join(parts, "; ")
}

func brokerDisk(r *result.Result) string {
	broker := &r.Broker
	var parts []string
	if broker.WrittenPerBatchByte != nil {
		parts = append(parts, fmt.Sprintf("%.2f bytes written for each byte of batch", *broker.WrittenPerBatchByte))
		if r.Workload.Replicas > 1 {
			parts[0] += " on each replica"
		}
	}
	if broker.Flushes != nil {
		parts = append(parts, units.Count(*broker.Flushes)+" flushes")
	}
	if broker.UnflushedBytes != nil {
		parts = append(parts, units.Count(*broker.UnflushedBytes)+" bytes unflushed at the end")
	}
	return strings.Join(parts, ", ")
}

// Regime says how a run's latencies may be read.
func Regime(regime result.Regime) string {
	switch regime {
	case result.FixedRate:
		return "Fixed rate: each record is timed from when it was due."
	case result.ClosedLoop:
		return "Closed loop: a producer waits for each answer, so a stall delays only one of its records."
	}
	return "Saturated: these latencies are time spent in queues, not the broker's response time."
}

func produceName(r *result.Result) string {
	return "produce, until " + string(r.Latency.ProduceUntil)
}

const endToEndName = "end to end"

func latencyTable(r *result.Result) Table {
	table := Table{Header: []string{"Latency", "p50", "p90", "p99", "p99.9", "max"}, TextColumns: 1}
	add := func(name string, summary *latency.Summary) {
		if summary == nil {
			return
		}
		row := []string{name}
		for _, microseconds := range []int64{summary.P50, summary.P90, summary.P99, summary.P999, summary.Max} {
			row = append(row, units.Microseconds(float64(microseconds)))
		}
		table.Rows = append(table.Rows, row)
	}
	add(produceName(r), r.Latency.Produce)
	add(endToEndName, r.Latency.EndToEnd)
	add("of which before the send", r.Latency.SendDelay)
	if r.Transactions != nil {
		add("a commit alone", r.Transactions.CommitLatency)
	}
	return table
}

// Warnings are the reasons not to take a result at face value.
func Warnings(r *result.Result) []string {
	var warnings []string
	warn := func(when bool, format string, args ...any) {
		if when {
			warnings = append(warnings, fmt.Sprintf(format, args...))
		}
	}
	completed := r.Status == result.Completed
	warn(r.Status == result.Interrupted, "The run was interrupted, and its figures are partial.")
	warn(r.Status == result.Failed, "The run failed, and its figures are partial: %s.", r.Error)
	warn(!r.Audit.Clean && (r.Audit.AbortedRead == 0 || r.Audit.Faults() > r.Audit.AbortedRead), "The audit found lost, duplicated, reordered or corrupt records.")
	warn(r.Audit.AbortedRead > 0, "A consumer was given %s records of aborted transactions.", units.Count(r.Audit.AbortedRead))
	warn(completed && coarse(r), "Each producer committed fewer than %d transactions in the window, and the rate counts only whole ones.", fewCommits)
	warn(r.Audit.Inexact, "There were more separate faults than the audit keeps, so its counts are not exact.")
	warn(completed && r.Audit.Unaudited > 0, "Retention took %s records before they were read, so they are unaudited.", units.Count(r.Audit.Unaudited))
	warn(completed && r.Audit.Failed > 0, "The client gave up on %s records, which the latencies leave out; the first because: %s.", units.Count(r.Audit.Failed), r.Produce.FirstFailure)
	warn(r.Consume.LastFailure != "", "A fetch failed: %s.", r.Consume.LastFailure)
	warn(completed && r.Workload.Rate > 0 && r.Latency.Regime == result.Saturated, "The rate of %s records/s was not held.", units.Rate(r.Workload.Rate))
	warn(completed && r.Produce.Unsent > 0, "%s records were due but never sent, so the latencies are lower bounds.", units.Count(r.Produce.Unsent))
	warn(r.Replication.Elections != nil && *r.Replication.Elections > 0, "Leaders were elected during the run, so its figures include the pauses.")
	for _, event := range r.Events {
		warn(event.Error != "", "The event %q failed: %s.", event.Name, event.Error)
	}
	warn(r.Latency.Clock.Warning() != "", "%s", r.Latency.Clock.Warning())
	warn(r.Build.Race, "This build has the race detector, which makes it many times slower.")
	return warnings
}

// Setting says what a figure is not.
func Setting(r *result.Result) string {
	if len(r.Hosts) > 0 {
		return hostSetting(r.Hosts)
	}
	if r.Broker.Loopback {
		who := "Broker"
		if r.Broker.Brokers > 1 {
			who = units.Plural(r.Broker.Brokers, "broker")
		}
		return fmt.Sprintf("%s and clients shared one machine (%s) over loopback. That is not a cluster on a network.", who, units.Plural(r.Machine.Cores, "core"))
	}
	return "The machine described is the clients'. The brokers' machines and the network were not measured."
}

// Provenance says when, where and from what source a result was made.
func Provenance(r *result.Result) []Fact {
	build := r.Build
	list := []Fact{
		{"Started", r.StartedAt.Format("2006-01-02 15:04:05 MST")},
		{"Machine", describeMachine(r.Machine)},
		{"Commit", build.Commit + changes(build.Modified)},
		{"Versions", fmt.Sprintf("%s, franz-go %s", build.Go, build.FranzGo)},
	}
	return present(slices.Concat(list, hostFacts(r.Hosts), []Fact{{"Java", java(r.Broker.Java)}, {"File system", r.Broker.FileSystem}})...)
}

func settingList(settings map[string]string) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		pairs = append(pairs, name+"="+settings[name])
	}
	return strings.Join(pairs, " ")
}
