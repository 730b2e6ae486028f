package target

import (
	"context"

	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/runner"
)

// NodeSpec is one broker of a cluster, on given addresses. All of it but Local
// may come from another machine: StartNode checks it, and it names no path or command.
type NodeSpec struct {
	Kind     Kind              `json:"kind"`
	ID       int32             `json:"id"`
	Brokers  int               `json:"brokers"` // in the whole cluster
	Settings map[string]string `json:"settings,omitempty"`
	Heap     int64             `json:"heap,omitempty"`

	// ClusterID is from NewClusterID, and the same on every node.
	ClusterID string `json:"cluster_id"`
	// Listen has the addresses that the node binds.
	Listen Addresses `json:"listen"`
	// Reach has those that others are told. Any that is empty is the same as in Listen.
	Reach Addresses `json:"reach"`
	// Voters has, for each id up to VoterCount(Brokers), the Quorum address by which it is reached.
	Voters map[int32]string `json:"voters"`

	Local Local `json:"-"`
}

// Addresses are the HOST:PORTs of a node. None has port 0, so that they hold after a restart.
type Addresses struct {
	Client string `json:"client,omitempty"`
	// Quorum is Kafka's controller listener, or Millrace's peer port.
	Quorum string `json:"quorum,omitempty"`
	// Replication is Kafka's listener for other brokers. Millrace ignores it.
	Replication string `json:"replication,omitempty"`
	// HTTP serves Millrace's metrics. Kafka ignores it.
	HTTP string `json:"http,omitempty"`
}

// Local is what a node needs of its machine. The fields are those of Spec.
type Local struct{ Parent, Executable, KafkaHome string }

// NewClusterID returns a random id in Kafka's form.
func NewClusterID() string { return "" }

// VoterCount is how many of a cluster's brokers, from id 1, keep its metadata.
// An even number survives no more failures than one fewer.
func VoterCount(brokers int) int { return (min(brokers, maxVoters)-1)/2*2 + 1 }

// Node is one broker of either kind, with temporary data. Its methods may be
// called from several goroutines, and mean what those of Running do.
type Node struct{}

// StartNode starts the process, and does not wait for it to be ready, since
// voters wait for each other. ctx bounds only the start. The caller must Stop it.
func StartNode(context.Context, NodeSpec) (*Node, error) { return nil, errNotYet }

// AwaitBrokers returns once each of the addresses answers, and names as many brokers as there are addresses.
func AwaitBrokers(context.Context, []string) error { return errNotYet }

func (n *Node) AwaitReady(context.Context) error { return errNotYet }
func (n *Node) Address() string                  { return "" }
func (n *Node) MetricsURL() string               { return "" }
func (n *Node) Describe(*result.Broker)          {}
func (n *Node) Usage() (runner.Usage, bool)      { return runner.Usage{}, false }
func (n *Node) DataBytes() int64                 { return 0 }
func (n *Node) FreeBytes() int64                 { return 0 }
func (n *Node) ResetPeaks() error                { return errNotYet }
func (n *Node) Watch(context.Context) error      { return errNotYet }
func (n *Node) Kill() error                      { return errNotYet }
func (n *Node) Restart(context.Context) error    { return errNotYet }
func (n *Node) Pause() error                     { return errNotYet }
func (n *Node) Resume() error                    { return errNotYet }
func (n *Node) Restore(context.Context) error    { return errNotYet }
func (n *Node) AwaitEmpty(context.Context) error { return errNotYet }
func (n *Node) Stop() error                      { return errNotYet }
