package rawdriver

import (
	"context"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/bench/driver"
	"github.com/millrace/millrace/bench/schedule"
	"github.com/millrace/millrace/bench/workload"
)

// rig is a flat-out producer with one leader, and no goroutine or socket.
type rig struct {
	*producer
	link    *link
	encoder *encoder
	wire    countingSocket
	broker  connection
	answers *answerReader
	answer  []byte
}

type countingSocket struct {
	net.Conn
	bytes int
}

func (s *countingSocket) Write(data []byte) (int, error) {
	s.bytes += len(data)
	return len(data), nil
}

const rigVersion = 3

func newRig(t testing.TB, load workload.Workload) *rig {
	config, err := load.Client()
	if err != nil {
		t.Fatal(err)
	}
	run := runOf(&load)
	run.Records = load.Records()
	run.Client, run.Schedule = &config, &schedule.Schedule{Start: time.Now(), To: schedule.Forever}
	common := &shared{run: run, stock: func() *stock { return newStock(run) }}
	r := &rig{producer: newProducer(common, 0, driver.NewOutbox(run, 0)), answers: newAnswerReader(common, rigVersion)}
	r.link = r.relink(&layout{leaders: make([]leader, run.Lanes())})[0]
	r.encoder, r.broker.socket, r.broker.clientID = newEncoder(r.producer), &r.wire, config.ClientID
	for id := range r.lanes {
		r.lanes[id].proven = true
	}
	r.change(func(time.Duration) { r.begin(-1) })
	return r
}

func (r *rig) encode(b *batch) []byte {
	encoded := r.encoder.appendBatch(nil, b)
	seal(encoded, 0, b.count, b.timestamp, b.identity)
	return encoded
}

// exchange takes a request through all that a producer does but I/O, and returns its records.
func (r *rig) exchange(t testing.TB) (records int) {
	batches := r.link.take().batches
	if err := r.encoder.write(&r.broker, rigVersion, batches); err != nil {
		t.Fatal(err)
	}
	r.answer = binary.BigEndian.AppendUint32(append(r.answer[:0], "\x00\x00\x00\x01\x00\x07topic-0"...), uint32(len(batches)))
	for _, b := range slices.Backward(batches) {
		r.answer = append(binary.BigEndian.AppendUint32(r.answer, uint32(b.lane.id)), make([]byte, 18)...)
		records += b.count
	}
	if err := r.answers.read(r.answer, batches); err != nil {
		t.Fatal(err)
	}
	r.change(r.link.concludeOldest)
	return records
}

// decode reads a batch with franz-go's codec, which this package does not use for one.
func decode(t testing.TB, encoded []byte) (records []kmsg.Record) {
	var batch kmsg.RecordBatch
	if err := batch.ReadFrom(encoded); err != nil {
		t.Error(err)
	}
	for rest := batch.Records; len(rest) > 0; {
		length, size := binary.Varint(rest)
		var record kmsg.Record
		if err := record.ReadFrom(rest[:size+int(length)]); err != nil {
			t.Error(err)
		}
		records, rest = append(records, record), rest[size+int(length):]
	}
	return records
}

// hotPaths are the loads that the producer treats differently.
func hotPaths() map[string]workload.Workload {
	small, sizes, large := withProperties("batch.size=4096"), withProperties(), withProperties()
	keyed(&small)
	mixed(&sizes)
	small.Partitions, large.Partitions, large.RecordSize = 100, 100, 1024
	return map[string]workload.Workload{
		"whole": withProperties(), "large": large, "keyed": small, "mixed": sizes, "sync": withProperties("producer.type=sync"),
	}
}

func TestTheProducerAllocatesNothingOnceWarm(t *testing.T) {
	for name, load := range hotPaths() {
		load.Properties = append(load.Properties, workload.Setting{Name: "buffer.memory", Value: "300000"})
		rig := newRig(t, load)
		for range 20 {
			rig.exchange(t)
		}
		if allocations := testing.AllocsPerRun(20, func() { rig.exchange(t) }); allocations > 0 {
			t.Errorf("%s: %v allocations for a request", name, allocations)
		}
	}
}

func TestRequestsFillTheirLimitsAndKeepWithinThem(t *testing.T) {
	for _, test := range []struct {
		limit   string
		batches []int // in each request that can be in flight
	}{
		{"max.in.flight.requests.per.connection=3", []int{6, 6, 6}},
		{"max.request.size=41000", []int{4, 4, 4, 4, 4}},
		{"buffer.memory=80000", []int{6, 2}},
	} {
		rig := newRig(t, withProperties("batch.size=10000", test.limit))
		var got []int
		taken := map[int32]int{}
		for next := rig.link.take(); next != nil; next = rig.link.take() {
			got, rig.wire.bytes = append(got, len(next.batches)), 0
			if err := rig.encoder.write(&rig.broker, rigVersion, next.batches); err != nil || rig.wire.bytes > rig.run.Client.MaxRequestSize {
				t.Errorf("%s: a request of %d bytes, and %v", test.limit, rig.wire.bytes, err)
			}
			for _, b := range next.batches {
				if size := len(rig.encode(b)); size > 10000 || size+110 <= 10000 {
					t.Errorf("%s: a batch of %d bytes", test.limit, size)
				}
				taken[b.lane.id]++
			}
		}
		if !slices.Equal(got, test.batches) || taken[0]-taken[5] > 1 {
			t.Errorf("%s: requests of %v batches, want %v; by partition %v", test.limit, got, test.batches, taken)
		}
	}
}

