package main

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/millrace/millrace/bench/clientprops"
	"github.com/millrace/millrace/bench/report"
	"github.com/millrace/millrace/bench/search"
	"github.com/millrace/millrace/bench/workload"
)

func resolveBenchRun(t *testing.T, args ...string) *benchRunFlags {
	t.Helper()
	var flags benchRunFlags
	command := &cobra.Command{}
	flags.bind(command)
	if err := command.ParseFlags(args); err != nil {
		t.Fatal(err)
	}
	if err := flags.resolve(command); err != nil {
		t.Fatal(err)
	}
	return &flags
}

func writeBenchFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestBenchFlagsAreTheFieldsWithTheirDefaults(t *testing.T) {
	names, want := []string{"version", "properties", "topic-settings"}, workload.Default()
	for _, flag := range fieldFlags {
		if names = append(names, flag.name); flag.shownDefault == "" {
			continue
		}
		args := []string{"--" + flag.name, flag.shownDefault}
		if strings.HasPrefix(flag.name, "key-") {
			args = append(args, "--keys", "zipf")
		}
		got := resolveBenchRun(t, args...).load
		if got.Keys.Distribution = want.Keys.Distribution; got.Keys != want.Keys || !slices.Equal(got.Arguments(), want.Arguments()) {
			t.Errorf("%s is not the default of --%s", flag.shownDefault, flag.name)
		}
	}
	if slices.Sort(names); !slices.Equal(names, workload.FieldNames()) {
		t.Errorf("flags %v, fields %v", names, workload.FieldNames())
	}
}

func TestBenchExamplesAreValidAndTheirArgumentsSayTheSame(t *testing.T) {
	examples, _ := filepath.Glob("../../experiments/workloads/*.yaml")
	if len(examples) == 0 {
		t.Fatal("there are no examples")
	}
	for _, path := range examples {
		fromFile := resolveBenchRun(t, "--workload", path).load
		fromFlags := resolveBenchRun(t, fromFile.Arguments()...).load
		describe := func(load workload.Workload) string {
			client, topic := load.ClientValues(), load.Topic()
			load.Properties, load.TopicSettings = nil, nil
			encoded, err := json.Marshal(load)
			return fmt.Sprint(string(encoded), err, client, topic)
		}
		if describe(fromFile) != describe(fromFlags) {
			t.Errorf("%s:\n%s\n%s", path, describe(fromFile), describe(fromFlags))
		}
	}
}

