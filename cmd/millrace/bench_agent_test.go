package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/millrace/millrace/bench/runner"
	"github.com/millrace/millrace/bench/workload"
	"github.com/millrace/millrace/experiments/agent"
	"github.com/millrace/millrace/experiments/hosts"
	"github.com/millrace/millrace/experiments/target"
)

const agentSecret = "0123456789abcdef0123456789abcdef"

// These first arguments make the test binary act as the command, or as a coordinator that never ends.
const asProcess, asCoordinator = "as-agent-process", "as-coordinator"

func init() {
	switch {
	case len(os.Args) < 3:
	case os.Args[1] == asProcess:
		os.Args = slices.Delete(os.Args, 1, 2)
		main()
	case os.Args[1] == asCoordinator:
		panic(coordinateForever(context.Background(), os.Args[2]))
	}
}

func coordinateForever(ctx context.Context, hostsFile string) error {
	file, err := hosts.Load(hostsFile)
	if err != nil {
		return err
	}
	fleet, err := hosts.Connect(ctx, file)
	if err != nil {
		return err
	}
	running, err := fleet.Open(ctx, target.Spec{Kind: target.Millrace})
	if err != nil {
		return err
	}
	load := workload.Default()
	load.Rate, load.Duration = 100, time.Hour
	_, err = target.MeasureOn(ctx, running, load, runner.Options{Factory: fleet.Factory()})
	return err
}

type agentProcess struct {
	*exec.Cmd
	address, dir, log string
}

func startAgent(t *testing.T, tokenFile string) agentProcess {
	dir := t.TempDir()
	command, stdout, stderr := startLogged(t, os.Args[0], asProcess, "bench", "agent", "--listen", target.AnyPort, "--token-file", tokenFile, "--data-dir", dir)
	return agentProcess{command, awaitMatch(t, stdout, `ready: (\S+)\n`)[1], dir, stderr}
}

func writeText(t *testing.T, path, text string) string {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func connectFleet(t *testing.T, tokenFile, text string) *hosts.Fleet {
	file, err := hosts.Load(writeText(t, filepath.Join(t.TempDir(), "hosts.yaml"), fmt.Sprintf("token-file: %q\n%s", tokenFile, text)))
	if err != nil {
		t.Fatal(err)
	}
	fleet, err := hosts.Connect(t.Context(), file)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = fleet.Close() })
	return fleet
}

func (a agentProcess) expectClean(t *testing.T, brokers []string) {
	t.Helper()
	if left, _ := os.ReadDir(a.dir); len(left) > 0 {
		t.Errorf("%v was left behind", left)
	}
	for _, address := range brokers {
		if err := target.CheckFree(address); err != nil {
			t.Errorf("a broker still runs: %v", err)
		}
	}
	if log, _ := os.ReadFile(a.log); strings.Contains(string(log), agentSecret) {
		t.Error("the agent logged its token")
	}
}

func TestAgentsRunAClusterThroughFaults(t *testing.T) {
	t.Parallel()
	token := writeText(t, filepath.Join(t.TempDir(), "token"), agentSecret)
	first, second := startAgent(t, token), startAgent(t, token)
	fleet := connectFleet(t, token, fmt.Sprintf("load: %s\nbrokers: [{agent: %s, brokers: 2}, %[1]s]", first.address, second.address))
	running, err := fleet.Open(t.Context(), target.Spec{Kind: target.Millrace, Brokers: 3})
	if err != nil {
		t.Fatal(err)
	}
	// An experiment keeps the targets that it compares up together.
	beside, err := fleet.Open(t.Context(), target.Spec{Kind: target.Millrace})
	if err != nil {
		t.Fatal(err)
	}
	load := workload.Default()
	load.Replicas, load.Rate, load.Warmup, load.Duration = 3, 500, 0, 2*time.Second
	load.Properties = []workload.Setting{{Name: "enable.idempotence", Value: "true"}}
	var killed int32
	measured, err := target.MeasureOn(t.Context(), running, load, runner.Options{Factory: fleet.Factory(), Patience: time.Minute, Events: []runner.Event{
		{At: 100 * time.Millisecond, Name: "pause", Do: func(_ context.Context, leader int32) error {
			return errors.Join(running.Pause(leader), running.Resume(leader))
		}},
		{At: 300 * time.Millisecond, Name: "kill", Do: func(_ context.Context, leader int32) error {
			killed = leader
			return errors.Join(running.Kill(leader), target.CheckFree(running.Bootstrap()[leader-1]))
		}},
		{At: time.Second, Name: "restart", Do: func(ctx context.Context, _ int32) error { return running.Restart(ctx, killed) }},
	}})
	if err != nil {
		t.Fatal(err)
	}
	if audit := measured.Audit; !audit.Clean || !audit.Complete || audit.Sent == 0 || len(measured.Events) != 3 {
		t.Errorf("the audit is %+v, after %+v", audit, measured.Events)
	}
	var places []string
	for _, host := range measured.Hosts {
		places = append(places, fmt.Sprint(host.Name, host.Brokers))
	}
	if want := []string{"load-1+broker-2[2]", "broker-1[1 3]"}; !slices.Equal(places, want) {
		t.Errorf("the brokers were on %q, want %q", places, want)
	}

	if err := errors.Join(beside.Stop(), beside.Stop(), target.CheckFree(beside.Bootstrap()[0]), running.Resume(1)); err != nil {
		t.Errorf("stopping one of two targets: %v", err)
	}

	// An agent that is told to stop takes its brokers with it, and the coordinator learns of that.
	if err := errors.Join(second.Process.Signal(syscall.SIGTERM), second.Wait()); err != nil {
		t.Error(err)
	}
	if err := running.Watch(t.Context()); err == nil || !strings.Contains(err.Error(), "broker-1: contact with its agent was lost") {
		t.Errorf("watching a lost host: %v", err)
	}
	_ = running.Stop() // It reports the lost host again.
	first.expectClean(t, running.Bootstrap())
	second.expectClean(t, nil)
}

func TestAgentCleansUpAfterAKilledCoordinator(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	token := writeText(t, filepath.Join(dir, "token"), agentSecret)
	host := startAgent(t, token)
	coordinator, _, _ := startLogged(t, os.Args[0], asCoordinator,
		writeText(t, filepath.Join(dir, "hosts.yaml"), fmt.Sprintf("token-file: token\nload: %s\nbrokers: %[1]s", host.address)))
	broker := awaitMatch(t, host.log, `started a broker.* address=(\S+)\n`)[1]
	awaitMatch(t, host.log, "started load")
	if err := coordinator.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	awaitMatch(t, host.log, "the session ended; ")
	host.expectClean(t, []string{broker})
	connectFleet(t, token, "load: "+host.address)
}

func TestAgentMistakes(t *testing.T) {
	t.Setenv(agent.TokenVariable, "")
	expectOneLine(t, exitUsage, "no token", "bench agent --listen 127.0.0.1:0")
	t.Setenv(agent.TokenVariable, agentSecret)
	expectOneLine(t, exitUsage, "HOST:PORT", "bench agent --listen 9470")
	expectOneLine(t, exitUsage, "one IP address", "bench agent --listen 127.0.0.1:0 --broker-address here")
	expectOneLine(t, exitFailure, "--data-dir", "bench agent --listen 127.0.0.1:0 --data-dir", filepath.Join(t.TempDir(), "absent"))
	if listen := newBenchAgentCommand().Flag("listen").DefValue; !strings.HasPrefix(listen, "127.0.0.1:") {
		t.Errorf("by default an agent listens on %s", listen)
	}
}
