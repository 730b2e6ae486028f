package api

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/disk/simdisk"
)

func TestFetchEncoderWritesWhatKmsgWrites(t *testing.T) {
	rng, r := rand.New(rand.NewPCG(1, 0)), routeOf(kmsg.Fetch.Int16())
	file := make([]byte, 70_000)
	for i := range file {
		file[i] = byte(rng.Uint32())
	}
	d := simdisk.New()
	created, err := d.Create("/log")
	if err != nil || created.WriteVectorAt([][]byte{file}, 0) != nil {
		t.Fatal("the file cannot be made")
	}
	shared := disk.Share(created)
	for round := range 400 {
		response := &kmsg.FetchResponse{Version: r.oldest + int16(round)%(r.newest-r.oldest+1), ErrorCode: int16(rng.IntN(3)), SessionID: rng.Int32()}
		var records [][]disk.Range
		for range rng.IntN(3) {
			topic, ranges := kmsg.FetchResponseTopic{Topic: "topic", TopicID: [16]byte{byte(round)}}, []disk.Range{}
			for range rng.IntN(4) {
				p, stored := kmsg.NewFetchResponseTopicPartition(), disk.Range{File: shared.Hold(), Position: rng.Int64N(100), Length: rng.Int64N(1 << rng.IntN(17))}
				p.Partition, p.HighWatermark, p.LastStableOffset, p.LogStartOffset = rng.Int32(), rng.Int64(), rng.Int64(), rng.Int64()
				p.RecordBatches = file[stored.Position:][:stored.Length]
				switch rng.IntN(5) {
				case 0:
					p.DivergingEpoch.Epoch, p.DivergingEpoch.EndOffset = 3, 40
				case 1:
					p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch = 2, 9
					response.Brokers = append(response.Brokers, kmsg.FetchResponseBroker{NodeID: 2, Host: "host", Port: 9092, Rack: optional("rack"[:round%2])})
				case 2:
					p.AbortedTransactions = make([]kmsg.FetchResponseTopicPartitionAbortedTransaction, rng.IntN(3))
				}
				topic.Partitions, ranges = append(topic.Partitions, p), append(ranges, stored)
			}
			response.Topics, records = append(response.Topics, topic), append(records, ranges)
		}
		head := header{correlation: rng.Int32()}
		encoded := encodeFetch(head, response, records)
		if len(encoded.Bytes) > maxCopiedResponse+4096 {
			t.Fatalf("round %d: the response holds %d bytes", round, len(encoded.Bytes))
		}
		var sent []byte
		done := 0
		for _, splice := range encoded.Splices {
			sent = append(append(sent, encoded.Bytes[done:splice.At]...), file[splice.Range.Position:][:splice.Range.Length]...)
			done = splice.At
		}
		if sent = append(sent, encoded.Bytes[done:]...); !bytes.Equal(sent, head.encode(response).Bytes) {
			t.Fatalf("round %d, version %d: the encodings differ", round, response.Version)
		}
	}
}

// FuzzProduceRequest holds the decoder against kmsg's on every frame that both accept.
func FuzzProduceRequest(f *testing.F) {
	for version := int16(oldestProduce); version <= routeOf(kmsg.Produce.Int16()).newest; version++ {
		request := &kmsg.ProduceRequest{Version: version, Acks: -1, TimeoutMillis: 99, Topics: []kmsg.ProduceRequestTopic{
			{Topic: "a", Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: 1, Records: []byte("records")}, {Partition: 2}}}, {Topic: "b"},
		}}
		f.Add(kmsg.NewRequestFormatter(kmsg.FormatterClientID("client")).AppendRequest(nil, request, 7)[4:])
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		if len(frame) < fixedHeaderSize || readHeader(frame).version > routeOf(kmsg.Produce.Int16()).newest {
			return
		}
		var ours produceRequest
		theirs := &kmsg.ProduceRequest{Version: readHeader(frame).version}
		if ours.decode(frame, theirs.Version) != nil {
			return
		}
		if theirs.ReadFrom(bodyOf(frame, theirs.IsFlexible()).Src) != nil {
			return
		}
		if ours.acks != theirs.Acks || ours.timeoutMillis != theirs.TimeoutMillis || len(ours.topics) != len(theirs.Topics) {
			t.Fatalf("decoded %+v, and kmsg %+v", ours, theirs)
		}
		batches := ours.batches
		for i, topic := range theirs.Topics {
			if ours.topics[i] != (producedTopic{topic.Topic, len(topic.Partitions)}) {
				t.Fatalf("topic %d is %+v, and for kmsg %+v", i, ours.topics[i], topic)
			}
			for _, p := range topic.Partitions {
				if batches[0].partition != p.Partition || !bytes.Equal(batches[0].records, p.Records) {
					t.Fatalf("a partition is %+v, and for kmsg %+v", batches[0], p)
				}
				batches = batches[1:]
			}
		}
	})
}
