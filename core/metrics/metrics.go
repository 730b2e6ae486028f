// Package metrics reads a broker's counters for Prometheus, when it is asked.
// No label takes a value that a client can choose without limit.
//
// It is internal to Millrace and not offered as API.
package metrics

import (
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/access"
	"github.com/millrace/millrace/core/cluster"
	"github.com/millrace/millrace/core/disk/journal"
	"github.com/millrace/millrace/core/partition"
	"github.com/millrace/millrace/core/replicas"
	"github.com/millrace/millrace/core/settings"
	"github.com/millrace/millrace/core/tally"
	"github.com/millrace/millrace/core/transactions"
)

// Clients is the network layer's side of the figures.
type Clients interface {
	BufferedBytes() int64
	UnreadBytes() int64
	WaitingForBudget() int
	Connections() int
	// Closed counts the connections that were refused or cut, by a fixed set of reasons.
	Closed() map[string]int64
}

// Collector implements prometheus.Collector. It must not be copied.
type Collector struct {
	Settings *settings.Broker
	Journal  *journal.FS
	Shared   *partition.Shared
	Replicas *replicas.Manager
	Cluster  *cluster.Cluster
	Clients  Clients
	Guard    *access.Guard
	Requests *tally.Requests
	Refusals *tally.Refusals
	// Certificates returns when each listener's expires.
	Certificates func() map[string]time.Time

	// Replicas come and go, and a counter must not fall. So the totals grow by what
	// each replica has added since it was last seen.
	mu                 sync.Mutex
	seenPartitions     map[*partition.Partition]partition.Produced
	producedByTopic    map[string]partition.Produced
	seenCoordinators   map[*transactions.Coordinator]transactions.Figures
	committed, aborted int64
}

// Describe sends nothing, which makes the collector one that the registry does not check.
func (*Collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	p := page{out: out, described: map[string]*prometheus.Desc{}}
	all := c.Replicas.All()
	c.collectRequests(p)
	c.collectClients(p)
	c.collectStorage(p)
	c.collectReplicas(p, all)
	c.collectCluster(p)
	c.collectTopics(p)
	c.collectTransactions(p)
	c.collectGroups(p, all)
}

// page sends the samples of one scrape.
type page struct {
	out       chan<- prometheus.Metric
	described map[string]*prometheus.Desc
}

// describe takes labels as a name, its value, the next name, and so on.
func (p page) describe(name, help string, labels []string) (_ *prometheus.Desc, values []string) {
	var names []string
	for i := 0; i < len(labels); i += 2 {
		names, values = append(names, labels[i]), append(values, labelValue(labels[i+1]))
	}
	if p.described[name] == nil {
		p.described[name] = prometheus.NewDesc("millrace_"+name, help, names, nil)
	}
	return p.described[name], values
}

// maxLabelBytes has room for any topic's name. A group's can be far longer.
const maxLabelBytes = 256

// labelValue makes a client's text one that Prometheus takes. Two texts may become the same.
func labelValue(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), maxLabelBytes)], "?")
}

func (p page) send(kind prometheus.ValueType, name, help string, value float64, labels []string) {
	desc, values := p.describe(name, help, labels)
	p.out <- prometheus.MustNewConstMetric(desc, kind, value, values...)
}

func (p page) counter(name, help string, value int64, labels ...string) {
	p.send(prometheus.CounterValue, name, help, float64(value), labels)
}

func (p page) gauge(name, help string, value int64, labels ...string) {
	p.send(prometheus.GaugeValue, name, help, float64(value), labels)
}

// fraction is gauge for a value that need not be whole.
func (p page) fraction(name, help string, value float64) {
	p.send(prometheus.GaugeValue, name, help, value, nil)
}

func (p page) histogram(name, help string, h *tally.Histogram, labels ...string) {
	desc, values := p.describe(name, help, labels)
	observed, sum, upTo := h.Read()
	p.out <- prometheus.MustNewConstHistogram(desc, observed, sum, upTo, values...)
}

func count(is bool) int64 {
	if is {
		return 1
	}
	return 0
}

func (c *Collector) collectRequests(p page) {
	for key := range int16(len(c.Requests)) {
		totals, api := &c.Requests[key], kmsg.NameForKey(key)
		// Other types appear with their first request.
		if totals.Received.Load() == 0 && key != kmsg.Produce.Int16() && key != kmsg.Fetch.Int16() {
			continue
		}
		// Keys without a name would share one, and two series of one name fail the whole scrape.
		if kmsg.RequestForKey(key) == nil {
			continue
		}
		p.histogram("request_duration_seconds", "Time from a request's last byte until its response is ready.", &totals.Time, "api", api)
		p.counter("request_bytes_total", "Bytes of requests.", totals.Received.Load(), "api", api)
		p.counter("response_bytes_total", "Bytes of responses, records included.", totals.Sent.Load(), "api", api)
		p.counter("aborted_requests_total", "Requests that were answered by closing the connection.", totals.Aborted.Load(), "api", api)
	}
	for refusal, times := range c.Refusals.ByCode() {
		name := strconv.Itoa(int(refusal.Code))
		if known := kerr.TypedErrorForCode(refusal.Code); known.Code == refusal.Code {
			name = known.Message
		}
		p.counter("partition_errors_total", "Partitions that had an error in a Produce or Fetch response.", times, "api", kmsg.NameForKey(refusal.Key), "error", name)
	}
}

func (c *Collector) collectClients(p page) {
	p.gauge("connections", "Connected clients.", int64(c.Clients.Connections()))
	p.gauge("connections_limit", "The setting max.connections.", int64(c.Settings.MaxConnections))
	for reason, times := range c.Clients.Closed() {
		p.counter("closed_connections_total", "Connections that the broker refused or cut.", times, "reason", reason)
	}
	p.gauge("request_buffer_bytes", "Memory that requests hold.", c.Clients.BufferedBytes())
	p.gauge("request_buffer_limit_bytes", "The setting queued.max.request.bytes.", int64(c.Settings.QueuedRequestBytes))
	p.gauge("requests_waiting_for_memory", "Requests that are not read until the byte budget has room.", int64(c.Clients.WaitingForBudget()))
	p.gauge("response_buffer_bytes", "Memory of responses that clients have yet to read.", c.Clients.UnreadBytes())
	p.gauge("response_buffer_limit_bytes", "The setting queued.max.response.bytes.", c.Settings.UnreadResponseBytes)
	p.counter("authentication_failures_total", "Logins that were refused.", c.Guard.Failures.Load())
	p.counter("authorization_denials_total", "Operations that the ACLs denied.", c.Guard.Denials.Load())
	for listener, expiry := range c.Certificates() {
		p.gauge("certificate_expiry_timestamp_seconds", "When a listener's certificate expires.", expiry.Unix(), "listener", listener)
	}
}
