package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"testing"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/workload"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "serve" {
		if err := serve(os.Args); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	// These tests mostly wait for a schedule, so more can run than there are cores.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	m.Run()
}

// serve makes the test's binary a real broker, which spares building the command.
func serve(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	value := func(flag string) string { return args[slices.Index(args, flag)+1] }
	broker, err := millrace.Start(ctx, millrace.Config{DataDir: value("--data-dir"), Listen: value("--listen"), HTTP: value("--http")})
	if err != nil {
		return err
	}
	fmt.Printf("ready: %s\nhttp: %s\n", broker.Addr(), broker.HTTPAddr())
	<-ctx.Done()
	return broker.Close()
}

// startBroker starts a broker in this process.
func startBroker(t *testing.T, settings map[string]string) (address string) {
	t.Helper()
	broker, err := millrace.Start(t.Context(), millrace.Config{DataDir: t.TempDir(), Settings: settings})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := broker.Close(); err != nil {
			t.Error(err)
		}
	})
	return broker.Addr()
}

// smallLoad has no warm-up, and keeps the disk's speed out of the run.
func smallLoad(driver string, properties ...string) workload.Workload {
	load := workload.Default()
	load.Driver, load.Partitions, load.Warmup, load.RetainBytes = driver, 3, 0, 0
	load.TopicSettings = map[string]string{"write.caching": "true"}
	load.Properties = settings(append([]string{"fetch.max.wait.ms=50"}, properties...)...)
	return load
}

func mustBeWhole(t *testing.T, measured *result.Result, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	if !measured.Audit.Clean || !measured.Audit.Complete {
		t.Fatalf("the audit: %+v", measured.Audit)
	}
}
