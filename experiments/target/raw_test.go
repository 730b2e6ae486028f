//go:build interop

package target

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/bench/payload"
	"github.com/millrace/millrace/bench/runner"
	"github.com/millrace/millrace/bench/workload"
)

func rawLoad(replicas int, properties string) workload.Workload {
	load := smallLoad(replicas)
	load.Driver, load.Partitions, load.Rate, load.RetainBytes = workload.RawDriver, 6, 5000, 0
	for pair := range strings.FieldsSeq(properties) {
		name, value, _ := strings.Cut(pair, "=")
		load.Properties = append(load.Properties, workload.Setting{Name: name, Value: value})
	}
	return load
}

func expectExact(t *testing.T, running Running, load workload.Workload, events ...runner.Event) {
	t.Helper()
	got, err := MeasureOn(t.Context(), running, load, runner.Options{Patience: time.Minute, Events: events})
	must(t, err)
	if !got.Audit.Clean || !got.Audit.Complete || got.Audit.Sent == 0 || got.Audit.Failed > 0 {
		t.Errorf("got %+v; the producer says %q and the consumer %q", got.Audit, got.Produce.FirstFailure, got.Consume.LastFailure)
	}
}

func TestRawDriverOnRealBrokers(t *testing.T) {
	for _, spec := range []Spec{{Kind: Millrace, Brokers: 1}, {Kind: Millrace, Brokers: 3, Cuttable: true}, {Kind: Kafka, Brokers: 1}, {Kind: Kafka, Brokers: 3}} {
		t.Run(fmt.Sprint(spec.Kind, "-", spec.Brokers), func(t *testing.T) {
			if spec.Kind == Kafka {
				spec.KafkaHome = kafkaHome
			}
			running := openReal(t, spec)
			for properties, shape := range map[string]func(*workload.Workload){
				"enable.idempotence=true buffer.memory=2000000": func(w *workload.Workload) { w.Rate = 0 },
				"acks=0 compression.type=zstd":                  func(w *workload.Workload) { w.Payload.Compressible = 0.5 },
				"producer.type=sync":                            func(w *workload.Workload) { w.Rate, w.Producers = 0, 16 },
				"acks=1": func(w *workload.Workload) {
					w.Topics, w.Producers, w.Groups, w.Consumers, w.Subscribe, w.Keys.Distribution = 2, 3, 2, 2, true, payload.Uniform
					w.Sizes = []payload.Size{{Bytes: 20, Weight: 1}, {Bytes: 100, Weight: 1}}
				},
			} {
				t.Run(properties, func(t *testing.T) {
					load := rawLoad(spec.Brokers, properties)
					shape(&load)
					expectExact(t, running, load)
				})
			}
			faults := map[string]func(int32) error{}
			if spec.Brokers > 1 {
				faults["killed leader"] = running.Kill
			}
			if spec.Cuttable {
				faults["paused leader"], faults["cut-off leader"] = running.Pause, running.Isolate
			}
			for name, fault := range faults {
				t.Run(name, func(t *testing.T) {
					load := rawLoad(spec.Brokers, "enable.idempotence=true request.timeout.ms=3000")
					load.Duration = 2 * time.Second
					expectExact(t, running, load, runner.Event{At: time.Second, Name: name, Do: func(_ context.Context, leader int32) error {
						return fault(leader)
					}})
				})
			}
		})
	}
}
