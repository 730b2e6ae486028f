//go:build interop

package interop

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
)

// group is the consumers of one client, in a group of their own.
type group struct {
	client
	id      string
	members []*member
	// memberIDs are those that awaitStable last saw.
	memberIDs []string
	// committed is how far checkReads has followed the group.
	committed offsets
}

// await is as the function of that name, but fails at once if a member has exited.
func (g *group) await(t *testing.T, condition func() error) {
	t.Helper()
	await(t, func() error {
		t.Helper()
		for _, m := range g.members {
			must(t, m.ending())
		}
		return condition()
	})
}

// awaitStable waits until the coordinator lists just the running members, each
// with some partitions and each partition with one of them.
func (g *group) awaitStable(t *testing.T, c *cluster) {
	t.Helper()
	g.await(t, func() error {
		state, members, err := g.describe(t.Context(), c)
		if err != nil {
			return err
		}
		want := "Stable"
		if len(g.members) == 0 {
			want = "Empty"
		}
		if state != want || len(members) != len(g.members) {
			return fmt.Errorf("the group is %s with %d members, want %s with %d", state, len(members), want, len(g.members))
		}
		var assigned []int32
		g.memberIDs = nil
		for id, partitions := range members {
			if len(partitions) == 0 {
				return fmt.Errorf("%s has no partitions", id)
			}
			assigned, g.memberIDs = append(assigned, partitions...), append(g.memberIDs, id)
		}
		slices.Sort(g.memberIDs)
		slices.Sort(assigned)
		if len(g.members) > 0 && (len(assigned) != sharedPartitions || len(slices.Compact(slices.Clone(assigned))) != sharedPartitions) {
			return fmt.Errorf("the members hold the partitions %v", assigned)
		}
		return nil
	})
}

// checkReads waits until the group has committed all of the log, and checks
// what it read on the way. It returns how many of the members read anything.
func (g *group) checkReads(t *testing.T, c *cluster, log topicLog) (readers int) {
	t.Helper()
	g.await(t, func() error {
		stored, err := c.committed(t.Context(), g.id, sharedTopic, sharedPartitions)
		if err != nil {
			return err
		}
		for partition, offset := range stored {
			if offset < g.committed[partition] {
				t.Fatalf("the committed offsets went back from %v to %v", g.committed, stored)
			}
		}
		if !slices.Equal(stored, log.ends()) {
			return fmt.Errorf("the group has committed %v of %v", stored, log.ends())
		}
		return nil
	})
	var deliveries []delivery
	for _, m := range g.members {
		fresh, err := m.take()
		must(t, err)
		if deliveries = append(deliveries, fresh...); len(fresh) > 0 {
			readers++
		}
	}
	must(t, checkDeliveries(log, g.committed, deliveries))
	g.committed = log.ends()
	return readers
}

// stopOldest stops the member that has run the longest.
func (g *group) stopOldest(t *testing.T) {
	t.Helper()
	must(t, g.members[0].stop())
	g.members = g.members[1:]
}

// checkSomeoneLeft demands that a member has gone since awaitStable, with no wait for its session to expire.
func (g *group) checkSomeoneLeft(t *testing.T, c *cluster) {
	t.Helper()
	var members map[string][]int32
	g.await(t, func() (err error) {
		_, members, err = g.describe(t.Context(), c)
		return err
	})
	if !slices.ContainsFunc(g.memberIDs, func(id string) bool { _, stays := members[id]; return !stays }) {
		t.Errorf("all of %v are still members", g.memberIDs)
	}
}

// describe returns the group's state and each member's partitions. It fails if the group does not speak the client's protocol.
func (g *group) describe(ctx context.Context, c *cluster) (state string, members map[string][]int32, err error) {
	members = map[string][]int32{}
	if g.newProtocol {
		described, err := c.admin.DescribeConsumerGroups(ctx, g.id)
		for _, m := range described[g.id].Members {
			members[m.MemberID] = slices.Collect(maps.Keys(m.Assignment[sharedTopic]))
		}
		return described[g.id].State, members, cmp.Or(err, described.Error())
	}
	described, err := c.admin.DescribeGroups(ctx, g.id)
	for _, m := range described[g.id].Members {
		members[m.MemberID] = nil
		if assignment, ok := m.Assigned.AsConsumer(); ok && len(assignment.Topics) == 1 {
			members[m.MemberID] = assignment.Topics[0].Partitions
		}
	}
	return described[g.id].State, members, cmp.Or(err, described.Error())
}