func TestABatchLingersFromWhenItsFirstRecordWasDue(t *testing.T) {
	rig := newRig(t, withProperties("linger.ms=5", "buffer.memory=100000"))
	rig.active = false
	for len(rig.link.waiting) > 0 {
		rig.exchange(t)
	}
	rig.run.Schedule.Rate = 1000
	rig.begin(-1)
	for _, now := range []time.Duration{1500 * time.Microsecond, 4999 * time.Microsecond, 5 * time.Millisecond} {
		rig.advance(now)
		if due := now >= 5*time.Millisecond; rig.link.ready(now) != due || !due && rig.nextLingerEnd(now) != 5*time.Millisecond {
			t.Errorf("at %v: ready %v, and the next wake at %v", now, rig.link.ready(now), rig.nextLingerEnd(now))
		}
	}
}

func TestSequenceNumbersWrapAsKafkasDo(t *testing.T) {
	from := lane{next: identity{7, 0, math.MaxInt32 - 1}}
	from.push(&batch{count: 5, identity: anonymous})
	if first := from.launch().identity.sequence; first != math.MaxInt32-1 || from.next.sequence != 3 {
		t.Errorf("got %d and then %d", first, from.next.sequence)
	}
}

// inbox returns the account of a consumer that reads every lane of a load.
func inbox(t testing.TB, load workload.Workload) (in *driver.Inbox) {
	run := runOf(&load)
	run.ReadOnly = true
	clients, err := driver.Local{Driver: inboxTaker{into: &in}}.Open(t.Context(), run)
	if err != nil {
		t.Fatal(err)
	}
	if err := clients.Start(t.Context(), schedule.Schedule{Start: time.Now(), To: schedule.Forever}, false); err != nil {
		t.Fatal(err)
	}
	_, _ = clients.Close(t.Context())
	return in
}

type inboxTaker struct {
	driver.Driver
	into **driver.Inbox
}

func (d inboxTaker) NewConsumer(_ context.Context, _ driver.Run, _, _ int, in *driver.Inbox) (driver.Consumer, error) {
	*d.into = in
	return idleConsumer{}, nil
}

type idleConsumer struct{}

func (idleConsumer) Read(context.Context) {}
func (idleConsumer) Close()               {}

func TestDamagedAnswersAreErrorsAndNeverPanics(t *testing.T) {
	load := hotPaths()["keyed"]
	rig, in, random := newRig(t, load), inbox(t, load), rand.New(rand.NewPCG(1, 2))
	rig.exchange(t)
	batches := rig.link.take().batches
	intact, refused := rig.encode(batches[0]), 0
	in.Begin(0, 0, 0)
	defer in.End()
	for range 5000 {
		damaged := slices.Clone(intact)
		for range 3 {
			damaged[random.IntN(300)] = []byte{0, 1, 0x7f, 0x80, 0xff, byte(random.Uint32())}[random.IntN(6)]
		}
		whole, _, _, err := wholeBatches(damaged)
		if err != nil || (&unpacker{in: in}).unpack(whole, 0) != nil {
			refused++
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
	for size := range len(intact) {
		if whole, end, _, err := wholeBatches(intact[:size]); len(whole) != 0 || end != 0 || err != nil {
			t.Fatalf("%d bytes of a batch gave %d, and %v", size, len(whole), err)
		}
	}
	for size := range len(rig.answer) {
		for _, b := range batches {
			b.answered = false
		}
		if rig.answers.read(rig.answer[:size], batches) == nil {
			t.Fatalf("%d bytes of an answer were taken for all of it", size)
		}
	}
}

// BenchmarkProduce is all of a producer's work but the kernel's.
func BenchmarkProduce(b *testing.B) {
	for name, load := range hotPaths() {
		b.Run(name, func(b *testing.B) {
			rig, records := newRig(b, load), 0
			rig.exchange(b)
			b.ReportAllocs()
			for b.Loop() {
				records += rig.exchange(b)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(records), "ns/record")
		})
	}
}

// BenchmarkProduceAtARate adds the timing of each record from its own due time.
func BenchmarkProduceAtARate(b *testing.B) {
	rig, records := newRig(b, withProperties()), 0
	rig.run.Schedule.Rate, rig.run.Schedule.Start = 1e6, time.Now().Add(-time.Hour) // always behind
	rig.begin(-1)
	for range 10 {
		rig.exchange(b)
	}
	b.ReportAllocs()
	for b.Loop() {
		records += rig.exchange(b)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(records), "ns/record")
}

// BenchmarkConsume checks the CRC of a batch, and audits and times its records.
func BenchmarkConsume(b *testing.B) {
	for name, load := range hotPaths() {
		b.Run(name, func(b *testing.B) {
			rig, reader := newRig(b, load), unpacker{in: inbox(b, load), checkCRCs: true}
			sent := rig.link.take().batches[0]
			// The audit takes a shorter way with a repeat, so every batch is a new one.
			encoded := make([][]byte, max(8<<20/sent.bytes, 1))
			b.ReportAllocs()
			for n := 0; n < b.N; n++ {
				if n%len(encoded) == 0 {
					b.StopTimer()
					for i := range encoded {
						encoded[i] = rig.encoder.appendBatch(encoded[i][:0], sent)
						seal(encoded[i], 0, sent.count, 0, anonymous)
						sent.sequence += int64(sent.count)
					}
					b.StartTimer()
				}
				reader.in.Begin(sent.lane.id, 0, time.Second)
				if err := reader.unpack(encoded[n%len(encoded)], 0); err != nil {
					b.Fatal(err)
				}
				reader.in.End()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*sent.count), "ns/record")
		})
	}
}
