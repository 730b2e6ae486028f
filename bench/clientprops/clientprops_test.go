package clientprops

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func configured(t *testing.T, pairs ...string) *Config {
	t.Helper()
	config := Defaults()
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		if err := config.SetFor(everyRole, name, value); err != nil {
			t.Fatal(err)
		}
	}
	return &config
}

func newProducer(t *testing.T, config *Config, extra ...kgo.Opt) (*Producer, *kfake.Cluster) {
	t.Helper()
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t"))
	t.Cleanup(cluster.Close)
	producer, err := config.NewProducer(1, append(extra, kgo.SeedBrokers(cluster.ListenAddrs()...))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(producer.Close)
	return producer, cluster
}

func expect[T comparable](t *testing.T, name string, got any, want T) {
	t.Helper()
	if got != any(want) {
		t.Errorf("%s: the client has %v (%T), want %v", name, got, got, want)
	}
}

func TestProducerPropertiesReachTheClient(t *testing.T) {
	client, _ := newProducer(t, configured(t, "acks=1", "batch.size=4096", "linger.ms=7", "buffer.memory=99999", "retries=3",
		"retry.backoff.ms=33", "max.in.flight.requests.per.connection=2", "request.timeout.ms=1234", "max.request.size=8192",
		"client.id=me", "metadata.max.age.ms=50", "delivery.timeout.ms=2000", "compression.type=lz4"))
	expect(t, "acks", client.OptValue(kgo.RequiredAcks), kgo.LeaderAck())
	expect(t, "batch.size", client.OptValue(kgo.ProducerBatchMaxBytes), int32(4096))
	expect(t, "linger.ms", client.OptValue(kgo.ProducerLinger), 7*time.Millisecond)
	expect(t, "buffer.memory", client.OptValue(kgo.MaxBufferedBytes), int64(99999))
	expect(t, "retries", client.OptValue(kgo.RecordRetries), int64(3))
	expect(t, "retry.backoff.ms", client.OptValue(kgo.RetryBackoffFn).(func(int) time.Duration)(4), 33*time.Millisecond)
	expect(t, "in flight", client.OptValue(kgo.MaxProduceRequestsInflightPerBroker), 2)
	expect(t, "request.timeout.ms", client.OptValue(kgo.ProduceRequestTimeout), 1234*time.Millisecond)
	expect(t, "max.request.size", client.OptValue(kgo.BrokerMaxWriteBytes), int32(8192))
	expect(t, "client.id", client.OptValue(kgo.ClientID), "me")
	expect(t, "metadata.max.age.ms", client.OptValue(kgo.MetadataMaxAge), 50*time.Millisecond)
	expect(t, "delivery.timeout.ms", client.OptValue(kgo.RecordDeliveryTimeout), 2*time.Second)
	expect(t, "enable.idempotence", client.OptValue(kgo.DisableIdempotentWrite), true)
	expect(t, "compression.type", client.OptValue(kgo.ProducerBatchCompression).([]kgo.CompressionCodec)[0], kgo.Lz4Compression())

	idempotent, _ := newProducer(t, configured(t, "enable.idempotence=true", "acks=-1"))
	expect(t, "enable.idempotence", idempotent.OptValue(kgo.DisableIdempotentWrite), false)
}

func TestConsumerPropertiesReachTheClient(t *testing.T) {
	config := configured(t, "fetch.min.bytes=5", "fetch.max.bytes=536870912", "fetch.max.wait.ms=20",
		"max.partition.fetch.bytes=777", "check.crcs=false", "isolation.level=read_committed")
	cluster := kfake.MustCluster(kfake.NumBrokers(1))
	defer cluster.Close()
	client, err := kgo.NewClient(append(config.ConsumerOptions(), kgo.SeedBrokers(cluster.ListenAddrs()...))...)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	expect(t, "fetch.min.bytes", client.OptValue(kgo.FetchMinBytes), int32(5))
	expect(t, "fetch.max.bytes", client.OptValue(kgo.FetchMaxBytes), int32(1<<29))
	expect(t, "fetch.max.wait.ms", client.OptValue(kgo.FetchMaxWait), 20*time.Millisecond)
	expect(t, "max.partition.fetch.bytes", client.OptValue(kgo.FetchMaxPartitionBytes), int32(777))
	expect(t, "check.crcs", client.OptValue(kgo.DisableFetchCRCValidation), true)
	expect(t, "isolation.level", client.OptValue(kgo.FetchIsolationLevel), int8(1))
}

func TestSocketBuffersAreSet(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	sendBuffer := func(size int) (got int) {
		conn, err := (&Config{SendBuffer: size, ReceiveBuffer: Unlimited}).Dialer()(t.Context(), "tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = conn.Close() }()
		socket, _ := conn.(*net.TCPConn).SyscallConn()
		_ = socket.Control(func(fd uintptr) { got, _ = syscall.GetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_SNDBUF) })
		return got
	}
	if small, large := sendBuffer(20_000), sendBuffer(100_000); small >= large {
		t.Errorf("asked for 20,000 and 100,000 bytes, and got %d and %d", small, large)
	}
}

func TestMistakesAreRefused(t *testing.T) {
	for pair, want := range map[string]string{
		"lingre.ms=5":              `did you mean "linger.ms"`,
		"transactional.id=x":       "these are: acks,",
		"linger.ms=soon":           "whole number",
		"batch.size=0":             "from 512",
		"acks=2":                   "0, 1, all",
		"compression.type=brotli":  "zstd",
		"enable.idempotence=yes":   "true, false",
		"max.block.ms=-2":          "or -1",
		"session.timeout.ms=9000":  "for a consumer in a group",
		"auto.offset.reset=latest": "no effect",
		"partitioner=com.Mine":     "round-robin",
	} {
		config := Defaults()
		name, value, _ := strings.Cut(pair, "=")
		if err := config.Set(name, value); err == nil || !strings.Contains(err.Error(), want) || config != Defaults() {
			t.Errorf("%s: got %v, want an error with %q and no change", pair, err, want)
		}
	}
	for want, pairs := range map[string][]string{
		"needs acks=all":               {"enable.idempotence=true", "acks=1"},
		"keeps 5 requests":             {"enable.idempotence=true", "max.in.flight.requests.per.connection=1"},
		"less than session.timeout.ms": {"session.timeout.ms=3000"},
		"no room for one batch":        {"max.request.size=2048"},
		"more than fetch.max.bytes":    {"fetch.max.bytes=10"},
	} {
		if err := configured(t, pairs...).Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want an error with %q", pairs, err, want)
		}
	}
}

