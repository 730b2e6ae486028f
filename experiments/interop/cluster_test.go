//go:build interop

package interop

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/experiments/target"
)

// cluster is brokers at their default settings, which run until the test ends.
type cluster struct {
	brokers   []*target.Broker // indexed by id-1
	addresses []string
	client    *kgo.Client
	admin     *kadm.Client
}

func startCluster(t *testing.T, size int) *cluster {
	t.Helper()
	var ports target.Ports
	t.Cleanup(ports.Release)
	launches := []target.Launch{{Executable: installed("millrace"), DataDir: t.TempDir(), Listen: target.AnyPort}}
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
	c.client, err = kgo.NewClient(kgo.SeedBrokers(c.addresses...))
	must(t, err)
	t.Cleanup(c.client.Close)
	c.admin = kadm.NewClient(c.client)
	return c
}

func (c *cluster) bootstrap() string { return strings.Join(c.addresses, ",") }

// restart starts a broker that was killed, on its old data and ports.
func (c *cluster) restart(t *testing.T, id int32) {
	t.Helper()
	broker, err := c.brokers[id-1].Start()
	must(t, err)
	c.brokers[id-1] = broker
	must(t, broker.AwaitReady(t.Context()))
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
func (c *cluster) coordinator(t *testing.T, group string) (id int32) {
	t.Helper()
	await(t, func() error {
		found := c.admin.FindGroupCoordinators(t.Context(), group)[group]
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

// readLog returns all of a topic from which nothing has been deleted.
func (c *cluster) readLog(t *testing.T, topic string) topicLog {
	t.Helper()
	var ends kadm.ListedOffsets
	await(t, func() (err error) {
		if ends, err = c.admin.ListEndOffsets(t.Context(), topic); err != nil {
			return err
		}
		return ends.Error()
	})
	reader, err := kgo.NewClient(kgo.SeedBrokers(c.addresses...), kgo.ConsumeTopics(topic))
	must(t, err)
	defer reader.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	log := make(topicLog, len(ends[topic]))
	for partition, end := range ends[topic] {
		for int64(len(log[partition])) < end.Offset {
			fetches := reader.PollFetches(ctx)
			must(t, fetches.Err())
			for r := range fetches.RecordsAll() {
				if want := int64(len(log[r.Partition])); r.Offset != want {
					t.Fatalf("partition %d has offset %d where %d belongs", r.Partition, r.Offset, want)
				}
				log[r.Partition] = append(log[r.Partition], storedFrom(r))
			}
		}
	}
	return log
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
