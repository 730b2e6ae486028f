package rawdriver

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// leaveTimeout bounds a member's last commit and its leaving.
const leaveTimeout = time.Second

// membership keeps a consumer in a group. franz-go joins, sends heartbeats and
// commits, with its own fetching paused, and the consumer reads what it is assigned.
type membership struct {
	consumer *consumer
	client   *kgo.Client
	abandon  context.CancelFunc
}

func join(c *consumer, group, member int) (*membership, error) {
	config := *c.run.Client
	config.Group.ID = c.run.Groups[group]
	ctx, abandon := context.WithCancel(context.Background())
	m := &membership{consumer: c, abandon: abandon}
	var err error
	m.client, err = kgo.NewClient(slices.Concat(config.CommonOptions(), config.GroupOptions(), []kgo.Opt{
		kgo.SeedBrokers(c.run.Bootstrap...), kgo.WithContext(ctx), kgo.AutoCommitMarks(),
		kgo.AdjustFetchOffsetsFn(m.assigned), kgo.OnPartitionsRevoked(m.revoked), kgo.OnPartitionsLost(m.lost),
	})...)
	if err != nil {
		abandon()
		return nil, err
	}
	c.group = m // before any lane is assigned
	m.client.PauseFetchTopics(c.run.Topics...)
	var topics []string
	for _, topic := range c.run.Workload.ConsumerTopics(member) {
		topics = append(topics, c.run.Topics[topic])
	}
	m.client.AddConsumeTopics(topics...)
	return m, nil
}

// assigned starts on new lanes, each at its committed offset or else at the start.
func (m *membership) assigned(_ context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	c := m.consumer
	c.steer(func() {
		for topic, partitions := range offsets {
			first, _ := c.run.FirstLane(topic)
			for partition, committed := range partitions {
				at, held := slices.BinarySearchFunc(c.cursors, first+partition, func(place *cursor, lane int32) int { return cmp.Compare(place.lane, lane) })
				if !held {
					c.cursors = slices.Insert(c.cursors, at, &cursor{lane: first + partition, offset: max(committed.EpochOffset().Offset, 0), lastEpoch: -1})
				}
			}
		}
	})
	return offsets, nil
}

func (m *membership) revoked(ctx context.Context, client *kgo.Client, partitions map[string][]int32) {
	m.lost(ctx, client, partitions)
	// Without this commit the next member is given records again, which the inbox counts apart.
	_ = client.CommitMarkedOffsets(ctx)
}

func (m *membership) lost(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
	c := m.consumer
	c.steer(func() {
		c.cursors = slices.DeleteFunc(c.cursors, func(place *cursor) bool {
			topic, partition := c.run.Place(place.lane)
			return slices.Contains(partitions[topic], partition)
		})
	})
}

// mark lets the next commit cover what a fetch delivered.
func (m *membership) mark(delivered []delivery) {
	marks := map[string]map[int32]kgo.EpochOffset{}
	for _, each := range delivered {
		topic, partition := m.consumer.run.Place(each.lane)
		if marks[topic] == nil {
			marks[topic] = map[int32]kgo.EpochOffset{}
		}
		marks[topic][partition] = kgo.EpochOffset{Epoch: -1, Offset: each.end}
	}
	m.client.MarkCommitOffsets(marks)
}

func (m *membership) leave() {
	late := time.AfterFunc(leaveTimeout, m.abandon)
	m.client.Close()
	late.Stop()
	m.abandon()
}
