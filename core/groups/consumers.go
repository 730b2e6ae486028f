package groups

import (
	"cmp"
	"context"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/acl"
	"github.com/millrace/millrace/core/groups/assign"
	"github.com/millrace/millrace/core/groups/classic"
	"github.com/millrace/millrace/core/groups/consumer"
	"github.com/millrace/millrace/core/groups/records"
	"github.com/millrace/millrace/core/refusal"
)

// consumers is a group of the consumer protocol, and how its storing stands.
type consumers struct {
	*consumer.Group
	// storing counts its changes that are not yet durable, and failed is set if one never will be.
	storing atomic.Int32
	failed  atomic.Bool
}

func (s *Shard) environment(id string) consumer.Environment {
	return consumer.Environment{
		MaxSize: s.settings.Consumer.MaxSize, Assignors: s.settings.Consumer.Assignors, Catalog: s.topics, Full: s.Store.Full, NewID: newID,
		Timing: func() consumer.Timing {
			return consumer.Timing(s.settings.Consumer.Timing(s.image().GroupSettings[id]))
		},
	}
}

// topics needs mu.
func (s *Shard) topics() (*consumer.Catalog, uint64) {
	image := s.image()
	if image != s.catalogued {
		topics := make([]assign.Topic, 0, len(image.Topics))
		for _, t := range image.Topics {
			topics = append(topics, assign.Topic{Name: t.Name, ID: t.ID, Partitions: int32(len(t.Partitions))})
		}
		catalog := s.catalog.Update(topics)
		if policy, acls := &s.settings.Policy, image.ACLs; policy.Enforced && (catalog != s.catalog || acls != s.catalogued.ACLs) {
			catalog = catalog.Guarded(func(principal, host, topic string) bool {
				address, _ := netip.ParseAddr(strings.TrimPrefix(host, "/"))
				return policy.Allows(acls, acl.Client{Principal: principal, Address: address}, acl.Describe, acl.Topic, topic)
			})
		}
		s.catalog, s.catalogued = catalog, image
	}
	return s.catalog, image.Version
}

// save follows every call that may have changed a group, under mu. It calls done,
// unless that is nil, once the group as it is now is durable: at once, for most
// heartbeats. A group that has only classic members left goes back to their protocol.
func (s *Shard) save(id string, g *consumers, now time.Time, done func(error)) {
	// In this order, since a change that fails is marked before it is counted off.
	settled := g.storing.Load() == 0
	if g.failed.Swap(false) {
		g.Rewrite()
	}
	command := records.Command{Group: id, Roster: g.Changes()}
	if command.Roster == nil && (settled || done == nil) {
		if done != nil {
			done(nil)
		}
		return
	}
	if s.settings.Consumer.MayDowngrade {
		if generation, possible := g.Downgrade(s.settings.MaxGroupSize, now); possible {
			command.Generation, command.Roster = &generation, nil
			s.install(id, s.restore(id, generation, now))
		}
	}
	g.storing.Add(1)
	s.submit(command, func(err error) {
		if err != nil {
			g.failed.Store(true)
		}
		if g.storing.Add(-1); done != nil {
			done(err)
		}
	})
}

// serve runs a member's request, which may replace the group. If the group then
// follows the consumer protocol, serve waits until it is durable.
func (s *Shard) serve(ctx context.Context, id string, request func(g group, now time.Time) error) (outcome error) {
	var saved chan error
	err := s.coordinate(func(now time.Time) error {
		outcome = request(s.groups[id], now)
		if g, is := s.groups[id].(*consumers); is {
			saved = make(chan error, 1)
			s.save(id, g, now, func(err error) { saved <- err })
		}
		return nil
	})
	if saved == nil {
		return cmp.Or(err, outcome)
	}
	if len(saved) > 0 {
		return cmp.Or(<-saved, outcome)
	}
	ctx, cancel := context.WithTimeout(ctx, s.settings.CommitTimeout)
	defer cancel()
	failure, err := await(ctx, saved)
	return cmp.Or(err, failure, outcome)
}

// ConsumerHeartbeat takes a heartbeat that has passed its Check. One that joins
// makes the group, or moves it from the classic protocol.
func (s *Shard) ConsumerHeartbeat(ctx context.Context, id string, heartbeat consumer.Heartbeat) (answer consumer.Answer, err error) {
	err = s.serve(ctx, id, func(was group, now time.Time) (err error) {
		g, is := was.(*consumers)
		if !is && heartbeat.Epoch != consumer.Joining {
			return notFound(id, was)
		}
		old, _ := was.(*classic.Group)
		if !is {
			g = &consumers{}
			if g.Group, err = s.successor(id, old, now); err != nil {
				return err
			}
		}
		if answer, err = g.Heartbeat(heartbeat, now); err != nil {
			return err
		}
		if s.install(id, g); old != nil {
			old.Abandon(kerr.RebalanceInProgress)
		}
		return nil
	})
	return answer, err
}

// successor returns the group that is to take the place of a classic one, or of none.
func (s *Shard) successor(id string, old *classic.Group, now time.Time) (*consumer.Group, error) {
	switch {
	case old == nil || old.State() == classic.Empty:
		return consumer.New(s.environment(id), now), s.checkRoom(id)
	case !s.settings.Consumer.MayUpgrade:
		return nil, refusal.New(kerr.GroupIDNotFound, "this classic group has members, and group.consumer.migration.policy does not let it move to the consumer protocol")
	}
	return consumer.Upgrade(old.Describe(), s.environment(id), now)
}

// notFound refuses a request for a group that is nil, or follows the other protocol.
func notFound(id string, g group) error {
	switch g.(type) {
	case *classic.Group:
		return refusal.New(kerr.GroupIDNotFound, "Group %s is not a consumer group.", id)
	case *consumers:
		return refusal.New(kerr.GroupIDNotFound, "Group %s is not a classic group.", id)
	}
	return refusal.New(kerr.GroupIDNotFound, "Group %s not found.", id)
}

// DescribeConsumers refuses with GROUP_ID_NOT_FOUND unless the group follows the consumer protocol.
func (s *Shard) DescribeConsumers(id string) (described consumer.Description, err error) {
	err = s.coordinate(func(time.Time) error {
		g, is := s.groups[id].(*consumers)
		if !is {
			return notFound(id, s.groups[id])
		}
		described = g.Describe()
		return nil
	})
	return described, err
}
