package runner

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/bench/clientdriver"
	"github.com/millrace/millrace/bench/driver"
	"github.com/millrace/millrace/bench/result"
)

// watchedFactory lets a test see a run's first clients.
type watchedFactory struct{ first driver.Clients }

func (w *watchedFactory) Open(ctx context.Context, run driver.Run) (driver.Clients, error) {
	clients, err := driver.Local{Driver: clientdriver.Driver{}}.Open(ctx, run)
	if !run.ReadOnly {
		w.first = clients
	}
	return clients, err
}

func (w *watchedFactory) sample() driver.Sample {
	sample, _ := w.first.Sample(context.Background())
	return sample
}

func (w *watchedFactory) awaitConsumed(t *testing.T, records int64) {
	eventually(t, func() bool {
		sample := w.sample()
		return sample.Consumed >= records && sample.Sending == 0
	})
}

func eventually(t *testing.T, holds func() bool) {
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Error("a condition never held")
			return
		}
	}
}

const lead = 100 * time.Millisecond

// distantFactory runs the given shares of two, with all that passes as JSON, as an agent's does.
type distantFactory struct {
	shares    []int
	annotated bool
}

type distantClients struct{ driver.Clients }

func viaJSON[Value any](value Value) (copied Value, err error) {
	encoded, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(encoded, &copied)
	}
	return copied, err
}

func (d *distantFactory) Open(ctx context.Context, run driver.Run) (driver.Clients, error) {
	run, err := viaJSON(run)
	var shares []driver.Clients
	for _, index := range d.shares {
		share := driver.Share{Producers: driver.Part{Index: index, Of: 2}, Consumers: driver.Part{Index: 1 - index, Of: 2}}
		clients, failure := driver.Local{Driver: clientdriver.Driver{}, Share: &share}.Open(ctx, run)
		shares, err = append(shares, distantClients{clients}), errors.Join(err, failure)
	}
	return driver.Join(shares...), err
}

func (d *distantFactory) Annotate(*result.Result) { d.annotated = true }

func (distantClients) Lead() time.Duration { return lead }

func (d distantClients) Close(ctx context.Context) (driver.Totals, error) {
	totals, _ := d.Clients.Close(ctx)
	return viaJSON(totals)
}

func TestClientsElsewhereStartTogetherAndAddUp(t *testing.T) {
	t.Parallel()
	cluster, options := fakeBroker(t)
	var firstRecord atomic.Pointer[time.Time]
	onEach(cluster, kmsg.Produce, func(*kmsg.ProduceRequest) { firstRecord.CompareAndSwap(nil, new(time.Now())) })
	factory := &distantFactory{shares: []int{0, 1}}
	options.Factory = factory
	load := shortLoad()
	load.Producers, load.Groups, load.Consumers = 3, 2, 3
	began := time.Now()
	got := mustRun(t, load, options)
	if got.Audit != allOf(600) || got.Latency.Produce.Count != 400 || got.Latency.EndToEnd.Count != 800 || !factory.annotated {
		t.Errorf("got %+v and %+v", got.Audit, got.Latency)
	}
	if first := *firstRecord.Load(); first.Before(got.StartedAt) || first.Sub(began) < lead {
		t.Errorf("the first record came at %v, in a run that started at %v", first, got.StartedAt)
	}
}

func TestAMissingShareIsNoCleanRun(t *testing.T) {
	t.Parallel()
	_, options := fakeBroker(t)
	options.Factory = &distantFactory{shares: []int{0}}
	load := shortLoad()
	load.Producers, load.Consumers = 2, 2
	got, err := Run(t.Context(), load, options)
	if err == nil || !strings.Contains(got.Error, "not whole") || got.Audit.Clean || got.Audit.Complete {
		t.Errorf("%v: %+v", err, got.Audit)
	}
}
