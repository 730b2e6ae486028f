package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/bench/clientprops"
)

var errNoCommit = errors.New("it has no offset to start from, and auto.offset.reset is none")

// memberOptions joins the group. The client's own commits cover what was polled,
// so they are off, and commit covers what was written. Rebalances wait for a
// poll's records to be written.
func (c *consumption) memberOptions() []kgo.Opt {
	return append(c.config.GroupOptions(),
		kgo.ConsumeTopics(c.topic), kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(),
		kgo.OnPartitionsAssigned(c.take), kgo.AdjustFetchOffsetsFn(c.resume), kgo.OnPartitionsLost(c.lose),
		kgo.OnPartitionsRevoked(func(ctx context.Context, client *kgo.Client, revoked map[string][]int32) {
			c.warn(c.commit(ctx, client))
			c.release(ctx, client, revoked)
		}))
}

func (c *consumption) take(_ context.Context, client *kgo.Client, assigned map[string][]int32) {
	client.ResumeFetchPartitions(assigned) // --to-end may have paused them when they were last held.
	c.places.Lock()
	defer c.places.Unlock()
	for _, partition := range assigned[c.topic] {
		c.places.next[partition] = kgo.EpochOffset{Offset: unknownPlace}
	}
	c.places.settled, c.places.forfeited = true, false
}

func (c *consumption) release(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
	c.places.Lock()
	defer c.places.Unlock()
	for _, partition := range revoked[c.topic] {
		delete(c.places.next, partition)
	}
	c.places.settled = false
}

// lose releases partitions that another member may hold already, so it cannot commit.
func (c *consumption) lose(ctx context.Context, client *kgo.Client, lost map[string][]int32) {
	c.release(ctx, client, lost)
	c.places.Lock()
	defer c.places.Unlock()
	c.places.forfeited = c.places.uncommitted
}

// resume notes the group's offsets, and applies --from where it has none.
func (c *consumption) resume(_ context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	c.places.Lock()
	defer c.places.Unlock()
	resumed := false
	for partition, offset := range offsets[c.topic] {
		place := offset.EpochOffset()
		switch {
		case place.Offset >= 0:
			resumed = true
		case c.config.OffsetReset == clientprops.ResetNone:
			return nil, errNoCommit
		default: // A partition that was added since the start has no span, and is read from 0.
			place = kgo.EpochOffset{Epoch: -1, Offset: c.spans[partition].at}
			offsets[c.topic][partition] = kgo.NewOffset().At(place.Offset)
		}
		c.places.next[partition] = place
	}
	if resumed && c.from.written != "" {
		c.resumeNotice.Do(func() {
			c.warn(fmt.Errorf(`group %q resumes at its own offsets, and not --from; "millrace group reset" moves them`, c.group))
		})
	}
	return offsets, nil
}

// commit stores the place in every partition that is held, even if nothing was
// read there, so that --from latest is not applied again and skips nothing. It
// holds the places meanwhile, so that none is given away under it.
func (c *consumption) commit(ctx context.Context, client *kgo.Client) (failure error) {
	c.places.Lock()
	defer c.places.Unlock()
	places := maps.Clone(c.places.next)
	maps.DeleteFunc(places, func(_ int32, place kgo.EpochOffset) bool { return place.Offset == unknownPlace })
	if c.group == "" || !c.config.Group.AutoCommit || len(places) == 0 {
		return nil
	}
	client.CommitOffsetsSync(ctx, map[string]map[int32]kgo.EpochOffset{c.topic: places},
		func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
			if failure = err; err != nil {
				return
			}
			for _, topic := range response.Topics {
				for _, partition := range topic.Partitions {
					failure = cmp.Or(failure, kerr.ErrorForCode(partition.ErrorCode))
				}
			}
		})
	if failure != nil {
		return fmt.Errorf("the commit failed, so group %q may read some records again: %w", c.group, failure)
	}
	c.places.uncommitted = false
	return nil
}

// lastCommit also fails if the membership ended before what was written could be committed.
func (c *consumption) lastCommit(ctx context.Context) error {
	err := c.commit(ctx, c.client)
	c.places.Lock()
	defer c.places.Unlock()
	if c.places.forfeited && c.config.Group.AutoCommit {
		return fmt.Errorf("the membership was lost before a commit, so group %q will read some records again", c.group)
	}
	return err
}

// canRejoin tells whether a member that has lost its session can get another.
func canRejoin(err error) bool {
	if code, refused := errors.AsType[*kerr.Error](err); refused {
		return code.Retriable || slices.Contains([]*kerr.Error{kerr.UnknownMemberID, kerr.IllegalGeneration, kerr.RebalanceInProgress}, code)
	}
	return !errors.Is(err, errNoCommit)
}
