package runner

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/bench/workload"
)

const (
	connectTimeout = 5 * time.Second
	createTimeout  = 60 * time.Second // a thousand partitions take a while
	deleteTimeout  = 5 * time.Second
	retryInterval  = 20 * time.Millisecond
)

// durabilitySettings are the topic settings that decide what an acknowledgement promises.
var durabilitySettings = []string{"flush.messages", "flush.ms", "min.insync.replicas", "write.caching"}

// topic is the run's topic, seen through a client of its own.
type topic struct {
	client     *kgo.Client
	admin      *kadm.Client
	name       string
	partitions int
	created    bool

	brokers  int
	hosts    []string          // every name that the cluster goes by
	reported map[string]string // durabilitySettings, if the broker tells them
}

// connect fails within connectTimeout if no broker answers.
func connect(ctx context.Context, r *run) (*topic, error) {
	client, err := kgo.NewClient(append(r.client.CommonOptions(), kgo.SeedBrokers(r.Bootstrap...))...)
	if err != nil {
		return nil, err
	}
	t := &topic{client: client, admin: kadm.NewClient(client), name: r.Topic, partitions: r.load.Partitions}
	if t.name == "" {
		t.name = "millrace-bench-" + strings.ToLower(rand.Text()[:10])
	}

	limited, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	// Ping alone would wait out request.timeout.ms on a server that accepts and stays silent.
	stop := context.AfterFunc(limited, client.Close)
	var cluster kadm.Metadata
	if err = client.Ping(limited); err == nil {
		cluster, err = t.admin.BrokerMetadata(limited)
	}
	if !stop() {
		err = fmt.Errorf("no answer in %v", connectTimeout)
	} else if err != nil {
		client.Close()
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot reach a Kafka broker at %s: %w", strings.Join(r.Bootstrap, ","), err)
	}

	t.brokers = len(cluster.Brokers)
	for _, broker := range cluster.Brokers {
		t.hosts = append(t.hosts, broker.Host)
	}
	for _, address := range r.Bootstrap {
		if host, _, err := net.SplitHostPort(address); err == nil {
			t.hosts = append(t.hosts, host)
		}
	}
	return t, nil
}

func (t *topic) close() { t.admin.Close() }

// create returns once every partition answers, with all its replicas in sync.
func (t *topic) create(ctx context.Context, load *workload.Workload) error {
	if load.Replicas > t.brokers {
		return fmt.Errorf("%d replicas need as many brokers, and the cluster has %d", load.Replicas, t.brokers)
	}
	ctx, cancel := context.WithTimeout(ctx, createTimeout)
	defer cancel()
	settings := map[string]*string{}
	for name, value := range load.Topic() {
		settings[name] = &value
	}
	response, err := t.admin.CreateTopic(ctx, int32(load.Partitions), int16(load.Replicas), settings, t.name)
	if err != nil {
		if response.ErrMessage != "" {
			err = errors.New(response.ErrMessage)
		}
		return fmt.Errorf("create topic %s: %w", t.name, err)
	}
	t.created = true

	t.reported = map[string]string{}
	for name, setting := range response.Configs {
		if slices.Contains(durabilitySettings, name) && setting.Value != nil {
			t.reported[name] = *setting.Value
		}
	}
	if err = t.awaitInSync(ctx); err == nil {
		_, err = t.offsets(ctx, logEnd, createTimeout)
	}
	if err != nil {
		return fmt.Errorf("topic %s did not become ready: %w", t.name, err)
	}
	return nil
}

// LeftoverError says that a run's topic could not be deleted.
type LeftoverError struct {
	Topic string
	Cause error
}

func (e *LeftoverError) Error() string {
	return fmt.Sprintf("topic %s is left on the broker: %v", e.Topic, e.Cause)
}

// delete does nothing to a topic that this run did not create.
func (t *topic) delete(ctx context.Context) error {
	if !t.created {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, deleteTimeout)
	defer cancel()
	if _, err := t.admin.DeleteTopic(ctx, t.name); err != nil {
		return &LeftoverError{t.name, err}
	}
	return nil
}

// edge is one end of a partition's log.
type edge func(*kadm.Client, context.Context, ...string) (kadm.ListedOffsets, error)

var (
	logStart edge = (*kadm.Client).ListStartOffsets
	logEnd   edge = (*kadm.Client).ListEndOffsets
)

// offsets returns one edge of every partition, asking again until patience runs out.
func (t *topic) offsets(ctx context.Context, which edge, patience time.Duration) ([]int64, error) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	failure := errors.New("no answer")
	for {
		offsets, err := t.listOffsets(limited, which)
		if err == nil {
			return offsets, nil
		}
		if limited.Err() == nil {
			failure = err
		}
		if !sleep(limited, retryInterval) {
			return nil, fmt.Errorf("the broker gave no offsets for %v: %w", patience, failure)
		}
	}
}

func (t *topic) listOffsets(ctx context.Context, which edge) ([]int64, error) {
	listed, err := which(t.admin, ctx, t.name)
	if err == nil {
		err = listed.Error()
	}
	if err != nil {
		return nil, err
	}
	offsets := make([]int64, t.partitions)
	for partition := range offsets {
		found, ok := listed.Lookup(t.name, int32(partition))
		if !ok {
			return nil, fmt.Errorf("partition %d: %w", partition, kerr.UnknownTopicOrPartition)
		}
		offsets[partition] = found.Offset
	}
	return offsets, nil
}

// loopback reports whether every broker is on this machine.
func (t *topic) loopback() bool {
	return !slices.ContainsFunc(t.hosts, func(host string) bool { return host != "localhost" && !net.ParseIP(host).IsLoopback() })
}

// sleep reports whether it slept for all of d, rather than until ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func sum(values []int64) (total int64) {
	for _, value := range values {
		total += value
	}
	return total
}
