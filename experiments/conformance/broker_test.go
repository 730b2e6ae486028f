package conformance

import (
	"io"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/disk/simdisk"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

// foreignBroker is the address of a broker to test in Millrace's place, if any.
var foreignBroker = os.Getenv("MILLRACE_CONFORMANCE_BROKER")

type settings = map[string]string

// broker is a running broker that stops when its test ends.
type broker struct {
	*millrace.Broker // nil for a foreign one
	t                *testing.T
	address          string
	files            disk.FS
	config           millrace.Config
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(rawclient.Patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// millraceOnly skips a test of what Kafka does not promise.
func millraceOnly(t *testing.T) {
	if foreignBroker != "" {
		t.Skip("this tests Millrace alone")
	}
}

func configFor(dataDir string, given settings) millrace.Config {
	return millrace.Config{DataDir: dataDir, Listen: "127.0.0.1:0", HTTP: "127.0.0.1:0", Settings: given, Logger: slog.New(slog.DiscardHandler)}
}

func startOn(t *testing.T, files disk.FS, config millrace.Config) *broker {
	t.Helper()
	millraceOnly(t)
	running, err := millrace.Start(disk.WithFS(t.Context(), files), config)
	check(t, err)
	t.Cleanup(func() { _ = running.Close() })
	return &broker{Broker: running, t: t, address: running.Addr(), files: files, config: config}
}

// start runs a broker on real files, so that fetches leave by sendfile.
func start(t *testing.T, given settings) *broker {
	t.Helper()
	if foreignBroker != "" && given == nil {
		return &broker{t: t, address: foreignBroker}
	}
	return startOn(t, disk.OS{}, configFor(t.TempDir(), given))
}

func startSimulated(t *testing.T, given settings) (*broker, *simdisk.Disk) {
	t.Helper()
	simulated := simdisk.New()
	return startOn(t, simulated, configFor("/data", given)), simulated
}

// hold blocks operations until the gate is opened or the test ends.
func hold(t *testing.T, d *simdisk.Disk, match simdisk.Match) *simdisk.Gate {
	gate := simdisk.NewGate(match)
	d.SetHook(gate.Hook)
	t.Cleanup(gate.Open)
	return gate
}

func await(t *testing.T, what string, done <-chan struct{}) {
	t.Helper()
	select {
	case <-done:
	case <-time.After(rawclient.Patience):
		t.Fatalf("gave up waiting until %s", what)
	}
}

func (b *broker) restart() *broker {
	b.t.Helper()
	check(b.t, b.Close())
	return startOn(b.t, b.files, b.config)
}

// metric returns the sum of a metric over its labels.
func (b *broker) metric(name string) (sum float64) {
	b.t.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: rawclient.Patience}
	response, err := client.Get("http://" + b.HTTPAddr() + "/metrics")
	check(b.t, err)
	page, err := io.ReadAll(response.Body)
	check(b.t, err)
	check(b.t, response.Body.Close())
	samples := regexp.MustCompile(`(?m)^`+name+`(?:\{.*\})? (\S+)$`).FindAllSubmatch(page, -1)
	if len(samples) == 0 {
		b.t.Fatalf("/metrics lacks %s", name)
	}
	for _, sample := range samples {
		value, err := strconv.ParseFloat(string(sample[1]), 64)
		check(b.t, err)
		sum += value
	}
	return sum
}
