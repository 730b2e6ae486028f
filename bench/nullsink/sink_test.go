package nullsink

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func listen(t *testing.T) *Sink {
	t.Helper()
	sink, err := Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(sink.Close)
	return sink
}

func newClient(t *testing.T, sink *Sink, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(sink.Address()))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func TestAnOrdinaryClientProducesAtEveryVersion(t *testing.T) {
	for version := int16(3); version <= 12; version++ {
		sink, versions := listen(t), kversion.Stable()
		versions.SetMaxKeyVersion(int16(kmsg.Produce), version)
		client := newClient(t, sink, kgo.MaxVersions(versions), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
		if _, err := kadm.NewClient(client).CreateTopics(t.Context(), 3, 1, nil, "a", "b"); err != nil {
			t.Fatal(err)
		}
		records := []*kgo.Record{{Topic: "never-created", Value: make([]byte, 3*readBufferBytes)}}
		for i := range 60 {
			records = append(records, &kgo.Record{Topic: []string{"a", "b"}[i%2], Partition: int32(i % 3)})
		}
		err := client.ProduceSync(t.Context(), records...).FirstErr()
		if _, discarded := sink.Discarded(); err != nil || discarded != 61 {
			t.Errorf("version %d: %d records, and %v", version, discarded, err)
		}
	}
}

func TestPartitionsAreLimited(t *testing.T) {
	admin := kadm.NewClient(newClient(t, listen(t)))
	for _, topic := range []string{"a", "a", "b"} {
		if _, err := admin.CreateTopic(t.Context(), maxPartitions, 1, nil, topic); (err != nil) != (topic == "b") {
			t.Errorf("topic %s: %v", topic, err)
		}
	}
}

// exchange sends some bytes, and returns all that the sink sends before it hangs up.
func exchange(t *testing.T, sink *Sink, sent []byte) []byte {
	t.Helper()
	socket, err := net.Dial("tcp", sink.Address())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = socket.Close() }()
	_, _ = socket.Write(sent)
	_ = socket.(*net.TCPConn).CloseWrite()
	_ = socket.SetDeadline(time.Now().Add(time.Minute))
	received, err := io.ReadAll(socket)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the sink did not hang up")
	}
	return received
}

func TestOnlyAWholeRequestIsCountedAndAcksZeroIsNotAnswered(t *testing.T) {
	sink := listen(t)
	request := &kmsg.ProduceRequest{Version: 9, Acks: 1, Topics: []kmsg.ProduceRequestTopic{
		{Topic: "a", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: (&kmsg.RecordBatch{NumRecords: 7}).AppendTo(nil)}}},
	}}
	encode := func(request kmsg.Request) []byte { return new(kmsg.RequestFormatter).AppendRequest(nil, request, 1) }
	whole := encode(request)
	bad := [][]byte{[]byte("GET / HTTP/1.1\r\n\r\n"), encode(&kmsg.FetchRequest{Version: 4})}
	for size := 4; size < len(whole); size++ {
		bad = append(bad, whole[:size], append(binary.BigEndian.AppendUint32(nil, uint32(size-4)), whole[4:]...))
	}
	for _, sent := range bad {
		if answer := exchange(t, sink, sent); len(answer) > 0 {
			t.Fatalf("%q was answered", sent)
		}
	}
	request.Acks = 0
	answered, unanswered := exchange(t, sink, whole), exchange(t, sink, encode(request))
	if batches, records := sink.Discarded(); len(answered) == 0 || len(unanswered) > 0 || batches != 2 || records != 14 {
		t.Errorf("answers %q and %q, and %d records in %d batches", answered, unanswered, records, batches)
	}
}

func TestStartSaysWhyThereIsNoSink(t *testing.T) {
	for executable, want := range map[string]string{"echo": "bench sink", "no-such-millrace": "not found"} {
		if _, err := Start(t.Context(), executable); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", executable, err)
		}
	}
}
