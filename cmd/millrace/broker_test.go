package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/placement"
	"github.com/millrace/millrace/experiments/target"
)

// These commands meet real clusters in experiments/cluster.

// viewOf returns a cluster with a broker for each letter of states, u for up
// and d for down, and one topic.
func viewOf(states string, partitions ...placement.Replicas) *clusterView {
	view := &clusterView{}
	for i, state := range states {
		view.Brokers = append(view.Brokers, brokerView{ID: ident.Broker(i + 1), Up: state == 'u'})
	}
	for i, replicas := range partitions {
		view.partitions = append(view.partitions, partitionView{partitionName: partitionName{"t", int32(i)}, leader: replicas[0], before: replicas, after: replicas})
	}
	return view
}

func TestARemovalThatCannotBeDoneSaysWhy(t *testing.T) {
	for want, view := range map[string]*clusterView{
		"has no broker 1":                 viewOf(""),
		"no other broker is running":      viewOf("ud"),
		"t-0 has no replica running":      viewOf("duu", placement.Replicas{1}),
		"t-1 has 1 of its 2 replicas":     viewOf("duu", placement.Replicas{2, 3}, placement.Replicas{1, 2}),
		"only 2 brokers would be left":    viewOf("uuu", placement.Replicas{1, 2, 3}),
		"start broker 3 again, or delete": viewOf("uudd", placement.Replicas{1, 3, 4}),
	} {
		if _, err := planRemoval(view, 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := planRebalance(viewOf("udu")); err == nil || !strings.Contains(err.Error(), "broker remove 2") {
		t.Errorf("rebalancing with a broker down got %v", err)
	}
}

func TestARemovalLeavesAnotherStoppedBrokersPartitionsAlone(t *testing.T) {
	plan, err := planRemoval(viewOf("dduuu", placement.Replicas{2}, placement.Replicas{1, 3, 4}, placement.Replicas{2, 3, 4}), 1)
	if err != nil || len(plan.Moves) != 1 || plan.Moves[0].Partition != 1 || !slices.Equal(slices.Sorted(slices.Values(plan.Moves[0].To)), placement.Replicas{3, 4, 5}) {
		t.Errorf("got %+v, %v", plan, err)
	}
}

func TestARebalanceThatIsRunAgainTakesUpItsMoves(t *testing.T) {
	view := viewOf("uuuu", slices.Repeat([]placement.Replicas{{1, 2, 3}}, 8)...)
	first, err := planRebalance(view)
	if err != nil {
		t.Fatal(err)
	}
	for _, move := range first.Moves {
		view.partitions[move.Partition].moving, view.partitions[move.Partition].after = true, move.To
	}
	if second, err := planRebalance(view); err != nil || second.text() != first.text() || first.Brokers[3].After != (brokerLoad{6, 2}) {
		t.Errorf("planned %+v, and then %+v, %v", first, second, err)
	}

	if left, obstacle := first.remaining(view); left != len(first.Moves) || obstacle != nil {
		t.Errorf("%d moves are left, and held up by %v", left, obstacle)
	}
	view.Brokers[3].Up = false
	if _, obstacle := first.remaining(view); obstacle == nil || !strings.Contains(obstacle.Error(), "broker 4, which is down") {
		t.Errorf("with a broker down, got %v", obstacle)
	}
	if _, obstacle := first.remaining(viewOf("uuuu", slices.Repeat([]placement.Replicas{{1, 2, 3}}, 8)...)); obstacle == nil || !strings.Contains(obstacle.Error(), "cancelled") {
		t.Errorf("with the moves cancelled, got %v", obstacle)
	}
}

func TestBrokerMistakesAreUsageErrors(t *testing.T) {
	for words, want := range map[string]string{
		"remove": "name one broker", "remove one": "is a number", "list --bootstrap nowhere": "HOST:PORT", "rebalance now": "unexpected argument",
	} {
		expectOneLine(t, exitUsage, want, "broker "+words)
	}
}

func TestAnUnreachableClusterIsOneLine(t *testing.T) {
	t.Parallel()
	var ports target.Ports
	defer ports.Release()
	closed, err := ports.Reserve()
	if err != nil {
		t.Fatal(err)
	}
	expectOneLine(t, exitFailure, "cannot reach a cluster at "+closed, "broker rebalance --bootstrap", closed)
	expectOneLine(t, exitFailure, "no answer in", "broker list --bootstrap", silentListener(t).String())
}
