package main

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAnyBrokerAddsPartitions(t *testing.T) {
	l := newLab(t, 3, nil).startAll()
	l.create(3, 2)
	growTo := func(via int, count int32) error {
		request := kmsg.NewPtrCreatePartitionsRequest()
		request.Version, request.Topics = 3, []kmsg.CreatePartitionsRequestTopic{{Topic: topic, Count: count}}
		return kerr.ErrorForCode(mustAsk[*kmsg.CreatePartitionsResponse](l, via, request).Topics[0].ErrorCode)
	}
	l.newLoad(3).write(30)
	for _, via := range l.present() {
		count := int32(3 + 3*via)
		must(t, growTo(via, count))
		if partitions, err := l.describe(via); err != nil || len(partitions) != int(count) {
			t.Fatalf("broker %d grew the topic to %d partitions, and tells of %d: %v", via, count, len(partitions), err)
		}
	}
	if err := growTo(3, 5); !errors.Is(err, kerr.InvalidPartitions) {
		t.Errorf("shrinking got %v", err)
	}
	l.expectEven(l.awaitSettled())
	l.newLoad(12).write(120)
	l.awaitSameLogs()
}

func TestAMoveIsListedAndCanBeCancelled(t *testing.T) {
	l := newLab(t, 4, fixedLeaders).startAll()
	l.createOn(nil, 1, 2, 3)
	d := l.newLoad(1)
	d.write(100)
	if err := l.reassign(2); !errors.Is(err, kerr.NoReassignmentInProgress) {
		t.Errorf("cancelling no move got %v", err)
	}
	if err := l.reassign(2, 1, 2, 9); !errors.Is(err, kerr.InvalidReplicaAssignment) {
		t.Errorf("a move to an unknown broker got %v", err)
	}

	l.pause(4) // The move cannot end without it.
	must(t, l.reassign(2, 1, 2, 4))
	moves := l.moves(2)
	if len(moves) != 1 || !slices.Equal(moves[0].AddingReplicas, []int32{4}) || !slices.Equal(moves[0].RemovingReplicas, []int32{3}) ||
		!slices.Equal(slices.Sorted(slices.Values(moves[0].Replicas)), []int32{1, 2, 3, 4}) {
		t.Fatalf("the moves are %+v", moves)
	}
	d.write(100)

	must(t, l.reassign(2))
	l.awaitReplicas(1, 2, 3)
	if moves := l.moves(2); len(moves) > 0 {
		t.Errorf("after the cancellation the moves are %+v", moves)
	}
	l.resume(4)
	d.write(100)
	l.awaitSameLogs()
	d.audit()
}

func TestElectLeadersHandsOverToThePreferredReplica(t *testing.T) {
	l := newLab(t, 3, fixedLeaders).startAll()
	l.createOn(nil, 3, 1, 2)
	elect := func() error {
		request := kmsg.NewPtrElectLeadersRequest()
		request.Version, request.Topics = 2, []kmsg.ElectLeadersRequestTopic{{Topic: topic, Partitions: []int32{0}}}
		return kerr.ErrorForCode(mustAsk[*kmsg.ElectLeadersResponse](l, 2, request).Topics[0].Partitions[0].ErrorCode)
	}
	if err := elect(); !errors.Is(err, kerr.ElectionNotNeeded) {
		t.Errorf("with the preferred leader, got %v", err)
	}
	l.kill(3)
	l.awaitPartitions("a leader without the dead broker", func(p partitionState) bool { return !slices.Contains(p.ISR, 3) })
	if err := elect(); !errors.Is(err, kerr.PreferredLeaderNotAvailable) {
		t.Errorf("with the preferred leader dead, got %v", err)
	}
	l.start(3)
	if l.leader() == 3 {
		t.Fatal("the preferred replica took over unasked")
	}
	must(t, elect())
	if partitions, err := l.describe(2); err != nil || partitions[0].Leader != 3 {
		t.Errorf("after the election, got %+v, %v", partitions, err)
	}
}

func TestDescribeClusterListsStoppedBrokersOnlyOnRequest(t *testing.T) {
	l := newLab(t, 3, nil).startAll()
	l.awaitBrokers()
	l.stop(1)
	controller, request := l.awaitBrokers(), kmsg.NewPtrDescribeClusterRequest()
	request.Version = 2
	running := mustAsk[*kmsg.DescribeClusterResponse](l, 2, request)
	request.IncludeFencedBrokers = true
	all := mustAsk[*kmsg.DescribeClusterResponse](l, 3, request)
	if len(running.Brokers) != 2 || int(running.ControllerID) != controller || running.ClusterID == "" || running.ClusterID != all.ClusterID {
		t.Errorf("got %+v and %+v, with controller %d", running, all, controller)
	}
	if len(all.Brokers) != 3 || !all.Brokers[0].IsFenced || all.Brokers[1].IsFenced || all.Brokers[2].IsFenced {
		t.Errorf("with broker 1 stopped, got %+v", all.Brokers)
	}
}

func TestADryRunShowsThePlanAndMovesNothing(t *testing.T) {
	l := newLab(t, 3, nil).startAll()
	l.createOn(nil, 1, 2)
	plan := string(l.mustRun("broker remove 1 --dry-run"))
	if !strings.Contains(plan, "lab-0      1,2   2,3") || !strings.Contains(plan, "nothing was changed") {
		t.Errorf("the plan is:\n%s", plan)
	}
	if listed := l.list(); len(listed) != 3 || listed[0].Replicas != 1 || listed[2].Replicas != 0 {
		t.Errorf("after a dry run the brokers are %+v", listed)
	}
}
