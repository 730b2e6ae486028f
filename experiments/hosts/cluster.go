package hosts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/experiments/agent"
	"github.com/millrace/millrace/experiments/target"
)

var errNoRelay = errors.New("brokers on agents talk to each other directly, so they cannot be delayed or cut off: " +
	"leave out the delay and the isolation, or shape the real links with tc; kill, pause and restart do work")

// Check stands in for Spec.Check: it says why these hosts could not run a
// target, and starts nothing. Parent, Executable and KafkaHome are the agents' own.
func (f *Fleet) Check(ctx context.Context, spec target.Spec) error {
	if err := spec.Validate(); err != nil || spec.Kind == target.External {
		return err
	}
	if spec.Delay > 0 || spec.Cuttable {
		return errNoRelay
	}
	if spec.TLS {
		return errors.New("agents start no broker with TLS: start the cluster yourself, and measure it as a running one")
	}
	if spec.KafkaHome != "" {
		return errors.New("a Kafka folder cannot be chosen for other hosts: give each agent its own with --kafka-home")
	}
	if err := agent.CheckSettings(spec.Settings); err != nil {
		return err
	}
	places, err := f.place(max(spec.Brokers, 1))
	if err != nil {
		return err
	}
	return together(f.hosts, func(_ int, h host) (err error) {
		if slices.Contains(places, h) {
			_, err = agent.CheckTarget.Do(ctx, h.Client, spec.Kind)
		}
		return err
	})
}

// place returns the host of each broker. Every host gets one before any gets a second.
func (f *Fleet) place(brokers int) ([]host, error) {
	inOrder := slices.SortedFunc(slices.Values(f.hosts), func(a, b host) int { return cmp.Compare(a.broker, b.broker) })
	var places []host
	for round := range target.MaxBrokers {
		for _, h := range inOrder {
			if round < h.room {
				places = append(places, h)
			}
		}
	}
	if len(places) < brokers {
		return nil, fmt.Errorf("the hosts file has room for %d of the target's %d brokers: list more hosts under brokers, "+
			"or let one run several with {agent: HOST, brokers: N}", len(places), brokers)
	}
	return places[:brokers], nil
}

// Open stands in for target.Open. Several targets can be open at once.
func (f *Fleet) Open(ctx context.Context, spec target.Spec) (target.Running, error) {
	if err := f.Check(ctx, spec); err != nil {
		return nil, err
	}
	if spec.Kind == target.External {
		return target.Open(ctx, spec)
	}
	c := &cluster{fleet: f, kind: spec.Kind}
	places, _ := f.place(max(spec.Brokers, 1)) // Check has tried it.
	for i, h := range places {
		c.nodes = append(c.nodes, &node{host: h, id: int32(i + 1)})
	}
	if err := c.start(ctx, spec); err != nil {
		_ = c.Stop() // The first failure is the cause.
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.clusters = append(f.clusters, c)
	return c, nil
}

func (c *cluster) start(ctx context.Context, spec target.Spec) error {
	order := agent.NodeOrder{
		Kind: spec.Kind, Brokers: len(c.nodes), Settings: spec.Settings, Heap: spec.Heap,
		ClusterID: target.NewClusterID(), Voters: map[int32]netip.AddrPort{},
	}
	for _, n := range c.nodes {
		reserved, err := agent.ReserveNode.Do(ctx, n.Client, agent.None{})
		if err != nil {
			return err
		}
		n.slot = reserved.Slot
		if reserved.Quorum.Addr().IsLoopback() && n.Hello.Boot != "" && len(c.fleet.sharing(n.host)) < len(c.fleet.hosts)-1 {
			return fmt.Errorf("%s would start its broker on loopback, where the other hosts cannot reach it: "+
				"list it by an address that they can reach, or give its agent --broker-address", n.Name)
		}
		if int(n.id) <= target.VoterCount(len(c.nodes)) {
			order.Voters[n.id] = reserved.Quorum
		}
	}

	began := time.Now()
	starting, startCtx := errgroup.WithContext(ctx) // Voters wait for each other, so one failure ends all.
	for _, n := range c.nodes {
		own := order
		own.Slot, own.ID = n.slot, n.id
		starting.Go(func() (err error) {
			n.started, err = agent.StartNode.Do(startCtx, n.Client, own)
			return err
		})
	}
	if err := starting.Wait(); err != nil {
		return err
	}
	for _, n := range c.nodes {
		if first := c.nodes[0]; n.started.Broker.Version != first.started.Broker.Version {
			return fmt.Errorf("%s has %s %s, and %s has %s: install one version on every broker host",
				first.Name, spec.Kind, first.started.Broker.Version, n.Name, n.started.Broker.Version)
		}
	}
	if err := target.AwaitBrokers(ctx, c); err != nil {
		return fmt.Errorf("the brokers started, but the coordinator must reach them too: %w", err)
	}
	c.ready = time.Since(began)
	return nil
}
