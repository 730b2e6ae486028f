package consumer

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/groups/assign"
	"github.com/millrace/millrace/core/groups/classic"
	"github.com/millrace/millrace/core/groups/records"
	"github.com/millrace/millrace/core/ident"
)

const session, rebalance = 10 * time.Second, 60 * time.Second

// world is a group with a clock, topics and a store.
type world struct {
	*testing.T
	*Group
	now     time.Time
	store   records.Store
	timing  Timing
	full    bool
	catalog *Catalog
	version uint64
	ids     int
}

// newWorld has a topic "t" with two partitions.
func newWorld(t *testing.T) *world {
	w := &world{T: t, now: time.Unix(1e9, 0), timing: Timing{Session: session, Heartbeat: time.Second}}
	w.setTopic("t", 2)
	w.Group = New(Environment{
		MaxSize: 8, Assignors: []string{"uniform", "range"}, Timing: func() Timing { return w.timing }, Full: func() bool { return w.full },
		Catalog: func() (*Catalog, uint64) { return w.catalog, w.version }, NewID: w.newID,
	}, w.now)
	return w
}

func (w *world) newID() string { w.ids++; return fmt.Sprint("id", w.ids) }

// setTopic creates or grows a topic, or with 0 deletes it.
func (w *world) setTopic(name string, partitions int32) {
	w.version++
	topic, topics := assign.Topic{Name: name, ID: ident.UUID{byte(w.version), byte(w.version >> 8)}}, []assign.Topic(nil)
	if w.catalog != nil {
		topics = slices.Clone(w.catalog.topics)
	}
	if i := slices.IndexFunc(topics, func(t assign.Topic) bool { return t.Name == name }); i >= 0 {
		topic = topics[i]
		topics = slices.Delete(topics, i, i+1)
	}
	if topic.Partitions = max(topic.Partitions, partitions); partitions > 0 {
		topics = append(topics, topic)
	}
	w.catalog = w.catalog.Update(topics)
}

func (w *world) save() {
	if change := w.Changes(); change != nil {
		w.store.Apply((&records.Command{Group: "g", Roster: change}).Encode())
	}
}

// failOver forgets what was not saved, and goes on from a snapshot.
func (w *world) failOver() {
	if err := w.store.Restore(w.store.Snapshot()); err != nil {
		w.Fatal(err)
	}
	w.store.Read(func(groups map[string]*records.Group) { w.Group = Restore(groups["g"].Roster, w.environment, w.now) })
}

func (w *world) pass(d time.Duration) {
	w.now = w.now.Add(d)
	w.Tick(w.now)
	w.save()
}

func (w *world) want(what string, got, want error) {
	w.Helper()
	if !errors.Is(got, want) {
		w.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// client is a consumer of either protocol. It starts to use a partition as soon as
// it may, and stops only when revoke is called.
type client struct {
	classic.Identity
	epoch    int32
	topics   []string
	pattern  string
	assignor string
	// using is what it reads, and allowed what it was last told.
	using, allowed []records.Partition
	isClassic      bool
	mustJoin       bool
}

func newClient(id string) *client {
	return &client{Identity: classic.Identity{Member: id}, topics: []string{"t"}, assignor: "range"}
}

func newStatic(id string) *client {
	c := newClient(id)
	c.Instance = new("i")
	return c
}

func (c *client) heartbeat() Heartbeat {
	return Heartbeat{
		Identity: c.Identity, Epoch: c.epoch, RebalanceMillis: int32(rebalance.Milliseconds()), Topics: c.topics,
		Pattern: new(c.pattern), Assignor: new(c.assignor), Owned: append([]records.Partition{}, c.using...),
	}
}

func (c *client) learn(epoch int32, allowed []records.Partition) {
	if c.epoch = epoch; allowed != nil {
		c.allowed = allowed
	}
	for _, p := range allowed {
		if !slices.Contains(c.using, p) {
			c.using = append(c.using, p)
		}
	}
}

func (c *client) revoke() {
	c.using = slices.DeleteFunc(c.using, func(p records.Partition) bool { return !slices.Contains(c.allowed, p) })
}

func (c *client) join(catalog *Catalog) classic.Join {
	subscription := kmsg.ConsumerMemberMetadata{Version: 1, Topics: c.topics}
	for _, share := range catalog.named(slices.SortedFunc(slices.Values(c.using), records.Partition.Compare)) {
		subscription.OwnedPartitions = append(subscription.OwnedPartitions, kmsg.ConsumerMemberMetadataOwnedPartition{Topic: share.Name, Partitions: share.Partitions})
	}
	return classic.Join{ProtocolType: ProtocolType, Member: records.Member{
		ID: c.Member, Instance: c.Instance, SessionMillis: int32(session.Milliseconds()), RebalanceMillis: int32(rebalance.Milliseconds()),
		Protocols: []records.Protocol{{Name: "cooperative-sticky", Metadata: subscription.AppendTo(nil)}},
	}}
}

func (w *world) read(encoded []byte) []records.Partition {
	var assignment kmsg.ConsumerMemberAssignment
	if err := assignment.ReadFrom(encoded); err != nil {
		w.Fatal(err)
	}
	partitions := []records.Partition{}
	for _, topic := range assignment.Topics {
		partitions = w.catalog.appendExisting(partitions, topic.Topic, topic.Partitions)
	}
	return partitions
}

func (w *world) send(h Heartbeat) (Answer, error) {
	if err := h.Check(w.environment.Assignors); err != nil {
		return Answer{}, err
	}
	defer w.save()
	return w.Heartbeat(h, w.now)
}

// beat sends each client's heartbeat in turn, which must be taken.
func (w *world) beat(clients ...*client) {
	w.Helper()
	for _, c := range clients {
		answer, err := w.send(c.heartbeat())
		if err != nil {
			w.Fatalf("a heartbeat of %s: %v", c.Member, err)
		}
		c.learn(answer.Epoch, answer.Assigned)
	}
}

// settle lets clients do as they are told until they have nothing left to do.
func (w *world) settle(clients ...*client) {
	w.Helper()
	for range 3 {
		for _, c := range clients {
			c.revoke()
			w.beat(c)
		}
	}
}

// wantUse describes the group by its state, and then each client by its epoch and what it reads.
func (w *world) wantUse(want string, clients ...*client) {
	w.Helper()
	got := string(w.State())
	for _, c := range clients {
		got += fmt.Sprintf(" %s@%d", c.Member, c.epoch)
		for _, share := range w.catalog.named(slices.SortedFunc(slices.Values(c.using), records.Partition.Compare)) {
			got += fmt.Sprint(":", share.Name, share.Partitions)
		}
	}
	if got != want {
		w.Errorf("got %q, want %q", got, want)
	}
}
