package runner

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"math"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/ceilings"
	"github.com/millrace/millrace/bench/payload"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/workload"
)

// allOf is the audit of that many records of which nothing is amiss.
func allOf(records int64) audit.Report {
	return audit.Report{Sent: records, Acknowledged: records, Consumed: records, Clean: true, Complete: true}
}

// javaHash is the MurmurHash2 with which Java's client places a key.
func javaHash(key []byte) uint32 {
	const multiplier = 0x5bd1e995
	hash := 0x9747b28c ^ uint32(len(key))
	for ; len(key) >= 4; key = key[4:] {
		word := binary.LittleEndian.Uint32(key) * multiplier
		hash = hash*multiplier ^ (word^word>>24)*multiplier
	}
	if len(key) > 0 {
		hash = (hash ^ binary.LittleEndian.Uint32(slices.Concat(key, []byte{0, 0, 0}))) * multiplier
	}
	hash = (hash ^ hash>>13) * multiplier
	return (hash ^ hash>>15) & math.MaxInt32
}

func TestEveryGroupReadsEveryTopic(t *testing.T) {
	t.Parallel()
	for _, producers := range []int{2, 4} { // fewer and more than the topics
		cluster, options := fakeBroker(t)
		load := shortLoad()
		load.Topics, load.Producers, load.Groups, load.Consumers = 3, producers, 2, 2
		load.Keys.Distribution = payload.Zipf
		load.RecordSize, load.Sizes = 900, []payload.Size{{Bytes: 30, Weight: 3}, {Bytes: 900, Weight: 1}}
		load.Payload = payload.Body{File: "text", Data: []byte("abcde")}

		var mutex sync.Mutex
		topics, sizes := map[[16]byte]bool{}, map[int]bool{}
		rewrite(t, cluster, func(topic [16]byte, partition int32, records []kmsg.Record) []kmsg.Record {
			mutex.Lock()
			defer mutex.Unlock()
			for _, record := range records {
				topics[topic], sizes[len(record.Value)] = true, true
				if len(record.Key) != 10 || javaHash(record.Key)%3 != uint32(partition) || !bytes.Contains(record.Value, load.Payload.Data) {
					t.Errorf("partition %d got %q: %q", partition, record.Key, record.Value)
				}
			}
			return records
		})
		got := mustRun(t, load, options)

		if got.Audit != allOf(600) || got.AuditOf != result.OfGroups || len(got.Groups) != 2 || got.Latency.EndToEnd.Count != 800 {
			t.Fatalf("%+v of %s, in %d groups, timed %+v", got.Audit, got.AuditOf, len(got.Groups), got.Latency.EndToEnd)
		}
		for _, group := range got.Groups {
			if group.Audit != allOf(600) || group.EndToEnd.Count != 400 {
				t.Errorf("a group has %+v", group)
			}
		}
		mutex.Lock()
		if len(topics) != 3 || len(sizes) != 2 || cluster.TopicInfo("run-2") != nil {
			t.Errorf("%d topics got sizes %v, and one is left: %v", len(topics), sizes, cluster.TopicInfo("run-2"))
		}
		mutex.Unlock()
		var stored workload.Workload
		if err := json.Unmarshal(got.Workload.Whole, &stored); err != nil || !slices.Equal(stored.Arguments(), load.Arguments()) {
			t.Errorf("stored %v: %v", stored.Arguments(), err)
		}
	}
}

func TestADamagedKeyIsCorruptOnceForAllGroups(t *testing.T) {
	t.Parallel()
	cluster, options := fakeBroker(t)
	var once sync.Once
	rewrite(t, cluster, func(_ [16]byte, _ int32, records []kmsg.Record) []kmsg.Record {
		once.Do(func() { records[0].Key[0] ^= 1 })
		return records
	})
	load := shortLoad()
	load.Keys.Distribution, load.Groups = payload.Uniform, 3
	want := allOf(600)
	want.Corrupt, want.Clean = 1, false
	if got := mustRun(t, load, options); got.Audit != want || got.Groups[2].Audit != want {
		t.Errorf("got %+v, and in a group %+v", got.Audit, got.Groups[2].Audit)
	}
}

// Nothing is committed here, so each rebalance makes the group read everything again.
func TestARebalanceIsNoFault(t *testing.T) {
	t.Parallel()
	_, options := fakeBroker(t)
	load := shortLoad("enable.auto.commit=false", "heartbeat.interval.ms=100", "partition.assignment.strategy=range")
	load.Subscribe, load.Groups, load.Consumers, load.Partitions = true, 2, 3, 2 // One member is idle.
	watched := &watchedFactory{}
	options.Factory = watched
	var once sync.Once
	options.Progress = func(progress Progress) {
		if progress.Phase != "measuring" {
			return
		}
		once.Do(func() { // The run waits for this.
			watched.awaitConsumed(t, 2*600)
			joined := make(chan struct{}, 100)
			stranger, err := kgo.NewClient(kgo.SeedBrokers(options.Bootstrap...), kgo.ConsumerGroup("run-group-0"), kgo.ConsumeTopics("run"),
				kgo.Balancers(kgo.RangeBalancer()), kgo.DisableAutoCommit(),
				kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) { joined <- struct{}{} }))
			if err != nil {
				t.Error(err)
				return
			}
			<-joined
			stranger.Close()
			eventually(t, func() bool { return watched.sample().Redelivered > 0 })
		})
	}
	got := mustRun(t, load, options)
	if got.Audit != allOf(600) || got.Latency.EndToEnd.Count != 800 || got.Groups[0].Redelivered == 0 || got.Groups[1].Redelivered != 0 {
		t.Errorf("got %+v and %+v", got.Audit, got.Groups)
	}
}

