package agent

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/runner"
	"github.com/millrace/millrace/experiments/target"
)

// maxNodes is the most brokers that a session may have, over all its targets.
const maxNodes = 4 * target.MaxBrokers

// The calls that run brokers.
var (
	// CheckTarget says why the host could not start a broker of some kind.
	CheckTarget = newCall[target.Kind, None]("/target/check")
	// ReserveNode chooses a broker's ports, which voters must know of each other before any starts.
	ReserveNode = newCall[None, Reservation]("/node/reserve")
	// StartNode answers once a reserved broker takes requests.
	StartNode = newCall[NodeOrder, StartedNode]("/node/start")
	ActOnNode = newCall[NodeAction, None]("/node/act")
	// NodeUsage answers with nil where the system does not tell.
	NodeUsage = newCall[Slot, *runner.Usage]("/node/usage")
	NodeDisk  = newCall[Slot, Disk]("/node/disk")
)

// Slot names one broker's place on a host. A session never gives one out twice.
type Slot int

// Reservation is a new slot, and where other voters will reach its broker.
type Reservation struct {
	Slot   Slot           `json:"slot"`
	Quorum netip.AddrPort `json:"quorum"`
}

// NodeOrder is all that a coordinator may say about a broker. All but Slot are fields of target.NodeSpec.
type NodeOrder struct {
	Slot      Slot                     `json:"slot"`
	Kind      target.Kind              `json:"kind"`
	ID        int32                    `json:"id"`
	Brokers   int                      `json:"brokers"`
	Settings  map[string]string        `json:"settings"`
	Heap      int64                    `json:"heap"`
	ClusterID string                   `json:"cluster_id"`
	Voters    map[int32]netip.AddrPort `json:"voters"`
}

// StartedNode is a broker that takes requests.
type StartedNode struct {
	Address    string        `json:"address"`
	MetricsURL string        `json:"metrics_url"`
	Broker     result.Broker `json:"broker"`
}

// Disk is the size of a broker's data, and the room for more.
type Disk struct {
	DataBytes int64 `json:"data_bytes"`
	FreeBytes int64 `json:"free_bytes"`
}

// Action is the method of target.Node with that name.
type Action string

// The actions on a broker. Stop also frees its slot.
const (
	Kill       Action = "kill"
	Restart    Action = "restart"
	Pause      Action = "pause"
	Resume     Action = "resume"
	Restore    Action = "restore"
	ResetPeaks Action = "reset-peaks"
	AwaitEmpty Action = "await-empty"
	Watch      Action = "watch"
	Stop       Action = "stop"
)

// NodeAction is one action on one broker.
type NodeAction struct {
	Slot   Slot   `json:"slot"`
	Action Action `json:"action"`
}

// node is a broker's place on this host.
type node struct {
	listen target.Addresses

	mu      sync.Mutex // held while the process starts or stops
	ports   target.Ports
	process *target.Node // nil until it has started
	stopped bool
}

