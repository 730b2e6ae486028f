package groups

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/groups/classic"
	"github.com/millrace/millrace/core/groups/consumer"
	"github.com/millrace/millrace/core/groups/records"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/replication"
	"github.com/millrace/millrace/core/settings"
)

// log is a Raft group that always leads, and applies commands at once unless it is told otherwise.
type log struct {
	replication.Group
	store *records.Store

	mu    sync.Mutex
	epoch batch.Epoch
	// busy refuses commands, and stalled takes them and never applies them.
	busy, stalled bool
}

func (l *log) Leads() (batch.Epoch, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.epoch, true
}

func (l *log) Submit(_ batch.Epoch, command []byte, done func([]byte, error)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.busy {
		done(nil, errors.New("busy"))
	} else if !l.stalled {
		done(l.store.Apply(command), nil)
	}
}

func (l *log) set(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

func (l *log) failOver() { l.set(func() { l.epoch, l.busy, l.stalled = l.epoch+1, false, false }) }

// newShard has a topic "t" with two partitions.
func newShard(t *testing.T) (*Shard, *log) {
	given, err := settings.ParseBroker(map[string]string{"offsets.commit.timeout.ms": "20", "group.initial.rebalance.delay.ms": "0"})
	if err != nil {
		t.Fatal(err)
	}
	image := &metadata.Image{Topics: map[string]*metadata.Topic{"t": {Name: "t", ID: ident.UUID{1}, Partitions: make([]metadata.Partition, 2)}}}
	s := NewShard(given, func() *metadata.Image { return image })
	l := &log{store: &s.Store}
	s.Start(l)
	t.Cleanup(s.Stop)
	return s, l
}

func join(s *Shard, member string) (consumer.Answer, error) {
	return s.ConsumerHeartbeat(context.Background(), "g", consumer.Heartbeat{
		Identity: classic.Identity{Member: member}, RebalanceMillis: 60_000, Topics: []string{"t"}, Owned: []records.Partition{},
	})
}

func TestNoAnswerShowsWhatIsNotDurable(t *testing.T) {
	s, l := newShard(t)
	l.set(func() { l.stalled = true })
	// The second changes nothing, and would be told what the first was assigned.
	for range 2 {
		if _, err := join(s, "a"); !errors.Is(err, kerr.CoordinatorNotAvailable) {
			t.Fatalf("a heartbeat was answered with %v while nothing could be stored", err)
		}
	}
	l.failOver()
	if answer, err := join(s, "b"); err != nil || len(answer.Assigned) != 2 {
		t.Errorf("the next coordinator answered %+v, %v", answer, err)
	}
	l.set(func() { l.stalled = true })
	if _, err := join(s, "b"); err != nil {
		t.Errorf("a heartbeat at rest waited for the log: %v", err)
	}
}

func TestAChangeThatTheLogRefusedIsStoredBeforeTheNextAnswer(t *testing.T) {
	s, l := newShard(t)
	l.set(func() { l.busy = true })
	if _, err := join(s, "a"); !errors.Is(err, kerr.CoordinatorNotAvailable) {
		t.Fatalf("got %v", err)
	}
	l.set(func() { l.busy = false })
	if answer, err := join(s, "a"); err != nil || len(answer.Assigned) != 2 {
		t.Fatalf("got %+v, %v", answer, err)
	}
	l.failOver()
	if answer, err := join(s, "b"); err != nil || len(answer.Assigned) != 0 {
		t.Errorf("the next coordinator gave away what the first member has: %+v, %v", answer, err)
	}
}

func TestCommitsLeaveTheEventLoopWhileAGroupHasAPattern(t *testing.T) {
	s, _ := newShard(t)
	for _, pattern := range []string{"", "t.*", ""} {
		_, err := s.ConsumerHeartbeat(t.Context(), "g", consumer.Heartbeat{
			Identity: classic.Identity{Member: "a"}, RebalanceMillis: 60_000, Pattern: &pattern, Owned: []records.Partition{},
		})
		if err := errors.Join(err, s.coordinate(s.tick)); err != nil || s.Prompt() != (pattern == "") {
			t.Errorf("with the pattern %q it is prompt: %v (%v)", pattern, s.Prompt(), err)
		}
	}
}
