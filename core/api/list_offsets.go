package api

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/refusal"
	"github.com/millrace/millrace/core/segmentlog"
)

// The timestamps that ask for something other than a time.
const (
	latestOffset        = -1
	earliestOffset      = -2
	maxTimestamp        = -3
	earliestLocalOffset = -4
)

// catchUpTime is how long a request for the latest offsets waits for what was
// appended before it to become visible.
const catchUpTime = 500 * time.Millisecond

func (c call) listOffsets(request *kmsg.ListOffsetsRequest, response *kmsg.ListOffsetsResponse) {
	var cancel context.CancelFunc
	c.ctx, cancel = context.WithTimeout(c.ctx, catchUpTime)
	defer cancel()
	image, asks := c.Cluster.Image(), map[topicPartition]int{}
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			asks[topicPartition{topic.Topic, p.Partition}]++
		}
	}
	var answers byTopic[kmsg.ListOffsetsResponseTopicPartition]
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			found, err := segmentlog.NotFound, error(kerr.InvalidRequest)
			if asks[topicPartition{topic.Topic, p.Partition}] == 1 {
				found, err = c.findOffset(image.Topics[topic.Topic], p, request)
			}
			answers.put(topic.Topic, p.Partition, kmsg.ListOffsetsResponseTopicPartition{
				Partition: p.Partition, ErrorCode: refusal.Code(err),
				Offset: int64(found.Offset), Timestamp: int64(found.Timestamp), LeaderEpoch: int32(found.Epoch),
			})
		}
	}
	for _, topic := range answers.topics {
		response.Topics = append(response.Topics, kmsg.ListOffsetsResponseTopic{Topic: topic.name, Partitions: topic.partitions})
	}
}

func (c call) findOffset(topic *metadata.Topic, asked kmsg.ListOffsetsRequestTopicPartition, request *kmsg.ListOffsetsRequest) (segmentlog.Found, error) {
	found, version := segmentlog.NotFound, request.Version
	if asked.Timestamp < earliestLocalOffset || asked.Timestamp == earliestLocalOffset && version < 8 || asked.Timestamp == maxTimestamp && version < 7 {
		return found, kerr.UnsupportedVersion
	}
	p, err := c.partition(topic, asked.Partition)
	if errors.Is(err, errInternalTopic) {
		if asked.Timestamp == latestOffset || asked.Timestamp == earliestOffset {
			found.Offset = 0
		}
		return found, nil
	}
	if err != nil {
		return found, err
	}
	epoch := batch.Epoch(asked.CurrentLeaderEpoch)
	view, err := viewIn(p, epoch)
	if err == nil && asked.Timestamp != earliestOffset && view.HighWatermark() < view.Appended {
		view, err = p.CaughtUpView(c.ctx, epoch)
	}
	end := view.HighWatermark()
	if request.IsolationLevel == readCommitted {
		end = view.LastStable()
	}
	switch {
	case err != nil:
		return found, err
	case asked.Timestamp == latestOffset:
		found.Offset, found.Epoch = end, view.Epoch
		return found, nil
	case asked.Timestamp == maxTimestamp:
		found, err = view.FindLatestTime()
	case asked.Timestamp < 0:
		found.Offset, found.Epoch = view.Start, view.EpochAt(view.Start)
		return found, nil
	default:
		found, err = view.FindTime(batch.Timestamp(asked.Timestamp))
	}
	if found.Offset >= end {
		found = segmentlog.NotFound
	}
	return found, err
}
