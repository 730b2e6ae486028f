package metadata

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/ident"
)

// cluster has brokers 1 to 3, and a topic whose partitions have one, two and three replicas.
type cluster struct {
	*testing.T
	image *Image
	topic ident.UUID
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{T: t, topic: ident.NewUUID()}
	c.image = Found(ident.NewUUID(), []Broker{{ID: 1, Folder: ident.UUID{1}}, {ID: 2, Folder: ident.UUID{2}}, {ID: 3, Folder: ident.UUID{3}}}, 3)
	c.apply(Command{CreateTopic: &CreateTopic{Name: "t", ID: c.topic, Layout: Layout{Assignment: [][]ident.Broker{{1}}}}}, nil)
	c.apply(Command{AddPartitions: &AddPartitions{Topic: c.topic, From: 1, Layout: Layout{Assignment: [][]ident.Broker{{1, 2}}}}}, nil)
	c.apply(Command{AddPartitions: &AddPartitions{Topic: c.topic, From: 2, Layout: Layout{Assignment: [][]ident.Broker{{1, 2, 3}}}}}, nil)
	return c
}

// apply also checks that the image before is left as it was, and that a machine
// restored from it arrives at the same image.
func (c *cluster) apply(command Command, refusal error) Result {
	c.Helper()
	command.ID = ident.NewUUID()
	before, snapshot := c.image, c.image.Encode()
	var result Result
	if c.image, result = before.After(command); !errors.Is(result.Err(), refusal) {
		c.Fatalf("got %v, want %v", result.Err(), refusal)
	}
	restored := NewMachine(func() {})
	encoded, _ := json.Marshal(command)
	if err := restored.Restore(snapshot); err != nil {
		c.Fatal(err)
	}
	restored.Apply(encoded)
	restored.Apply(encoded)
	if !bytes.Equal(before.Encode(), snapshot) || !bytes.Equal(restored.Snapshot(), c.image.Encode()) {
		c.Fatal("the command changed an old image, or applied differently after a restore or a retry")
	}
	return result
}

func (c *cluster) partition(index int32) *Partition {
	return c.image.TopicByID(c.topic).Partition(index)
}

func (c *cluster) want(what string, replicas []ident.Replica, brokers ...ident.Broker) {
	c.Helper()
	if !slices.Equal(ident.Brokers(replicas), brokers) {
		c.Errorf("%s are %v, and should be on %v", what, replicas, brokers)
	}
}

func TestAWipedBrokerGetsNewReplicasAndItsOldFolderCannotReturn(t *testing.T) {
	c := newCluster(t)
	old, member := c.partition(2).Replicas[0], c.image.Brokers[1].Member
	if c.apply(Command{Register: &Registration{Broker: Broker{ID: 1, Folder: ident.UUID{1}, Rack: "moved"}}}, nil).Member != member || c.partition(2).Replicas[0] != old {
		t.Error("a restart replaced the broker's replicas")
	}
	wiped := Broker{ID: 1, Folder: ident.UUID{9}}
	c.apply(Command{Register: &Registration{Broker: wiped}}, kerr.PolicyViolation) // Partition 0 is nowhere else.
	if c.apply(Command{Register: &Registration{Broker: wiped, DiscardLastCopies: true}}, nil).Member <= member || !c.image.Brokers[1].Voter {
		t.Errorf("the wiped voter is %+v", c.image.Brokers[1])
	}
	for index := range int32(3) {
		if p := c.partition(index); p.Replicas[0] == old || slices.Contains(p.Founders, p.Replicas[0]) || p.Generation != 0 {
			t.Errorf("partition %d is %+v", index, p)
		}
	}
	c.apply(Command{Register: &Registration{Broker: Broker{ID: 1, Folder: ident.UUID{1}}}}, kerr.BrokerIDNotRegistered)
}

func TestAMoveKeepsEveryReplicaUntilItsLeaderReports(t *testing.T) {
	c := newCluster(t)
	move := func(refusal error, brokers ...ident.Broker) {
		c.apply(Command{Reassign: []Reassignment{{Topic: c.topic, Brokers: brokers}}}, refusal)
	}
	move(kerr.NoReassignmentInProgress)
	move(kerr.InvalidReplicaAssignment, 2, 2)
	move(kerr.InvalidReplicaAssignment, 7)
	move(nil, 2)
	stale := c.partition(0).Revision
	move(nil, 3)
	c.apply(Command{Repair: []Repair{{Topic: c.topic, Revision: stale}}}, nil)
	c.want("the hosts", c.partition(0).Hosts(), 3, 2, 1)
	move(nil)
	c.want("the hosts after cancelling", c.partition(0).Hosts(), 1, 3, 2)
	c.apply(Command{Repair: []Repair{{Topic: c.topic, Revision: c.partition(0).Revision}}}, nil)
	c.want("the hosts at the end", c.partition(0).Hosts(), 1)
}

func TestARemovedVoterPassesOnItsVote(t *testing.T) {
	c := newCluster(t)
	c.apply(Command{Register: &Registration{Broker: Broker{ID: 4, Folder: ident.UUID{4}}}}, nil)
	_, learners := c.image.Members()
	c.want("the learners", learners, 4)
	c.apply(Command{Unregister: new(ident.Broker(1))}, kerr.InvalidRequest)
	c.apply(Command{DeleteTopic: &c.topic}, nil)
	c.apply(Command{Unregister: new(ident.Broker(1))}, nil)
	voters, _ := c.image.Members()
	c.want("the voters", voters, 2, 3, 4)
}

func TestARefusedCommandChangesNothing(t *testing.T) {
	c := newCluster(t)
	groups := c.image.LastGroup
	c.apply(Command{CreateTopic: &CreateTopic{Name: "u", ID: ident.NewUUID(), Layout: Layout{Assignment: [][]ident.Broker{{1}, {8}}}}}, kerr.InvalidReplicaAssignment)
	if len(c.image.Topics) != 1 || c.image.LastGroup != groups {
		t.Errorf("the image has %d topics and %d groups", len(c.image.Topics), c.image.LastGroup)
	}
	if first, second := c.apply(Command{TakeProducers: true}, nil), c.apply(Command{TakeProducers: true}, nil); second.FirstProducer != first.FirstProducer+ProducerBlock {
		t.Errorf("blocks of producer ids start at %d and %d", first.FirstProducer, second.FirstProducer)
	}
}