var clusterID = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_-]{21}$`)

func (s *session) checkTarget(_ context.Context, kind target.Kind) (None, error) {
	spec := target.Spec{Kind: kind, Executable: s.Local.Executable}
	switch kind {
	case target.Millrace:
	case target.Kafka:
		spec.KafkaHome = s.Local.KafkaHome
	default:
		return None{}, fmt.Errorf("an agent starts %s or %s, not %.40q", target.Millrace, target.Kafka, kind)
	}
	return None{}, spec.Check()
}

func (s *session) reserveNode(context.Context, None) (Reservation, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.nodes) == maxNodes {
		return Reservation{}, fmt.Errorf("an agent runs at most %d brokers", maxNodes)
	}
	n := &node{}
	var err error
	if n.listen, err = n.ports.ReserveNode(s.address.String()); err != nil {
		n.ports.Release()
		return Reservation{}, err
	}
	s.lastSlot++
	s.nodes[s.lastSlot] = n
	return Reservation{s.lastSlot, netip.MustParseAddrPort(n.listen.Quorum)}, nil
}

func (s *session) node(slot Slot) (*node, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := s.nodes[slot]; n != nil {
		return n, nil
	}
	return nil, errors.New("the broker has been stopped")
}

func (s *session) process(slot Slot) (*target.Node, error) {
	n, err := s.node(slot)
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.process == nil {
		return nil, errors.New("the broker has not been started")
	}
	return n.process, nil
}

// spec checks every text that would reach a command line or a properties file.
func (o NodeOrder) spec(listen target.Addresses, local target.Local) (target.NodeSpec, error) {
	spec := target.NodeSpec{
		Kind: o.Kind, ID: o.ID, Brokers: o.Brokers, Settings: o.Settings, Heap: o.Heap, ClusterID: o.ClusterID,
		Listen: listen, Voters: map[int32]string{}, Local: local,
	}
	if !clusterID.MatchString(o.ClusterID) {
		return spec, errors.New("the cluster id is not 16 bytes in base64")
	}
	for id, address := range o.Voters {
		if !address.IsValid() || address.Addr().Zone() != "" { // A zone is free text.
			return spec, fmt.Errorf("voter %d has no plain IP address and port", id)
		}
		spec.Voters[id] = address.String()
	}
	return spec, CheckSettings(o.Settings)
}

func (s *session) startNode(ctx context.Context, order NodeOrder) (started StartedNode, err error) {
	n, err := s.node(order.Slot)
	if err != nil {
		return started, err
	}
	spec, err := order.spec(n.listen, s.Local)
	if err != nil {
		return started, err
	}
	process, err := n.start(ctx, spec)
	if err != nil {
		return started, err
	}
	if err := process.AwaitReady(ctx); err != nil {
		return started, err
	}
	s.Log.Info("started a broker", "kind", order.Kind, "id", order.ID, "address", process.Address())
	started = StartedNode{Address: process.Address(), MetricsURL: process.MetricsURL()}
	process.Describe(&started.Broker)
	return started, nil
}

func (n *node) start(ctx context.Context, spec target.NodeSpec) (*target.Node, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.process != nil || n.stopped {
		return nil, fmt.Errorf("broker %d has been started already", spec.ID)
	}
	var err error
	n.process, err = target.StartNode(ctx, spec)
	return n.process, err
}

func (n *node) stop() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	defer n.ports.Release()
	if n.stopped = true; n.process == nil {
		return nil
	}
	return n.process.Stop()
}

// stopNode does nothing for a slot that is free.
func (s *session) stopNode(slot Slot) error {
	s.mu.Lock()
	n := s.nodes[slot]
	delete(s.nodes, slot)
	s.mu.Unlock()
	if n == nil {
		return nil
	}
	return n.stop()
}

// stopNodes is for when no call is running.
func (s *session) stopNodes() error {
	var stops errgroup.Group
	for _, n := range s.nodes {
		stops.Go(n.stop)
	}
	return stops.Wait()
}

func (s *session) actOnNode(ctx context.Context, asked NodeAction) (None, error) {
	if asked.Action == Stop {
		return None{}, s.stopNode(asked.Slot)
	}
	process, err := s.process(asked.Slot)
	if err != nil {
		return None{}, err
	}
	switch asked.Action {
	case Kill:
		err = process.Kill()
	case Restart:
		err = process.Restart(ctx)
	case Pause:
		err = process.Pause()
	case Resume:
		err = process.Resume()
	case Restore:
		err = process.Restore(ctx)
	case ResetPeaks:
		err = process.ResetPeaks()
	case AwaitEmpty:
		err = process.AwaitEmpty(ctx)
	case Watch:
		err = process.Watch(ctx)
	default:
		err = fmt.Errorf("an agent knows no action %.40q", asked.Action)
	}
	return None{}, err
}

func (s *session) nodeUsage(_ context.Context, slot Slot) (*runner.Usage, error) {
	process, err := s.process(slot)
	if err != nil {
		return nil, err
	}
	if usage, known := process.Usage(); known {
		return &usage, nil
	}
	return nil, nil
}

func (s *session) nodeDisk(_ context.Context, slot Slot) (Disk, error) {
	process, err := s.process(slot)
	if err != nil {
		return Disk{}, err
	}
	return Disk{process.DataBytes(), process.FreeBytes()}, nil
}
