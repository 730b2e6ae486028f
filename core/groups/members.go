package groups

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/groups/classic"
	"github.com/millrace/millrace/core/groups/consumer"
	"github.com/millrace/millrace/core/groups/records"
)

// Join waits until the group's next generation begins, or ctx ends. An empty group
// of the consumer protocol becomes a classic one.
func (s *Shard) Join(ctx context.Context, id string, join classic.Join) classic.JoinResult {
	done := make(chan classic.JoinResult, 1)
	err := s.serve(ctx, id, func(was group, now time.Time) error {
		var from records.Generation
		if g, is := was.(*consumers); is && !g.Idle() {
			done <- g.Join(join, now)
			return nil
		} else if is {
			from.Since = g.Emptied()
		}
		g, known := was.(*classic.Group)
		if !known && join.ID != "" {
			return kerr.UnknownMemberID
		}
		if join.ID == "" && s.Store.Full() {
			return kerr.GroupMaxSizeReached
		}
		if err := s.checkRoom(id); err != nil {
			return err
		}
		if !known {
			g = s.restore(id, from, now)
		}
		if err := s.makeRoom(id, g, join, now); err != nil {
			return err
		}
		if g.Join(join, func(result classic.JoinResult) { done <- result }, now); !g.Idle() {
			s.install(id, g)
		}
		return nil
	})
	var result classic.JoinResult
	if err == nil {
		result, err = await(ctx, done)
	}
	if err != nil {
		return classic.JoinResult{Err: err, Member: join.ID}
	}
	return result
}

// Sync waits for the member's assignment to be durable, or for ctx to end.
func (s *Shard) Sync(ctx context.Context, id string, sync classic.Sync) (result classic.SyncResult) {
	done := make(chan classic.SyncResult, 1)
	err := s.serve(ctx, id, func(g group, now time.Time) error {
		switch g := g.(type) {
		case *classic.Group:
			g.Sync(sync, func(result classic.SyncResult) { done <- result }, now)
		case *consumers:
			done <- g.Sync(sync, now)
		default:
			return kerr.UnknownMemberID
		}
		return nil
	})
	if err == nil {
		result, err = await(ctx, done)
	}
	if err != nil {
		return classic.SyncResult{Err: err}
	}
	return result
}

// Heartbeat renews a classic member's session.
func (s *Shard) Heartbeat(ctx context.Context, id string, who classic.Identity, generation int32) error {
	return s.serve(ctx, id, func(g group, now time.Time) error {
		switch g := g.(type) {
		case *classic.Group:
			return g.Heartbeat(who, generation, now)
		case *consumers:
			return g.ClassicHeartbeat(who, generation, now)
		}
		return kerr.UnknownMemberID
	})
}

// Leave takes members out, and returns each one's error.
func (s *Shard) Leave(ctx context.Context, id string, leaving []classic.Identity) (errs []error, err error) {
	err = s.serve(ctx, id, func(g group, now time.Time) error {
		if g == nil {
			g = classic.Restore(records.Generation{}, classic.Environment{}, now)
		}
		errs = g.Leave(leaving, now)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return errs, nil
}

// Description is a classic group as it is now.
type Description struct {
	State classic.State
	records.Generation
}

// Describe refuses with GROUP_ID_NOT_FOUND unless the group is a classic one.
func (s *Shard) Describe(id string) (described Description, err error) {
	err = s.coordinate(func(time.Time) error {
		g, is := s.groups[id].(*classic.Group)
		if !is {
			return notFound(id, s.groups[id])
		}
		described = Description{g.State(), g.Describe()}
		return nil
	})
	return described, err
}

// Listed is a group of either protocol, in the terms of ListGroups.
type Listed struct {
	ID, Type, ProtocolType, State string
}

// List returns the groups that this replica coordinates, if it leads.
func (s *Shard) List() (listed []Listed) {
	_ = s.coordinate(func(time.Time) error {
		for id, g := range s.groups {
			switch g := g.(type) {
			case *classic.Group:
				listed = append(listed, Listed{id, "classic", g.Describe().ProtocolType, string(g.State())})
			case *consumers:
				listed = append(listed, Listed{id, "consumer", consumer.ProtocolType, string(g.State())})
			}
		}
		return nil
	})
	return listed
}

// Delete removes an empty group and its offsets.
func (s *Shard) Delete(ctx context.Context, id string) error {
	return s.change(ctx, func(time.Time) (records.Command, error) {
		empty := false
		switch g := s.groups[id].(type) {
		case *classic.Group:
			empty = g.State() == classic.Empty
		case *consumers:
			empty = g.Idle()
		default:
			return records.Command{}, kerr.GroupIDNotFound
		}
		if !empty {
			return records.Command{}, kerr.NonEmptyGroup
		}
		s.forget(id)
		return records.Command{Group: id, Delete: true}, nil
	})
}
