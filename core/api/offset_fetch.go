package api

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/groups"
	"github.com/millrace/millrace/core/groups/records"
	"github.com/millrace/millrace/core/refusal"
)

func (c call) offsetFetch(request *kmsg.OffsetFetchRequest, response *kmsg.OffsetFetchResponse) {
	if request.Version >= 8 {
		for _, asked := range request.Groups {
			topics, err := c.fetchOffsets(asked, request.RequireStable)
			if err != nil {
				topics = nil
			}
			response.Groups = append(response.Groups, kmsg.OffsetFetchResponseGroup{Group: asked.Group, Topics: topics, ErrorCode: refusal.Code(err)})
		}
		return
	}
	var asked []kmsg.OffsetFetchRequestGroupTopic
	if request.Topics != nil || request.Version < 2 {
		asked = []kmsg.OffsetFetchRequestGroupTopic{}
	}
	for _, topic := range request.Topics {
		asked = append(asked, kmsg.OffsetFetchRequestGroupTopic{Topic: topic.Topic, Partitions: topic.Partitions})
	}
	topics, err := c.fetchOffsets(kmsg.OffsetFetchRequestGroup{Group: request.Group, MemberEpoch: -1, Topics: asked}, request.RequireStable)
	// Version 1 has no error but those of its partitions.
	if response.ErrorCode = refusal.Code(err); err != nil && request.Version >= 2 {
		return
	}
	for _, topic := range topics {
		answers := kmsg.OffsetFetchResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			answers.Partitions = append(answers.Partitions, kmsg.OffsetFetchResponseTopicPartition(p))
		}
		response.Topics = append(response.Topics, answers)
	}
}

// fetchOffsets answers for the partitions asked or, with nil, for all that have offsets.
func (c call) fetchOffsets(request kmsg.OffsetFetchRequestGroup, stable bool) (topics []kmsg.OffsetFetchResponseGroupTopic, err error) {
	var keys []records.Key
	asked := request.Topics
	if asked != nil {
		keys = []records.Key{}
	}
	for _, topic := range asked {
		for _, p := range topic.Partitions {
			keys = append(keys, records.Key{Topic: topic.Topic, Partition: p})
		}
	}
	var found map[records.Key]groups.Fetched
	shard, id, err := c.coordinator(request.Group)
	if err == nil {
		c, cancel := c.within(0)
		defer cancel()
		found, err = shard.Offsets(c.ctx, id, request.MemberID, request.MemberEpoch, keys)
	}
	if asked == nil {
		for _, key := range slices.SortedFunc(maps.Keys(found), func(a, b records.Key) int {
			return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
		}) {
			if len(asked) == 0 || asked[len(asked)-1].Topic != key.Topic {
				asked = append(asked, kmsg.OffsetFetchRequestGroupTopic{Topic: key.Topic})
			}
			asked[len(asked)-1].Partitions = append(asked[len(asked)-1].Partitions, key.Partition)
		}
	}
	for _, topic := range asked {
		answers := kmsg.OffsetFetchResponseGroupTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			fetched := found[records.Key{Topic: topic.Topic, Partition: p}]
			offset, code := fetched.Offset, refusal.Code(err)
			if stable && fetched.Unstable {
				code = kerr.UnstableOffsetCommit.Code
			}
			if !fetched.Found || code != 0 {
				offset = records.Offset{Offset: batch.NoOffset, Epoch: batch.NoEpoch}
			}
			answers.Partitions = append(answers.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition{
				Partition: p, Offset: int64(offset.Offset), LeaderEpoch: int32(offset.Epoch), Metadata: &offset.Metadata, ErrorCode: code,
			})
		}
		topics = append(topics, answers)
	}
	return topics, err
}
