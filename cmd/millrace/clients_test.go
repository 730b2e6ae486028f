package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/bench/clientprops"
)

// Signals and pipes need a real process, and in a test that is this executable.
func init() {
	if len(os.Args) > 1 && (os.Args[1] == "produce" || os.Args[1] == "consume") {
		main()
	}
}

// clientTestTime ends a command or a wait that would otherwise hang.
const clientTestTime = 30 * time.Second

// shell runs client commands against a broker of its own.
type shell struct {
	*testing.T
	broker    *millrace.Broker
	bootstrap string
}

func newShell(t *testing.T, settings ...string) shell {
	t.Helper()
	t.Parallel()
	given, err := parseSettings(append(settings, "group.initial.rebalance.delay.ms=0"))
	if err != nil {
		t.Fatal(err)
	}
	broker, err := millrace.Start(t.Context(), millrace.Config{DataDir: t.TempDir(), Settings: given})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = broker.Close() })
	return shell{t, broker, "--bootstrap=" + broker.Addr()}
}

// ok runs a command that must succeed, and returns its output.
func (s shell) ok(words string, more ...string) string {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), clientTestTime)
	defer cancel()
	status, stdout, stderr := runWords(ctx, words, append(more, s.bootstrap)...)
	if status != 0 || ctx.Err() != nil {
		s.Fatalf("%s: exit status %d, %v: %s", words, status, ctx.Err(), stderr)
	}
	return stdout
}

func (s shell) prints(want, words string, more ...string) {
	s.Helper()
	if got := s.ok(words, more...); got != want {
		s.Errorf("%s printed %.300q, want %.300q", words, got, want)
	}
}

func (s shell) fails(mention, words string, more ...string) {
	s.Helper()
	expectOneLine(s.T, exitFailure, mention, words, append(more, s.bootstrap)...)
}

func answerOf[Answer any](s shell, words string, more ...string) (got Answer) {
	s.Helper()
	if err := json.Unmarshal([]byte(s.ok(words, append(more, "--json")...)), &got); err != nil {
		s.Fatal(err)
	}
	return got
}

func (s shell) until(what string, holds func() bool) {
	s.Helper()
	for deadline := time.Now().Add(clientTestTime); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting until %s", what)
		}
	}
}

// clientProcess is a running produce or consume.
type clientProcess struct {
	*exec.Cmd
	stderr bytes.Buffer
}

func (s shell) start(stdin io.Reader, stdout io.Writer, words string, more ...string) *clientProcess {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), clientTestTime)
	s.Cleanup(cancel)
	process := &clientProcess{Cmd: exec.CommandContext(ctx, os.Args[0], slices.Concat(strings.Fields(words), more, []string{s.bootstrap})...)}
	process.Stdin, process.Stdout, process.Stderr = stdin, stdout, &process.stderr
	process.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	if err := process.Start(); err != nil {
		s.Fatal(err)
	}
	return process
}

// ends waits for a process, which must say all of mentions, or nothing if there are none.
func (s shell) ends(process *clientProcess, status int, mentions ...string) {
	s.Helper()
	_ = process.Wait() // The status tells more.
	said := process.stderr.String()
	unsaid := func(mention string) bool { return !strings.Contains(said, mention) }
	if process.ProcessState.ExitCode() != status || slices.ContainsFunc(mentions, unsaid) || len(mentions) == 0 && said != "" {
		s.Fatalf("%v: %v, and %q; want status %d and %q", process.Args[1:], process.ProcessState, said, status, mentions)
	}
}

func (s shell) interrupt(process *clientProcess) {
	s.Helper()
	if err := process.Process.Signal(os.Interrupt); err != nil {
		s.Fatal(err)
	}
}

func (s shell) produce(input, words string) {
	s.Helper()
	s.ends(s.start(strings.NewReader(input), nil, "produce "+words), 0)
}

func (s shell) pipe() (readEnd, writeEnd *os.File) {
	s.Helper()
	readEnd, writeEnd, err := os.Pipe()
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { _, _ = readEnd.Close(), writeEnd.Close() })
	return readEnd, writeEnd
}

