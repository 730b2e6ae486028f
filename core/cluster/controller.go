package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/placement"
	"github.com/millrace/millrace/core/refusal"
	"github.com/millrace/millrace/core/replication"
)

// ErrRemoved ends a broker that was taken out of its cluster.
var ErrRemoved = errors.New("the broker was removed from its cluster")

// farewellTime is how long a removed voter goes without a controller before it
// takes its part for over. The change that removes it never reaches it.
const farewellTime = 3 * time.Second

// Prepare makes the decisions that a command leaves to the controller, which
// depend on who is alive, and so cannot be made when the command is applied.
func (c *Cluster) Prepare(command *metadata.Command) error {
	image := c.Image()
	switch {
	case command.Register != nil:
		id := command.Register.ID
		if old, known := image.Brokers[id]; known && old.Folder != command.Register.Folder && c.Alive(id) && !slices.Contains(image.Retired, command.Register.Folder) {
			return refusal.New(kerr.DuplicateBrokerRegistration, "a broker with node id %d is already running, at %s", id, old.Client)
		}
	case command.Repair != nil:
		// Clients refuse an epoch that has gone down, and a founder that was wiped has heard of none.
		command.Repair = slices.Clone(command.Repair)
		for i, repair := range command.Repair {
			if p := image.TopicByID(repair.Topic).Partition(repair.Partition); p != nil && repair.Refound != 0 {
				command.Repair[i].Epoch = max(repair.Epoch, c.Leaders.Of(p.Group).Epoch+1)
			}
		}
	case command.CreateTopic != nil:
		create := *command.CreateTopic
		command.CreateTopic = &create
		if err := errors.Join(image.CheckNew(create.Name), checkCase(image, create.Name)); err != nil {
			return err
		}
		if err := c.place(image, nil, &create.Layout); err != nil || create.Name == metadata.OffsetsTopic {
			return err
		}
		return checkRoom(image, create.Assignment, c.Leaders.roomOf)
	case command.AddPartitions != nil:
		add := *command.AddPartitions
		command.AddPartitions = &add
		if err := c.place(image, image.TopicByID(add.Topic), &add.Layout); err != nil {
			return err
		}
		return checkRoom(image, add.Assignment, c.Leaders.roomOf)
	}
	return nil
}

// checkCase keeps two topics out of one folder where file names ignore case.
func checkCase(image *metadata.Image, name string) error {
	for other := range image.Topics {
		if runtime.GOOS == "darwin" && other != name && strings.EqualFold(other, name) {
			return refusal.New(kerr.InvalidTopicException, "topic %q would share its folders with %q on this system", name, other)
		}
	}
	return nil
}

// place prefers running brokers. It takes stopped ones to make up the number,
// as long as a majority runs, and never to lead.
func (c *Cluster) place(image *metadata.Image, topic *metadata.Topic, layout *metadata.Layout) error {
	if layout.Assignment != nil {
		return nil
	}
	if layout.Partitions < 1 || layout.Partitions > metadata.MaxPartitions {
		return refusal.New(kerr.InvalidPartitions, "a topic has from 1 to %d partitions, not %d", metadata.MaxPartitions, layout.Partitions)
	}
	var running []placement.Broker
	var stopped []ident.Broker
	for _, broker := range image.SortedBrokers() {
		if c.Alive(broker.ID) {
			running = append(running, placement.Broker{ID: broker.ID, Rack: broker.Rack})
		} else {
			stopped = append(stopped, broker.ID)
		}
	}
	if layout.Replicas < 1 || layout.Replicas > len(image.Brokers) || layout.Replicas >= 2*len(running) {
		return refusal.New(kerr.InvalidReplicationFactor, "a replication factor of %d cannot be met by %d brokers, of which %d are running",
			layout.Replicas, len(image.Brokers), len(running))
	}
	var all, own []placement.Replicas
	for _, other := range image.Topics {
		for _, p := range other.Partitions {
			if all = append(all, ident.Brokers(p.Replicas)); other == topic {
				own = append(own, all[len(all)-1])
			}
		}
	}
	placed, err := placement.Place(running, all, own, layout.Partitions, min(layout.Replicas, len(running)))
	for i := range placed {
		for j := i; len(placed[i]) < layout.Replicas; j++ {
			placed[i] = append(placed[i], stopped[j%len(stopped)])
		}
	}
	layout.Assignment = placed
	return err
}

