//go:build interop

package interop

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/experiments/target"
)

// cluster is brokers that run until the test ends.
type cluster struct {
	brokers   []*target.Broker // indexed by id-1
	addresses []string
	client    *kgo.Client
	admin     *kadm.Client
}

// startCluster takes the settings that are not to be the defaults.
func startCluster(t *testing.T, size int, settings map[string]string) *cluster {
	t.Helper()
	var ports target.Ports
	t.Cleanup(ports.Release)
	launches := []target.Launch{{Executable: installed("millrace"), DataDir: t.TempDir(), Listen: target.AnyPort, Settings: settings}}
	var err error
	if size > 1 {
		launches, err = target.PlanCluster(launches[0], launches[0].DataDir, size, &ports)
		must(t, err)
	}
	for i := range launches {
		launches[i].Log = newLog(t, fmt.Sprintf("broker-%d.log", i+1))
	}
	c := &cluster{}
	c.brokers, err = target.StartAll(t.Context(), launches)
	must(t, err)
	t.Cleanup(func() {
		if err := target.StopAll(c.brokers); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			t.Logf("the logs are in .tools/interop/logs/%s", t.Name())
		}
	})
	for _, broker := range c.brokers {
		c.addresses = append(c.addresses, broker.Address)
	}
	c.client = c.newClient(t)
	c.admin = kadm.NewClient(c.client)
	return c
}

// newClient returns a client that is closed when the test ends. It is quick to look for a new leader.
func (c *cluster) newClient(t *testing.T, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(c.addresses...), kgo.MetadataMinAge(100*time.Millisecond))...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

func (c *cluster) bootstrap() string { return strings.Join(c.addresses, ",") }

// restart starts brokers that were killed, on their old data and ports.
func (c *cluster) restart(t *testing.T, ids ...int32) {
	t.Helper()
	for _, id := range ids {
		broker, err := c.brokers[id-1].Start()
		must(t, err)
		c.brokers[id-1] = broker
	}
	for _, id := range ids {
		must(t, c.brokers[id-1].AwaitReady(t.Context()))
	}
}

// createTopic creates a topic with a replica on every broker.
func (c *cluster) createTopic(t *testing.T, topic string, partitions int32) {
	t.Helper()
	_, err := c.admin.CreateTopic(t.Context(), partitions, int16(len(c.brokers)), nil, topic)
	must(t, err)
	c.awaitPartitions(t, topic, c.settled)
}

type partitionState = kmsg.MetadataResponseTopicPartition

// settled reports whether a partition is whole, and its leader has no reason to change.
func (c *cluster) settled(p partitionState) bool {
	return len(p.ISR) == len(c.brokers) && p.Leader == p.Replicas[0]
}

// awaitPartitions waits until every running broker says that a condition holds for all of a topic.
func (c *cluster) awaitPartitions(t *testing.T, topic string, holds func(partitionState) bool) {
	t.Helper()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	await(t, func() error {
		for i, broker := range c.brokers {
			select {
			case <-broker.Exited():
				continue
			default:
			}
			response, err := request.RequestWith(t.Context(), c.client.SeedBrokers()[i])
			if err != nil {
				return err
			}
			partitions := response.Topics[0].Partitions
			if len(partitions) == 0 || slices.ContainsFunc(partitions, func(p partitionState) bool { return !holds(p) }) {
				return fmt.Errorf("broker %d describes %s as %+v", i+1, topic, partitions)
			}
		}
		return nil
	})
}

// coordinator returns the id of the broker that coordinates a group.
func (c *cluster) coordinator(t *testing.T, group string) int32 {
	t.Helper()
	return find(t, group, c.admin.FindGroupCoordinators)
}

func (c *cluster) transactionCoordinator(t *testing.T, transaction string) int32 {
	t.Helper()
	return find(t, transaction, c.admin.FindTxnCoordinators)
}

func find(t *testing.T, key string, ask func(context.Context, ...string) kadm.FindCoordinatorResponses) (id int32) {
	t.Helper()
	await(t, func() error {
		found := ask(t.Context(), key)[key]
		id = found.NodeID
		return found.Err
	})
	return id
}

// committed returns a group's stored offsets, with 0 for a partition that has none.
func (c *cluster) committed(ctx context.Context, group, topic string, partitions int) (offsets, error) {
	fetched, err := c.admin.FetchOffsets(ctx, group)
	if err != nil {
		return nil, err
	}
	stored := make(offsets, partitions)
	for partition, offset := range fetched[topic] {
		stored[partition] = offset.At
	}
	return stored, fetched.Error()
}

// ends lists the high watermarks or the last stable offsets of a topic.
func (c *cluster) ends(t *testing.T, topic string, list func(context.Context, ...string) (kadm.ListedOffsets, error)) offsets {
	t.Helper()
	var listed kadm.ListedOffsets
	await(t, func() (err error) {
		if listed, err = list(t.Context(), topic); err != nil {
			return err
		}
		return listed.Error()
	})
	ends := make(offsets, len(listed[topic]))
	for partition, end := range listed[topic] {
		ends[partition] = end.Offset
	}
	return ends
}

// readAll returns what a new consumer is given of a topic, at least as far as it is stable now.
func (c *cluster) readAll(t *testing.T, topic string, level kgo.IsolationLevel) (records []*kgo.Record) {
	t.Helper()
	ends := c.ends(t, topic, c.admin.ListCommittedOffsets)
	// Only its marker tells that the last transaction has been read.
	reader := c.newClient(t, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(level), kgo.KeepControlRecords())
	defer reader.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	reached := make(offsets, len(ends))
	for partition, end := range ends {
		for reached[partition] < end {
			fetches := reader.PollFetches(ctx)
			must(t, fetches.Err())
			for r := range fetches.RecordsAll() {
				if reached[r.Partition] = r.Offset + 1; !r.Attrs.IsControl() {
					records = append(records, r)
				}
			}
		}
	}
	return records
}

// readLog returns all of a topic that has no transactions, and from which nothing has been deleted.
func (c *cluster) readLog(t *testing.T, topic string) topicLog {
	t.Helper()
	log := make(topicLog, len(c.ends(t, topic, c.admin.ListEndOffsets)))
	for _, r := range c.readAll(t, topic, kgo.ReadUncommitted()) {
		if want := int64(len(log[r.Partition])); r.Offset != want {
			t.Fatalf("partition %d has offset %d where %d belongs", r.Partition, r.Offset, want)
		}
		log[r.Partition] = append(log[r.Partition], storedFrom(r))
	}
	return log
}

func (o offsets) sum() (sum int64) {
	for _, offset := range o {
		sum += offset
	}
	return sum
}

// codecs is indexed by the number that a batch's attributes hold.
var codecs = []codec{"none", "gzip", "snappy", "lz4", "zstd"}

func storedFrom(r *kgo.Record) storedRecord {
	printable := func(field []byte) string {
		if field == nil {
			return null
		}
		return string(field)
	}
	var headers []string
	for _, header := range r.Headers {
		headers = append(headers, header.Key+":"+string(header.Value))
	}
	return storedRecord{record{strings.Join(headers, ","), printable(r.Key), printable(r.Value)}, codecs[r.Attrs.CompressionType()]}
}
