package runner

import (
	"slices"
	"time"

	"github.com/millrace/millrace/bench/ceilings"
	"github.com/millrace/millrace/bench/result"
)

// assembleResources fills in what the run cost. Every figure is a difference
// between two readings of this run, since brokers and clients live through many.
func (r *run) assembleResources(measured *result.Result) {
	seen, broker := &r.observed, &measured.Broker
	if first, last := seen.windowStart, seen.windowEnd; first != nil && last != nil {
		var clients time.Duration
		for index := range min(len(first.Processes), len(last.Processes)) {
			clients += last.Processes[index].CPU - first.Processes[index].CPU
		}
		measured.Client.CPU = r.cpu(measured, clients)
		if used := totalUsage(last.brokers).CPU - totalUsage(first.brokers).CPU; first.brokers != nil && last.brokers != nil && used >= 0 {
			broker.CPU = r.cpu(measured, used)
		}
	}
	if peak := seen.peakClientRSS.Load(); peak > 0 {
		measured.Client.PeakRSSBytes = &peak
	}

	before, after := seen.before.metrics, seen.after.metrics
	broker.Flushes = after.since(before, flushesMetric)
	broker.AppendedBytes = after.since(before, "millrace_appended_bytes_total")
	broker.AppendedBatches = after.since(before, "millrace_appended_batches_total")
	broker.AppendedRecords = after.since(before, "millrace_appended_records_total")
	broker.UnflushedBytes = seen.metricsAtEnd.total("millrace_unflushed_bytes")
	broker.PeakDataBytes = seen.peakDataBytes

	first, last := seen.before.usage, seen.after.usage
	if len(first) == 0 || len(last) == 0 {
		return
	}
	for _, usage := range last {
		broker.PeakRSSBytesEach = append(broker.PeakRSSBytesEach, usage.PeakRSSBytes)
	}
	broker.PeakRSSBytes = new(slices.Max(broker.PeakRSSBytesEach))
	batchBytes := measured.Produce.BatchBytes * int64(r.load.Replicas)
	if broker.AppendedBytes != nil {
		batchBytes = *broker.AppendedBytes
	}
	if written := totalUsage(last).WrittenBytes - totalUsage(first).WrittenBytes; written > 0 && batchBytes > 0 {
		broker.WrittenBytes, broker.WrittenPerBatchByte = &written, new(float64(written)/float64(batchBytes))
	}
}

const flushesMetric = "millrace_flushes_total"

// cores is the mean use of CPU time that was spent between the window's two readings.
func (r *run) cores(measured *result.Result, used time.Duration) float64 {
	if !r.producing() {
		// All was idle between the end of the drain and the reading after it.
		return ratio(used.Seconds(), measured.MeasuredSeconds)
	}
	return ratio(used.Seconds(), (r.observed.windowEnd.at - r.observed.windowStart.at).Seconds())
}

func (r *run) cpu(measured *result.Result, used time.Duration) *result.CPU {
	cores, rate := r.cores(measured, used), measured.Produce.RecordsPerSecond
	if measured.Drain != nil {
		rate = *measured.Consume.RecordsPerSecond
	}
	return &result.CPU{Seconds: used.Seconds(), Cores: cores, NanosecondsPerRecord: ratio(cores*1e9, rate)}
}

// totalUsage adds up the CPU time and the bytes written.
func totalUsage(each []Usage) (total Usage) {
	for _, usage := range each {
		total.CPU += usage.CPU
		total.WrittenBytes += usage.WrittenBytes
	}
	return total
}

// assembleLimit judges a completed run against the ceilings, if there are any.
func (r *run) assembleLimit(measured *result.Result) {
	seen, produce := &r.observed, measured.Produce
	run := ceilings.Run{
		Driver: r.load.Driver, RecordSize: seen.live.meanSize, Replicas: r.load.Replicas, Partitions: r.load.Lanes(),
		Produced: produce.RecordsPerSecond, Flushed: waitedForFlush(measured.Durability) && r.producing(),
		Brokers: r.brokerLoads(measured), Busy: map[string]float64{},
	}
	if measured.Transactions != nil { // Aborted records cost the machine as much.
		run.Produced = measured.Transactions.WrittenPerSecond
	}
	var batchRecords int64
	for _, producer := range seen.live.producers {
		batchRecords += producer.BatchRecords
	}
	run.BytesPerRecord = ratio(float64(produce.BatchBytes), float64(batchRecords))
	if consumed := measured.Consume.RecordsPerSecond; consumed != nil {
		run.Consumed = *consumed
	}
	if !r.draining() { // Nothing offers a drain its rate.
		run.Offered, run.Held = r.load.Rate, measured.Latency.Regime == result.FixedRate
	}
	if answers := measured.Latency.Produce; measured.Latency.Regime == result.ClosedLoop && answers != nil && !r.transactional() {
		run.ClosedLoop, run.ResponseTime = r.load.Producers, time.Duration(answers.Mean*float64(time.Microsecond))
	}
	if flushes := seen.metricsAtEnd.since(seen.metricsAtStart.clusterMetrics, flushesMetric); flushes != nil && !r.eventful() {
		run.Flushes = new(ratio(float64(*flushes), (seen.metricsAtEnd.at - seen.metricsAtStart.at).Seconds()))
	}

	first, last := seen.windowStart.Processes, seen.windowEnd.Processes
	for index, process := range last[:min(len(first), len(last))] {
		clients := ceilings.Clients{Host: process.Host, Consumers: process.Consumers, Cores: new(r.cores(measured, process.CPU-first[index].CPU))}
		if r.producing() {
			clients.Producers = process.Producers
		}
		run.Clients = append(run.Clients, clients)
		if before := first[index].Busy; before != nil && process.Busy != nil {
			run.Busy[process.Host] = r.cores(measured, *process.Busy-*before)
		}
	}
	measured.Limit = ceilings.Judge(r.Ceilings, run)
}

// brokerLoads says where each broker ran and what it did, in order of id.
func (r *run) brokerLoads(measured *result.Result) []ceilings.Broker {
	seen := &r.observed
	brokers := make([]ceilings.Broker, len(r.topics.brokers))
	var hosts []string
	if placed, ok := r.Processes.(Placed); ok {
		hosts = placed.BrokerHosts()
	}
	first, last := seen.windowStart.brokers, seen.windowEnd.brokers
	for index := range brokers {
		switch {
		case len(hosts) == len(brokers):
			brokers[index].Host = hosts[index]
		case r.Processes == nil && !r.topics.loopback():
			brokers[index].Host = ceilings.Elsewhere
		}
		if len(first) == len(brokers) && len(last) == len(brokers) {
			brokers[index].Cores = new(r.cores(measured, max(last[index].CPU-first[index].CPU, 0)))
		}
	}
	for _, leader := range seen.before.leaders {
		if index, found := slices.BinarySearch(r.topics.brokers, leader); found {
			brokers[index].Leads++
		}
	}
	return brokers
}
