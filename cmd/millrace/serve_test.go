package main

import (
	"bufio"
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestServeTakesFlagsOverVariablesOverTheFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "server.properties")
	if err := os.WriteFile(file, []byte("log.retention.ms=1\r\nlog.retention.bytes=1\r\nlog.roll.ms=1\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("MILLRACE_LOG_RETENTION_BYTES", "2")
	t.Setenv("MILLRACE_LOG_ROLL_MS", "2")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	output, stdout := io.Pipe()
	status := make(chan int, 1)
	go func() {
		status <- run(ctx, []string{"serve", "--config", file, "--data-dir", t.TempDir(), "--listen", "127.0.0.1:0", "--set", "log.roll.ms=3"}, stdout, io.Discard)
		_ = stdout.Close()
	}()
	line, _ := bufio.NewReader(output).ReadString('\n')
	address, ready := strings.CutPrefix(strings.TrimSpace(line), "ready: ")
	if !ready {
		t.Fatalf("the first line is %q", line)
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(address))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	created, err := kadm.NewClient(client).CreateTopic(ctx, -1, -1, nil, "t")
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"retention.ms": "1", "retention.bytes": "2", "segment.ms": "3"} {
		if config := created.Configs[name]; config.MaybeValue() != want {
			t.Errorf("%s is %q, want %s", name, config.MaybeValue(), want)
		}
	}
	if interrupt(); <-status != 0 {
		t.Error("an interrupted broker did not exit with 0")
	}
}

func TestServeNamesAMistakeInOneLine(t *testing.T) {
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = busy.Close() }()
	for _, c := range []struct {
		words, mention string
		status         int
	}{
		{"--set num.partition=3", `did you mean "num.partitions"`, exitUsage},
		{"--set num.partitions", "KEY=VALUE", exitUsage},
		{"--voters 1@127.0.0.1:1", "--node-id and --peer-listen", exitUsage},
		{"--node-id 1 --peer-listen 127.0.0.1:0 --voters 127.0.0.1:1", "ID@HOST:PORT", exitUsage},
		{"--config missing.properties", "missing.properties", exitFailure},
		{"--listen " + busy.Addr().String(), "address already in use", exitFailure},
	} {
		status, stdout, stderr := runWords(t.Context(), "serve --listen 127.0.0.1:0 "+c.words, "--data-dir", t.TempDir())
		if status != c.status || stdout != "" || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, c.mention) {
			t.Errorf("%s: status %d, output %q, errors %q", c.words, status, stdout, stderr)
		}
	}
}
