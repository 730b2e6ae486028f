package rawdriver

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/driver"
	"github.com/millrace/millrace/bench/latency"
	"github.com/millrace/millrace/bench/schedule"
	"github.com/millrace/millrace/bench/workload"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// withProperties returns the default workload, with raw clients that have the given KEY=VALUE.
func withProperties(properties ...string) workload.Workload {
	load := workload.Default()
	load.Driver = workload.RawDriver
	for _, pair := range properties {
		name, value, _ := strings.Cut(pair, "=")
		load.Properties = append(load.Properties, workload.Setting{Name: name, Value: value})
	}
	return load
}

// smallLoad is 600 records in 100 ms, in small batches, with short waits.
func smallLoad(properties ...string) workload.Workload {
	load := withProperties(append([]string{"batch.size=2048", "buffer.memory=65536", "retry.backoff.ms=2"}, properties...)...)
	load.Rate, load.Warmup, load.Duration = 6000, 0, 100*time.Millisecond
	return load
}

func runOf(load *workload.Workload) driver.Run {
	run := driver.Run{Workload: load, Members: load.Consumers, Subscribe: load.Subscribe}
	for topic := range load.Topics {
		run.Topics = append(run.Topics, fmt.Sprint("topic-", topic))
	}
	for group := range load.Groups {
		run.Groups = append(run.Groups, fmt.Sprint("group-", group))
	}
	return run
}

// trial is raw clients on three of franz-go's in-memory brokers.
type trial struct {
	*testing.T
	*kfake.Cluster
	run     driver.Run
	clients driver.Clients
	started time.Time // if the producers follow a schedule
	missing int64     // records that were acknowledged and not stored
}

func newTrial(t *testing.T, load workload.Workload, options ...kfake.Opt) *trial {
	t.Helper()
	if err := load.Validate(); err != nil {
		t.Fatal(err)
	}
	run := runOf(&load)
	cluster := kfake.MustCluster(append([]kfake.Opt{kfake.NumBrokers(3), kfake.SeedTopics(int32(load.Partitions), run.Topics...)}, options...)...)
	t.Cleanup(cluster.Close)
	run.Bootstrap = cluster.ListenAddrs()
	return &trial{T: t, Cluster: cluster, run: run}
}

func (t *trial) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t *trial) open() *trial {
	t.Helper()
	var err error
	t.clients, err = driver.Local{Driver: Driver{}}.Open(t.Context(), t.run)
	t.must(err)
	t.Cleanup(func() { t.close() })
	return t
}

func (t *trial) close() (totals driver.Totals) {
	if t.clients != nil {
		totals, _ = t.clients.Close(context.Background())
		t.clients = nil
	}
	return totals
}

// await returns the first sample that meets a condition, or that has a failure.
func (t *trial) await(what string, met func(driver.Sample) bool) driver.Sample {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		sample, err := t.clients.Sample(t.Context())
		if t.must(err); sample.Failure != "" || met(sample) {
			return sample
		}
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s: %+v", what, sample)
		}
	}
}

func (t *trial) awaitSent() driver.Sample {
	t.Helper()
	return t.await("the producers", func(s driver.Sample) bool { return s.Sending == 0 })
}

// fill writes a backlog, which is how a test sends a known number of records flat out.
func (t *trial) fill(records int64) *trial {
	t.Helper()
	t.must(t.clients.Fill(t.Context(), records))
	t.awaitSent()
	return t
}

func (t *trial) start(produce bool) *trial {
	t.Helper()
	load := t.run.Workload
	if produce {
		t.started = time.Now()
	}
	t.must(t.clients.Start(t.Context(), schedule.Schedule{Start: time.Now(), To: load.Duration, Rate: load.Rate}, produce))
	return t
}

// outcome is what a trial measured. Its report is the first group's.
type outcome struct {
	audit.Report
	driver.Totals
	produce, endToEnd *latency.Histogram
}

func (t *trial) ends() (ends []int64, total int64) {
	for lane := range int32(t.run.Lanes()) {
		end := t.PartitionInfo(t.run.Place(lane)).HighWatermark
		ends, total = append(ends, end), total+end
	}
	return ends, total
}

// finish waits until all is sent and read, and audits it.
func (t *trial) finish() outcome {
	t.Helper()
	t.awaitSent()
	var ends []int64
	t.await("the consumers", func(sample driver.Sample) bool {
		var stored int64
		ends, stored = t.ends()
		positions, _ := t.clients.Positions(t.Context())
		return stored+t.missing >= sample.Succeeded && slices.Equal(positions, ends)
	})
	got := outcome{Totals: t.close(), produce: latency.New(), endToEnd: latency.New()}
	var ledgers []*audit.Ledger
	for _, producer := range got.Producers {
		ledgers = append(ledgers, producer.Ledger)
		got.produce.Merge(producer.Latency)
	}
	for _, consumer := range got.Consumers {
		got.endToEnd.Merge(consumer.Latency)
	}
	var checkers []*audit.Checker
	for lane, end := range ends {
		checkers = append(checkers, got.Lanes[lane].Checker)
		checkers[lane].Finish(0, end)
	}
	got.Report = audit.Tally(ledgers, checkers, true)
	return got
}

// finishClean demands that exactly that many records came back as they were
// sent, or fewer if this machine was so slow that a schedule was cut short.
func (t *trial) finishClean(records int64) outcome {
	t.Helper()
	t.awaitSent()
	late := !t.started.IsZero() && time.Since(t.started) > t.run.Workload.Duration+driver.CatchUpGrace
	got := t.finish()
	if late {
		records = min(records, got.Sent)
	}
	if want := (audit.Report{Sent: records, Acknowledged: records, Consumed: records, Clean: true, Complete: true}); got.Report != want || got.Failure != "" {
		t.Fatalf("got %+v and failure %q, want %d clean records", got.Report, got.Failure, records)
	}
	return got
}

// intercept shows every request of a kind to see, on the cluster's one goroutine.
// If that returns a response or an error, the broker does not handle the request.
func intercept[Request kmsg.Request](t *trial, key kmsg.Key, see func(Request) (kmsg.Response, error)) {
	t.ControlKey(int16(key), func(request kmsg.Request) (kmsg.Response, error, bool) {
		t.KeepControl()
		response, err := see(request.(Request))
		return response, err, response != nil || err != nil
	})
}

// answerAll answers every batch of a request with one code, and stores none.
func answerAll(request *kmsg.ProduceRequest, code int16) kmsg.Response {
	response := &kmsg.ProduceResponse{Version: request.Version}
	for _, topic := range request.Topics {
		answered := kmsg.ProduceResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID}
		for _, partition := range topic.Partitions {
			answer := kmsg.NewProduceResponseTopicPartition()
			answer.Partition, answer.ErrorCode = partition.Partition, code
			if code != 0 {
				answer.ErrorMessage = new("as the test wants")
				answer.ErrorRecords = []kmsg.ProduceResponseTopicPartitionErrorRecord{{RelativeOffset: 1, ErrorMessage: new("this one")}}
			}
			answered.Partitions = append(answered.Partitions, answer)
		}
		response.Topics = append(response.Topics, answered)
	}
	return response
}
