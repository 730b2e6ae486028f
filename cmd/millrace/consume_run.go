package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/cmd/millrace/avroio"
)

const (
	// writeChunk is how much is gathered for one write, and so the most that is
	// read again if a write fails, beyond one record.
	writeChunk = 32 << 10
	// checkInterval is how often an idle consumer checks on the cluster.
	checkInterval = time.Second
	// sessionWarningInterval spaces the warnings of a member that keeps failing to join.
	sessionWarningInterval = 10 * time.Second
)

// consumption is one run of `consume`.
type consumption struct {
	*consumeFlags
	topic  string
	stderr io.Writer

	seeds  []string
	spans  map[int32]logSpan // as they were at the start
	client *kgo.Client
	places readPlaces
	output *recordOutput
	left   int64 // records to print before --count is reached

	keys, values *avroio.Decoder

	resumeNotice    sync.Once
	warnedOfSession time.Time
}

func (c *consumption) prepare(ctx context.Context, admin clusterAdmin) error {
	c.from.committed = c.config.IsolationLevel == "read_committed"
	spans, err := admin.locate(ctx, c.topic, c.partition, c.from)
	c.seeds, c.spans, c.left = admin.seeds, map[int32]logSpan{}, c.count.or(math.MaxInt64)
	for _, span := range spans {
		c.spans[span.Partition] = span
	}
	return err
}

func (c *consumption) run(ctx context.Context, stdout io.Writer) (err error) {
	c.output = newRecordOutput(stdout)
	defer c.output.close()
	life, abandon := context.WithCancel(context.Background())
	defer abandon()
	// A transaction's marker can be the last offset before the end.
	options := slices.Concat(c.config.ConsumerOptions(), c.config.SeekOptions(), c.assignmentOptions(),
		[]kgo.Opt{kgo.SeedBrokers(c.seeds...), kgo.WithContext(life), kgo.KeepControlRecords()})
	if c.client, err = kgo.NewClient(options...); err != nil {
		return usageError{err}
	}
	defer c.client.CloseAllowingRebalance()

	// From whichever comes first, the interruption or the end, time is limited.
	ending, end := context.WithCancel(ctx)
	context.AfterFunc(ending, func() { time.AfterFunc(windDownTime, abandon) })
	if err = c.follow(ctx, life); errors.Is(err, errOutputClosed) || errors.Is(err, context.Canceled) {
		err = nil
	}
	end()
	return errors.Join(err, c.lastCommit(life))
}

// assignmentOptions says what to read: fixed partitions, or what a group assigns.
func (c *consumption) assignmentOptions() []kgo.Opt {
	c.places.next = map[int32]kgo.EpochOffset{}
	if c.group != "" {
		return c.memberOptions()
	}
	offsets := map[int32]kgo.Offset{}
	for partition, span := range c.spans {
		offsets[partition] = kgo.NewOffset().At(span.at)
		c.places.next[partition] = kgo.EpochOffset{Epoch: -1, Offset: span.at}
	}
	c.places.settled = true
	return []kgo.Opt{kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{c.topic: offsets})}
}

// follow prints records until there is a reason to stop. Commits are bound to
// life, so that an interruption does not cut one short.
func (c *consumption) follow(ctx, life context.Context) error {
	commitInterval := time.Duration(c.config.Group.AutoCommitIntervalMs) * time.Millisecond
	heard, committed := time.Now(), time.Now()
	for c.left > 0 && (!c.toEnd || !c.places.reached(c.spans)) {
		poll, cancel := context.WithTimeout(ctx, pollInterval)
		fetches := c.client.PollRecords(poll, c.config.MaxPollRecords)
		cancel()
		if err := cmp.Or(ctx.Err(), c.print(ctx, fetches), c.fetchFailure(fetches)); err != nil {
			return err
		}
		c.client.AllowRebalance()
		if time.Since(committed) >= commitInterval {
			c.warn(c.commit(life, c.client))
			committed = time.Now()
		}
		switch {
		case !fetches.Empty():
			heard = time.Now()
		case c.output.readerLeft():
			return errOutputClosed
		case time.Since(heard) > checkInterval:
			if err := c.check(ctx); err == nil {
				heard = time.Now()
			} else if errors.Is(err, kerr.UnknownTopicOrPartition) || time.Since(heard) > adminPatience {
				return err
			}
		}
	}
	return nil
}

// print advances the places over what has been written, and no further.
func (c *consumption) print(ctx context.Context, fetches kgo.Fetches) error {
	var chunk []byte
	gathered := map[int32]placeStep{}
	for records := fetches.RecordIter(); !records.Done() && c.left > 0; {
		record := records.Next()
		next := placeStep{EpochOffset: kgo.EpochOffset{Epoch: record.LeaderEpoch, Offset: record.Offset + 1}}
		if end := c.spans[record.Partition].end; c.toEnd && record.Offset >= end {
			next = placeStep{kgo.EpochOffset{Epoch: -1, Offset: end}, true}
			c.client.PauseFetchPartitions(map[string][]int32{c.topic: {record.Partition}})
		} else if !record.Attrs.IsControl() {
			var err error
			if chunk, err = c.appendRecord(ctx, chunk, record); err != nil {
				return cmp.Or(c.flush(ctx, chunk, gathered), err)
			}
		}
		if gathered[record.Partition] = next; len(chunk) >= writeChunk || records.Done() || c.left == 0 {
			if err := c.flush(ctx, chunk, gathered); err != nil {
				return err
			}
			chunk = chunk[:0]
			clear(gathered)
		}
	}
	return nil
}

// flush writes a chunk, and then advances the places over its records.
func (c *consumption) flush(ctx context.Context, chunk []byte, gathered map[int32]placeStep) error {
	err := c.output.write(ctx, chunk)
	if err == nil {
		c.places.advance(gathered)
	}
	return err
}

// fetchFailure returns the first error that the client will not get over, and
// warns of the others.
func (c *consumption) fetchFailure(fetches kgo.Fetches) error {
	for _, failure := range fetches.Errors() {
		_, lost := errors.AsType[*kgo.ErrDataLoss](failure.Err)
		session, ofGroup := errors.AsType[*kgo.ErrGroupSession](failure.Err)
		switch {
		case errors.Is(failure.Err, context.DeadlineExceeded), errors.Is(failure.Err, context.Canceled):
		case lost, ofGroup && canRejoin(session.Err):
			if lost || time.Since(c.warnedOfSession) > sessionWarningInterval {
				c.warn(failure.Err)
				c.warnedOfSession = time.Now()
			}
		case ofGroup:
			return refusedFor("group", c.group, session.Err, "")
		default:
			return refusedFor("topic", c.topic, fmt.Errorf("partition %d: %w", failure.Partition, failure.Err), "")
		}
	}
	return nil
}

// check tells silence from a cluster or topic that is gone, which the client
// would wait for without end. It also steps over records that were deleted
// before they were read, since they may have been the last before the end.
func (c *consumption) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	starts, err := kadm.NewClient(c.client).ListStartOffsets(ctx, c.topic)
	if missing, ok := starts.Lookup(c.topic, -1); ok {
		return refusedFor("topic", c.topic, missing.Err, "")
	}
	return c.places.skipDeleted(starts[c.topic], cmp.Or(err, error(kerr.LeaderNotAvailable)))
}

func (c *consumption) warn(err error) {
	if err != nil {
		_, _ = fmt.Fprintf(c.stderr, "warning: %v\n", err)
	}
}
