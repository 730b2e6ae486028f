package rawdriver

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/driver"
	"github.com/millrace/millrace/bench/nullsink"
	"github.com/millrace/millrace/bench/payload"
	"github.com/millrace/millrace/bench/workload"
)

func keyed(load *workload.Workload) { load.Keys.Distribution = payload.Zipf }

func mixed(load *workload.Workload) {
	load.RecordSize, load.Sizes = 1500, []payload.Size{{Bytes: 20, Weight: 5}, {Bytes: 64, Weight: 4}, {Bytes: 1500, Weight: 1}}
}

func compressible(load *workload.Workload) { load.Payload.Compressible = 0.7 }

func TestEveryKindOfLoadComesBackCleanFlatOutAndAtARate(t *testing.T) {
	for _, test := range []struct {
		properties string
		shape      func(*workload.Workload)
	}{
		{"acks=all", nil},
		{"acks=1 linger.ms=0 max.in.flight.requests.per.connection=1", nil},
		{"acks=0", mixed},
		{"enable.idempotence=true", keyed},
		{"producer.type=sync", func(w *workload.Workload) { w.Producers = 32 }},
		{"producer.type=fire-and-forget partitioner=random", mixed},
		{"partitioner=sticky isolation.level=read_committed", keyed},
		{"partitioner=round-robin max.partition.fetch.bytes=1", nil},
		{"buffer.memory=1600", mixed},
		{"buffer.memory=250 linger.ms=60000", nil},
		{"compression.type=gzip", compressible},
		{"compression.type=snappy", compressible},
		{"compression.type=lz4", compressible},
		{"compression.type=zstd enable.idempotence=true", compressible},
		{"client.id=topics", func(w *workload.Workload) { w.Topics, w.Producers, w.Groups, w.Consumers = 5, 2, 2, 4 }},
		{"client.id=producers", func(w *workload.Workload) { w.Topics, w.Producers = 2, 7; keyed(w); mixed(w) }},
	} {
		t.Run(test.properties, func(t *testing.T) {
			t.Parallel()
			load := smallLoad(strings.Fields(test.properties)...)
			if test.shape != nil {
				test.shape(&load)
			}
			got := newTrial(t, load).open().fill(1001).start(true).finishClean(1601)
			if timed := got.Sent - 1001; got.produce.Count() != timed || got.endToEnd.Count() != timed*int64(load.Groups) {
				t.Errorf("of %d records, %d were timed as sent and %d as read", timed, got.produce.Count(), got.endToEnd.Count())
			}
			if sent := got.Producers[0]; (sent.BatchBytes < sent.Bytes) != (load.Payload.Compressible > 0) {
				t.Errorf("%d bytes of values took %d in batches", sent.Bytes, sent.BatchBytes)
			}
		})
	}
}

func TestFlatOutEndsWithTheWindow(t *testing.T) {
	for _, producer := range []string{"sync", "async"} {
		load := smallLoad("producer.type="+producer, "buffer.memory=4096")
		load.Rate = 0
		got := newTrial(t, load).open().start(true).finish()
		if sent := got.Producers[0]; !got.Clean || !got.Complete || got.produce.Count() != got.Sent || producer == "sync" && sent.Batches != got.Sent {
			t.Errorf("%s: %+v in %d batches, and %d timed", producer, got.Report, sent.Batches, got.produce.Count())
		}
	}
}

func TestEveryVersionIsSpoken(t *testing.T) {
	for version := int16(3); version <= 15; version++ {
		t.Run(fmt.Sprint(version), func(t *testing.T) {
			t.Parallel()
			produce, fetch := min(version, 13), version+2
			versions := kversion.Stable()
			versions.SetMaxKeyVersion(int16(kmsg.Produce), produce)
			versions.SetMaxKeyVersion(int16(kmsg.Fetch), fetch)
			load := smallLoad("enable.idempotence=true")
			load.Topics = 2
			trial := newTrial(t, load, kfake.MaxVersions(versions))
			var produced, fetched atomic.Int32
			intercept(trial, kmsg.Produce, func(request *kmsg.ProduceRequest) (kmsg.Response, error) {
				if produced.Swap(int32(request.Version)) == 0 {
					return answerAll(request, 19), nil // NOT_ENOUGH_REPLICAS, with its messages
				}
				return nil, nil
			})
			intercept(trial, kmsg.Fetch, func(request *kmsg.FetchRequest) (kmsg.Response, error) {
				fetched.Store(int32(request.Version))
				return nil, nil
			})
			trial.open().fill(500).start(false).finishClean(500)
			if produced.Load() != int32(produce) || fetched.Load() != int32(fetch) {
				t.Errorf("used Produce %d and Fetch %d, want %d and %d", produced.Load(), fetched.Load(), produce, fetch)
			}
		})
	}
}

