package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

const positionHelp = `A position is earliest, latest, an offset, or a time: 2025-03-01T09:00:00Z, 2025-03-01T10:00:00+01:00,
@1740819600000 (milliseconds since 1970) or -90m (that long ago). A time means the first record
stamped then or later. A position outside a partition's log means the nearer end.`

// logPosition is a place in every partition's log, given by a flag. The zero
// logPosition is the earliest.
type logPosition struct {
	written string // empty until it is given
	offset  int64
	time    time.Time // if not zero, it is used in place of offset
	// committed makes each log end at its last stable offset.
	committed bool
}

func (p *logPosition) Type() string   { return "position" }
func (p *logPosition) String() string { return p.written }

func (p *logPosition) Set(text string) error {
	*p = logPosition{written: text}
	switch text {
	case "earliest":
		return nil
	case "latest":
		p.offset = math.MaxInt64
		return nil
	}
	if n, err := strconv.ParseUint(strings.TrimPrefix(text, "@"), 10, 63); err == nil && text[0] == '@' {
		p.time = time.UnixMilli(int64(n))
	} else if err == nil {
		p.offset = int64(n)
	} else if ago, err := time.ParseDuration(text); err == nil && ago < 0 {
		p.time = time.Now().Add(ago)
	} else if p.time, err = time.Parse(time.RFC3339, strings.Replace(text, " ", "T", 1)); err != nil {
		return errors.New("want earliest, latest, an offset, a time with its zone (2025-03-01T09:00:00Z), @MILLISECONDS or a time ago (-90m)")
	}
	return nil
}

// logSpan is the offsets that a partition holds, from start up to end, and
// where a position falls among them.
type logSpan struct {
	partitionName
	start, end, at int64
}

func (s logSpan) clamp(offset int64) int64 { return min(max(offset, s.start), s.end) }

// describeTopic fails for a topic that does not exist.
func (a clusterAdmin) describeTopic(ctx context.Context, topic string) (kadm.TopicDetail, error) {
	metadata, err := a.Metadata(ctx, topic)
	detail, listed := metadata.Topics[topic]
	if !listed {
		detail.Err = kerr.UnknownTopicOrPartition
	}
	return detail, refusedFor("topic", topic, cmp.Or(err, detail.Err), "")
}

// locate finds a position in each of a topic's partitions, in order, or in the
// only one if that is given. It waits for partitions that are between leaders.
func (a clusterAdmin) locate(ctx context.Context, topic string, only wholeFlag, position logPosition) ([]logSpan, error) {
	detail, err := a.describeTopic(ctx, topic)
	if err != nil {
		return nil, err
	}
	var spans []logSpan
	for _, partition := range detail.Partitions.Sorted() {
		if !only.given || int64(partition.Partition) == only.value {
			spans = append(spans, logSpan{partitionName: partitionName{topic, partition.Partition}, at: position.offset})
		}
	}
	if len(spans) == 0 {
		return nil, noSuchPartition(topic, only.value, len(detail.Partitions))
	}
	for {
		err := a.fillSpans(ctx, spans, position)
		if code, refused := errors.AsType[*kerr.Error](err); err == nil || refused && !code.Retriable || pause(ctx) != nil {
			return spans, err
		}
	}
}

func noSuchPartition(topic string, partition int64, count int) error {
	return fmt.Errorf("topic %q has no partition %d: its last is %d", topic, partition, count-1)
}

// fillSpans reads ends after starts, so that no span is negative.
func (a clusterAdmin) fillSpans(ctx context.Context, spans []logSpan, position logPosition) error {
	topic := spans[0].Topic
	var timed, before kadm.ListedOffsets
	var timing, measuring error
	listEnds := a.ListEndOffsets
	if position.committed {
		listEnds = a.ListCommittedOffsets
	}
	if !position.time.IsZero() {
		// With no record that late, kadm goes on to ask for the end, which may
		// by then be past one that is.
		before, measuring = listEnds(ctx, topic)
		timed, timing = a.ListOffsetsAfterMilli(ctx, max(position.time.UnixMilli(), 0), topic)
	}
	starts, starting := a.ListStartOffsets(ctx, topic)
	ends, ending := listEnds(ctx, topic)
	for i := range spans {
		span := &spans[i]
		var failure error
		pick := func(listed kadm.ListedOffsets, err error) int64 {
			found, ok := listed.Lookup(topic, span.Partition)
			if !ok {
				found.Err = cmp.Or(err, error(kerr.LeaderNotAvailable))
			}
			failure = cmp.Or(failure, found.Err)
			return found.Offset
		}
		if span.start, span.end, span.at = pick(starts, starting), pick(ends, ending), position.offset; !position.time.IsZero() {
			span.at = min(pick(timed, timing), pick(before, measuring))
		}
		if span.at = span.clamp(span.at); failure != nil {
			return fmt.Errorf("partition %v: %w", span.partitionName, failure)
		}
	}
	return nil
}
