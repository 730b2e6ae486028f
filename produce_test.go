package millrace_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/core/batch/batchtest"
)

// roundTrip sends a frame and reads the response's body into a buffer, allocating nothing.
func roundTrip(b *testing.B, conn net.Conn, frame, into []byte) []byte {
	_, err := conn.Write(frame)
	if err == nil {
		_, err = io.ReadFull(conn, into[:4])
	}
	if err == nil {
		into = into[:binary.BigEndian.Uint32(into)]
		_, err = io.ReadFull(conn, into)
	}
	if err != nil {
		b.Fatal(err)
	}
	return into[4:]
}

// BenchmarkProduce takes one batch at a time from a socket to a flushed segment.
// The client allocates nothing, so B/op is the broker's, and it must not grow
// with the batch.
func BenchmarkProduce(b *testing.B) {
	for _, records := range []int{1, 100, 9000} {
		b.Run(fmt.Sprintf("records=%d", records), func(b *testing.B) {
			broker, err := millrace.Start(b.Context(), millrace.Config{DataDir: b.TempDir(), Settings: map[string]string{
				"log.segment.bytes": "268435456", "log.retention.bytes": "268435456", "log.retention.check.interval.ms": "1000",
			}})
			if err != nil {
				b.Fatal(err)
			}
			defer func() { _ = broker.Close() }()
			conn, err := net.Dial("tcp", broker.Addr())
			if err != nil {
				b.Fatal(err)
			}
			defer func() { _ = conn.Close() }()

			values, scratch := make([][]byte, records), make([]byte, 4096)
			for i := range values {
				values[i] = make([]byte, 100)
			}
			format := kmsg.NewRequestFormatter()
			roundTrip(b, conn, format.AppendRequest(nil, &kmsg.MetadataRequest{Version: 1, Topics: []kmsg.MetadataRequestTopic{{Topic: new("t")}}}, 1), scratch)
			frame := format.AppendRequest(nil, &kmsg.ProduceRequest{Version: 7, Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{{
				Topic: "t", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batchtest.Encode(batchtest.New(0, values...))}},
			}}}, 2)
			last, sent := roundTrip(b, conn, frame, scratch), 0

			b.SetBytes(int64(len(frame)))
			b.ReportAllocs()
			for ; b.Loop(); sent++ {
				last = roundTrip(b, conn, frame, scratch)
			}
			response := kmsg.ProduceResponse{Version: 7}
			if err := response.ReadFrom(last); err != nil || response.Topics[0].Partitions[0].BaseOffset != int64(sent*records) {
				b.Fatalf("the last of %d batches was answered with %+v, %v", sent, response, err)
			}
		})
	}
}
