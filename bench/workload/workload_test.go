package workload

import (
	"maps"
	"math"
	"strings"
	"testing"
)

func TestImpossibleWorkloadsAreRefused(t *testing.T) {
	for want, change := range map[string]func(*Workload){
		"record size must be from 20": func(w *Workload) { w.RecordSize = 19 },
		"partitions must be":          func(w *Workload) { w.Partitions = 0 },
		"cannot divide":               func(w *Workload) { w.Consumers = 7 },
		"producers times partitions":  func(w *Workload) { w.Producers, w.Partitions = MaxClients, MaxPartitions },
		"not NaN":                     func(w *Workload) { w.Rate = math.NaN() },
		"not -1":                      func(w *Workload) { w.Rate = -1 },
		"no record is due":            func(w *Workload) { w.Rate = 0.05 },
		"duration must be":            func(w *Workload) { w.Duration = 0 },
		"warm-up must be":             func(w *Workload) { w.Warmup = -1 },
		"does not linger":             func(w *Workload) { w.Properties = []Setting{{"linger.ms", "5"}, {"producer.type", "sync"}} },
		"batch.size of at least 1100": func(w *Workload) { w.RecordSize, w.Properties = 1000, []Setting{{"batch.size", "1024"}} },
		"does not fit":                func(w *Workload) { w.Properties = []Setting{{"buffer.memory", "99"}} },
	} {
		load := Default()
		change(&load)
		if err := load.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestDefaultsGiveWay(t *testing.T) {
	for name, change := range map[string]func(*Workload){
		"to the largest record":     func(w *Workload) { w.RecordSize = MaxRecordSize },
		"to a small request":        func(w *Workload) { w.Properties = []Setting{{"max.request.size", "4096"}} },
		"to a small fetch":          func(w *Workload) { w.Properties = []Setting{{"fetch.max.bytes", "4096"}} },
		"to a large partition read": func(w *Workload) { w.Properties = []Setting{{"max.partition.fetch.bytes", "100000000"}} },
	} {
		load := Default()
		change(&load)
		if err := load.Validate(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestOnlyAcksChangesAcrossAcks(t *testing.T) {
	values := func(acks string) map[string]string {
		load := Default()
		load.Properties = []Setting{{"acks", acks}}
		client, err := load.Client()
		if err != nil {
			t.Fatal(err)
		}
		all := client.Values()
		delete(all, "acks")
		return all
	}
	if all := values("all"); !maps.Equal(values("0"), all) || !maps.Equal(values("1"), all) || all["enable.idempotence"] != "false" {
		t.Errorf("acks=0: %v\nacks=1: %v\nacks=all: %v", values("0"), values("1"), all)
	}
}

func TestTopicBoundsItsFootprint(t *testing.T) {
	load := Default()
	load.Partitions, load.RetainBytes, load.TopicSettings = 4, 64<<20, map[string]string{"file.delete.delay.ms": "5"}
	want := map[string]string{"retention.bytes": "16777216", "segment.bytes": "4194304", "file.delete.delay.ms": "5"}
	if got := load.Topic(); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	load.RetainBytes = 0
	if got := load.Topic(); !maps.Equal(got, load.TopicSettings) {
		t.Errorf("with retention left to the broker, got %v", got)
	}
}

func TestManyProducersShareTheirBuffers(t *testing.T) {
	for producers, want := range map[int]int{1: 8 << 20, 4: 8 << 20, 16: 2 << 20, 50: 1 << 20} {
		load := Default()
		load.Producers = producers
		if client, err := load.Client(); err != nil || client.BufferMemory != want {
			t.Errorf("%d producers have %d bytes each, %v", producers, client.BufferMemory, err)
		}
	}
}
