package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
	"github.com/millrace/millrace/experiments/target"
)

// slowCopies makes a move of slowRecords take seconds, so that a test can come in its middle.
var slowCopies = settings{"leader.replication.throttled.rate": "2000000", "auto.leader.rebalance.enable": "false"}

const slowRecords = 8000

// expectMetadataWrite shows that a majority of the voters is running.
func (l *lab) expectMetadataWrite() {
	l.t.Helper()
	response := mustAsk[*kmsg.CreateTopicsResponse](l, l.present()[0], rawclient.CreateTopic("later", 1, nil))
	must(l.t, kerr.ErrorForCode(response.Topics[0].ErrorCode))
}

func TestGrowingRebalancingAndRemovingLosesNothing(t *testing.T) {
	l := newLab(t, 3, nil).startAll()
	grow(l, 3000, testRate)
	l.awaitSameLogs()
	if listed := l.list(); len(listed) != 3 || listed[0].ID != 2 {
		t.Errorf("the brokers are %+v", listed)
	}
}

func TestAClusterGrownFromOneBrokerOutlivesThatOne(t *testing.T) {
	for name, adjust := range map[string]func(*lab){
		"by metadata.voters": func(*lab) {},
		"by the voters named": func(l *lab) {
			for id, launch := range l.launches {
				launch.Settings, launch.Voters[id] = nil, launch.PeerListen
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, 1, nil).startAll()
			l.stop(1)
			l.plan(*l.launches[1], 3)
			adjust(l)
			l.start(1)
			l.start(2, 3)
			l.kill(1)
			l.awaitBrokers()
			l.expectMetadataWrite()
		})
	}
}

func TestADeadVoterIsReplaced(t *testing.T) {
	l := newLab(t, 3, nil).startAll()
	l.create(3, 3)
	d := l.newLoad(3)
	d.write(300)
	l.kill(1)
	l.awaitBrokers()
	if _, err := l.run("broker remove 1"); err == nil || !strings.Contains(err.Error(), "start another broker first") {
		t.Fatalf("with no broker to take its replicas, removal got %v", err)
	}
	l.join()
	l.awaitBrokers()
	l.mustRun("broker remove 1")
	l.awaitSameLogs()

	// Of the first three voters one is now left, so the newcomer must have a vote.
	l.kill(2)
	l.awaitBrokers()
	l.expectMetadataWrite()
	d.write(300)
	d.audit()
}

func TestAHalfDoneMoveSurvivesTheControllersDeath(t *testing.T) {
	l := newLab(t, 4, slowCopies).startAll()
	// The controller also leads the partition, so the copy loses its source too.
	controller := int32(l.awaitBrokers())
	others := slices.DeleteFunc([]int32{1, 2, 3}, func(id int32) bool { return id == controller })
	l.createOn(nil, controller, others[0], others[1])
	d := l.newLoad(1)
	d.write(slowRecords)

	must(t, l.reassign(4, 4, others[0], others[1]))
	l.awaitTrue("the copy to begin", func() bool { return target.DiskUse(l.launches[4].DataDir) > 1_000_000 })
	l.kill(int(controller))
	if moves := l.moves(4); len(moves) != 1 {
		t.Fatalf("the move was over before the controller died: %+v", moves)
	}
	l.awaitReplicas(4, others[0], others[1])
	l.awaitPreferred()
	d.audit()

	l.start(int(controller))
	l.awaitTrue("the old replica to be deleted", func() bool { return len(l.stored(int(controller), 0)) == 0 })
}

func TestAnInterruptedRemovalIsFinishedByRunningItAgain(t *testing.T) {
	l := newLab(t, 4, slowCopies).startAll()
	l.createOn(nil, 1, 2, 3)
	d := l.newLoad(1)
	d.write(slowRecords)

	ctx, cancel := context.WithTimeout(t.Context(), rawclient.Patience)
	defer cancel()
	command := l.command(ctx, "broker remove 1")
	stderr, err := command.StderrPipe()
	must(t, err)
	must(t, command.Start())
	lines := bufio.NewScanner(stderr)
	if !lines.Scan() || !strings.HasPrefix(lines.Text(), "moved 0 of 1 partition") {
		t.Errorf("the first progress is %q", lines.Text())
	}
	must(t, command.Process.Signal(os.Interrupt))
	var last string
	for lines.Scan() {
		last = lines.Text()
	}
	if err := command.Wait(); err == nil || !strings.Contains(last, "the same command finishes the job") {
		t.Fatalf("the interrupted command said %q, and %v", last, err)
	}

	l.remove(1)
	l.expectEven(l.awaitSettled())
	l.awaitSameLogs()
	d.audit()
}

