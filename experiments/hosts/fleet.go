// Package hosts spreads a measurement over the agents that a hosts file lists.
// The runner stays on the coordinator, and reaches their clients through
// driver.Factory and their brokers through target.Running.
//
// It is internal to Millrace and not offered as API.
package hosts

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/millrace/millrace/bench/driver"
	"github.com/millrace/millrace/experiments/agent"
)

// host is an agent that is connected.
type host struct {
	*entry
	*agent.Client
}

// Fleet is a session with every agent of a hosts file.
type Fleet struct {
	hosts   []host // the load hosts in order, and then the other broker hosts
	factory factory

	mu       sync.Mutex
	clusters []*cluster // those that are open
}

// Connect fails within seconds if an agent cannot be reached. ctx bounds only
// the connecting. The caller must Close the fleet.
func Connect(ctx context.Context, file *File) (*Fleet, error) {
	token, err := agent.ReadToken(file.tokenFile)
	if err != nil {
		return nil, err
	}
	f := &Fleet{}
	f.factory.fleet = f
	for _, listed := range file.hosts {
		f.hosts = append(f.hosts, host{entry: listed})
	}
	slices.SortFunc(f.hosts, func(a, b host) int {
		return cmp.Compare(cmp.Or(a.load, maxLoadHosts+a.broker), cmp.Or(b.load, maxLoadHosts+b.broker))
	})
	err = together(f.hosts, func(i int, h host) (err error) {
		f.hosts[i].Client, err = agent.Dial(ctx, h.name(), h.address, token)
		return err
	})
	if err != nil {
		_ = f.Close() // The first failure is the cause.
		return nil, err
	}
	return f, nil
}

// Factory is for runner.Options. It serves one run at a time, of either driver.
func (f *Fleet) Factory() driver.Factory { return &f.factory }

// Lost returns why an agent can no longer be reached, or nil. Only a new fleet can reach it again.
func (f *Fleet) Lost() error {
	for _, h := range f.hosts {
		if err := h.Lost(); err != nil {
			return err
		}
	}
	return nil
}

// Close makes the agents stop whatever still runs, and delete its data.
func (f *Fleet) Close() error {
	return together(f.hosts, func(_ int, h host) error {
		if h.Client == nil {
			return nil
		}
		return h.Close()
	})
}

// sharing returns the names of the other hosts that are under the same kernel
// as h, as containers and network namespaces are.
func (f *Fleet) sharing(h host) (names []string) {
	for _, other := range f.hosts {
		if other != h && h.Hello.Boot != "" && other.Hello.Boot == h.Hello.Boot {
			names = append(names, other.Name)
		}
	}
	return names
}

// together calls do for all items at once, and waits for them.
func together[Item any](items []Item, do func(int, Item) error) error {
	failures := make([]error, len(items))
	var doing sync.WaitGroup
	for i, item := range items {
		doing.Go(func() { failures[i] = do(i, item) })
	}
	doing.Wait()
	return errors.Join(failures...)
}
