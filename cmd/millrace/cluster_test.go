package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
	"github.com/millrace/millrace/experiments/target"
)

// clusterProcess is a `millrace cluster` that is ready.
type clusterProcess struct {
	*exec.Cmd
	addresses []string
	pids      []int
	stderr    string // a file
}

// awaitMatch returns the submatches of a pattern once a file holds it.
func awaitMatch(t *testing.T, path, pattern string) []string {
	t.Helper()
	for deadline := time.Now().Add(rawclient.Patience); ; time.Sleep(10 * time.Millisecond) {
		text, _ := os.ReadFile(path)
		if match := regexp.MustCompile(pattern).FindStringSubmatch(string(text)); match != nil {
			return match
		}
		if time.Now().After(deadline) {
			t.Fatalf("no %s in:\n%s", pattern, text)
		}
	}
}

// startLogged starts a process with its output in files, and stops it when the test ends.
func startLogged(t *testing.T, name string, args ...string) (command *exec.Cmd, stdout, stderr string) {
	t.Helper()
	create := func() *os.File {
		file, err := os.CreateTemp(t.TempDir(), "output")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = file.Close() })
		return file
	}
	out, log := create(), create()
	command = exec.CommandContext(t.Context(), name, args...)
	command.Stdout, command.Stderr = out, log
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = command.Wait() })
	return command, out.Name(), log.Name()
}

func startCluster(t *testing.T, dir string, brokers int) clusterProcess {
	t.Helper()
	command, stdout, stderr := startLogged(t, os.Args[0], "cluster", "--port", "0", "--data-dir", dir, "--brokers", strconv.Itoa(brokers))
	c := clusterProcess{Cmd: command, stderr: stderr, addresses: strings.Split(awaitMatch(t, stdout, `^ready: (\S+)\n`)[1], ",")}
	if len(c.addresses) != brokers {
		t.Fatalf("%d brokers are ready at %v", brokers, c.addresses)
	}
	for i, address := range c.addresses {
		pid, _ := strconv.Atoi(awaitMatch(t, stdout, fmt.Sprintf(`broker %d: %s pid (\d+)\n`, i+1, address))[1])
		c.pids = append(c.pids, pid)
	}
	return c
}

// end signals the command, and waits for its brokers' ports to be free.
func (c clusterProcess) end(t *testing.T, signal syscall.Signal) {
	t.Helper()
	if err := c.Process.Signal(signal); err != nil {
		t.Fatal(err)
	}
	if err := c.Wait(); err != nil && signal != syscall.SIGKILL {
		log, _ := os.ReadFile(c.stderr)
		t.Fatalf("after %v: %v\n%s", signal, err, log)
	}
	for _, address := range c.addresses {
		for deadline := time.Now().Add(rawclient.Patience); target.CheckFree(address) != nil; time.Sleep(10 * time.Millisecond) {
			if signal != syscall.SIGKILL || time.Now().After(deadline) {
				t.Fatalf("after %v, a broker is left at %s", signal, address)
			}
		}
	}
}

// write adds a record to a topic that is created on demand, and returns its offset and the topic's replicas.
func (c clusterProcess) write(t *testing.T) (offset int64, replicas int) {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(c.addresses...), kgo.AllowAutoTopicCreation(), kgo.MetadataMinAge(50*time.Millisecond))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), rawclient.Patience)
	defer cancel()
	record, err := client.ProduceSync(ctx, &kgo.Record{Topic: "t"}).First()
	if err != nil {
		t.Fatal(err)
	}
	topics, err := kadm.NewClient(client).ListTopics(ctx, "t")
	if err != nil {
		t.Fatal(err)
	}
	return record.Offset, topics["t"].Partitions.NumReplicas()
}

