//go:build interop

package differential

import (
	"flag"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/experiments/target"
)

var runningKafka = flag.String("kafka", "", "the IP:PORT of a scratch Kafka with the suite's settings, to use in place of a new one")

func TestAgainstKafka(t *testing.T) {
	if o := against(t, *runningKafka, commonSettings, Deliberates, lanes(), [][]scenario{brokerSettingCases()}); ranAll() {
		for _, missing := range o.uncovered() {
			t.Errorf("%s is advertised and has no case", missing)
		}
	}
}

func TestAgainstKafkaWithSASLAndACLs(t *testing.T) {
	against(t, "", securedSettings, SecuredDeliberates, securedLanes())
}

func ranAll() bool { return !strings.Contains(flag.Lookup("test.run").Value.String(), "/") }

// against runs rounds of lanes on two new brokers, or on a Kafka that is at an address.
func against(t *testing.T, address string, settings map[string]string, table []Deliberate, rounds ...[][]scenario) *outcome {
	if address == "" {
		address = startKafka(t, settings)
	}
	kafka, millrace := warmUp(t, broker{address: address, lags: true, user: userFor(settings)}), startMillrace(t, settings)
	reported := map[Difference]bool{}
	o := &outcome{found: func(t *testing.T, differences []Difference) {
		unexcused, _ := Excuse(slices.Concat(Deliberates, table), differences)
		for _, d := range unexcused {
			inAnyVersion := d
			if inAnyVersion.Version = 0; !reported[inAnyVersion] {
				reported[inAnyVersion] = true
				t.Error(d)
			}
		}
	}}
	for _, lanes := range rounds {
		o.run(t, kafka, millrace, lanes...)
	}
	t.Logf("%d pairs of answers were compared", len(o.asked))
	if _, unused := Excuse(table, o.differences); ranAll() {
		for _, matcher := range unused {
			t.Errorf("this deliberate difference no longer shows: %s", matcher)
		}
	}
	return o
}

// kafkaSettings take out Kafka's pauses, and keep a starved broker from being fenced.
var kafkaSettings = []string{
	"controller.quorum.append.linger.ms=0", "group.coordinator.append.linger.ms=0", "broker.session.timeout.ms=120000",
	"transaction.state.log.num.partitions=1",
	"group.consumer.assignor.offload.enable=false",
}

// startKafka returns the address of an empty Kafka that runs until the test ends.
func startKafka(t *testing.T, settings map[string]string) string {
	const script, startTime = "../kafka/kafka.sh", 2 * time.Minute
	if output, err := exec.Command(script, "fetch").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	address, port := reservePair(t)
	args := append([]string{"start", strconv.Itoa(port)}, kafkaSettings...)
	for name, value := range settings {
		args = append(args, name+"="+value)
	}
	log, err := os.Create(filepath.Join(t.TempDir(), "kafka.log"))
	if err != nil {
		t.Fatal(err)
	}
	command := exec.Command(script, args...)
	// The run is too short to repay the optimising compiler.
	command.Env = append(os.Environ(), "KAFKA_JVM_PERFORMANCE_OPTS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
	command.Stdout, command.Stderr = log, log
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = command.Wait()
		close(exited)
	}()
	t.Cleanup(func() {
		_ = command.Process.Signal(syscall.SIGTERM)
		<-exited
		_ = log.Close()
	})
	for deadline := time.After(startTime); ; {
		if _, err := (broker{address: address}).record(scenario{run: func(c *client) { as[*kmsg.ApiVersionsResponse](c.do(apiVersions())) }}, ""); err == nil {
			return address
		}
		select {
		case <-time.After(100 * time.Millisecond):
			continue
		case <-exited:
		case <-deadline:
		}
		output, _ := os.ReadFile(log.Name())
		t.Fatalf("Kafka did not start:\n%s", output)
	}
}

// reservePair finds a free port whose successor, which Kafka's controller takes, is free too.
func reservePair(t *testing.T) (address string, port int) {
	var ports target.Ports
	t.Cleanup(ports.Release)
	for {
		address, err := ports.Reserve()
		if err != nil {
			t.Fatal(err)
		}
		if port := int(netip.MustParseAddrPort(address).Port()); target.CheckFree(target.Loopback(port+1)) == nil {
			return address, port
		}
	}
}
