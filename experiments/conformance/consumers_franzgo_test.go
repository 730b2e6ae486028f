package conformance

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// flock is franz-go's members of one group, and what they say that they own and have read.
type flock struct {
	*broker
	group, topic string

	mu     sync.Mutex
	owners map[int32]string
	read   map[string]int
}

// add starts a member that commits all that it reads, and returns the way to stop it.
func (f *flock) add(name string, options ...kgo.Opt) (stop func()) {
	release := func(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
		f.mu.Lock()
		defer f.mu.Unlock()
		for _, index := range revoked[f.topic] {
			delete(f.owners, index)
		}
	}
	take := func(_ context.Context, _ *kgo.Client, assigned map[string][]int32) {
		f.mu.Lock()
		defer f.mu.Unlock()
		for _, index := range assigned[f.topic] {
			if owner, owned := f.owners[index]; owned {
				f.t.Errorf("%s was given partition %d, which %s has", name, index, owner)
			}
			f.owners[index] = name
		}
	}
	client := f.franzGo(f.t, append(options,
		kgo.ConsumerGroup(f.group), kgo.ConsumeTopics(f.topic), kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(), kgo.HeartbeatInterval(20*time.Millisecond),
		kgo.FetchMaxWait(50*time.Millisecond), kgo.OnPartitionsAssigned(take), kgo.OnPartitionsRevoked(release), kgo.OnPartitionsLost(release))...)
	ctx, cancel := context.WithCancel(context.Background())
	var polling sync.WaitGroup
	polling.Go(func() {
		for ; ctx.Err() == nil; client.AllowRebalance() {
			records := client.PollFetches(ctx).Records()
			if err := client.CommitRecords(context.Background(), records...); err != nil {
				f.t.Errorf("a commit of %s: %v", name, err)
			}
			f.mu.Lock()
			for _, r := range records {
				f.read[string(r.Value)]++
			}
			f.mu.Unlock()
		}
	})
	stop = func() { cancel(); polling.Wait(); client.CloseAllowingRebalance() }
	f.t.Cleanup(stop)
	return stop
}

func (f *flock) holds(test func() bool) func() bool {
	return func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return test()
	}
}

func TestALiveGroupChangesItsProtocolAndReadsEachRecordOnce(t *testing.T) {
	for name, balancer := range map[string]kgo.GroupBalancer{"cooperative": kgo.CooperativeStickyBalancer(), "eager": kgo.RangeBalancer()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const partitions = 6
			b := start(t, settings{"group.initial.rebalance.delay.ms": "0", "group.consumer.min.heartbeat.interval.ms": "20", "group.consumer.heartbeat.interval.ms": "20"})
			c := b.connect(t)
			f := &flock{broker: b, group: c.outsider().group, topic: c.newTopic(partitions, nil).Topic, owners: map[int32]string{}, read: map[string]int{}}
			sent := map[string]int{}
			// Each stage has the members share the partitions evenly, and read a record from each.
			stage := func(protocol string, members ...string) {
				t.Helper()
				eventually(t, fmt.Sprint(members, " share the partitions"), f.holds(func() bool {
					counts := map[string]int{}
					for _, owner := range f.owners {
						counts[owner]++
					}
					for _, m := range members {
						if counts[m] != partitions/len(members) {
							return false
						}
					}
					g := call[*kmsg.ListGroupsResponse](c, &kmsg.ListGroupsRequest{Version: 5}).Groups[0]
					return g.GroupState == "Stable" && g.GroupType == protocol
				}))
				for index := range int32(partitions) {
					value := fmt.Sprint(len(sent))
					c.append(partition{Topic: f.topic, Index: index}, batchOf(value))
					sent[value] = 1
				}
				eventually(t, "they have read all", f.holds(func() bool { return len(f.read) == len(sent) }))
			}
			stopA, stopB := f.add("a", kgo.Balancers(balancer)), f.add("b", kgo.Balancers(balancer))
			stage("classic", "a", "b")
			stopC := f.add("c", kgo.ServerSideBalancer())
			stage("consumer", "a", "b", "c")
			stopA()
			stopB()
			stopD := f.add("d", kgo.ServerSideBalancer())
			stage("consumer", "c", "d")
			stopE := f.add("e", kgo.Balancers(balancer))
			stage("consumer", "c", "d", "e")
			stopC()
			stopD()
			stage("classic", "e")
			stopE()
			equal(t, "how often each record was read", f.read, sent)
		})
	}
}
