// Package cluster is a broker's part in its cluster: finding or founding it,
// keeping a copy of the metadata, proposing changes to the controller, acting
// as the controller when elected, and knowing who leads each partition.
//
// It is internal to Millrace and not offered as API.
package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/replication"
)

// Config is what a broker brings to its cluster.
type Config struct {
	// Self has the broker's id, addresses and rack.
	Self metadata.Broker
	// Seeds are the peer addresses of the first voters. With none, the broker
	// founds a cluster by itself.
	Seeds map[ident.Broker]string
	// Voters and DiscardLastCopies go into the broker's metadata.Registration.
	Voters            int
	DiscardLastCopies bool
	Identity          Identity
	// Save must make an identity durable, and make it the one that peers are told.
	Save   func(Identity) error
	Host   replication.Host
	Peers  replication.Peers
	Logger *slog.Logger
}

// Cluster is safe for concurrent use.
type Cluster struct {
	config  Config
	machine *metadata.Machine
	// group is set once the broker has a cluster.
	group atomic.Pointer[replication.MachineGroup]
	// Changes fires after each change of the image, the controller or a leader.
	Changes  Signal
	Leaders  *Leaders
	Exchange *Exchange

	founding founding

	producers struct {
		sync.Mutex
		next, end batch.ProducerID
	}
}

// New returns a cluster that can answer peers. Join comes next.
func New(config Config) *Cluster {
	config.Self.Folder = config.Identity.Folder
	c := &Cluster{config: config}
	c.founding.identity = config.Identity
	c.machine = metadata.NewMachine(c.Changes.Fire)
	c.Leaders, c.Exchange = newLeaders(c), newExchange(c)
	return c
}

// Join finds or founds the cluster if the broker has none, and starts the
// broker's replica of the metadata. From then on Image holds what was stored.
func (c *Cluster) Join(ctx context.Context) error {
	identity, err := c.findCluster(ctx)
	if err != nil {
		return err
	}
	first := metadata.Found(identity.Founding.Cluster, identity.Founding.Founders, identity.Founding.Voters)
	founders, _ := first.Members()
	spec := replication.Spec{Group: ident.MetadataGroup, Self: identity.Member, Founders: founders, Watched: true, Changed: c.Changes.Fire}
	group := c.config.Host.StartMachine(spec, c.machine, first.Encode())
	if err := quorumFailure(group.State()); err != nil {
		return err
	}
	c.group.Store(&group)
	if brokers := len(c.Image().Brokers); brokers > 1 && c.config.Self.Peer == "" {
		return fmt.Errorf("the data folder belongs to a cluster of %d brokers, so the broker needs --peer-listen", brokers)
	}
	return nil
}

// Register tells the cluster this broker's addresses. On return Image is at
// least as new as the call, and a voter has its vote, so that the cluster can
// then bear the loss of another.
func (c *Cluster) Register(ctx context.Context) error {
	if _, err := c.Propose(ctx, metadata.Command{Register: c.registration()}); err != nil {
		return err
	}
	return c.Changes.Await(ctx, func() bool {
		self := c.Image().Brokers[c.Self()]
		return !self.Voter || c.Quorum().Members.Votes(self.Member)
	})
}

func (c *Cluster) registration() *metadata.Registration {
	return &metadata.Registration{Broker: c.config.Self, Voters: c.config.Voters, DiscardLastCopies: c.config.DiscardLastCopies}
}

// Self is this broker's id.
func (c *Cluster) Self() ident.Broker { return c.config.Self.ID }

// Image is the latest metadata that this broker has applied.
func (c *Cluster) Image() *metadata.Image { return c.machine.Image() }

// Registered tells whether an image knows this broker by its present data
// folder. The replicas that any other image gives it are not its own.
func (c *Cluster) Registered(image *metadata.Image) bool {
	return image.Brokers[c.Self()].Folder == c.config.Self.Folder
}

// Alive tells whether a broker has been heard from lately.
func (c *Cluster) Alive(broker ident.Broker) bool { return c.config.Peers.Alive(broker) }

// Quorum is this broker's view of the metadata group.
func (c *Cluster) Quorum() replication.State {
	if group := c.group.Load(); group != nil {
		return (*group).State()
	}
	return replication.State{}
}

// Controller is the broker that leads the metadata group, or NoBroker.
func (c *Cluster) Controller() ident.Broker { return c.Quorum().Leader.Broker() }

// NewProducerID returns an id that no broker has given out, or ever will.
func (c *Cluster) NewProducerID(ctx context.Context) (batch.ProducerID, error) {
	block := &c.producers
	block.Lock()
	defer block.Unlock()
	if block.next == block.end {
		result, err := c.Propose(ctx, metadata.Command{TakeProducers: true})
		if err != nil {
			return -1, err
		}
		block.next, block.end = result.FirstProducer, result.FirstProducer+metadata.ProducerBlock
	}
	block.next++
	return block.next - 1, nil
}
