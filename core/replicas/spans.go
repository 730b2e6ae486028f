package replicas

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/partition"
)

// spansAtOnce keeps an answer to some tens of kilobytes, since it shares a connection with Raft.
const spansAtOnce = 1024

// Spans asks the leaders of partitions which offsets consumers may read. It leaves
// out those that have no leader, or one that has not answered when ctx ends.
func (m *Manager) Spans(ctx context.Context, groups []ident.Group) map[ident.Group]partition.Span {
	byLeader := map[ident.Broker][]ident.Group{}
	for _, group := range groups {
		leader := m.Cluster.Leaders.Of(group).Leader
		byLeader[leader] = append(byLeader[leader], group)
	}
	spans := m.spansHere(byLeader[m.Cluster.Self()])
	delete(byLeader, m.Cluster.Self())
	delete(byLeader, ident.NoBroker)
	var asking sync.WaitGroup
	var mu sync.Mutex
	for leader, led := range byLeader {
		asking.Go(func() {
			for some := range slices.Chunk(led, spansAtOnce) {
				var theirs map[ident.Group]partition.Span
				encoded, _ := json.Marshal(question{Spans: some})
				answer, err := m.Cluster.Exchange.Ask(ctx, leader, encoded, func() bool { return true })
				if err != nil || json.Unmarshal(answer, &theirs) != nil {
					return
				}
				mu.Lock()
				maps.Copy(spans, theirs)
				mu.Unlock()
			}
		})
	}
	asking.Wait()
	return spans
}

func (m *Manager) spansHere(groups []ident.Group) map[ident.Group]partition.Span {
	spans := map[ident.Group]partition.Span{}
	for _, group := range groups {
		if r := m.Replica(group); r != nil && r.Partition != nil {
			if view, err := r.Partition.View(batch.NoEpoch); err == nil {
				spans[group] = partition.Span{Start: view.Start, End: view.HighWatermark()}
			}
		}
	}
	return spans
}
