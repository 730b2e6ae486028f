package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/clientprops"
	"github.com/millrace/millrace/bench/result"
)

func TestEveryProducerAtEveryAcks(t *testing.T) {
	for _, producer := range []string{"sync", "async", "fire-and-forget"} {
		for acks, onWire := range map[string]int16{"0": 0, "1": 1, "all": -1} {
			t.Run(producer+"/"+acks, func(t *testing.T) {
				t.Parallel()
				cluster, options := fakeBroker(t)
				onEach(cluster, kmsg.Produce, func(request *kmsg.ProduceRequest) {
					if request.Acks != onWire {
						t.Errorf("a request has acks=%d", request.Acks)
					}
				})
				load := shortLoad("producer.type="+producer, "acks="+acks)
				load.Producers, load.Consumers, load.Rate = 2, 2, 200
				got := mustRun(t, load, options)

				want, basis := audit.Report{Sent: 60, Acknowledged: 60, Consumed: 60, Clean: true, Complete: true}, result.Acknowledged
				if acks == "0" {
					want.Acknowledged = 0
				}
				if acks == "0" || producer == "fire-and-forget" {
					basis = result.Stored
				}
				if got.Audit != want || got.Produce.Basis != basis || got.Status != result.Completed {
					t.Errorf("%s on the basis of %s, with %+v", got.Status, got.Produce.Basis, got.Audit)
				}
				if latency := got.Latency; latency.Produce.Count != 40 || latency.EndToEnd.Count != 40 || latency.SendDelay.Count != 40 {
					t.Errorf("40 records were due in the window, and these were timed: %+v, %+v", latency.Produce, latency.EndToEnd)
				}
				if cluster.TopicInfo("run") != nil {
					t.Error("the topic was not deleted")
				}
			})
		}
	}
}

func TestFlatOutRunsAreLabelled(t *testing.T) {
	for producer, want := range map[string]result.Regime{"sync": result.ClosedLoop, "async": result.Saturated} {
		_, options := fakeBroker(t)
		load := shortLoad("producer.type="+producer, "buffer.memory=50000", "compression.type=snappy", "enable.idempotence=true")
		load.Rate = 0
		got := mustRun(t, load, options)
		if got.Latency.Regime != want || got.Latency.SendDelay != nil || !got.Audit.Clean || !got.Audit.Complete || got.Audit.Consumed != got.Audit.Sent {
			t.Errorf("%s: %+v, %+v", producer, got.Latency, got.Audit)
		}
		if perBatch := got.Produce.RecordsPerBatch; (perBatch == 1) != (producer == "sync") {
			t.Errorf("%s: %v records a batch", producer, perBatch)
		}
	}
}

