package main

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/workload"
)

// Commands start brokers by running their own executable with `serve`, and in a
// test that executable is this one. Tests also run it as `cluster`, to signal it.
func init() {
	if len(os.Args) > 1 && (os.Args[1] == "serve" || os.Args[1] == "cluster") {
		main()
	}
}

func runWords(ctx context.Context, words string, more ...string) (status int, stdout, stderr string) {
	var out, log bytes.Buffer
	status = run(ctx, append(strings.Fields(words), more...), &out, &log)
	return status, out.String(), log.String()
}

func benchResult(t *testing.T, words string, more ...string) result.Result {
	t.Helper()
	dir := t.TempDir()
	status, stdout, stderr := runWords(t.Context(), words, append(more, "--json", "--out", dir)...)
	if status != 0 {
		t.Fatalf("exit status %d: %s", status, stderr)
	}
	if saved, err := os.ReadFile(filepath.Join(dir, "result.json")); err != nil || string(saved) != stdout {
		t.Errorf("standard output is not result.json: %v", err)
	}
	if strings.Contains(stdout, dir) || strings.Contains(stdout, "127.0.0.1") {
		t.Errorf("the result names a path or a host:\n%s", stdout)
	}
	expectNoBrokerData(t, dir)
	var measured result.Result
	if err := json.Unmarshal([]byte(stdout), &measured); err != nil {
		t.Fatal(err)
	}
	return measured
}

func expectNoBrokerData(t *testing.T, dir string) {
	t.Helper()
	if left, _ := filepath.Glob(filepath.Join(dir, "broker-data-*")); len(left) > 0 {
		t.Errorf("%v was left behind", left)
	}
}

func TestBenchRunReplaysFromItsResult(t *testing.T) {
	cluster := kfake.MustCluster(kfake.NumBrokers(1))
	defer cluster.Close()
	bootstrap := "--bootstrap=" + cluster.ListenAddrs()[0]
	first := benchResult(t, "bench run --producer sync --acks 1 --rate 100 --warmup 0s --duration 200ms --seed 7 --retain 0 "+
		"--record-size 33 --partitions 2 --topic-setting retention.ms=60000 -X compression.type=gzip", bootstrap)
	if load := first.Workload; load.Producer != "sync" || load.Acks != "1" || load.Seed != 7 || first.Audit.Consumed != 20 {
		t.Errorf("ran %+v, with %+v", load, first.Audit)
	}
	second := benchResult(t, "", append(first.Replay, bootstrap)...)
	first.Workload.Whole, second.Workload.Whole = nil, nil // The second spells out every default.
	if !reflect.DeepEqual(first.Workload, second.Workload) || !maps.Equal(first.Client.Properties, second.Client.Properties) {
		t.Errorf("ran %+v, and replayed %+v", first.Workload, second.Workload)
	}
}

func TestTheEstimateDoesNotTrustARunningClustersRetention(t *testing.T) {
	running := []string{"127.0.0.1:9092"}
	for _, c := range []struct {
		bootstrap []string
		rate      float64
		ending    string
	}{
		{nil, 0, "about 1.34 GB."},
		{running, 0, "may store up to 20 GB."},
		{running, 2e6, "may store up to 2.69 GB."},
		{running, 50_000, "about 67.2 MB."},
	} {
		var flags benchRunFlags
		flags.load = workload.Default()
		flags.load.Rate, flags.options.Bootstrap, flags.options.MaxDataBytes = c.rate, c.bootstrap, 20e9
		if got := flags.estimate(""); !strings.HasSuffix(got, c.ending) {
			t.Errorf("on %v at rate %v: %s", c.bootstrap, c.rate, got)
		}
	}
}

func TestBenchMistakesAreUsageErrors(t *testing.T) {
	t.Chdir(t.TempDir())
	for words, want := range map[string]string{
		"bench run --acks 2":                            "--acks: ",
		"bench run --producer fast":                     "sync, async, fire-and-forget",
		"bench run --acks 1 -X acks=all":                "contradicts",
		"bench run -X linger.sm=1":                      `did you mean "linger.ms"`,
		"bench run -X linger.ms":                        "KEY=VALUE",
		"bench run --record-size 5":                     "record size",
		"bench run --rate NaN":                          "rate",
		"bench run --driver rwa":                        "one of client, raw",
		"bench run --workload absent.yaml":              "no such file",
		"bench run --workload a --replay b":             "cannot go with",
		"bench run --replay absent":                     "--replay: ",
		"bench run --p99 5ms --rate 10":                 "p99 cannot go with rate",
		"bench run --search-runs 7":                     "needs --p99",
		"bench run --key-count 7":                       "needs a distribution",
		"bench run --backlog 30GB":                      "--max-data is 20GB",
		"bench run --ceilings quik":                     "quick, full, none",
		"bench run -X security.protocol=SSL":            "needs --bootstrap",
		"bench run --retain lots":                       "--retain",
		"bench run --replicas 3 --brokers 2":            "needs as many brokers",
		"bench run --brokers 1000":                      "--brokers must be",
		"bench run --keep-topic":                        "needs --bootstrap",
		"bench run --bootstrap nowhere":                 "HOST:PORT",
		"bench run --bootstrap=":                        "empty",
		"bench run --bootstrap 127.0.0.1:1 --set a=b":   "cannot go with --bootstrap",
		"bench run --acks 0 -X enable.idempotence=true": "needs acks=all",
		"demo --duration 0s":                            "--duration",
	} {
		expectOneLine(t, exitUsage, want, words)
	}
	if left, _ := os.ReadDir("."); len(left) > 0 {
		t.Errorf("%s was created", left[0].Name())
	}
}
