package hosts

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/runner"
	"github.com/millrace/millrace/experiments/agent"
	"github.com/millrace/millrace/experiments/target"
)

// cluster is a target.Running on agents. Its methods without a ctx cannot hang
// on a lost host, because the session with a silent agent ends.
type cluster struct {
	fleet *Fleet
	kind  target.Kind
	nodes []*node // in order of id
	ready time.Duration
}

type node struct {
	host
	id      int32
	slot    agent.Slot
	started agent.StartedNode
}

func (n *node) act(ctx context.Context, action agent.Action) error {
	_, err := agent.ActOnNode.Do(ctx, n.Client, agent.NodeAction{Slot: n.slot, Action: action})
	return err
}

func (c *cluster) actOn(ctx context.Context, id int32, action agent.Action) error {
	if id < 1 || int(id) > len(c.nodes) {
		return fmt.Errorf("there is no broker %d: the ids are 1 to %d", id, len(c.nodes))
	}
	return c.nodes[id-1].act(ctx, action)
}

func (c *cluster) actOnAll(ctx context.Context, action agent.Action) error {
	return together(c.nodes, func(_ int, n *node) error { return n.act(ctx, action) })
}

// each returns a text of every broker that has one.
func (c *cluster) each(text func(*node) string) (all []string) {
	for _, n := range c.nodes {
		if text(n) != "" {
			all = append(all, text(n))
		}
	}
	return all
}

func (c *cluster) Kind() target.Kind { return c.kind }

func (c *cluster) Bootstrap() []string {
	return c.each(func(n *node) string { return n.started.Address })
}

func (c *cluster) ClientProperties() map[string]string { return nil }

func (c *cluster) MetricsURLs() []string {
	return c.each(func(n *node) string { return n.started.MetricsURL })
}

// BrokerHosts tells the runner where each broker is, in order of id.
func (c *cluster) BrokerHosts() []string { return c.each(func(n *node) string { return n.Name }) }

func (c *cluster) Describe(broker *result.Broker) {
	first := c.nodes[0].started.Broker
	broker.Kind, broker.Version, broker.Settings, broker.FileSystem = first.Kind, first.Version, first.Settings, first.FileSystem
	broker.Java, broker.ReadyMs = first.Java, new(float64(c.ready.Microseconds())/1000)
	for _, n := range c.nodes {
		if n.started.Broker.InMemory() { // One such host is enough to qualify what a flush means.
			broker.FileSystem = n.started.Broker.FileSystem
		}
	}
}

func (c *cluster) Usage() []runner.Usage {
	told := make([]*runner.Usage, len(c.nodes))
	err := together(c.nodes, func(i int, n *node) (err error) {
		told[i], err = agent.NodeUsage.Do(context.Background(), n.Client, n.slot)
		return err
	})
	if err != nil || slices.Contains(told, nil) {
		return nil
	}
	all := make([]runner.Usage, len(told))
	for i, usage := range told {
		all[i] = *usage
	}
	return all
}

// disks has zeros for a host that does not answer, which Watch reports.
func (c *cluster) disks() []agent.Disk {
	disks := make([]agent.Disk, len(c.nodes))
	_ = together(c.nodes, func(i int, n *node) (err error) {
		disks[i], err = agent.NodeDisk.Do(context.Background(), n.Client, n.slot)
		return err
	})
	return disks
}

func (c *cluster) DataBytes() (total int64) {
	for _, disk := range c.disks() {
		total += disk.DataBytes
	}
	return total
}

// FreeBytes is what the brokers can store, in equal parts, before one fills its
// disk. Brokers on one machine are taken to share a disk.
func (c *cluster) FreeBytes() int64 {
	var rooms []int64
	for i, disk := range c.disks() {
		var neighbours int64
		for _, other := range c.nodes {
			if n := c.nodes[i]; other.host == n.host || slices.Contains(c.fleet.sharing(n.host), other.Name) {
				neighbours++
			}
		}
		rooms = append(rooms, disk.FreeBytes/neighbours)
	}
	return slices.Min(rooms) * int64(len(rooms))
}

// Watch also returns when a broker's host is lost.
func (c *cluster) Watch(ctx context.Context) error {
	watching, watchCtx := errgroup.WithContext(ctx)
	for _, n := range c.nodes {
		watching.Go(func() error { return n.act(watchCtx, agent.Watch) })
	}
	if err := watching.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func (c *cluster) Kill(id int32) error   { return c.actOn(context.Background(), id, agent.Kill) }
func (c *cluster) Pause(id int32) error  { return c.actOn(context.Background(), id, agent.Pause) }
func (c *cluster) Resume(id int32) error { return c.actOn(context.Background(), id, agent.Resume) }
func (c *cluster) ResetPeaks() error     { return c.actOnAll(context.Background(), agent.ResetPeaks) }

func (c *cluster) Restart(ctx context.Context, id int32) error {
	return c.actOn(ctx, id, agent.Restart)
}
func (c *cluster) Restore(ctx context.Context) error    { return c.actOnAll(ctx, agent.Restore) }
func (c *cluster) AwaitEmpty(ctx context.Context) error { return c.actOnAll(ctx, agent.AwaitEmpty) }

func (c *cluster) Isolate(int32) error { return errNoRelay }
func (c *cluster) Heal() error         { return nil }

func (c *cluster) SetDelay(roundTrip time.Duration) error {
	if roundTrip != 0 {
		return errNoRelay
	}
	return nil
}

func (c *cluster) Stop() error {
	f := c.fleet
	f.mu.Lock()
	f.clusters = slices.DeleteFunc(f.clusters, func(open *cluster) bool { return open == c })
	f.mu.Unlock()
	return c.actOnAll(context.Background(), agent.Stop)
}

// nodesAt returns the brokers of the open target that has an address, or none.
func (f *Fleet) nodesAt(address string) []*node {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range f.clusters {
		if slices.Contains(c.Bootstrap(), address) {
			return c.nodes
		}
	}
	return nil
}