func TestABrokersFaultsAreCountedExactly(t *testing.T) {
	t.Parallel()
	cluster, options := fakeBroker(t)
	var mutex sync.Mutex
	want, turn := audit.Report{Sent: 600, Acknowledged: 600, Complete: true}, 0
	tamper(t, cluster, func(values [][]byte) [][]byte {
		mutex.Lock()
		defer mutex.Unlock()
		if len(values) < 2 {
			return values
		}
		switch turn++; turn % 4 {
		case 0:
			want.Lost++
			return values[1:]
		case 1:
			want.Duplicated++
			return append(values, values[0])
		case 2:
			want.Reordered++
			values[0], values[1] = values[1], values[0]
		case 3:
			want.Corrupt++
			values[0][turn%100] ^= 4
		}
		return values
	})
	options.Patience = time.Second // It is waited out when more is lost than duplicated.
	got := mustRun(t, shortLoad(), options).Audit

	mutex.Lock()
	defer mutex.Unlock()
	want.Consumed = want.Sent - want.Lost + want.Duplicated
	if got != want || want.Lost == 0 {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func TestAtAcksZeroOnlyStoredRecordsCount(t *testing.T) {
	t.Parallel()
	cluster, options := fakeBroker(t)
	cluster.ControlKey(int16(kmsg.Produce), func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		return nil, nil, true // The broker discards everything.
	})
	options.Patience = time.Second
	got := mustRun(t, shortLoad("acks=0"), options)
	if got.Produce.RecordsPerSecond != 0 || got.Audit.Lost != 600 || got.Latency.Regime != result.Saturated {
		t.Errorf("%v records/s, %s, %+v", got.Produce.RecordsPerSecond, got.Latency.Regime, got.Audit)
	}
}

// A tool that timed a record from its send would see one slow record here.
func TestAStallCountsAgainstEveryRecordItDelays(t *testing.T) {
	t.Parallel()
	cluster, options := fakeBroker(t)
	var once sync.Once
	onEach(cluster, kmsg.Produce, func(*kmsg.ProduceRequest) { once.Do(func() { time.Sleep(500 * time.Millisecond) }) })
	load := shortLoad("producer.type=sync")
	load.Rate, load.Warmup, load.Duration = 100, 0, time.Second
	got := mustRun(t, load, options).Latency
	if got.Produce.P90 < 350_000 || got.EndToEnd.P90 < 350_000 || got.SendDelay.P90 < 350_000 {
		t.Errorf("produce %+v, end to end %+v", got.Produce, got.EndToEnd)
	}
}

func TestARateThatIsNotHeldIsSaturated(t *testing.T) {
	t.Parallel()
	cluster, options := fakeBroker(t)
	onEach(cluster, kmsg.Produce, func(*kmsg.ProduceRequest) { time.Sleep(10 * time.Millisecond) })
	got := mustRun(t, shortLoad("producer.type=sync"), options)
	if got.Latency.Regime != result.Saturated || got.Produce.Unsent == 0 || got.Produce.Unsent+got.Audit.Sent != 600 || got.Produce.RecordsPerSecond > 110 {
		t.Errorf("%s, %+v, %+v", got.Latency.Regime, got.Produce, got.Audit)
	}
}

func TestRetentionIsNotLoss(t *testing.T) {
	t.Parallel()
	cluster, options := fakeBroker(t)
	load := shortLoad()
	load.Partitions, load.Consumers = 1, 0
	var once sync.Once
	options.Progress = func(Progress) {
		once.Do(func() {
			for cluster.DeleteRecords("run", 0, 25) != nil { // until the log is that long
				time.Sleep(time.Millisecond)
			}
		})
	}
	got := mustRun(t, load, options)
	if want := (audit.Report{Sent: 600, Acknowledged: 600, Consumed: 575, Unaudited: 25, Clean: true}); got.Audit != want {
		t.Errorf("\n got %+v\nwant %+v", got.Audit, want)
	}
	if got.Consume.RecordsPerSecond != nil || got.Latency.EndToEnd != nil {
		t.Errorf("without consumers: %+v, %+v", got.Consume, got.Latency.EndToEnd)
	}
}

func TestFailedRunsAreKeptAndNameNoHost(t *testing.T) {
	refuse := func(request kmsg.Request) (kmsg.Response, error, bool) {
		produce := request.(*kmsg.ProduceRequest)
		response, topic := produce.ResponseKind().(*kmsg.ProduceResponse), produce.Topics[0]
		response.Topics = []kmsg.ProduceResponseTopic{{Topic: topic.Topic, TopicID: topic.TopicID}}
		for _, partition := range topic.Partitions {
			response.Topics[0].Partitions = append(response.Topics[0].Partitions,
				kmsg.ProduceResponseTopicPartition{Partition: partition.Partition, ErrorCode: kerr.InvalidRecord.Code})
		}
		return response, nil, true
	}
	hangUp := func(kmsg.Request) (kmsg.Response, error, bool) { return nil, errors.New("closed"), true }
	for want, fault := range map[string]struct {
		key    kmsg.Key
		answer func(kmsg.Request) (kmsg.Response, error, bool)
	}{"INVALID_RECORD": {kmsg.Produce, refuse}, "took no record": {kmsg.Produce, hangUp}, "served none": {kmsg.Fetch, hangUp}} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			cluster, options := fakeBroker(t)
			cluster.ControlKey(int16(fault.key), func(request kmsg.Request) (kmsg.Response, error, bool) {
				cluster.KeepControl()
				return fault.answer(request)
			})
			options.Patience = time.Second
			got, err := Run(t.Context(), shortLoad(), options)
			if err == nil || got == nil || got.Status != result.Failed || !strings.Contains(got.Error, want) || got.Audit.Complete || got.Audit.Lost != 0 {
				t.Fatalf("got %+v, %v", got, err)
			}
			if encoded, err := json.Marshal(got); err != nil || strings.Contains(string(encoded), "127.0.0.1") {
				t.Errorf("%v: %s", err, encoded)
			}
		})
	}
}

