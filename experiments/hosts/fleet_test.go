package hosts

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/runner"
	"github.com/millrace/millrace/bench/workload"
	"github.com/millrace/millrace/bench/yamlfile"
	"github.com/millrace/millrace/experiments/agent"
	"github.com/millrace/millrace/experiments/target"
)

const secret = "0123456789abcdef0123456789abcdef"

var token = sync.OnceValues(func() (agent.Token, error) { return agent.NewToken(secret) })

// serve starts an agent in this process, which ends with ctx.
func serve(ctx context.Context, t *testing.T, skew func(time.Duration) time.Duration) string {
	listener, err := net.Listen("tcp", target.AnyPort)
	if err != nil {
		t.Fatal(err)
	}
	config, served := agent.Config{Local: target.Local{Parent: t.TempDir()}, Skew: skew}, make(chan error)
	if config.Token, err = token(); err != nil {
		t.Fatal(err)
	}
	go func() { served <- agent.Serve(ctx, listener, config) }()
	t.Cleanup(func() {
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	return listener.Addr().String()
}

func dialHosts(t *testing.T, text string) (*Fleet, error) {
	dir := t.TempDir()
	write(t, dir, "token", secret)
	file, err := Load(write(t, dir, "hosts.yaml", "token-file: token\n"+text))
	if err != nil {
		t.Fatal(err)
	}
	return Connect(t.Context(), file)
}

func connect(t *testing.T, text string) *Fleet {
	fleet, err := dialHosts(t, text)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = fleet.Close() })
	return fleet
}

