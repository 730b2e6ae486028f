package replicas

import (
	"context"
	"encoding/json"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/refusal"
	"github.com/millrace/millrace/core/transactions"
)

// question is what one broker asks of another's replicas. It has one field set.
type question struct {
	Marking   *marking   `json:"marking,omitempty"`
	Enlisting *enlisting `json:"enlisting,omitempty"`
	// Spans asks for the offsets of those of the partitions that the broker leads.
	Spans []ident.Group `json:"spans,omitempty"`
}

// enlisting asks the leader of a coordination group to add or verify partitions.
type enlisting struct {
	Shard   ident.Group          `json:"shard"`
	Command transactions.Command `json:"command"`
}

// answer serves another broker's question.
func (m *Manager) answer(ctx context.Context, encoded []byte) (answer []byte) {
	var q question
	switch err := json.Unmarshal(encoded, &q); {
	case err != nil:
	case q.Marking != nil:
		answer, _ = json.Marshal(m.markHere(ctx, *q.Marking))
	case q.Spans != nil:
		answer, _ = json.Marshal(m.spansHere(q.Spans))
	case q.Enlisting != nil:
		result, err := m.enlistHere(ctx, *q.Enlisting)
		if err != nil {
			result.Refusal = &refusal.Error{Code: refusal.Code(err), Message: err.Error()}
		}
		answer, _ = json.Marshal(result)
	}
	return answer
}

// Enlist is transactions.Coordinator's Enlist, on whichever broker leads a coordination group.
func (m *Manager) Enlist(ctx context.Context, shard ident.Group, command transactions.Command) (result transactions.Result, err error) {
	leader := m.Cluster.Leaders.Of(shard).Leader
	if leader == m.Cluster.Self() || leader == ident.NoBroker {
		return m.enlistHere(ctx, enlisting{shard, command})
	}
	encoded, _ := json.Marshal(question{Enlisting: &enlisting{shard, command}})
	answer, err := m.Cluster.Exchange.Ask(ctx, leader, encoded, func() bool { return m.Cluster.Leaders.Of(shard).Leader == leader })
	if err != nil || json.Unmarshal(answer, &result) != nil {
		return result, kerr.CoordinatorNotAvailable
	}
	if result.Refusal != nil {
		return result, result.Refusal
	}
	return result, nil
}

func (m *Manager) enlistHere(ctx context.Context, ask enlisting) (transactions.Result, error) {
	if r := m.Replica(ask.Shard); r != nil && r.Coordinator != nil {
		return r.Coordinator.Enlist(ctx, ask.Command)
	}
	return transactions.Result{}, kerr.NotCoordinator
}
