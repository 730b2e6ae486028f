package differential

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

// subscribed returns the topic that the case's members subscribe to. All the
// parts of a case share it, since groups cost less than topics.
func (c *client) subscribed() string {
	topic := c.newMember().topic
	if c.names.Shared = topic; c.topicID(topic) == [16]byte{} {
		c.do(createTopic(topic, 2))
	}
	return topic
}

// committed makes a group that has an offset and never had members.
func (c *client) committed() member {
	m := c.newMember()
	c.do(m.commit(c.subscribed(), 3))
	return m
}

func showOffsets(c *client) { c.ask("the offsets", c.newMember().offsets()) }

var offsetProbes = []probe{
	{api: kmsg.OffsetCommit, effect: showOffsets, prepare: func(c *client) kmsg.Request { return c.newMember().commit(c.subscribed(), 3) }},
	{api: kmsg.OffsetCommit, name: " by a member", effect: showOffsets, except: `^Topics|^Retention`, prepare: func(c *client) kmsg.Request {
		return c.stable(c.newStatic("i")).commit(c.subscribed(), 3)
	}},
	{api: kmsg.OffsetFetch, prepare: func(c *client) kmsg.Request { return c.committed().offsets(c.subscribed()) }},
	{api: kmsg.OffsetDelete, effect: showOffsets, prepare: func(c *client) kmsg.Request { return c.committed().deleteOffset(c.subscribed()) }},
	{api: kmsg.DescribeGroups, prepare: func(c *client) kmsg.Request { return c.stable(c.newStatic("i")).describe() }},
	{api: kmsg.ListGroups, prepare: func(c *client) kmsg.Request {
		c.stable(c.newMember())
		return &kmsg.ListGroupsRequest{StatesFilter: []string{"Stable"}, TypesFilter: []string{"classic"}}
	}},
	{api: kmsg.DeleteGroups, effect: showGroup, prepare: func(c *client) kmsg.Request {
		c.do(member{generation: -1}.commit(c.subscribed(), 0)) // The group without a name exists, whatever ran before.
		return c.committed().deleteGroup()
	}},
}

func offsetCases() []scenario { return atVersions("offsets", offsets, 8) }

func offsets(c *client) {
	m, topic, doomed := c.newMember(), c.topic("t", 1), c.topic("doomed", 1)
	for _, size := range []int{4096, 4097} {
		for _, letter := range []string{"a", "é"} {
			c.ask(fmt.Sprint("a note of ", size, " ", letter), with(m.commit(topic, 1), func(r *kmsg.OffsetCommitRequest) {
				r.Topics[0].Partitions[0].Metadata = new(strings.Repeat(letter, size))
			}))
		}
	}
	c.ask("some good and some bad", with(m.commit(topic, 2), func(r *kmsg.OffsetCommitRequest) {
		r.Topics = append(r.Topics, m.commit(c.name("unknown"), 1).Topics[0], m.commit(doomed, 7).Topics[0])
	}))
	c.ask("backwards", m.commit(topic, 0))
	c.ask("both topics", m.offsets())
	c.do(deleteTopic(doomed))
	await("the deleted topic's offsets to go", func() bool { return len(as[*kmsg.OffsetFetchResponse](c.do(m.offsets())).Groups[0].Topics) == 1 })
	c.do(rawclient.Metadata(doomed))
	c.ask("a topic made anew", m.offsets(c.topic("doomed", 1)))
	for _, filter := range []string{"empty", " EMPTY ", "Stable", "Dead"} {
		c.ask("list state "+filter, &kmsg.ListGroupsRequest{Version: 5, StatesFilter: []string{filter}})
	}
	for _, filter := range []string{"CLASSIC", " classic", "consumer"} {
		c.ask("list type "+filter, &kmsg.ListGroupsRequest{Version: 5, TypesFilter: []string{filter}})
	}
	c.ask("delete the group", m.deleteGroup())
	c.ask("none left", m.offsets(topic))
	c.ask("operations on no group", with(at(5, m.describe()), func(r *kmsg.DescribeGroupsRequest) { r.IncludeAuthorizedOperations = true }))
	c.ask("the offsets topic's end", part(offsetsTopic, 0).ListOffsets(rawclient.Latest))
}
