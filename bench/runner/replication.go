package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/bench/result"
)

// describe asks for the topic's partitions afresh, where kadm would use a cache.
func (t *topic) describe(ctx context.Context) ([]kmsg.MetadataResponseTopicPartition, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &t.name}}
	response, err := request.RequestWith(ctx, t.client)
	if err != nil {
		return nil, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != t.partitions {
		return nil, kerr.UnknownTopicOrPartition
	}
	return response.Topics[0].Partitions, nil
}

// awaitInSync returns once every partition has a leader and a full ISR, so that
// a run measures no catch-up. It then asks for the preferred leaders, or else
// the cluster would move to them in the middle of the run.
func (t *topic) awaitInSync(ctx context.Context) error {
	failure := errors.New("no answer")
	for {
		partitions, err := t.describe(ctx)
		if err == nil {
			err = checkInSync(partitions)
		}
		if err == nil {
			t.electPreferred(ctx, partitions)
			return nil
		}
		if ctx.Err() == nil {
			failure = err
		}
		if !sleep(ctx, retryInterval) {
			return failure
		}
	}
}

func checkInSync(partitions []kmsg.MetadataResponseTopicPartition) error {
	for _, p := range partitions {
		if p.Leader < 0 {
			return fmt.Errorf("partition %d has no leader", p.Partition)
		}
		if len(p.ISR) < len(p.Replicas) {
			return fmt.Errorf("partition %d has %d of its %d replicas in sync", p.Partition, len(p.ISR), len(p.Replicas))
		}
	}
	return nil
}

func (t *topic) electPreferred(ctx context.Context, partitions []kmsg.MetadataResponseTopicPartition) {
	var misled kadm.TopicsSet
	for _, p := range partitions {
		if slices.Index(p.Replicas, p.Leader) > 0 {
			misled.Add(t.name, p.Partition)
		}
	}
	if len(misled) > 0 {
		// A cluster may refuse. If it then moves a leader itself, the result says so.
		_, _ = t.admin.ElectLeaders(ctx, kadm.ElectPreferredReplica, misled)
	}
}

// epochs returns the sum of the leader epochs, or nil if the broker does not tell them.
func (t *topic) epochs(ctx context.Context) *int64 {
	partitions, err := t.describe(ctx)
	if err != nil {
		return nil
	}
	var total int64
	for _, p := range partitions {
		if p.LeaderEpoch < 0 {
			return nil
		}
		total += int64(p.LeaderEpoch)
	}
	return &total
}

// watchFollowers samples the largest follower lag in the measured window.
func (r *run) watchFollowers(ctx context.Context) {
	if r.load.Replicas == 1 || len(r.MetricsURLs) == 0 {
		return
	}
	for tick := range r.ticks(ctx) {
		if tick < r.plan.From {
			continue
		}
		all, _ := scrapeAll(ctx, r.MetricsURLs) // A sample that cannot be read is left out.
		if lags := all.each("millrace_max_follower_lag_records"); lags != nil {
			r.observed.followerLags = append(r.observed.followerLags, slices.Max(lags))
			if tick == r.plan.To {
				r.observed.followerLagAtEnd = new(slices.Max(lags))
			}
		}
	}
}

func (r *run) assembleReplication(measured *result.Result) {
	seen := &r.observed
	measured.Replication.Elections = growth(seen.before.epochs, seen.after.epochs)
	if lags := slices.Sorted(slices.Values(seen.followerLags)); len(lags) > 0 {
		measured.Replication.FollowerLag = &result.FollowerLag{
			Median: lags[len(lags)/2], Max: lags[len(lags)-1], AtEnd: seen.followerLagAtEnd, Samples: len(lags),
		}
	}
}
