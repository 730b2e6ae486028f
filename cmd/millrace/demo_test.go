package main

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/experiments/demo"
)

// These tests start the real broker as a process.

func readDemoSummary(t *testing.T, dir string) (summary demo.Summary) {
	t.Helper()
	saved, err := os.ReadFile(filepath.Join(dir, "summary.json"))
	if err == nil {
		err = json.Unmarshal(saved, &summary)
	}
	if err != nil {
		t.Fatal(err)
	}
	return summary
}

func TestDemoMeasuresOneBrokerAndThreeAndAnswers(t *testing.T) {
	dir := t.TempDir()
	status, stdout, stderr := runWords(t.Context(), "demo --duration 100ms --out", dir)
	if status != 0 {
		t.Fatalf("exit status %d: %s", status, stderr)
	}
	summary := readDemoSummary(t, dir)
	if summary.SchemaVersion != demo.SchemaVersion || len(summary.Runs) != 12 || summary.Verdict == demo.Unknown {
		t.Errorf("got %+v", summary)
	}
	for _, row := range summary.Runs {
		if _, err := os.Stat(filepath.Join(dir, row.Folder, "report.html")); err != nil || !row.Audit.Complete || row.Audit.Consumed != row.Audit.Sent {
			t.Errorf("%s: %+v, %v", row.Folder, row.Audit, err)
		}
		if (row.Replication.FollowerLag != nil) != (row.Brokers == 3) {
			t.Errorf("%s has %d brokers and a follower lag of %+v", row.Folder, row.Brokers, row.Replication.FollowerLag)
		}
	}
	if !strings.Contains(stdout, summary.Answer) || !strings.Contains(stdout, filepath.Join(dir, "report.html")) {
		t.Errorf("no answer or no report in:\n%s", stdout)
	}
	expectNoBrokerData(t, dir)
}

// interrupter presses Ctrl-C at the first line of progress.
type interrupter context.CancelFunc

func (interrupt interrupter) Write(p []byte) (int, error) {
	interrupt()
	return len(p), nil
}

func TestAnInterruptedDemoCleansUpAndClaimsNothing(t *testing.T) {
	dir := t.TempDir()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	status := run(ctx, []string{"demo", "--duration", "1m", "--out", dir}, io.Discard, interrupter(interrupt))
	summary := readDemoSummary(t, dir)
	if status != exitFailure || summary.Verdict != demo.Unknown || len(summary.Runs) != 1 || summary.Runs[0].Status != result.Interrupted {
		t.Errorf("exit status %d, and %+v", status, summary)
	}
	expectNoBrokerData(t, dir)
}

func TestBenchRunReadsTheStartedBrokersCounters(t *testing.T) {
	measured := benchResult(t, "bench run --rate 1000 --warmup 0s --duration 200ms")
	broker := measured.Broker
	if broker.AppendedRecords == nil || broker.Flushes == nil || broker.UnflushedBytes == nil {
		t.Fatalf("metrics are missing from %+v", broker)
	}
	if measured.Audit.Acknowledged != 200 || *broker.AppendedRecords != 200 || *broker.Flushes == 0 {
		t.Errorf("%d records appended in %d flushes, and %+v", *broker.AppendedRecords, *broker.Flushes, measured.Audit)
	}
}

func TestBenchRunStartsABrokerForEachReplica(t *testing.T) {
	measured := benchResult(t, "bench run --replicas 3 --rate 1000 --warmup 0s --duration 200ms --set min.insync.replicas=3")
	broker := measured.Broker
	if broker.Brokers != 3 || *broker.AppendedRecords != 3*200 || measured.Durability != "flushed to disk on 3 of 3 replicas" {
		t.Errorf("%d brokers appended %d records, %s", broker.Brokers, *broker.AppendedRecords, measured.Durability)
	}
	if runtime.GOOS == "linux" && len(broker.PeakRSSBytesEach) != 3 {
		t.Errorf("the peaks of memory are %v", broker.PeakRSSBytesEach)
	}
	if got := measured.Replication; got.Elections == nil || got.FollowerLag == nil || got.FollowerLag.AtEnd == nil {
		t.Errorf("figures are missing from %+v", got)
	}
}
