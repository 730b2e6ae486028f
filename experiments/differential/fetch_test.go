package differential

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

var readProbes = []probe{
	{api: kmsg.Fetch, prepare: func(c *client) kmsg.Request {
		return with(c.fetch(c.filled(), 1), func(r *kmsg.FetchRequest) { r.MinBytes = 1 })
	}},
	{api: kmsg.ListOffsets, prepare: func(c *client) kmsg.Request { return part(c.filled(), 0).ListOffsets(began + 1) }},
	{api: kmsg.OffsetForLeaderEpoch, prepare: func(c *client) kmsg.Request { return part(c.filled(), 0).EpochEnd(0) }},
	{api: kmsg.DescribeLogDirs, prepare: func(c *client) kmsg.Request {
		return &kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: c.filled(), Partitions: []int32{0}}}}
	}},
}

func fetchCases() []scenario {
	return slices.Concat(
		atVersions("reading", reading, 4, 12, 16),
		atVersions("sessions", sessions, 7, 12, 13, 16),
		atVersions("times", times, versionsOf(kmsg.ListOffsets)...),
	)
}

// fetch asks for a topic's first partitions, each from its offset.
func (c *client) fetch(topic string, offsets ...int64) *kmsg.FetchRequest {
	request := at(c.version, part(topic, 0).Fetch(0))
	request.Topics[0].TopicID, request.Topics[0].Partitions = c.topicID(topic), nil
	for i, offset := range offsets {
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, part(topic, int32(i)).Fetch(offset).Topics[0].Partitions...)
	}
	return request
}

func reading(c *client) {
	const firstBatch = 77
	topic := c.filled()
	c.do(produce(topic, 1, batchOf(0, "x")))
	for offset := range int64(7) {
		c.ask(fmt.Sprint("offset ", offset), c.fetch(topic, offset))
		c.ask(fmt.Sprint("the same epoch at offset ", offset), with(c.fetch(topic, offset), func(r *kmsg.FetchRequest) { r.Topics[0].Partitions[0].LastFetchedEpoch = 0 }))
	}
	for _, limit := range []int32{1, firstBatch, firstBatch + 30, 2 * firstBatch} {
		c.ask(fmt.Sprint("at most ", limit), with(c.fetch(topic, 0, 0), func(r *kmsg.FetchRequest) { r.MaxBytes = limit }))
		c.ask(fmt.Sprint("from each at most ", limit), with(c.fetch(topic, 0, 0), func(r *kmsg.FetchRequest) {
			r.Topics[0].Partitions[0].PartitionMaxBytes, r.Topics[0].Partitions[1].PartitionMaxBytes = limit, limit
		}))
	}
	waiting := func(millis int32, offsets ...int64) *kmsg.FetchRequest {
		return with(c.fetch(topic, offsets...), func(r *kmsg.FetchRequest) { r.MinBytes, r.MaxWaitMillis = 1, millis })
	}
	c.ask("waiting in vain", waiting(20, 5))
	c.ask("an error ends the wait", waiting(10*patience, 5, 9))
	woken := c.start("woken", waiting(10*patience, 5))
	c.do(produce(topic, 0, batchOf(30, "f")))
	woken()
}

func sessions(c *client) {
	topic := c.filled()
	var id int32
	next := func(label string, epoch int32, request *kmsg.FetchRequest) int32 {
		request.SessionID, request.SessionEpoch = id, epoch
		return as[*kmsg.FetchResponse](c.ask(label, request)).SessionID
	}
	nothing := func() *kmsg.FetchRequest { return with(c.fetch(topic), func(r *kmsg.FetchRequest) { r.Topics = nil }) }
	forgetting := func(request *kmsg.FetchRequest, partitions ...int32) *kmsg.FetchRequest {
		request.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: topic, TopicID: c.topicID(topic), Partitions: partitions}}
		return request
	}
	next("open with nothing", 0, nothing())
	id = next("open", 0, c.fetch(topic, 0, 0))
	next("the same records again", 1, nothing())
	next("move on", 2, c.fetch(topic, 5))
	next("no news", 3, nothing())
	next("a stale epoch", 3, nothing())
	next("a future epoch", 9, nothing())
	c.do(produce(topic, 1, batchOf(0, "x")))
	next("news", 4, nothing())
	next("forget one", 5, forgetting(nothing(), 1))
	next("forget an unknown one", 6, forgetting(nothing(), 7))
	next("name and forget one", 7, forgetting(c.fetch(topic, 5, 0), 1))
	c.do(deleteRecords(topic, 2))
	next("the start moved", 8, nothing())
	next("add an unknown partition", 9, c.fetch(topic, 5, 1, 0))
	next("errors repeat", 10, nothing())
	next("out of range", 11, forgetting(c.fetch(topic, 9), 2))
	next("back in range", 12, c.fetch(topic, 5))
	next("forget all", 13, forgetting(nothing(), 0, 1))
	next("after forgetting all", 14, nothing())

	id = next("open a second", 0, c.fetch(topic, 5))
	replacement := next("replace it", 0, c.fetch(topic, 5))
	next("use the replaced", 1, nothing())
	id = replacement
	next("close", -1, c.fetch(topic, 5))
	next("use the closed", 1, nothing())

	id = next("open a tight one", 0, with(c.fetch(topic, 4, 0), func(r *kmsg.FetchRequest) { r.MaxBytes = 1 }))
	for epoch := range int32(3) {
		next(fmt.Sprint("taking turns ", epoch), epoch+1, with(nothing(), func(r *kmsg.FetchRequest) { r.MaxBytes = 1 }))
	}
	next("the other way to name topics", 4, at(map[bool]int16{true: 12, false: 13}[c.version >= 13], nothing()))

	id = next("open before a deletion", 0, c.fetch(topic, 5))
	request := nothing()
	c.do(deleteTopic(topic))
	next("the topic is gone", 1, request)
}

func times(c *client) {
	topic := c.filled()
	for index := range int32(2) {
		for special := int64(-7); special < 0; special++ {
			c.ask(fmt.Sprintf("partition %d at %d", index, special), at(c.version, part(topic, index).ListOffsets(special)))
		}
		for _, after := range []int64{0, 2, 10, 21, 22} {
			c.ask(fmt.Sprintf("partition %d after %d", index, after), at(c.version, part(topic, index).ListOffsets(began+after)))
		}
	}
	c.ask("an unknown topic and time", at(c.version, part(c.name("unknown"), 0).ListOffsets(-9)))
	c.ask("committed", with(at(c.version, part(topic, 0).ListOffsets(rawclient.Latest)), func(r *kmsg.ListOffsetsRequest) { r.IsolationLevel = 1 }))
}
