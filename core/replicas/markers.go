package replicas

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/partition"
	"github.com/millrace/millrace/core/transactions"
)

// markTime bounds the wait for a marker to be durable. A later try goes on waiting for the same one.
const markTime = 2 * time.Second

// marking asks a broker to write a marker in groups that it leads. It answers with those that have it.
type marking struct {
	Marker batch.Marker  `json:"marker"`
	Groups []ident.Group `json:"groups"`
}

// NewProducerID implements transactions.Cluster.
func (m *Manager) NewProducerID(ctx context.Context) (batch.ProducerID, error) {
	return m.Cluster.NewProducerID(ctx)
}

// Mark implements transactions.Cluster. It asks all the leaders at once.
func (m *Manager) Mark(ctx context.Context, marker batch.Marker, partitions []transactions.Partition) []transactions.Partition {
	image, byLeader, settled := m.Cluster.Image(), map[ident.Broker][]ident.Group{}, map[ident.Group]bool{}
	for _, p := range partitions {
		// An image from before the topic was created cannot tell that it is gone.
		if known := image.Topics[p.Topic].Partition(p.Index); p.Group <= image.LastGroup && (known == nil || known.Group != p.Group) {
			settled[p.Group] = true
		} else if leader := m.Cluster.Leaders.Of(p.Group).Leader; leader != ident.NoBroker {
			byLeader[leader] = append(byLeader[leader], p.Group)
		}
	}
	marked := make(chan []ident.Group, len(byLeader))
	for leader, groups := range byLeader {
		go func() { marked <- m.markAt(ctx, leader, marking{marker, groups}) }()
	}
	for range byLeader {
		for _, group := range <-marked {
			settled[group] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(partitions), func(p transactions.Partition) bool { return settled[p.Group] })
}

func (m *Manager) markAt(ctx context.Context, leader ident.Broker, ask marking) (marked []ident.Group) {
	if leader == m.Cluster.Self() {
		return m.markHere(ctx, ask)
	}
	encoded, _ := json.Marshal(question{Marking: &ask})
	answer, err := m.Cluster.Exchange.Ask(ctx, leader, encoded, func() bool {
		return slices.ContainsFunc(ask.Groups, func(group ident.Group) bool { return m.Cluster.Leaders.Of(group).Leader == leader })
	})
	if err != nil || json.Unmarshal(answer, &marked) != nil {
		return nil
	}
	return marked
}

func (m *Manager) markHere(ctx context.Context, ask marking) (marked []ident.Group) {
	for i, err := range m.WriteMarkers(ctx, ask.Marker, false, ask.Groups) {
		if err == nil {
			marked = append(marked, ask.Groups[i])
		}
	}
	return marked
}

// WriteMarkers writes a marker in each of the groups, which this broker must lead,
// and returns for each nil once it is durable, or a refusal. forced is partition.Append's.
func (m *Manager) WriteMarkers(ctx context.Context, marker batch.Marker, forced bool, groups []ident.Group) []error {
	ctx, cancel := context.WithTimeout(ctx, markTime)
	defer cancel()
	errs, writes, now := make([]error, len(groups)), make([]*markerWrite, len(groups)), time.Now()
	var shards sync.WaitGroup
	for i, group := range groups {
		switch r := m.Replica(group); {
		case r != nil && r.Shard != nil:
			shards.Go(func() { errs[i] = r.Shard.EndTransaction(ctx, marker) })
		case r != nil && r.Partition != nil:
			w := &markerWrite{done: make(chan struct{})}
			w.Append = partition.Append{Batch: marker.Batch(batch.Timestamp(now.UnixMilli())), Forced: forced, Deadline: now.Add(markTime), Client: w}
			writes[i] = w
			r.Partition.Append(&w.Append)
		default:
			errs[i] = kerr.NotLeaderForPartition
		}
	}
	shards.Wait()
	for i, w := range writes {
		if w != nil {
			errs[i] = w.await(ctx)
		}
	}
	return errs
}

// markerWrite implements partition.Client.
type markerWrite struct {
	partition.Append
	done chan struct{}
}

func (*markerWrite) Consumed()   {}
func (w *markerWrite) Answered() { close(w.done) }

// await prefers a result to the end of ctx, which a slower partition may have used up.
func (w *markerWrite) await(ctx context.Context) error {
	select {
	case <-w.done:
	case <-ctx.Done():
	}
	select {
	case <-w.done:
		return w.Err
	default:
		return kerr.RequestTimedOut
	}
}