func TestARunStopsAtItsDataLimit(t *testing.T) {
	t.Parallel()
	_, options := fakeBroker(t)
	load := shortLoad()
	load.Duration, options.MaxDataBytes = time.Hour, 10_000
	if got, err := Run(t.Context(), load, options); err == nil || !strings.Contains(got.Error, "past the limit") {
		t.Errorf("got %v", err)
	}
}

func TestAnInterruptedRunCleansUp(t *testing.T) {
	t.Parallel()
	cluster, options := fakeBroker(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	options.Progress = func(Progress) { interrupt() }
	load := shortLoad()
	load.Duration = time.Hour
	got, err := Run(ctx, load, options)
	if !errors.Is(err, context.Canceled) || got.Status != result.Interrupted || got.Audit.Complete || !got.Audit.Clean || cluster.TopicInfo("run") != nil {
		t.Errorf("%v, %s, %+v, topic %v", err, got.Status, got.Audit, cluster.TopicInfo("run"))
	}
}

func TestAnExistingTopicIsLeftAlone(t *testing.T) {
	cluster, options := fakeBroker(t)
	if err := cluster.CreateTopic("run", 1, nil); err != nil {
		t.Fatal(err)
	}
	if got, err := Run(t.Context(), shortLoad(), options); got != nil || err == nil || cluster.TopicInfo("run") == nil {
		t.Errorf("got %v, and topic %v", err, cluster.TopicInfo("run"))
	}
}

func TestAnUnreachableBrokerFails(t *testing.T) {
	for _, state := range []string{"closed", "silent"} {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = listener.Close() }()
			if state == "closed" {
				_ = listener.Close()
			}
			address := listener.Addr().String()
			got, err := Run(t.Context(), shortLoad(), Options{Bootstrap: []string{address}})
			if got != nil || err == nil || !strings.Contains(err.Error(), "cannot reach a Kafka broker at "+address) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestMetricsAreReportedAsGrowthOrAbsent(t *testing.T) {
	var scrapes atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, "# HELP x\nmillrace_flushes_total %d\nmillrace_unflushed_bytes 1.5e+06\n", 1000+7*scrapes.Add(1))
	}))
	defer server.Close()
	_, options := fakeBroker(t)
	options.MetricsURLs = []string{server.URL}
	got := mustRun(t, shortLoad(), options).Broker
	// The first scrape only checks the address.
	if *got.Flushes != 7*(scrapes.Load()-2) || *got.UnflushedBytes != 1_500_000 || got.AppendedBytes != nil || got.CPU != nil {
		t.Errorf("got %+v", got)
	}
}

func TestFollowerLagIsTheLargestOfAnyBroker(t *testing.T) {
	t.Parallel()
	cluster := kfake.MustCluster(kfake.NumBrokers(3))
	defer cluster.Close()
	options := Options{Bootstrap: cluster.ListenAddrs()}
	for _, lag := range []int{5, 70, 0} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintf(w, "millrace_max_follower_lag_records %d\nmillrace_unflushed_bytes 10\n", lag)
		}))
		defer server.Close()
		options.MetricsURLs = append(options.MetricsURLs, server.URL)
	}
	load := shortLoad()
	load.Replicas = 3
	got := mustRun(t, load, options)
	if lag := got.Replication.FollowerLag; lag.Median != 70 || lag.Max != 70 || *lag.AtEnd != 70 || *got.Broker.UnflushedBytes != 30 || *got.Replication.Elections != 0 {
		t.Errorf("got %+v, %d bytes unflushed and %d elections", lag, *got.Broker.UnflushedBytes, *got.Replication.Elections)
	}
}

