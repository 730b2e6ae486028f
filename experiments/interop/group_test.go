//go:build interop

package interop

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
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
		all, err := c.admin.DescribeGroups(t.Context(), g.id)
		if err != nil {
			return err
		}
		described := all[g.id]
		want := "Stable"
		if len(g.members) == 0 {
			want = "Empty"
		}
		if described.Err != nil {
			return described.Err
		}
		if described.State != want || len(described.Members) != len(g.members) {
			return fmt.Errorf("the group is %s with %d members, want %s with %d", described.State, len(described.Members), want, len(g.members))
		}
		var assigned []int32
		g.memberIDs = nil
		for _, m := range described.Members {
			assignment, ok := m.Assigned.AsConsumer()
			if !ok || len(assignment.Topics) != 1 || len(assignment.Topics[0].Partitions) == 0 {
				return fmt.Errorf("%s has the assignment %+v", m.MemberID, assignment)
			}
			assigned, g.memberIDs = append(assigned, assignment.Topics[0].Partitions...), append(g.memberIDs, m.MemberID)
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
	var described kadm.DescribedGroups
	g.await(t, func() (err error) {
		if described, err = c.admin.DescribeGroups(t.Context(), g.id); err != nil {
			return err
		}
		return described.Error()
	})
	remaining := slices.DeleteFunc(described[g.id].Members, func(m kadm.DescribedGroupMember) bool {
		return !slices.Contains(g.memberIDs, m.MemberID)
	})
	if len(remaining) == len(g.memberIDs) {
		t.Errorf("all of %v are still members", g.memberIDs)
	}
}