// measure runs a workload from the fleet on a broker in this process.
func measure(t *testing.T, fleet *Fleet, fields string, progress func(runner.Progress)) (*result.Result, error) {
	broker, err := millrace.Start(t.Context(), millrace.Config{
		DataDir: t.TempDir(), Listen: target.AnyPort, Logger: slog.New(slog.DiscardHandler),
		Settings: map[string]string{"group.initial.rebalance.delay.ms": "0"},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = broker.Close() }()
	load := workload.Default()
	load.Warmup, load.Duration = 0, 500*time.Millisecond
	node, err := yamlfile.Parse("workload.yaml", []byte(fields))
	if err == nil {
		err = load.Apply(node)
	}
	if err != nil {
		t.Fatal(err)
	}
	return runner.Run(t.Context(), load, runner.Options{Bootstrap: []string{broker.Addr()}, Factory: fleet.Factory(), Progress: progress})
}

func mustMeasure(t *testing.T, fleet *Fleet, fields string, progress func(runner.Progress)) *result.Result {
	t.Helper()
	measured, err := measure(t, fleet, fields, progress)
	if err != nil {
		t.Fatal(err)
	}
	if audit := measured.Audit; !audit.Clean || !audit.Complete || audit.Sent == 0 {
		t.Errorf("%s: the audit is %+v", fields, audit)
	}
	return measured
}

func TestHistogramsAndAuditsOfSeveralHostsMergeWhole(t *testing.T) {
	t.Parallel()
	fleet := connect(t, fmt.Sprintf("load: [%s, %s]", serve(t.Context(), t, nil), serve(t.Context(), t, nil)))
	for _, fields := range []string{"{driver: client}", "{driver: raw}", "{subscribe: true}"} {
		measured := mustMeasure(t, fleet, strings.Replace(fields, "{", "{rate: 1000, producers: 3, groups: 2, consumers: 2, topics: 2, ", 1), nil)
		sent := measured.Audit.Sent
		if sent+measured.Produce.Unsent != 500 || measured.Latency.Produce.Count != sent || len(measured.Groups) != 2 {
			t.Errorf("%s: %d sent, and %d timed", fields, sent, measured.Latency.Produce.Count)
		}
		if measured.Latency.Clock.Verdict != result.ClockWithheld && measured.Histograms.EndToEnd.Count() != 2*sent {
			t.Errorf("%s: %d end-to-end times for %d records in two groups", fields, measured.Histograms.EndToEnd.Count(), sent)
		}
		var shares []string
		for _, h := range measured.Hosts {
			shares = append(shares, fmt.Sprint(h.Name, " ", h.Producers, h.Consumers))
		}
		if got := strings.Join(shares, ", "); got != "load-1 2 2, load-2 1 2" {
			t.Errorf("%s: the hosts are %s", fields, got)
		}
		if stored, _ := json.Marshal(measured); strings.Contains(string(stored), "127.0.0.1") || strings.Contains(string(stored), secret) {
			t.Errorf("the result holds an address or the token: %s", stored)
		}
	}
	if measured := mustMeasure(t, fleet, "{rate: 1000}", nil); measured.Latency.Clock.Verdict != result.ClockSingle || len(measured.Hosts) != 1 {
		t.Errorf("one producer and one consumer: %+v on %d hosts", measured.Latency.Clock, len(measured.Hosts))
	}
	if measured := mustMeasure(t, fleet, "{backlog: 100kB, producers: 2, consumers: 2, duration: 30s}", nil); measured.Audit.Consumed != 1000 {
		t.Errorf("%d records of a backlog of 1,000 were read", measured.Audit.Consumed)
	}
}

func apart(consumersEnd context.Context, t *testing.T, producers, consumers func(time.Duration) time.Duration) *Fleet {
	return connect(t, fmt.Sprintf("load: [{agent: %s, clients: producers}, {agent: %s, clients: consumers}]",
		serve(t.Context(), t, producers), serve(consumersEnd, t, consumers)))
}

func TestSkewedClocksAreCorrectedFor(t *testing.T) {
	t.Parallel()
	fleet := apart(t.Context(), t, func(d time.Duration) time.Duration { return d + time.Hour }, func(d time.Duration) time.Duration { return d - time.Hour })
	// One batch, sent after the linger, so the true times lie between 0.5 s and the run's length.
	began := time.Now()
	measured := mustMeasure(t, fleet, "{rate: 100, partitions: 1, duration: 1s, properties: {linger.ms: 1000}}", nil)
	clock, times := measured.Latency.Clock, measured.Latency.EndToEnd
	if times == nil || *clock.ErrorUs <= 0 || times.Max < 500_000 || times.Max > time.Since(began).Microseconds() {
		t.Errorf("the end-to-end times are %+v, with clocks that are %s", times, clock.Verdict)
	}
	if skew := time.Duration(measured.Hosts[0].Clock.OffsetUs-measured.Hosts[1].Clock.OffsetUs) * time.Microsecond; skew.Round(time.Minute) != 2*time.Hour {
		t.Errorf("the clocks were found %v apart", skew)
	}
}

func TestClockThatMovesDuringARunWithholdsEndToEndTimes(t *testing.T) {
	t.Parallel()
	var step atomic.Int64
	fleet := apart(t.Context(), t, nil, func(d time.Duration) time.Duration { return d + time.Duration(step.Load()) })
	measured := mustMeasure(t, fleet, "{rate: 1000, duration: 1s}", func(p runner.Progress) {
		if p.Elapsed > 0 {
			step.Store(int64(time.Minute))
		}
	})
	if times := measured.Latency; times.Clock.Verdict != result.ClockWithheld || *times.Clock.ErrorUs < 59e6 || times.EndToEnd != nil || times.Produce == nil {
		t.Errorf("the latency is %+v, with clocks %+v", times, times.Clock)
	}
}

func TestLostLoadHostFailsTheRunAndIsNotTakenForLoss(t *testing.T) {
	t.Parallel()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	fleet := apart(ctx, t, nil, nil)
	if err := fleet.Lost(); err != nil {
		t.Fatal(err)
	}
	measured, err := measure(t, fleet, "{rate: 1000, duration: 1m}", func(p runner.Progress) {
		if p.ConsumeRate > 0 {
			stop()
		}
	})
	expectError(t, err, "load-2")
	expectError(t, fleet.Lost(), "load-2")
	if measured == nil || measured.Status != result.Failed || measured.Audit.Lost != 0 || measured.Audit.Complete {
		t.Errorf("the result is %+v", measured)
	}
}

func TestUnreachableAgentLeavesTheOthersFree(t *testing.T) {
	t.Parallel()
	var ports target.Ports
	defer ports.Release()
	closed, err := ports.Reserve()
	if err != nil {
		t.Fatal(err)
	}
	good := serve(t.Context(), t, nil)
	_, err = dialHosts(t, fmt.Sprintf("load: %s\nbrokers: %s", good, closed))
	expectError(t, err, "broker-1 ("+closed+"): cannot reach an agent")
	connect(t, "load: "+good)
}

func TestWhatCannotBeDoneAcrossHostsIsRefused(t *testing.T) {
	t.Parallel()
	fleet := connect(t, fmt.Sprintf("load: %s\nbrokers: [{agent: %s, brokers: 2}]", serve(t.Context(), t, nil), serve(t.Context(), t, nil)))
	for want, spec := range map[string]target.Spec{
		"cannot be delayed":     {Kind: target.Millrace, Brokers: 2, Delay: time.Millisecond},
		"or cut off":            {Kind: target.Millrace, Brokers: 2, Cuttable: true},
		"room for 2 of":         {Kind: target.Millrace, Brokers: 3},
		"--kafka-home":          {Kind: target.Kafka, KafkaHome: "kafka"},
		"authorizer.class.name": {Kind: target.Kafka, Settings: map[string]string{"authorizer.class.name": "a.B"}},
	} {
		_, err := fleet.Open(t.Context(), spec)
		expectError(t, err, want)
	}
}
