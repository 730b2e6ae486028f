package main

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/core/certs/certstest"
)

func TestClusterServesTLSAndPrintsNoSecret(t *testing.T) {
	t.Parallel()
	ca, file := certstest.NewAuthority(t, "ca"), filepath.Join(t.TempDir(), "tls.properties")
	content := "security.inter.broker.protocol=SSL\nssl.truststore.location=" + ca.File + "\nssl.keystore.location=" + ca.Issue("broker").File
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	_, stdout, stderr := startLogged(t, os.Args[0], "cluster", "--port", "0", "--data-dir", t.TempDir(), "--brokers", "2",
		"--protocol", "ssl", "--config", file, "--set", "ssl.keystore.password=hunter2")
	second := awaitMatch(t, stdout, `broker 2: (\S+) pid (\d+)\n`)
	client, err := kgo.NewClient(kgo.SeedBrokers(second[1]), kgo.DialTLSConfig(ca.Client()))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	pid, _ := strconv.Atoi(second[2])
	if err := client.Ping(t.Context()); err != nil || syscall.Kill(pid, syscall.SIGKILL) != nil {
		t.Fatalf("broker 2 is not there: %v", err)
	}
	if log := awaitMatch(t, stderr, `(?s).*start it again, run:\n.*ssl.keystore.password=\[hidden\].*\n`)[0]; strings.Contains(log, "hunter2") {
		t.Errorf("the log is:\n%s", log)
	}
}