func TestAnOrdinaryClientReadsTheWorkloadsKeysAndSizesWhereJavaWouldPutThem(t *testing.T) {
	const records = 2000
	load := smallLoad()
	keyed(&load)
	mixed(&load)
	began := time.Now().Truncate(time.Millisecond)
	trial := newTrial(t, load).open().fill(records)

	type shape struct {
		key  string
		size int
	}
	unread, source := map[shape]int{}, load.Records().Source(0)
	for range records {
		unread[shape{string(source.NextKey()), source.NextSize()}]++
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(trial.run.Bootstrap...), kgo.ConsumeTopics(trial.run.Topics...))
	trial.must(err)
	defer client.Close()
	java := kgo.StickyKeyPartitioner(nil).ForTopic("")
	for read := 0; read < records; {
		fetches := client.PollFetches(t.Context())
		trial.must(fetches.Err())
		for record := range fetches.RecordsAll() {
			read++
			got := shape{string(record.Key), len(record.Value)}
			if unread[got]--; unread[got] < 0 || int(record.Partition) != java.Partition(record, load.Partitions) {
				t.Fatalf("%+v is not the workload's, or does not belong in partition %d", got, record.Partition)
			}
			if audit.Peek(record.Value).Sequence != record.Offset || record.Timestamp.Before(began) || time.Until(record.Timestamp) > 0 {
				t.Fatalf("offset %d has %+v and the time %v", record.Offset, audit.Peek(record.Value), record.Timestamp)
			}
		}
	}
}

func TestIncompressibleValuesDoNotRepeatInABatch(t *testing.T) {
	for _, shape := range []func(*workload.Workload){func(*workload.Workload) {}, mixed} {
		load := withProperties("batch.size=3000000", "compression.type=snappy")
		shape(&load)
		rig := newRig(t, load)
		b := rig.link.take().batches[0]
		bodies := map[string]bool{}
		for _, record := range decode(t, rig.encode(b)) {
			body := string(record.Value[audit.MinRecordSize:])
			if bodies[body] && body != "" {
				t.Fatalf("record %d of %d repeats another", record.OffsetDelta, b.count)
			}
			bodies[body] = true
		}
	}
}

func TestMembersOfAGroupShareItsLanes(t *testing.T) {
	t.Parallel()
	load := smallLoad()
	load.Subscribe, load.Topics, load.Consumers = true, 2, 2
	trial := newTrial(t, load).open().fill(400).start(true)
	for _, member := range trial.finishClean(1000).Consumers {
		if member.ReadByEnd+member.Latency.Count() == 0 {
			t.Errorf("member %d read nothing", member.Member)
		}
	}
}

func TestLoginAndItsRefusal(t *testing.T) {
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256"} {
		login := func(password string) *trial {
			load := smallLoad("security.protocol=SASL_PLAINTEXT", "sasl.mechanism="+mechanism, "sasl.username=alice", "sasl.password="+password)
			return newTrial(t, load, kfake.EnableSASL(), kfake.Superuser(mechanism, "alice", "right"))
		}
		login("right").open().fill(100).start(false).finishClean(100)
		wrong := login("wrong").run
		config, _ := wrong.Workload.Client()
		if _, err := connect(t.Context(), &config, wrong.Bootstrap[0]); err == nil || !strings.Contains(err.Error(), "log in") {
			t.Errorf("%s with a wrong password: %v", mechanism, err)
		}
	}
}

func TestWhatCannotBeHonouredIsAnError(t *testing.T) {
	old := kversion.Stable()
	old.SetMaxKeyVersion(int16(kmsg.Metadata), 3)
	for want, trial := range map[string]*trial{
		"max.block.ms":        newTrial(t, smallLoad("max.block.ms=5")),
		"max.poll.records":    newTrial(t, smallLoad("max.poll.records=5")),
		"version of Metadata": newTrial(t, smallLoad(), kfake.MaxVersions(old)),
	} {
		if _, err := (driver.Local{Driver: Driver{}}).Open(t.Context(), trial.run); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %s", err, want)
		}
	}
}

func TestTheGeneratorClaimsNoMoreThanTheSinkGot(t *testing.T) {
	sink, err := nullsink.Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer sink.Close()
	load := smallLoad("enable.idempotence=true")
	load.Topics, load.Duration = 2, 500*time.Millisecond
	got, err := MeasureDriver(t.Context(), Driver{}, sink.Address(), load)
	if err != nil {
		t.Fatal(err)
	}
	batches, records := sink.Discarded()
	if got.RecordsPerSecond*load.Duration.Seconds() > float64(records) || got.RecordsPerBatch != float64(records/batches) || got.Cores <= 0 {
		t.Errorf("got %+v, and the sink %d records in %d batches", got, records, batches)
	}
}