// Run keeps the broker connected to the registered brokers, and, while it is the
// controller, keeps the metadata group's members the registered ones. It returns
// when ctx ends, or when the broker cannot go on.
func (c *Cluster) Run(ctx context.Context) error {
	var connected *metadata.Image
	var failure error
	var delay replication.Delay
	needed, alive := time.Now(), map[ident.Broker]bool{}
	_ = c.Changes.Await(ctx, func() bool {
		image, quorum := c.Image(), c.Quorum()
		if image != connected {
			connected = image
			c.connect(image)
		}
		c.watch(image, alive)
		step := replication.Steer(quorum, quorumGoal(image, quorum.Members))
		step.Take(*c.group.Load())
		delay.Note(c.config.Logger, "metadata", quorum, step, time.Now())
		removed := slices.Contains(image.Retired, c.config.Self.Folder)
		if !removed || quorum.Leader != 0 && quorum.Members.Votes(c.founding.member()) {
			needed = time.Now()
		}
		if failure = quorumFailure(quorum); failure == nil && time.Since(needed) > farewellTime {
			failure = ErrRemoved
		}
		return failure != nil
	})
	return failure
}

func quorumFailure(quorum replication.State) error {
	if errors.Is(quorum.Err, replication.ErrLost) {
		return fmt.Errorf("the metadata on this broker is damaged, so empty its data folder and start it again to have it rebuilt: %w", quorum.Err)
	}
	return quorum.Err
}

func (f *founding) member() ident.Replica {
	f.Lock()
	defer f.Unlock()
	return f.identity.Member
}

func (c *Cluster) connect(image *metadata.Image) {
	addresses := map[ident.Broker]string{}
	if len(image.Brokers) == 0 {
		// A broker that has just joined has no image yet.
		maps.Copy(addresses, c.config.Seeds)
	}
	for id, broker := range image.Brokers {
		addresses[id] = broker.Peer
	}
	c.config.Peers.Keep(addresses)
}

// watch logs the brokers that come and go.
func (c *Cluster) watch(image *metadata.Image, alive map[ident.Broker]bool) {
	for id := range image.Brokers {
		if now := c.Alive(id); now != alive[id] && id != c.Self() {
			if alive[id] = now; now {
				c.config.Logger.Info("a broker is up", "broker", id)
			} else {
				c.config.Logger.Info("a broker is down", "broker", id)
			}
		}
	}
}

// quorumGoal lets a removed voter stay until its successor votes, and takes out
// at once one whose folder was replaced.
func quorumGoal(image *metadata.Image, members replication.Membership) replication.Goal {
	goal := replication.Goal{Revision: image.Version}
	goal.Voters, goal.Learners = image.Members()
	for _, voter := range members.Voters {
		if _, registered := image.Brokers[voter.Broker()]; !registered {
			goal.Leaving = append(goal.Leaving, voter)
		}
	}
	return goal
}

// Admit refuses a peer whose data folder the cluster has since replaced.
func (c *Cluster) Admit(broker ident.Broker, member ident.Replica) error {
	if member < c.Image().Brokers[broker].Member {
		return fmt.Errorf("broker %d has since joined with another data folder", broker)
	}
	return nil
}

// Abdicate hands the controller's role to another voter, and tells whether this
// broker still has it and could pass it on.
func (c *Cluster) Abdicate() (pending bool) {
	group := c.group.Load()
	return group != nil && c.HandOver(*group, c.Quorum().Members.Voters)
}

// HandOver asks a group that this broker leads to pass to the first of the
// candidates that can take it, and tells whether there was one.
func (c *Cluster) HandOver(group replication.Group, candidates []ident.Replica) bool {
	for _, heir := range group.State().Heirs(candidates) {
		if c.Leaders.Serving(heir.Broker()) {
			group.Transfer(heir)
			return true
		}
	}
	return false
}