func TestAnElectionDuringARunIsCounted(t *testing.T) {
	t.Parallel()
	cluster := kfake.MustCluster(kfake.NumBrokers(2))
	defer cluster.Close()
	var once sync.Once
	options := Options{Bootstrap: cluster.ListenAddrs(), Topic: "run", Progress: func(Progress) {
		once.Do(func() {
			if err := cluster.MoveTopicPartition("run", 0, 1-cluster.LeaderFor("run", 0)); err != nil {
				t.Error(err)
			}
		})
	}}
	if got := mustRun(t, shortLoad("enable.idempotence=true"), options).Replication; *got.Elections != 1 || got.FollowerLag != nil {
		t.Errorf("got %d elections and a lag of %+v", *got.Elections, got.FollowerLag)
	}
}

func TestTheSeedFixesPartitionsAndPayloads(t *testing.T) {
	t.Parallel()
	fillers := func(seed uint64) []string {
		cluster, options := fakeBroker(t)
		seen := make(chan string, 1000)
		tamper(t, cluster, func(values [][]byte) [][]byte {
			for _, value := range values {
				seen <- string(value) // At a fixed rate even the due times repeat.
			}
			return values
		})
		load := shortLoad("partitioner=random")
		load.Seed = seed
		mustRun(t, load, options)
		var all []string
		for len(seen) > 0 {
			all = append(all, <-seen)
		}
		return slices.Sorted(slices.Values(all))
	}
	if first := fillers(5); len(first) != 600 || !slices.Equal(first, fillers(5)) || slices.Equal(first, fillers(6)) {
		t.Error("the records do not follow the seed")
	}
}

func TestDurabilityClaimsAFlushOnlyOnEvidence(t *testing.T) {
	type settings = map[string]string
	for _, test := range []struct {
		acks     clientprops.Acks
		replicas int
		settings settings
		millrace bool
		want     string
	}{
		{"0", 1, nil, true, "none"},
		{"1", 3, nil, true, "written on the leader, without waiting"},
		{"all", 1, nil, true, "flushed to disk on the only replica"},
		{"all", 3, settings{"write.caching": "true"}, true, "written on 2 of 3 replicas, without waiting"},
		{"all", 3, settings{"write.caching": "true", "min.insync.replicas": "3"}, true, "written on 3 of 3 replicas, without waiting"},
		{"all", 3, nil, true, "flushed to disk on 2 of 3 replicas"},
		{"all", 2, settings{"min.insync.replicas": "1"}, true, "flushed to disk on 2 of 2 replicas"},
		{"all", 5, settings{"min.insync.replicas": "9"}, true, "flushed to disk on 5 of 5 replicas"},
		{"all", 1, settings{"write.caching": "true", "flush.messages": "1"}, true, "flushed"},
		{"all", 3, settings{"flush.messages": "9223372036854775807"}, false, "written on every in-sync replica of 3, without waiting"},
		{"all", 1, settings{"flush.messages": "1"}, false, "written on the only replica, with flush.messages=1"},
		{"all", 1, nil, false, "written on the only replica; whether it is flushed is not known"},
	} {
		if got := durability(test.acks, test.replicas, test.settings, test.millrace); !strings.HasPrefix(got, test.want) {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestErrorsLoseTheirHostsAndPaths(t *testing.T) {
	r := run{topics: &topics{hosts: []string{"kafka-1.example"}}}
	got := r.anonymous("dial kafka-1.example:9092 from 192.0.2.7:1 or [::1]:2: open /home/ann/data: 5 records/s")
	if want := "dial HOST:9092 from HOST:1 or HOST:2: open PATH: 5 records/s"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
