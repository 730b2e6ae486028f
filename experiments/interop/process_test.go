//go:build interop

package interop

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// patience bounds every wait. It is long enough for a client on a busy machine
// to sit out a session timeout and its own back-off.
const patience = 2 * time.Minute

// installed returns the path of something that run.sh has put in place.
func installed(name string) string { return filepath.Join("..", "..", ".tools", "interop", name) }

// kafkaTool returns the command line that runs a Java class with Kafka's jars.
func kafkaTool(class string, args ...string) []string {
	return append([]string{filepath.Join("..", "kafka", "kafka.sh"), "run", class}, args...)
}

func newCommand(ctx context.Context, args []string) *exec.Cmd {
	command := exec.CommandContext(ctx, args[0], args[1:]...)
	command.Env = append(os.Environ(),
		// These flags halve what a short-lived JVM costs.
		"KAFKA_JVM_PERFORMANCE_OPTS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Duser.language=en -Duser.country=US",
		"NODE_PATH="+installed("node/node_modules"), "KAFKAJS_NO_PARTITIONER_WARNING=1", "PYTHONDONTWRITEBYTECODE=1")
	return command
}

// turns keeps short commands from starving the brokers and the consumers of processor time.
var turns = make(chan struct{}, 4)

// run returns the standard output of a command. Its error has all that the command wrote.
func run(ctx context.Context, input string, args []string) (string, error) {
	turns <- struct{}{}
	defer func() { <-turns }()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var output, complaints bytes.Buffer
	command := newCommand(ctx, args)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(input), &output, &complaints
	if err := command.Run(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", strings.Join(args, " "), errors.Join(err, ctx.Err()), &output, &complaints)
	}
	return output.String(), nil
}

// newLog creates a file that outlives the test, for whoever has to explain a failure.
func newLog(t *testing.T, name string) *os.File {
	t.Helper()
	path := installed(filepath.Join("logs", t.Name(), name))
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	file, err := os.Create(path)
	must(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return file
}

// member is a running consumer.
type member struct {
	command *exec.Cmd
	exited  chan struct{}
	// output is a file and not a pipe, so that whatever the member printed
	// before a commit can be read as soon as that commit is seen.
	output, log string
	taken       int // how many deliveries take has returned
}

// startMember starts a consumer, which is killed when ctx ends.
func startMember(ctx context.Context, t *testing.T, args []string) *member {
	t.Helper()
	return startNamed(ctx, t, "consumer", args)
}

// startNamed is as startMember, for a test that starts several. The name is that of its logs.
func startNamed(ctx context.Context, t *testing.T, name string, args []string) *member {
	t.Helper()
	output, log := newLog(t, name+".txt"), newLog(t, name+".log")
	m := &member{command: newCommand(ctx, args), exited: make(chan struct{}), output: output.Name(), log: log.Name()}
	m.command.Stdout, m.command.Stderr = output, log
	must(t, m.command.Start())
	go func() {
		_ = m.command.Wait() // ProcessState has the outcome.
		close(m.exited)
	}()
	return m
}

// take returns what the member has printed since the last call.
func (m *member) take() ([]delivery, error) {
	output, err := os.ReadFile(m.output)
	if err != nil {
		return nil, err
	}
	all, err := parseDeliveries(string(output))
	if err != nil {
		return nil, err
	}
	fresh := all[m.taken:]
	m.taken = len(all)
	return fresh, nil
}

// ending says how the member exited, and is nil while it runs.
func (m *member) ending() error {
	select {
	case <-m.exited:
		log, _ := os.ReadFile(m.log)
		return fmt.Errorf("a consumer ended with %v, and its log ends:\n%s", m.command.ProcessState, log[max(len(log)-2000, 0):])
	default:
		return nil
	}
}

// stop asks the member to leave its group, and reports an exit that is not clean.
func (m *member) stop() error {
	if err := m.command.Process.Signal(syscall.SIGTERM); err != nil {
		return errors.Join(err, m.ending())
	}
	select {
	case <-m.exited:
	case <-time.After(patience):
		return fmt.Errorf("a consumer is still running %v after SIGTERM", patience)
	}
	const orderlyJVM = 128 + int(syscall.SIGTERM)
	if status := m.command.ProcessState.ExitCode(); status != 0 && status != orderlyJVM {
		return m.ending()
	}
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// await waits until a condition returns nil, and fails the test with its last error if it never does.
func await(t *testing.T, condition func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := condition(); err != nil; err = condition() {
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", patience, err)
		}
		time.Sleep(200 * time.Millisecond)
	}
}
