package trial

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/millrace/millrace/experiments/faults/machine"
	"github.com/millrace/millrace/experiments/faults/nemesis"
)

func TestMain(m *testing.M) {
	machine.Main()
	os.Exit(m.Run())
}

// scripted returns a run of three brokers with the given rounds.
func scripted(rounds ...[]nemesis.Kind) Spec {
	spec := Spec{Brokers: 3, Replicas: 3, Partitions: 2, SegmentBytes: 16 << 10, MinInSync: 2, RebalanceLeaders: true, FlushTime: 2 * time.Millisecond}
	for i, kinds := range rounds {
		var round nemesis.Round
		for _, kind := range kinds {
			round = append(round, nemesis.Fault{Kind: kind, Length: time.Second, Seed: uint64(10*i + len(round))})
		}
		spec.Plan = append(spec.Plan, round)
	}
	return spec
}

// runAll runs at once, whatever go test's limit, since runs mostly wait.
func runAll(t *testing.T, specs ...Spec) []*Result {
	results, errs := make([]*Result, len(specs)), make(chan error, len(specs))
	for i, spec := range specs {
		go func() {
			var err error
			results[i], err = Run(t.Context(), spec)
			errs <- err
		}()
	}
	for range specs {
		if err := <-errs; err != nil {
			t.Error(err)
		}
	}
	if t.Failed() {
		t.FailNow()
	}
	return results
}

// evidence saves a run where it outlasts the test.
func evidence(result *Result) string {
	folder, err := result.Save(filepath.Join(os.TempDir(), "millrace-faults"))
	return fmt.Sprintf("%ssaved in %s (%v)", result.Summary(), folder, err)
}

func TestShortRunsShowNoAnomaly(t *testing.T) {
	t.Parallel()
	type kinds = []nemesis.Kind
	durable := scripted(kinds{nemesis.FailedFlush, nemesis.LostResponses}, kinds{nemesis.PowerLossAll}, kinds{nemesis.Wipe, nemesis.Pause})
	caching := scripted(kinds{nemesis.Kill, nemesis.OneWay}, kinds{nemesis.Remove}, kinds{nemesis.FullDisk, nemesis.Partition})
	caching.WriteCaching, caching.RetentionBytes, caching.ConsumerProtocol = true, 32<<10, true
	for _, result := range runAll(t, durable, caching) {
		if len(result.Anomalies) > 0 || len(result.Dealt) < MinFaults || result.Acknowledged < MinAcknowledged {
			t.Errorf("%d faults, %d records\n%s", len(result.Dealt), result.Acknowledged, evidence(result))
		}
		if result.Commits == 0 || result.Fenced == 0 {
			t.Errorf("%d commits acknowledged, %d stale ones refused\n%s", result.Commits, result.Fenced, evidence(result))
		}
		if err := Shortfall(result.Transactions); err != nil || result.Cleaned == 0 {
			t.Errorf("%d records cleaned, and %v\n%s", result.Cleaned, err, evidence(result))
		}
		if len(result.History.Polls) == 0 || result.ReadLive == 0 {
			t.Errorf("no consumer read during the run\n%s", evidence(result))
		}
		if result.ScannedCommitted == 0 || result.ScannedAborted == 0 {
			t.Errorf("the final reads covered %d committed and %d aborted records\n%s", result.ScannedCommitted, result.ScannedAborted, evidence(result))
		}
	}
}

func TestASeedDecidesItsRun(t *testing.T) {
	if !reflect.DeepEqual(NewSpec(7), NewSpec(7)) || reflect.DeepEqual(NewSpec(7).Plan, NewSpec(8).Plan) {
		t.Errorf("seed 7 gave %v and %v, and seed 8 gave %v", NewSpec(7), NewSpec(7), NewSpec(8))
	}
}
