package main

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/driver"
	"github.com/millrace/millrace/bench/runner"
	"github.com/millrace/millrace/bench/schedule"
)

// weigher adds up the bytes that can be reached from a value, through the
// harness's own types and its histograms. The collector and the allocator have
// no part in the sum. Nothing that it reaches may be in use.
type weigher map[uintptr]bool // what has been counted

func weigh[Value any](value Value) int64 { return weigher{}.beyond(reflect.ValueOf(&value)) }

func ownType(t reflect.Type) bool {
	path := t.PkgPath()
	return path == "" || strings.Contains(path, "millrace/bench/") || strings.Contains(path, "hdrhistogram")
}

// beyond returns the bytes that value refers to, without its own.
func (w weigher) beyond(value reflect.Value) (bytes int64) {
	if !ownType(value.Type()) {
		return 0
	}
	switch value.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		if value.IsNil() || w[value.Pointer()] {
			return 0
		}
		w[value.Pointer()] = true
	}
	switch value.Kind() {
	case reflect.String:
		return int64(value.Len())
	case reflect.Pointer, reflect.Interface:
		if !value.IsNil() {
			return int64(value.Elem().Type().Size()) + w.beyond(value.Elem())
		}
	case reflect.Struct:
		for i := range value.NumField() {
			bytes += w.beyond(value.Field(i))
		}
	case reflect.Map:
		for key, element := range value.Seq2() {
			bytes += int64(key.Type().Size()+element.Type().Size()) + w.beyond(key) + w.beyond(element)
		}
	case reflect.Slice, reflect.Array:
		if value.Kind() == reflect.Slice {
			bytes = int64(value.Cap()) * int64(value.Type().Elem().Size())
		}
		if value.Type().Elem().Kind() > reflect.Complex128 { // Numbers refer to nothing.
			for i := range value.Len() {
				bytes += w.beyond(value.Index(i))
			}
		}
	}
	return bytes
}

func TestTheWeigherSeesStateThatGrows(t *testing.T) {
	type state = struct {
		times  []int64
		byName map[int32]*[4]byte
	}
	small, large := &state{}, &state{times: make([]int64, 0, 1000), byName: map[int32]*[4]byte{1: {}, 2: {}}}
	if growth := weigh([]*state{large, large}) - weigh([]*state{small, small}); growth != 8000+2*(4+8+4) {
		t.Errorf("the growth is %d", growth)
	}
}

// A run's length is counted in records, so the machine's speed has no part in
// this. The buffers are so small that, full or empty, they weigh less than the
// allowance, which one byte for each record or 32 for each batch would exceed.
func TestRetainedStateDoesNotGrowWithTheRun(t *testing.T) {
	const (
		short     = 5000 // records: enough for each histogram to reach its full size
		longer    = 50_000
		allowance = 32 << 10
	)
	t.Parallel()
	for _, name := range drivers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address := startBroker(t, nil)
			records, before := retainedAfter(t, address, "short", name, short)
			more, after := retainedAfter(t, address, "long", name, records+longer)
			t.Logf("%d bytes after %d records, and %d after %d", before, records, after, more)
			if after-before > allowance || before < allowance {
				t.Error("the state grew, or was not reached")
			}
		})
	}
}

// retainedAfter produces and consumes at least some records flat out, and weighs the clients.
func retainedAfter(t *testing.T, address, topic, name string, records int64) (produced, bytes int64) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	load := smallLoad(name, "acks=1", "batch.size=1024", "buffer.memory=4096", "linger.ms=0", "fetch.max.bytes=8192")
	load.RecordSize = audit.MinRecordSize
	client, err := kgo.NewClient(kgo.SeedBrokers(address))
	must(err)
	defer client.Close()
	_, err = kadm.NewClient(client).CreateTopic(t.Context(), int32(load.Partitions), 1, map[string]*string{"write.caching": new("true")}, topic)
	must(err)

	chosen, err := runner.DriverFor(&load)
	must(err)
	clients, err := driver.Local{Driver: chosen}.Open(t.Context(), driver.Run{
		Bootstrap: []string{address}, Topics: []string{topic}, Workload: &load, Groups: []string{"readers"}, Members: 1,
	})
	must(err)
	must(clients.Start(t.Context(), schedule.Schedule{Start: time.Now(), To: schedule.Forever}, true))
	var sample driver.Sample
	for ; err == nil && sample.Failure == "" && sample.Consumed < records; sample, err = clients.Sample(t.Context()) {
		time.Sleep(time.Millisecond)
	}
	must(err)
	totals, err := clients.Close(t.Context())
	if must(err); sample.Failure != "" {
		t.Fatal(sample.Failure)
	}
	return totals.Producers[0].Succeeded, weigher{}.beyond(reflect.ValueOf(clients))
}