func TestPeersOfAnotherClusterAreRefused(t *testing.T) {
	l := newLab(t, 3, nil).startAll()
	l.createOn(nil, 1, 2, 3)
	d := l.newLoad(1)
	d.write(100)
	other := planLab(t, l.launches[1].Executable, 3, nil).startAll()
	other.createOn(nil, 1, 2, 3)
	other.newLoad(1).write(200)
	other.kill(1, 2, 3)

	// Broker 3 comes back at its own addresses, with the data of the other cluster's broker 3.
	l.stop(3)
	own := l.launches[3].DataDir
	l.launches[3].DataDir = other.launches[3].DataDir
	foreign := l.stored(3, 0)
	l.spawn(3)
	l.awaitTrue("both sides to refuse", func() bool {
		return strings.Contains(l.log(1), "belongs to cluster") && strings.Contains(l.log(3), "belongs to cluster")
	})
	d.write(100)
	l.awaitBrokers()
	d.audit()
	l.kill(3)
	if !slices.Equal(l.stored(3, 0), foreign) {
		t.Error("the stranger's log was changed")
	}

	l.launches[3].DataDir = own
	l.start(3)
	l.awaitSameLogs()
}

func TestAClusterRestartsOnChangedAddresses(t *testing.T) {
	l := newLab(t, 3, nil).startAll()
	l.join()
	l.create(4, 3)
	d := l.newLoad(4)
	d.write(400)
	d.client.Close()
	before := l.bootstrap()
	l.kill(1, 2, 3, 4)

	l.plan(*l.launches[1], 4)
	l.startAll().awaitBrokers()
	if slices.ContainsFunc(l.bootstrap(), func(address string) bool { return slices.Contains(before, address) }) {
		t.Fatalf("the addresses were %v, and are %v", before, l.bootstrap())
	}
	d.client = l.client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	d.write(400)
	l.awaitSameLogs()
	d.audit()
}

func TestReplicasAreSpreadOverRacks(t *testing.T) {
	l := newLab(t, 4, nil)
	racks := map[int32]string{1: "east", 2: "east", 3: "west", 4: "west"}
	for id := range racks {
		l.launches[int(id)].Settings = settings{"broker.rack": racks[id]}
	}
	expectBothRacks := func(partitions []partitionState) {
		t.Helper()
		for _, p := range partitions {
			if racks[p.Replicas[0]] == racks[p.Replicas[1]] {
				t.Errorf("partition %d has replicas %v", p.Partition, p.Replicas)
			}
		}
	}
	partitions := l.startAll().create(8, 2)
	l.expectEven(partitions)
	expectBothRacks(partitions)
	for _, broker := range l.list() {
		if broker.Rack != racks[broker.ID] {
			t.Errorf("broker list shows %+v", broker)
		}
	}

	must(t, l.reassign(1, 1, 2))
	l.mustRun("broker rebalance")
	expectBothRacks(l.awaitPartitions("the moves to be known everywhere", func(p partitionState) bool { return len(p.Replicas) == 2 }))
}

type listedBroker struct {
	ID                int32
	Address, Rack     string
	Up, Controller    bool
	Replicas, Leaders int
}

func (l *lab) list() []listedBroker {
	l.t.Helper()
	var listed struct{ Brokers []listedBroker }
	must(l.t, json.Unmarshal(l.mustRun("broker list --json"), &listed))
	return listed.Brokers
}

func TestBrokerListShowsWhoIsUpAndWhatEachHolds(t *testing.T) {
	l := newLab(t, 3, fixedLeaders).startAll()
	l.createOn(nil, 3, 1, 2)
	l.kill(2)
	controller := l.awaitBrokers()
	var want []listedBroker
	for id := 1; id <= 3; id++ {
		want = append(want, listedBroker{int32(id), l.brokers[id].Address, "", id != 2, id == controller, 1, id / 3})
	}
	if got := l.list(); !slices.Equal(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
	if table, row := string(l.mustRun("broker list")), fmt.Sprintf("2   %s  -     down", want[1].Address); !strings.Contains(table, row) {
		t.Errorf("no %q in:\n%s", row, table)
	}
}
