package millrace_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/core/batch/batchtest"
)

// line is a connection to a broker that leads topic t. It allocates nothing, so
// a benchmark's B/op is the brokers'.
type line struct {
	b       *testing.B
	conn    net.Conn
	scratch []byte
}

func (l line) check(err error) {
	l.b.Helper()
	if err != nil {
		l.b.Fatal(err)
	}
}

func encode(request kmsg.Request) []byte {
	return kmsg.NewRequestFormatter().AppendRequest(nil, request, 1)
}

// roundTrip returns the response's body, which lasts until the next.
func (l line) roundTrip(frame []byte) []byte {
	_, err := l.conn.Write(frame)
	l.check(err)
	_, err = io.ReadFull(l.conn, l.scratch[:4])
	l.check(err)
	body := l.scratch[:binary.BigEndian.Uint32(l.scratch)]
	_, err = io.ReadFull(l.conn, body)
	l.check(err)
	return body[4:]
}

// connect starts brokers in this process, with a replica of each partition on each.
func connect(b *testing.B, brokers, partitions int) line {
	l := line{b: b, scratch: make([]byte, 2<<20)}
	configs := make([]millrace.Config, brokers)
	voters := map[int]string{}
	for i := range configs {
		configs[i] = millrace.Config{DataDir: b.TempDir(), Settings: map[string]string{
			"log.segment.bytes": "268435456", "log.retention.bytes": "268435456", "log.retention.check.interval.ms": "1000",
			"num.partitions": strconv.Itoa(partitions), "default.replication.factor": strconv.Itoa(brokers),
		}}
		if brokers > 1 {
			free, err := net.Listen("tcp", "127.0.0.1:0")
			l.check(err)
			l.check(free.Close())
			voters[i+1] = free.Addr().String()
			configs[i].NodeID, configs[i].PeerListen, configs[i].Voters = i+1, free.Addr().String(), voters
		}
	}
	started, errs := make([]*millrace.Broker, brokers), make([]error, brokers)
	var starting sync.WaitGroup
	for i, config := range configs {
		starting.Go(func() { started[i], errs[i] = millrace.Start(b.Context(), config) })
	}
	starting.Wait()
	for i, broker := range started {
		l.check(errs[i])
		b.Cleanup(func() { _ = broker.Close() })
	}
	dial := func(address string) {
		conn, err := net.Dial("tcp", address)
		l.check(err)
		b.Cleanup(func() { _ = conn.Close() })
		l.conn = conn
	}
	dial(started[0].Addr())
	for range 1000 {
		response := kmsg.MetadataResponse{Version: 1}
		l.check(response.ReadFrom(l.roundTrip(encode(&kmsg.MetadataRequest{Version: 1, Topics: []kmsg.MetadataRequestTopic{{Topic: new("t")}}}))))
		described := response.Topics[0].Partitions
		if len(described) > 0 && !slices.ContainsFunc(described, func(p kmsg.MetadataResponseTopicPartition) bool { return p.Leader < 0 }) {
			dial(started[max(described[0].Leader-1, 0)].Addr())
			return l
		}
		time.Sleep(10 * time.Millisecond)
	}
	b.Fatal("the topic has no leader")
	return l
}

// produceFrame has a batch of 100-byte records for each partition.
func produceFrame(partitions, records int) []byte {
	topic, batch := kmsg.ProduceRequestTopic{Topic: "t"}, batchtest.Encode(batchtest.New(0, slices.Repeat([][]byte{make([]byte, 100)}, records)...))
	for i := range int32(partitions) {
		topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: i, Records: batch})
	}
	return encode(&kmsg.ProduceRequest{Version: 7, Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{topic}})
}

// BenchmarkProduce takes one request at a time from a socket to flushed segments.
// B/op must not grow with the batch.
func BenchmarkProduce(b *testing.B) {
	for _, c := range []struct{ brokers, partitions, records int }{{1, 1, 1}, {1, 1, 100}, {1, 1, 9000}, {1, 100, 20}, {3, 1, 1}, {3, 1, 9000}} {
		b.Run(fmt.Sprintf("brokers=%d/partitions=%d/records=%d", c.brokers, c.partitions, c.records), func(b *testing.B) {
			l, frame := connect(b, c.brokers, c.partitions), produceFrame(c.partitions, c.records)
			last, sent := l.roundTrip(frame), 0
			b.SetBytes(int64(len(frame)))
			b.ReportAllocs()
			for ; b.Loop(); sent++ {
				last = l.roundTrip(frame)
			}
			response := kmsg.ProduceResponse{Version: 7}
			if err := response.ReadFrom(last); err != nil || response.Topics[0].Partitions[0].BaseOffset != int64(sent*c.records) {
				b.Fatalf("the last of %d batches was answered with %+v, %v", sent, response, err)
			}
		})
	}
}

// BenchmarkFetch reads one batch from each partition: copied if it is small, and otherwise by sendfile.
func BenchmarkFetch(b *testing.B) {
	for _, c := range []struct{ partitions, records int }{{1, 1}, {1, 100}, {1, 9000}, {100, 20}} {
		b.Run(fmt.Sprintf("partitions=%d/records=%d", c.partitions, c.records), func(b *testing.B) {
			l, topic := connect(b, 1, c.partitions), kmsg.FetchRequestTopic{Topic: "t"}
			l.roundTrip(produceFrame(c.partitions, c.records))
			for i := range int32(c.partitions) {
				topic.Partitions = append(topic.Partitions, kmsg.FetchRequestTopicPartition{Partition: i, PartitionMaxBytes: 1 << 20})
			}
			frame := encode(&kmsg.FetchRequest{Version: 4, ReplicaID: -1, MaxBytes: 1 << 20, Topics: []kmsg.FetchRequestTopic{topic}})
			size := len(l.roundTrip(frame))
			if size < 100*c.partitions*c.records {
				b.Fatalf("the response has only %d bytes", size)
			}
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for b.Loop() {
				l.roundTrip(frame)
			}
		})
	}
}