func (s shell) write(to io.Writer, text string) {
	s.Helper()
	if _, err := io.WriteString(to, text); err != nil {
		s.Fatal(err)
	}
}

func TestClientMistakesAreUsageErrors(t *testing.T) {
	for words, mention := range map[string]string{
		"topic create":                                           "name a topic",
		"topic create a b":                                       `"b"`,
		"topic create t --partitions 0":                          "from 1 to 2147483647",
		"topic create t --replicas 40000":                        "to 32767",
		"topic create t --set retention.ms":                      "KEY=VALUE",
		"topic alter t":                                          "what to change",
		"topic alter t --set a=1 --unset a":                      "both",
		"topic trim t":                                           "--before",
		"group delete":                                           "name a group",
		"group reset g":                                          "either",
		"group reset g --to 1 --shift 1":                         "either",
		"group reset g --to 1 --partition 1":                     "one --topic",
		"group reset g --to 1 --topic=":                          "empty",
		"group reset g --to 2025-03-01T09:00:00":                 "its zone",
		"produce t --key k --json":                               "cannot go with",
		"produce t --key-separator=":                             "empty",
		"produce t -H h":                                         "KEY=VALUE",
		"produce t -X lingerms=1":                                `"linger.ms"`,
		"produce t -X fetch.min.bytes=1":                         "for a consumer",
		"produce t -X acks=1 -X enable.idempotence=true":         "acks=all",
		"produce t -X producer.type=fire-and-forget":             "acks=0",
		"consume t --from -5":                                    "want earliest",
		"consume t --count 0":                                    "from 1",
		"consume t --group=":                                     "needs a name",
		"consume t --group g -p 1":                               "cannot go with",
		"consume t --group g -X group.id=h":                      "contradicts",
		"consume t -X acks=1":                                    "for a producer",
		"consume t -X session.timeout.ms=9000":                   "in a group",
		"consume t -X auto.offset.reset=none":                    "needs a group",
		"consume t --from latest -X auto.offset.reset=earliest":  "contradicts",
		"consume t --group g -X partition.assignment.strategy=x": "roundrobin",
	} {
		expectOneLine(t, exitUsage, mention, words, "--bootstrap", silentListener(t).String())
	}
}

func TestClientsFailOnAnUnreachableClusterAndUseAnyReachableAddress(t *testing.T) {
	s := newShell(t)
	// A port that is held and closed to every client, so that nothing else can have it.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	dead := "--bootstrap=" + listener.Addr().String()
	for _, words := range []string{"topic list", "group describe g", "produce t", "consume t"} {
		expectOneLine(t, exitFailure, "cannot reach", words, dead)
	}
	s.prints("{\n  \"topics\": []\n}\n", "topic list --json", dead)
	seeds, err := reachCluster(t.Context(), []string{listener.Addr().String(), s.broker.Addr()}, clientprops.Defaults())
	if err != nil || !slices.Equal(seeds, []string{s.broker.Addr()}) {
		t.Errorf("the seeds are %v (%v), want only the address that answered", seeds, err)
	}
}

func TestPositionsAreRead(t *testing.T) {
	for _, text := range []string{"2025-03-01T09:00:00Z", "2025-03-01 10:00:00.000+01:00", "@1740819600000"} {
		var position logPosition
		if err := position.Set(text); err != nil || position.time.UnixMilli() != 1740819600000 {
			t.Errorf("%s: %v, %v", text, position.time, err)
		}
	}
	var position logPosition
	if err := position.Set("-90m"); err != nil || time.Since(position.time).Round(time.Minute) != 90*time.Minute {
		t.Errorf("-90m: %v, %v", position.time, err)
	}
	for _, text := range []string{"", "@", "-1", "90m", "01/03/2025", "9223372036854775808"} {
		if position.Set(text) == nil {
			t.Errorf("%q was read as %+v", text, position)
		}
	}
}
