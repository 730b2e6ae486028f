// Package metrics reads a broker's counters for Prometheus, when it is asked.
//
// It is internal to Millrace and not offered as API.
package metrics

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/millrace/millrace/core/cluster"
	"github.com/millrace/millrace/core/disk/journal"
	"github.com/millrace/millrace/core/partition"
	"github.com/millrace/millrace/core/replicas"
)

// Clients is the network layer's side of the figures.
type Clients interface {
	BufferedBytes() int64
	Connections() int
}

// Collector implements prometheus.Collector.
type Collector struct {
	Journal  *journal.FS
	Shared   *partition.Shared
	Replicas *replicas.Manager
	Cluster  *cluster.Cluster
	Clients  Clients
}

var followerLag = prometheus.NewDesc("millrace_follower_lag_records",
	"Records that a follower has yet to write, for each partition that this broker leads.", []string{"topic", "partition", "follower"}, nil)

// Describe sends nothing, which makes the collector one that the registry does not check.
func (Collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c Collector) Collect(out chan<- prometheus.Metric) {
	var unflushed, stored, leading, failed, underReplicated, maxLag, epochs int64
	all := c.Replicas.All()
	for _, r := range all {
		if p := r.Partition; p != nil {
			_, bytes := p.Log().Flushed()
			unflushed, stored = unflushed+bytes, stored+p.Log().Size()
		}
		state := r.State()
		epochs += int64(state.Epoch)
		failed += count(state.Err != nil)
		leading += count(state.Leading)
		underReplicated += count(state.Leading && len(state.InSync) < len(r.Assignment().Replicas))
		lags := map[string]int64{} // A broker has two replicas while one replaces the other.
		for _, f := range state.Followers {
			broker := strconv.Itoa(int(f.Replica.Broker()))
			lags[broker], maxLag = max(lags[broker], f.Lag), max(maxLag, f.Lag)
		}
		for broker, lag := range lags {
			out <- prometheus.MustNewConstMetric(followerLag, prometheus.GaugeValue, float64(lag), r.Topic.Name, strconv.Itoa(int(r.Index)), broker)
		}
	}
	send := func(kind prometheus.ValueType, name, help string, value int64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("millrace_"+name, help, nil, nil), kind, float64(value))
	}
	const counter, gauge = prometheus.CounterValue, prometheus.GaugeValue
	send(counter, "flushes_total", "Flushes of partition logs.", c.Shared.Flushes.Load())
	send(counter, "journalled_flushes_total", "Flushes of partition logs that went through the shared journal.", c.Journal.Copied())
	send(counter, "appended_batches_total", "Batches written, as leader or follower.", c.Shared.Batches.Load())
	send(counter, "appended_records_total", "Records written, as leader or follower.", c.Shared.Records.Load())
	send(counter, "appended_bytes_total", "Bytes of batches written, as leader or follower.", c.Shared.Bytes.Load())
	send(counter, "cleaner_passes_total", "Passes of the log cleaner that came to their end.", c.Shared.Cleaner.Passes.Load())
	send(counter, "cleaner_failures_total", "Passes of the log cleaner that failed, as for lack of space.", c.Shared.Cleaner.Failures.Load())
	send(counter, "cleaner_freed_bytes_total", "Bytes by which compaction has shrunk partition logs.", c.Shared.Cleaner.Freed.Load())
	send(gauge, "unflushed_bytes", "Bytes written to partition logs and not yet flushed.", unflushed)
	send(gauge, "stored_bytes", "Bytes of batches in partition logs.", stored)
	send(gauge, "request_buffer_bytes", "Memory that requests hold.", c.Clients.BufferedBytes())
	send(gauge, "connections", "Connected clients.", int64(c.Clients.Connections()))
	send(gauge, "replicas", "Partition replicas on this broker.", int64(len(all)))
	send(gauge, "failed_replicas", "Replicas on this broker that have stopped.", failed)
	send(gauge, "leaders", "Partitions that this broker leads.", leading)
	send(gauge, "under_replicated_partitions", "Partitions that this broker leads with a replica out of sync.", underReplicated)
	send(gauge, "max_follower_lag_records", "The largest of millrace_follower_lag_records.", maxLag)
	send(gauge, "leader_epochs", "The sum of the leader epochs of this broker's replicas, which every election raises.", epochs)
	send(gauge, "controller", "1 if this broker is the controller.", count(c.Cluster.Controller() == c.Cluster.Self()))
}

func count(is bool) int64 {
	if is {
		return 1
	}
	return 0
}
