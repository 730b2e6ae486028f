package api

import (
	"cmp"
	"math"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/groups/classic"
	"github.com/millrace/millrace/core/groups/consumer"
	"github.com/millrace/millrace/core/groups/records"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/refusal"
	"github.com/millrace/millrace/core/wire"
)

// maxCommitOnLoop is the largest request that is read on the event loop.
const maxCommitOnLoop = 4 << 10

// tryOffsetCommit takes a small request, if its coordinator will not keep it waiting.
func (c call) tryOffsetCommit(e wire.Exchange, head header) bool {
	if len(e.Frame()) > maxCommitOnLoop {
		return false
	}
	flexible := (&kmsg.OffsetCommitRequest{Version: head.version}).IsFlexible()
	body := bodyOf(e.Frame(), flexible)
	group := body.String
	if flexible {
		group = body.CompactString
	}
	if shard, _, err := c.coordinator(group()); err != nil || !shard.Prompt() {
		return false
	}
	c.offsetCommit(e, head)
	return true
}

func (c call) offsetCommit(e wire.Exchange, head header) {
	decoded, ok := decode(e, head)
	if !ok {
		return
	}
	request, response := decoded.(*kmsg.OffsetCommitRequest), decoded.ResponseKind().(*kmsg.OffsetCommitResponse)
	if !c.exempt {
		// The rule takes every refused topic out, so what is left is always served.
		c.route.rule.screen(c, request, response, func() {})
	}
	c.commit(e, head, request, response)
}

// commit stores the request's valid offsets together, or none of them.
// Whoever learns the outcome sends the response, since waking a goroutine for it
// would be a large part of a commit's cost.
func (c call) commit(e wire.Exchange, head header, request *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse) {
	offsets := c.validOffsets(request, response)
	var answered atomic.Bool
	conclude := func(err error) {
		if answered.Swap(true) {
			return
		}
		for _, answers := range response.Topics {
			for i := range answers.Partitions {
				answers.Partitions[i].ErrorCode = cmp.Or(answers.Partitions[i].ErrorCode, refusal.Code(err))
			}
		}
		head.respond(e, response)
	}
	shard, id, err := c.coordinator(request.Group)
	if err != nil || len(offsets) == 0 {
		conclude(err)
		return
	}
	timeout := time.AfterFunc(c.Settings.CommitTimeout, func() { conclude(kerr.CoordinatorNotAvailable) })
	who := classic.Identity{Member: request.MemberID, Instance: request.InstanceID}
	shard.Commit(id, consumer.Commit{Identity: who, Epoch: request.Generation, Offsets: offsets, KnowsEpochs: request.Version >= 9}, func(err error) {
		timeout.Stop()
		conclude(err)
	})
}

// validOffsets lays out the response, with an error for each offset that it leaves out.
func (c call) validOffsets(request *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse) (offsets []records.Offset) {
	image := c.Cluster.Image()
	for _, asked := range request.Topics {
		answers, topic := kmsg.OffsetCommitResponseTopic{Topic: asked.Topic}, image.Topics[asked.Topic]
		for _, p := range asked.Partitions {
			offset, err := c.newOffset(image, topic, p.Partition, p.Offset, p.LeaderEpoch, p.Metadata)
			if request.Version <= 4 && request.RetentionTimeMillis != -1 {
				offset.Expires = batch.Timestamp(time.Now().UnixMilli() + min(request.RetentionTimeMillis, 1<<62))
			}
			if err == nil {
				offsets = append(offsets, offset)
			}
			answers.Partitions = append(answers.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: refusal.Code(err)})
		}
		if len(answers.Partitions) > 0 {
			response.Topics = append(response.Topics, answers)
		}
	}
	return offsets
}

// newOffset checks what a client wants to commit. The topic may be nil.
func (c call) newOffset(image *metadata.Image, topic *metadata.Topic, partition int32, at int64, epoch int32, text *string) (offset records.Offset, err error) {
	if text != nil {
		// Snapshots are JSON, and must hold just what the log did.
		offset.Metadata = strings.ToValidUTF8(*text, "\uFFFD")
	}
	switch {
	case topic.Partition(partition) == nil:
		return offset, kerr.UnknownTopicOrPartition
	case tooLong(offset.Metadata, c.Settings.MaxOffsetMetadata):
		return offset, kerr.OffsetMetadataTooLarge
	}
	offset.Key, offset.TopicID, offset.Image = records.Key{Topic: topic.Name, Partition: partition}, topic.ID, image.Version
	offset.Offset, offset.Epoch = batch.Offset(at), batch.Epoch(epoch)
	return offset, nil
}

// tooLong counts UTF-16 units, as Kafka does although its setting says bytes. The
// text must also fit in every version of OffsetFetch.
func tooLong(text string, limit int) bool {
	return len(text) > limit && (len(text) > math.MaxInt16 || len(utf16.Encode([]rune(text))) > limit)
}
