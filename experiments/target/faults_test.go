package target

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/runner"
	"github.com/millrace/millrace/bench/schedule"
	"github.com/millrace/millrace/bench/workload"
)

var buildDir string

// buildMillrace returns the real command, for tests that the fake cannot serve.
var buildMillrace = sync.OnceValues(func() (path string, err error) {
	if buildDir, err = os.MkdirTemp("", "millrace-target-"); err != nil {
		return "", err
	}
	path = filepath.Join(buildDir, "millrace")
	if output, err := exec.Command("go", "build", "-o", path, "../../cmd/millrace").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return path, nil
})

func removeBuild() { _ = os.RemoveAll(buildDir) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func eventually(t *testing.T, check func(context.Context) error) {
	t.Helper()
	must(t, schedule.Poll(t.Context(), pollInterval, time.Minute, check))
}

// open also checks, when the test ends, that Stop leaves no data.
func open(t *testing.T, spec Spec) Running {
	t.Helper()
	spec.Parent = filepath.Join(t.TempDir(), "données 数据")
	must(t, os.Mkdir(spec.Parent, 0o700))
	running, err := Open(t.Context(), spec)
	must(t, err)
	t.Cleanup(func() {
		must(t, running.Stop())
		if left, _ := os.ReadDir(spec.Parent); len(left) > 0 {
			t.Errorf("%s was left behind", left[0].Name())
		}
	})
	return running
}

func openReal(t *testing.T, spec Spec) Running {
	t.Helper()
	var err error
	spec.Executable, err = buildMillrace()
	must(t, err)
	return open(t, spec)
}

func smallLoad(replicas int) workload.Workload {
	load := workload.Default()
	load.Partitions, load.Replicas, load.Rate, load.Warmup, load.Duration, load.RetainBytes = 2, replicas, 1000, 0, 300*time.Millisecond, 16<<20
	return load
}

// probe writes to a topic of one partition, with a replica on every broker.
type probe struct {
	*testing.T
	running Running
}

const probeTopic = "probe"

func newProbe(t *testing.T, running Running) probe {
	p := probe{t, running}
	_, err := kadm.NewClient(p.client()).CreateTopic(t.Context(), 1, int16(len(running.Bootstrap())), nil, probeTopic)
	must(t, err)
	return p
}

func (p probe) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(p.running.Bootstrap()...), kgo.MetadataMinAge(pollInterval),
		kgo.DisableIdempotentWrite(), kgo.ProducerLinger(0), kgo.DefaultProduceTopic(probeTopic))...)
	must(p.T, err)
	p.Cleanup(client.Close)
	return client
}

// awaitLeader returns a leader other than old, as a broker other than old tells it.
func (p probe) awaitLeader(old int32) (leader int32) {
	p.Helper()
	witness, request := p.client().SeedBrokers()[int(old)%len(p.running.Bootstrap())], kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: new(probeTopic)}}
	eventually(p.T, func(ctx context.Context) error {
		response, err := request.RequestWith(ctx, witness)
		if err != nil || len(response.Topics[0].Partitions) == 0 {
			return errors.Join(err, kerr.UnknownTopicOrPartition)
		}
		if leader = response.Topics[0].Partitions[0].Leader; leader < 1 || leader == old {
			return fmt.Errorf("the leader is %d", leader)
		}
		return nil
	})
	return leader
}

// write returns the offset of a new record, and how long it took.
func (p probe) write(client *kgo.Client) (int64, time.Duration) {
	p.Helper()
	ctx, cancel := context.WithTimeout(p.Context(), time.Minute)
	defer cancel()
	began := time.Now()
	record, err := client.ProduceSync(ctx, kgo.StringRecord("value")).First()
	must(p.T, err)
	return record.Offset, time.Since(began)
}

