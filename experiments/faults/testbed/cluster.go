// Package testbed is the cluster under test: machines on a network, with the
// operator who restarts brokers, asks after their health and moves partitions.
//
// It is internal to Millrace and not offered as API.
package testbed

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/experiments/faults/history"
	"github.com/millrace/millrace/experiments/faults/machine"
	"github.com/millrace/millrace/experiments/faults/network"
)

// Config describes a cluster at its founding.
type Config struct {
	// Brokers have ids from 1. The first Voters of them found the cluster.
	Brokers, Voters   int
	ReplicationFactor int
	// Topics are the workload's, which faults aim at and health is judged by.
	Topics []Topic
	// Settings are every broker's.
	Settings  map[string]string
	FlushTime time.Duration
	LogLevel  slog.Level
}

// Topic has the cluster's replication factor.
type Topic struct {
	Name       string
	Partitions int
	Settings   map[string]string
}

// Cluster is safe for concurrent use.
type Cluster struct {
	Config
	Network  *network.Network
	recorder *history.Recorder
	// abort ends the run when it cannot go on.
	abort context.CancelCauseFunc

	mu sync.Mutex
	// nodes has every broker that there has been, in order of id.
	nodes []*Node
}

// New starts the brokers, and does not wait for them. It calls abort if a
// machine dies or cannot be made.
func New(config Config, recorder *history.Recorder, abort context.CancelCauseFunc) (*Cluster, error) {
	wires, err := network.New()
	if err != nil {
		return nil, err
	}
	c := &Cluster{Config: config, Network: wires, recorder: recorder, abort: abort}
	for range config.Brokers {
		if _, err := c.Add(); err != nil {
			c.Close()
			return nil, err
		}
	}
	return c, nil
}

// Add starts a broker with the next id on a new machine.
func (c *Cluster) Add() (*Node, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := &Node{ID: history.Broker(len(c.nodes) + 1), cluster: c}
	var err error
	if n.machine, err = machine.New(&n.log); err != nil {
		return nil, fmt.Errorf("starting a machine: %w", err)
	}
	c.nodes = append(c.nodes, n)
	n.Boot()
	return n, nil
}

func (c *Cluster) all() []*Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.nodes)
}

// Members returns the brokers that have not been removed, in order of id.
func (c *Cluster) Members() []*Node {
	return slices.DeleteFunc(c.all(), func(n *Node) bool { return n.removed.Load() })
}

// IDs returns the ids of some brokers.
func IDs(nodes []*Node) []history.Broker {
	ids := make([]history.Broker, len(nodes))
	for i, n := range nodes {
		ids[i] = n.ID
	}
	return ids
}

func (c *Cluster) boot(broker history.Broker) machine.Boot {
	boot := machine.Boot{
		Pass: c.Network.Boot(broker), Voters: map[int]string{}, FlushTime: c.FlushTime, Began: c.recorder.Began(), LogLevel: c.LogLevel,
		Settings: map[string]string{"advertised.listeners": network.ClientAddress(broker)},
	}
	maps.Copy(boot.Settings, c.Settings)
	for id := 1; id <= c.Voters; id++ {
		boot.Voters[id] = network.PeerAddress(history.Broker(id))
	}
	return boot
}

// Replicas returns what the members' segment files hold.
func (c *Cluster) Replicas() (all []history.Replica) {
	for _, n := range c.Members() {
		replicas, err := n.machine.Replicas()
		n.check(err)
		for _, replica := range replicas {
			replica.Broker = n.ID
			all = append(all, replica)
		}
	}
	return all
}

// Halt ends every broker at once, and leaves on the disks only what can be made
// durable. Bytes that a failed flush left in a cache are gone.
func (c *Cluster) Halt() {
	members := c.Members()
	c.Network.Darken(IDs(members)...)
	for _, n := range members {
		n.Crash(machine.Crash{Leaves: machine.Everything})
	}
	for _, n := range members {
		n.check(n.machine.FlushAll())
		n.Crash(machine.Crash{Leaves: machine.FlushedOnly})
	}
}

// Close ends the machines and the network.
func (c *Cluster) Close() {
	c.Network.Close()
	for _, n := range c.all() {
		n.machine.Close()
	}
}

// Logs returns what each broker wrote. It may be called only after Close.
func (c *Cluster) Logs() map[history.Broker][]byte {
	logs := map[history.Broker][]byte{}
	for _, n := range c.all() {
		logs[n.ID] = n.log.kept
	}
	return logs
}
