package hosts

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestHostsFile(t *testing.T) {
	const text = `version: 1
token-file: token
load:
  - A.example
  - {agent: "[2001:db8::1]:7", clients: consumers}
brokers:
  - {agent: 192.0.2.1:8, brokers: 2}
  - a.example:9470
`
	dir := t.TempDir()
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", " \r\n")} {
		file, err := Load(write(t, dir, "hosts.yaml", saved))
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, h := range file.hosts {
			got = append(got, fmt.Sprintf("%s %s %t %t %d", h.name(), h.address, h.produces(), h.consumes(), h.room))
		}
		want := []string{"load-1+broker-2 a.example:9470 true true 1", "load-2 [2001:db8::1]:7 false true 0", "broker-1 192.0.2.1:8 false false 2"}
		if !slices.Equal(got, want) || file.tokenFile != filepath.Join(dir, "token") {
			t.Errorf("got %q and the token in %s", got, file.tokenFile)
		}
	}
}

func TestMistakesInAHostsFile(t *testing.T) {
	for text, want := range map[string][]string{
		"load: a\nbroker: b":                   {"hosts.yaml:2", `"brokers"`},
		"brokers: b":                           {"load"},
		"load:\n- a\n- a:9470":                 {"hosts.yaml:3", "listed twice"},
		"load: a\nbrokers: [b, b]":             {"hosts.yaml:2", "brokers: 2"},
		"load:\n- a:70000":                     {"hosts.yaml:2", "HOST:PORT"},
		"load: https://a:1":                    {"hosts.yaml:1", "HOST:PORT"},
		"load: {agent: a, clients: producers}": {"hosts.yaml:1", "takes consumers"},
		"load: {agent: a, brokers: 2}":         {"hosts.yaml:1", "brokers"},
		"version: 2\nload: a":                  {"hosts.yaml:1", "version"},
	} {
		_, err := Load(write(t, t.TempDir(), "hosts.yaml", text))
		for _, part := range want {
			expectError(t, err, part)
		}
	}
}