// checkDelay needs a cluster of three that is Cuttable.
func (p probe) checkDelay() {
	const delay = 200 * time.Millisecond
	all, one := p.client(), p.client(kgo.RequiredAcks(kgo.LeaderAck()))
	p.write(all)
	must(p.T, p.running.SetDelay(delay))
	for range 2 {
		if _, took := p.write(all); took < delay {
			p.Errorf("a write at acks=all took %v, less than the delay", took)
		}
	}
	faster := func(client *kgo.Client) {
		eventually(p.T, func(context.Context) error {
			if _, took := p.write(client); took >= delay/2 {
				return fmt.Errorf("a write took %v", took)
			}
			return nil
		})
	}
	faster(one)
	var described result.Broker
	if p.running.Describe(&described); !described.Relayed || described.DelayMs != 200 {
		p.Errorf("got %+v", described)
	}
	must(p.T, p.running.SetDelay(0))
	faster(all)
}

// checkIsolation leaves the old leader cut off.
func (p probe) checkIsolation() {
	leader := p.awaitLeader(0)
	one := p.client(kgo.RequiredAcks(kgo.LeaderAck()))
	p.write(one)
	must(p.T, p.running.Isolate(leader))
	p.awaitLeader(leader)
	_, err := kmsg.NewPtrApiVersionsRequest().RequestWith(p.Context(), one.SeedBrokers()[leader-1])
	must(p.T, err)
}

// checkRestart kills the only broker.
func (p probe) checkRestart() {
	first, _ := p.write(p.client())
	before := p.running.Usage()
	must(p.T, p.running.Kill(1))
	must(p.T, CheckFree(p.running.Bootstrap()[0]))
	down := p.running.Usage()
	must(p.T, p.running.Restart(p.Context(), 1))
	if second, _ := p.write(p.client()); second <= first {
		p.Errorf("offset %d followed %d, so the data did not survive", second, first)
	}
	if runtime.GOOS != "linux" {
		return
	}
	if after := p.running.Usage(); before[0].CPU == 0 || down[0].CPU < before[0].CPU || after[0].CPU <= down[0].CPU || down[0].RSSBytes != 0 {
		p.Errorf("the usage was %+v, then %+v, then %+v", before, down, after)
	}
}

// checkRun makes a run, whatever faults are in place, and expects no topic's files after it.
func checkRun(t *testing.T, running Running) result.Broker {
	t.Helper()
	measured, err := MeasureOn(t.Context(), running, smallLoad(len(running.Bootstrap())), runner.Options{Topic: "run", Patience: time.Minute})
	must(t, err)
	if a := measured.Audit; a.Acknowledged == 0 || a.Lost > 0 {
		t.Errorf("got %+v", a)
	}
	for _, node := range running.(*cluster).nodes {
		for _, topic := range []string{"run", probeTopic} {
			if left, _ := filepath.Glob(filepath.Join(node.data.logs, topic+"*")); len(left) > 0 {
				t.Errorf("%s outlived its run", left[0])
			}
		}
	}
	if described, _ := json.Marshal(measured.Broker); strings.Contains(string(described), "/") || strings.Contains(string(described), loopbackHost) {
		t.Errorf("a path or an address is in %s", described)
	}
	if measured.Broker.Kind != string(running.Kind()) {
		t.Errorf("the kind is %q", measured.Broker.Kind)
	}
	return measured.Broker
}

func TestMillraceRestartsOnItsDataAndPorts(t *testing.T) {
	t.Parallel()
	running := openReal(t, Spec{})
	newProbe(t, running).checkRestart()
	expectError(t, running.(*cluster).nodes[0].data.checkEmpty(), "probe-0 is still there")
	must(t, running.Pause(1))
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	eventually(t, func(context.Context) error {
		if AwaitBrokers(ctx, running) == nil {
			return errors.New("a paused broker answers")
		}
		return nil
	})
	checkRun(t, running)
	checkRun(t, running)
}

func TestThreeMillracesAreDelayedCutAndRestored(t *testing.T) {
	t.Parallel()
	running := openReal(t, Spec{Brokers: 3, Cuttable: true})
	p := newProbe(t, running)
	p.checkDelay()
	p.checkIsolation()
	must(t, running.Kill(2))
	checkRun(t, running)
}