func TestAClusterOutlivesABrokerAndSaysHowToStartItAgain(t *testing.T) {
	t.Parallel()
	c := startCluster(t, filepath.Join(t.TempDir(), "it's data"), 3)
	if offset, replicas := c.write(t); offset != 0 || replicas != 3 {
		t.Errorf("got offset %d in a topic of %d replicas", offset, replicas)
	}
	if err := syscall.Kill(c.pids[0], syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	advice := awaitMatch(t, c.stderr, `broker 1 has stopped: signal: killed. To start it again, run:\n(.*)\n`)[1]
	awaitMatch(t, c.stderr, `(?m)^\[broker 2\] .*a broker is down`)
	if offset, _ := c.write(t); offset != 1 {
		t.Errorf("got offset %d", offset)
	}

	again, stdout, _ := startLogged(t, "sh", "-c", "exec "+advice)
	awaitMatch(t, stdout, "ready: "+c.addresses[0])
	if err := errors.Join(again.Cancel(), again.Wait()); err != nil {
		t.Error(err)
	}
	c.end(t, syscall.SIGINT)
}

func TestAClusterRestartsWithMoreBrokersButNotFewer(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	// The new brokers outnumber the old, and must still join them.
	for run, brokers := range []int{1, 3, 3} {
		c := startCluster(t, dir, brokers)
		if offset, replicas := c.write(t); offset != int64(run) || replicas != 1 {
			t.Errorf("run %d: got offset %d in a topic of %d replicas", run, offset, replicas)
		}
		if _, listed, _ := runWords(t.Context(), "broker list --json --bootstrap", c.addresses[0]); strings.Count(listed, `"id"`) != brokers {
			t.Errorf("run %d: got %s", run, listed)
		}
		c.end(t, syscall.SIGTERM)
	}
	expectOneLine(t, exitFailure, "holds a cluster of 3 brokers", "cluster --brokers 2 --port 0 --data-dir", dir)
	expectOneLine(t, exitFailure, "data folder of one broker", "cluster --port 0 --data-dir", target.Folder(dir, 1))
}

func TestAClusterRestartsWithoutABrokerThatWasRemoved(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	c := startCluster(t, dir, 4)
	if status, _, stderr := runWords(t.Context(), "broker remove 1 --bootstrap", c.addresses[1]); status != 0 {
		t.Fatal(stderr)
	}
	awaitMatch(t, c.stderr, "broker 1 was removed")
	c.end(t, syscall.SIGTERM)

	command, stdout, stderr := startLogged(t, os.Args[0], "cluster", "--port", "0", "--data-dir", dir, "--brokers", "4")
	c = clusterProcess{Cmd: command, stderr: stderr, addresses: awaitMatch(t, stdout, `^ready: ([\d.:]+),([\d.:]+),([\d.:]+)\nbroker 2: `)[1:]}
	awaitMatch(t, stderr, "broker 1 was removed .* delete ")
	if offset, _ := c.write(t); offset != 0 {
		t.Errorf("got offset %d", offset)
	}
	c.end(t, syscall.SIGTERM)
}

func TestAKilledClusterLeavesNoBroker(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux ends a child with its parent")
	}
	t.Parallel()
	startCluster(t, t.TempDir(), 2).end(t, syscall.SIGKILL)
}

func expectOneLine(t *testing.T, wantStatus int, want, words string, more ...string) {
	t.Helper()
	status, stdout, stderr := runWords(t.Context(), words, more...)
	if status != wantStatus || stdout != "" || !strings.Contains(stderr, want) || strings.Count(stderr, "\n") != 1 {
		t.Errorf("%s: exit status %d, and %q; want %d, and one line with %q", words, status, stderr, wantStatus, want)
	}
}

// silentListener accepts connections, in the kernel, and never answers.
func silentListener(t *testing.T) *net.TCPAddr {
	t.Helper()
	listener, err := net.Listen("tcp", target.AnyPort)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().(*net.TCPAddr)
}

func TestClusterMistakesAreOneLineAndWriteNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	for words, want := range map[string]string{
		"--brokers 0":                                "--brokers must be from 1",
		"--port 65534":                               "from 0 to 65533",
		"--port 20000 --http-port 20002":             "at least 3 apart",
		"--set num.partitons=2":                      "num.partitions",
		"--set advertised.listeners=PLAINTEXT://a:1": "the same address",
	} {
		expectOneLine(t, exitUsage, want, "cluster "+words)
	}
	busy := silentListener(t)
	expectOneLine(t, exitFailure, busy.String()+": address already in use", "cluster --port", strconv.Itoa(busy.Port))
	if left, _ := os.ReadDir("."); len(left) > 0 {
		t.Errorf("%s was created", left[0].Name())
	}
}

func TestBrokersLogsAreMergedByWholeLines(t *testing.T) {
	var out bytes.Buffer
	log := &clusterLog{out: &out}
	one, two := log.of(1), log.of(2)
	_, _ = fmt.Fprint(one, "first ")
	_, _ = fmt.Fprint(two, "a\nb\n")
	_, _ = fmt.Fprint(one, "half\n")
	if want := "[broker 2] a\n[broker 2] b\n[broker 1] first half\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