func TestADrainIsTimedByItsLastRecord(t *testing.T) {
	t.Parallel()
	cluster, options := fakeBroker(t)
	const delay, records = 30 * time.Millisecond, 2000
	var produced atomic.Int64
	rewrite(t, cluster, func(_ [16]byte, _ int32, batch []kmsg.Record) []kmsg.Record {
		produced.Add(int64(len(batch)))
		return batch
	})
	var once sync.Once
	onEach(cluster, kmsg.Fetch, func(*kmsg.FetchRequest) {
		if produced.Load() == records {
			once.Do(func() { time.Sleep(delay) })
		} else if produced.Load() > 0 {
			t.Error("a consumer fetched while the backlog was written")
		}
	})
	load := shortLoad()
	load.Rate, load.Backlog, load.Producers, load.Groups, load.Duration = 0, records*100, 3, 2, time.Hour
	got := mustRun(t, load, options)

	drain := got.Drain
	if got.Audit != allOf(records) || drain.BacklogRecords != records || drain.BacklogBytes != load.Backlog || drain.ProducersOn {
		t.Errorf("got %+v and %+v", got.Audit, drain)
	}
	if drain.Seconds < delay.Seconds() || got.MeasuredSeconds != drain.Seconds || *got.Consume.RecordsPerSecond != 2*records/drain.Seconds {
		t.Errorf("%v records a second in %v s, of %+v", *got.Consume.RecordsPerSecond, got.MeasuredSeconds, drain)
	}
	if cpu := got.Client.CPU; math.Abs(cpu.NanosecondsPerRecord*2*records-cpu.Seconds*1e9) > 1 {
		t.Errorf("CPU is not by the record consumed: %+v", cpu)
	}
	if got.Produce.RecordsPerSecond != 0 || got.Latency.Produce != nil || got.Latency.EndToEnd != nil {
		t.Errorf("the fill was measured: %+v, %+v", got.Produce, got.Latency)
	}
}

func TestProducersGoOnUntilTheBacklogIsRead(t *testing.T) {
	t.Parallel()
	cluster, options := fakeBroker(t)
	onEach(cluster, kmsg.Fetch, func(*kmsg.FetchRequest) { time.Sleep(5 * time.Millisecond) })
	load := shortLoad("max.partition.fetch.bytes=4096")
	load.Backlog, load.Duration = 2000*100, time.Hour
	got := mustRun(t, load, options)
	fresh := got.Audit.Sent - 2000
	if got.Audit != allOf(got.Audit.Sent) || !got.Drain.ProducersOn || got.Drain.BacklogRecords != 2000 || got.Drain.Seconds > got.MeasuredSeconds {
		t.Errorf("got %+v and %+v in %v s", got.Audit, got.Drain, got.MeasuredSeconds)
	}
	if fresh == 0 || got.Latency.Produce.Count != fresh || got.Latency.EndToEnd != nil {
		t.Errorf("%d new records were timed as %+v", fresh, got.Latency)
	}
}

func TestARunIsJudgedAgainstItsCeilings(t *testing.T) {
	t.Parallel()
	_, options := fakeBroker(t)
	options.Ceilings = &ceilings.Ceilings{Hosts: []ceilings.Host{{Loopback: ceilings.Path{Bandwidth: ceilings.Summarize([]float64{1e9})}}}}
	load := shortLoad()
	load.Duration = time.Second
	got := mustRun(t, load, options)
	index := slices.IndexFunc(got.Limit.Shares, func(share ceilings.Share) bool { return share.Resource == ceilings.Loopback })
	payloadBytes := (got.Produce.PayloadMBPerSecond + *got.Consume.PayloadMBPerSecond) * 1e6
	if got.Ceilings == nil || index < 0 || got.Limit.Shares[index].Used < payloadBytes || got.Limit.Shares[index].Used > 2*payloadBytes {
		t.Errorf("%v bytes of values a second were judged as %+v", payloadBytes, got.Limit)
	}
}

func TestASeedThatHangsUpIsPassedOver(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	_, options := fakeBroker(t)
	options.Bootstrap = append([]string{listener.Addr().String()}, options.Bootstrap...)
	if got := mustRun(t, shortLoad(), options); got.Audit != allOf(600) {
		t.Errorf("got %+v", got.Audit)
	}
}

func TestProducersConnectBeforeTheSchedule(t *testing.T) {
	t.Parallel()
	for _, property := range []string{"acks=0", "enable.idempotence=true"} {
		cluster, options := fakeBroker(t)
		var lastHandshake atomic.Pointer[time.Time]
		for _, key := range []kmsg.Key{kmsg.ApiVersions, kmsg.InitProducerID} {
			onEach(cluster, key, func(kmsg.Request) { lastHandshake.Store(new(time.Now())) })
		}
		var atFirstRecord atomic.Pointer[time.Time]
		onEach(cluster, kmsg.Produce, func(*kmsg.ProduceRequest) { atFirstRecord.CompareAndSwap(nil, lastHandshake.Load()) })
		load := shortLoad(property)
		load.Consumers = 0
		got := mustRun(t, load, options)
		if late := atFirstRecord.Load().Sub(got.StartedAt); late > time.Millisecond || got.Audit.Consumed != 600 {
			t.Errorf("%s: a handshake came %v into the run, with %+v", property, late, got.Audit)
		}
	}
}
