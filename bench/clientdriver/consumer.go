package clientdriver

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/bench/driver"
)

// leaveTimeout is how long a member waits to be let out of its group.
const leaveTimeout = time.Second

// consumer is one client, which reads fixed lanes or is a member of a group.
type consumer struct {
	run        driver.Run
	in         *driver.Inbox
	firstLanes map[string]int32 // of the topics that it reads
	client     *kgo.Client
	hangUp     context.CancelFunc
}

// NewConsumer implements driver.Driver. The client finds its partitions, or
// joins its group, in the background, with fetching paused.
func (Driver) NewConsumer(_ context.Context, run driver.Run, group, member int, in *driver.Inbox) (driver.Consumer, error) {
	c := &consumer{run: run, in: in, firstLanes: map[string]int32{}}
	var options []kgo.Opt
	if run.Subscribe {
		options = c.subscribe(run.Groups[group], member)
	} else {
		options = c.assign(member)
	}
	if run.Workload.Transactions.On() {
		options = append(options, kgo.KeepControlRecords()) // Each log ends in a marker.
	}
	connected, hangUp := context.WithCancel(context.Background())
	client, err := kgo.NewClient(slices.Concat(run.Client.ConsumerOptions(), options, []kgo.Opt{
		kgo.SeedBrokers(run.Bootstrap...), kgo.WithPools(new(slabPool)), kgo.WithContext(connected),
	})...)
	if err != nil {
		hangUp()
		return nil, err
	}
	c.client, c.hangUp = client, hangUp
	client.PauseFetchTopics(c.topics()...)
	return c, nil
}

func (c *consumer) topics() []string { return slices.Collect(maps.Keys(c.firstLanes)) }

func (c *consumer) assign(member int) []kgo.Opt {
	offsets := map[string]map[int32]kgo.Offset{}
	for _, lane := range c.run.LanesOf(member) {
		topic, partition := c.run.Place(lane)
		if offsets[topic] == nil {
			offsets[topic], c.firstLanes[topic] = map[int32]kgo.Offset{}, lane-partition
		}
		offsets[topic][partition] = kgo.NewOffset().AtStart()
	}
	return []kgo.Opt{kgo.ConsumePartitions(offsets)}
}

func (c *consumer) subscribe(group string, member int) []kgo.Opt {
	load := c.run.Workload
	for _, topic := range load.ConsumerTopics(member) {
		c.firstLanes[c.run.Topics[topic]] = int32(topic * load.Partitions)
	}
	config := *c.run.Client
	config.Group.ID = group
	return append(config.GroupOptions(), kgo.ConsumeTopics(c.topics()...), kgo.ConsumeStartOffset(kgo.NewOffset().AtStart()))
}

func (c *consumer) Read(ctx context.Context) {
	c.client.ResumeFetchTopics(c.topics()...)
	for {
		fetches := c.client.PollRecords(ctx, c.run.Client.MaxPollRecords)
		if ctx.Err() != nil {
			return
		}
		now := c.run.Schedule.Now()
		fetches.EachPartition(func(fetched kgo.FetchTopicPartition) { c.check(&fetched, now) })
	}
}

func (c *consumer) check(fetched *kgo.FetchTopicPartition, now time.Duration) {
	if fetched.Err != nil {
		c.in.Fail(fmt.Errorf("partition %d: %w", fetched.Partition, fetched.Err))
	}
	if len(fetched.Records) == 0 {
		return
	}
	if int(fetched.Partition) >= c.run.Workload.Partitions {
		c.run.Abort(fmt.Errorf("the topic gained partition %d during the run", fetched.Partition))
		return
	}
	c.in.Begin(c.firstLanes[fetched.Topic]+fetched.Partition, fetched.LogStartOffset, now)
	for _, record := range fetched.Records {
		if record.Attrs.IsControl() {
			c.in.Pass(record.Offset)
		} else {
			c.in.Record(record.Key, record.Value, record.Offset)
		}
		record.Recycle()
	}
	c.in.End()
}

func (c *consumer) Close() {
	if c.run.Subscribe {
		ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
		defer cancel()
		_ = c.client.LeaveGroupContext(ctx) // If it fails, the member's session runs out.
	}
	c.hangUp() // Closing then waits for no answer from the broker.
	c.client.Close()
}
