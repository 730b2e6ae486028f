package transactions

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	// MaxBytes bounds a table's snapshot. New ids may take it only to maxIDBytes,
	// so that those which it has can still add partitions.
	MaxBytes   = 16 << 20
	maxIDBytes = MaxBytes / 4 * 3
)

var errFull = refused(kerr.PolicyViolation, "this coordinator has no room for more transactional ids or partitions; lower transactional.id.expiration.ms")

// Table is the durable state of one share of the transactional ids. It implements
// replication.Machine, and is safe for concurrent use. The zero Table is empty.
type Table struct {
	mu sync.RWMutex
	// unfinished is those of all that are ongoing or decided.
	all, unfinished map[string]*Transaction
	bytes           int
}

// Get returns an id's state, or nil.
func (t *Table) Get(id string) *Transaction {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.all[id]
}

// All lists the ids' states, in no order.
func (t *Table) All() []*Transaction {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Collect(maps.Values(t.all))
}

func (t *Table) allUnfinished() []*Transaction {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Collect(maps.Values(t.unfinished))
}

// Apply takes an encoded Command, and returns its encoded Result.
func (t *Table) Apply(encoded []byte) []byte {
	var command Command
	result := Result{Producer: NoProducer}
	if err := json.Unmarshal(encoded, &command); err != nil {
		result.Refusal = refused(kerr.UnknownServerError, "the coordinator cannot read its own command: %v", err)
	} else {
		result = t.apply(&command)
	}
	encoded, _ = json.Marshal(result)
	return encoded
}

func (t *Table) apply(command *Command) Result {
	t.mu.Lock()
	defer t.mu.Unlock()
	old, limit := t.all[command.ID], MaxBytes
	next, result := decide(old, command)
	if next == old {
		return result
	}
	if old == nil {
		limit = maxIDBytes
	}
	if growth := next.size() - old.size(); growth > 0 && t.bytes+growth > limit {
		return Result{Producer: NoProducer, Refusal: errFull}
	}
	t.put(command.ID, next)
	return result
}

func (t *Table) put(id string, next *Transaction) {
	if t.all == nil {
		t.all, t.unfinished = map[string]*Transaction{}, map[string]*Transaction{}
	}
	t.bytes += next.size() - t.all[id].size()
	delete(t.unfinished, id)
	if next == nil {
		delete(t.all, id)
	} else if t.all[id] = next; next.State.unfinished() {
		t.unfinished[id] = next
	}
}

// Snapshot implements replication.Machine.
func (t *Table) Snapshot() []byte {
	encoded, _ := json.Marshal(t.All())
	return encoded
}

// Restore implements replication.Machine.
func (t *Table) Restore(snapshot []byte) error {
	var all []Transaction
	if snapshot != nil {
		if err := json.Unmarshal(snapshot, &all); err != nil {
			return fmt.Errorf("reading a snapshot of transactions: %w", err)
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.all, t.unfinished, t.bytes = nil, nil, 0
	for _, stored := range all {
		t.put(stored.ID, &stored)
	}
	return nil
}