func TestBenchRunsAFileOnASecuredClusterAndReplaysItsFolder(t *testing.T) {
	// This server lends its certificate, and is a bootstrap address that hangs up on Kafka's protocol.
	web := httptest.NewTLSServer(http.NotFoundHandler())
	defer web.Close()
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.TLS(&tls.Config{Certificates: web.TLS.Certificates}),
		kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-256", "alice", "hunter2"))
	defer cluster.Close()
	bootstrap := "--bootstrap=" + web.Listener.Addr().String() + "," + cluster.ListenAddrs()[0]
	authority := writeBenchFile(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw})))
	credentials := "--client-config=" + writeBenchFile(t, "client.properties",
		"security.protocol=SASL_SSL\r\nsasl.mechanism=SCRAM-SHA-256\r\nsasl.username=alice\r\nsasl.password=hunter2\r\nssl.truststore.location="+authority)
	payload := writeBenchFile(t, "orders.json", `{"order": 1}`)
	file := writeBenchFile(t, "w.yaml", fmt.Sprintf(
		"{topics: 2, partitions: 2, groups: 2, keys: zipf, record-size: {40: 1, 90: 1}, payload-file: %q, rate: 1, warmup: 0s, duration: 200ms, retain: 0}", payload))

	dir := t.TempDir()
	if status, _, stderr := runWords(t.Context(), "bench run --rate 100", "--workload", file, "--out", dir, bootstrap, credentials); status != 0 {
		t.Fatalf("exit status %d: %s", status, stderr)
	}
	first, err := report.Read(dir)
	if err != nil {
		t.Fatal(err)
	}
	if first.Audit.Sent != 20 || !first.Audit.Clean || len(first.Groups) != 2 || first.Client.Properties["sasl.mechanism"] != "SCRAM-SHA-256" {
		t.Errorf("got %+v in %d groups, with %v", first.Audit, len(first.Groups), first.Client.Properties)
	}
	for _, name := range []string{report.ResultFile, report.PageFile} {
		content, err := os.ReadFile(filepath.Join(dir, name))
		for _, private := range []string{"alice", "hunter2", filepath.Dir(payload), "ca.pem"} {
			if err != nil || strings.Contains(string(content), private) {
				t.Errorf("%s holds %q (%v)", name, private, err)
			}
		}
	}

	if err := os.Remove(payload); err != nil {
		t.Fatal(err)
	}
	second := benchResult(t, "bench run", "--replay", dir, bootstrap, credentials)
	if string(second.Workload.Whole) != string(first.Workload.Whole) || second.Audit != first.Audit {
		t.Errorf("ran %s, and replayed %s", first.Workload.Whole, second.Workload.Whole)
	}
	if raw := benchResult(t, "bench run --driver raw", "--replay", dir, bootstrap, credentials); raw.Client.Driver != "raw" || raw.Audit != first.Audit {
		t.Errorf("the %s driver gave %+v", raw.Client.Driver, raw.Audit)
	}
	status, _, stderr := runWords(t.Context(), "bench run -X sasl.password=wrong", "--replay", dir, "--out", t.TempDir(), "--bootstrap", cluster.ListenAddrs()[0], credentials)
	if status != exitFailure {
		t.Errorf("with a wrong password, exit status %d: %s", status, stderr)
	}
	for want, args := range map[string][]string{"give --bootstrap": {dir}, "sasl.username": {dir, bootstrap}} {
		if status, _, stderr := runWords(t.Context(), "bench run --replay", args...); status != exitUsage || !strings.Contains(stderr, want) {
			t.Errorf("exit status %d and %q, want %q", status, stderr, want)
		}
	}
}

func TestClientCommandsLogIn(t *testing.T) {
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t"), kfake.EnableSASL(), kfake.Superuser("PLAIN", "alice", "hunter2"))
	defer cluster.Close()
	config := clientprops.Defaults()
	for name, value := range map[string]string{
		"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN", "sasl.username": "alice", "sasl.password": "hunter2",
	} {
		if err := config.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	if err := administer(t.Context(), cluster.ListenAddrs(), config, func(ctx context.Context, admin clusterAdmin) error {
		_, err := admin.ListEndOffsets(ctx, "t")
		return err
	}); err != nil {
		t.Error(err)
	}
}

func TestBenchSearchKeepsItsRunsAndFailsIfNoRateHolds(t *testing.T) {
	cluster := kfake.MustCluster(kfake.NumBrokers(1))
	defer cluster.Close()
	dir := t.TempDir()
	status, stdout, stderr := runWords(t.Context(), "bench run --p99 1us --search-runs 6 --producer sync --warmup 0s --duration 200ms --retain 0 "+
		"-X fetch.max.wait.ms=10 --json", "--out", dir, "--bootstrap", cluster.ListenAddrs()[0])
	var curve search.Curve
	if err := json.Unmarshal([]byte(stdout), &curve); err != nil || status != exitFailure || !strings.Contains(stderr, errNoRateHeld.Error()) {
		t.Fatalf("exit status %d, %v: %s", status, err, stderr)
	}
	if curve.BestRate != nil || len(curve.Points) == 0 {
		t.Errorf("got %+v", curve)
	}
	for _, point := range curve.Points {
		if run, err := report.Read(filepath.Join(dir, point.Folder)); err != nil || run.Workload.Rate != point.Rate {
			t.Errorf("%s does not hold the run at %v: %v", point.Folder, point.Rate, err)
		}
	}
	if _, err := os.Stat(filepath.Join(dir, report.PageFile)); err != nil {
		t.Error(err)
	}
}
