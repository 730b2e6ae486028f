package trial

import (
	"slices"
	"testing"
	"time"

	"github.com/millrace/millrace/experiments/faults/history"
	"github.com/millrace/millrace/experiments/faults/nemesis"
	"github.com/millrace/millrace/experiments/faults/workload"
)

func TestAGroupOutlivesItsCoordinatorWithoutARebalance(t *testing.T) {
	t.Parallel()
	kill := []nemesis.Kind{nemesis.KillCoordinator}
	spec := scripted(kill, kill, kill)
	spec.SteadyGroup, spec.RebalanceLeaders = true, false
	// The first coordinator stays down for longer than an election takes.
	spec.Plan[0][0].Delay, spec.Plan[0][0].Length = time.Second, 4*time.Second
	result := runAll(t, spec)[0]
	if len(result.Anomalies) > 0 || !slices.Equal(result.Dealt, slices.Repeat(kill, len(spec.Plan))) {
		t.Fatalf("dealt %v\n%s", result.Dealt, evidence(result))
	}
	for partition := range history.Partition(workload.Members) {
		commits := slices.DeleteFunc(slices.Clone(result.History.Commits), func(c history.Commit) bool {
			return c.Partition != partition || c.Outcome != history.Accepted
		})
		moved := slices.IndexFunc(commits, func(c history.Commit) bool { return c.Broker != commits[0].Broker })
		if moved < 0 {
			t.Fatalf("member %d never committed to a second coordinator\n%s", partition, evidence(result))
		}
		before := commits[moved-1].Claim
		if i := slices.IndexFunc(commits[moved:], func(c history.Commit) bool { return c.Claim != before }); i >= 0 {
			t.Errorf("member %d was %+v before the kills, and later %+v\n%s", partition, before, commits[moved+i].Claim, evidence(result))
		}
	}
}
