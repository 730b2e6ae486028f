package target

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/runner"
	"github.com/millrace/millrace/bench/workload"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "serve" {
		os.Exit(serveFake(os.Args))
	}
	os.Exit(m.Run())
}

const fakeDataBytes = 1 << 20

// serveFake stands in for `millrace serve`, and misbehaves as its settings say.
func serveFake(args []string) int {
	if slices.Contains(args, "refuse=true") || os.Getenv("MILLRACE_STRAY") != "" {
		fmt.Fprintln(os.Stderr, "starting\nmillrace: no such setting")
		return 2
	}
	if os.WriteFile(filepath.Join(args[slices.Index(args, "--data-dir")+1], "log"), make([]byte, fakeDataBytes), 0o600) != nil {
		return 1
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	cluster := kfake.MustCluster(kfake.NumBrokers(1))
	metrics := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintln(w, "millrace_unflushed_bytes 3")
	}))
	fmt.Printf("ready: %s\nhttp: %s\n", cluster.ListenAddrs()[0], metrics.Listener.Addr())
	for slices.Contains(args, "crash=true") {
		if partition := cluster.PartitionInfo("run", 0); partition != nil && partition.HighWatermark > 0 {
			panic("planted")
		}
		time.Sleep(time.Millisecond)
	}
	<-ctx.Done()
	return 0
}

func measure(t *testing.T, settings map[string]string, duration time.Duration) (*result.Result, error) {
	t.Helper()
	load, parent := workload.Default(), t.TempDir()
	load.Partitions, load.Rate, load.Warmup, load.Duration, load.RetainBytes = 1, 1000, 0, duration, 0
	measured, err := Measure(t.Context(), Config{Parent: parent, Settings: settings}, load, runner.Options{Topic: "run"})
	if left, _ := os.ReadDir(parent); len(left) > 0 {
		t.Errorf("%s was left behind", left[0].Name())
	}
	return measured, err
}

func TestAStartedBrokerIsMeasured(t *testing.T) {
	t.Setenv("MILLRACE_STRAY", "must not reach the broker")
	measured, err := measure(t, map[string]string{"write.caching": "true", "log.dirs": "/home/ann"}, 300*time.Millisecond)
	if err != nil {
		t.Fatal(err)
	}
	broker := measured.Broker
	if !broker.Started || *broker.ReadyMs <= 0 || *broker.UnflushedBytes != 3 || broker.Settings["log.dirs"] != "PATH" {
		t.Errorf("got %+v", broker)
	}
	if strings.HasPrefix(measured.Durability, "flushed") {
		t.Errorf("with write.caching, the durability is %q", measured.Durability)
	}
	if runtime.GOOS == "linux" && (broker.CPU == nil || *broker.PeakRSSBytes < fakeDataBytes || broker.PeakDataBytes == 0) {
		t.Errorf("got %+v", broker)
	}
}

func TestABrokerThatRefusesToStartSaysWhy(t *testing.T) {
	measured, err := measure(t, map[string]string{"refuse": "true"}, time.Hour)
	if want := "the broker did not start: no such setting (exit status 2)"; measured != nil || err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestABrokersDeathEndsTheRun(t *testing.T) {
	measured, err := measure(t, map[string]string{"crash": "true"}, time.Hour)
	if err == nil || measured == nil || measured.Status != result.Failed || !strings.Contains(measured.Error, "the broker died: panic: planted") {
		t.Errorf("got %+v, %v", measured, err)
	}
}

func TestStopEndsTheProcess(t *testing.T) {
	cluster, err := Start(t.Context(), Config{Parent: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	if err := cluster.Stop(); err != nil || cluster.Brokers[0].Process.Signal(syscall.Signal(0)) == nil {
		t.Errorf("Stop returned %v, and the process must be gone", err)
	}
}

func TestARunThatCannotFitIsRefused(t *testing.T) {
	load := workload.Default()
	load.RetainBytes = 1 << 60
	measured, err := Measure(t.Context(), Config{Parent: t.TempDir()}, load, runner.Options{MaxDataBytes: 1 << 60})
	if measured != nil || err == nil || !strings.Contains(err.Error(), "of free disk") {
		t.Errorf("got %v", err)
	}
}
