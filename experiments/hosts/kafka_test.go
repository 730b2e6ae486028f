//go:build interop

package hosts

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/runner"
	"github.com/millrace/millrace/bench/workload"
	"github.com/millrace/millrace/experiments/target"
)

func TestAgentsRunKafka(t *testing.T) {
	fleet := connect(t, fmt.Sprintf("load: %s\nbrokers: [%[1]s, %s]", serve(t.Context(), t, nil), serve(t.Context(), t, nil)))
	const heap = 256 << 20
	running, err := fleet.Open(t.Context(), target.Spec{Kind: target.Kafka, Brokers: 2, Heap: heap, Settings: map[string]string{"num.io.threads": "2"}})
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(running.Pause(2), running.Resume(2), running.Kill(2), running.Restart(t.Context(), 2)); err != nil {
		t.Fatal(err)
	}
	load := workload.Default()
	load.Replicas, load.Rate, load.Warmup, load.Duration = 2, 500, 0, time.Second
	measured, err := target.MeasureOn(t.Context(), running, load, runner.Options{Factory: fleet.Factory(), Patience: time.Minute})
	if err := errors.Join(err, running.Stop()); err != nil {
		t.Fatal(err)
	}
	if audit := measured.Audit; !audit.Clean || !audit.Complete || audit.Sent == 0 {
		t.Errorf("the audit is %+v", audit)
	}
	if broker := measured.Broker; broker.Kind != result.KindKafka || broker.Java.HeapBytes != heap || broker.Settings["num.io.threads"] != "2" {
		t.Errorf("the broker is described as %+v", broker)
	}
}