func TestValuesCanBeSetAgain(t *testing.T) {
	original := configured(t, "acks=0", "partitioner.class=org.apache.kafka.clients.producer.RoundRobinPartitioner", "max.block.ms=9")
	var replayed Config
	for name, value := range original.ValuesFor(everyRole) {
		if err := replayed.SetFor(everyRole, name, value); err != nil {
			t.Error(err)
		}
	}
	if replayed != *original {
		t.Errorf("got %+v, want %+v", replayed, *original)
	}
}

func TestMaxBlockFailsOnlyTheRecordThatWaited(t *testing.T) {
	producer, cluster := newProducer(t, configured(t, "buffer.memory=150", "max.block.ms=30"), kgo.DefaultProduceTopic("t"))
	release := make(chan struct{})
	cluster.ControlKey(int16(kmsg.Produce), func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.SleepControl(func() { <-release })
		return nil, nil, false
	})
	send := func() <-chan error {
		outcome := make(chan error, 1)
		producer.Send(&kgo.Record{Value: make([]byte, 100)}, func(_ *kgo.Record, err error) { outcome <- err })
		return outcome
	}
	first, began := send(), time.Now()
	if err := <-send(); !errors.Is(err, kgo.ErrMaxBuffered) || time.Since(began) < 30*time.Millisecond {
		t.Errorf("the second record got %v after %v", err, time.Since(began))
	}
	close(release)
	if err := errors.Join(<-first, producer.Flush(context.Background())); err != nil {
		t.Errorf("the first record: %v", err)
	}
}

func TestPartitioners(t *testing.T) {
	choices := func(class string, seed uint64, key []byte) []int {
		chooser := configured(t, "partitioner="+class, "batch.size=600").NewPartitioner(seed).ForTopic("t")
		var chosen []int
		for range 12 {
			chosen = append(chosen, chooser.Partition(&kgo.Record{Key: key, Value: make([]byte, 200)}, 1000))
		}
		return chosen
	}
	for class, stretch := range map[string]int{"default": 3, "sticky": 3, "round-robin": 1} {
		chosen := choices(class, 1, nil)
		for i, partition := range chosen {
			if partition != (chosen[0]+i/stretch)%1000 {
				t.Errorf("%s chose %v, want stretches of %d", class, chosen, stretch)
				break
			}
		}
	}
	// Kafka's murmur2 of "21" is -973932308, which is 1173551340 without its sign bit.
	if chosen := slices.Compact(choices("default", 1, []byte("21"))); !slices.Equal(chosen, []int{340}) {
		t.Errorf("a key went to %v, and Java sends it to 340", chosen)
	}
	if first := choices("random", 1, nil); !slices.Equal(first, choices("random", 1, nil)) || slices.Equal(first, choices("random", 2, nil)) {
		t.Error("random choices do not follow the seed")
	}
}
