package groups

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/groups/classic"
	"github.com/millrace/millrace/core/groups/records"
)

// withMembers runs f on a group that a request claims to be a member of.
func (s *Shard) withMembers(id string, f func(*classic.Group, time.Time) error) error {
	return s.coordinate(func(now time.Time) error {
		g := s.groups[id]
		if g == nil {
			return kerr.UnknownMemberID
		}
		return f(g, now)
	})
}

// Join waits until the group's next generation begins, or ctx ends.
func (s *Shard) Join(ctx context.Context, id string, join classic.Join) classic.JoinResult {
	done := make(chan classic.JoinResult, 1)
	err := s.coordinate(func(now time.Time) (err error) {
		g := s.groups[id]
		fresh := g == nil
		if fresh && join.ID != "" {
			return kerr.UnknownMemberID
		}
		if (fresh || join.ID == "") && s.Store.Full() {
			return kerr.GroupMaxSizeReached
		}
		if fresh {
			if g, err = s.create(id, now); err != nil {
				return err
			}
		}
		s.active[id] = g
		if g.Join(join, func(result classic.JoinResult) { done <- result }, now); fresh && g.Idle() {
			s.forget(id)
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

// Sync waits for the leader's assignment to be durable, or for ctx to end.
func (s *Shard) Sync(ctx context.Context, id string, sync classic.Sync) (result classic.SyncResult) {
	done := make(chan classic.SyncResult, 1)
	err := s.withMembers(id, func(g *classic.Group, now time.Time) error {
		g.Sync(sync, func(result classic.SyncResult) { done <- result }, now)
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

// Heartbeat renews a member's session.
func (s *Shard) Heartbeat(id string, who classic.Identity, generation int32) error {
	return s.withMembers(id, func(g *classic.Group, now time.Time) error { return g.Heartbeat(who, generation, now) })
}

// Leave takes members out, and returns each one's error.
func (s *Shard) Leave(id string, leaving []classic.Identity) (errs []error, err error) {
	err = s.coordinate(func(now time.Time) error {
		g := s.groups[id]
		if g == nil {
			g = classic.Restore(records.Generation{}, classic.Environment{}, now)
		}
		errs = g.Leave(leaving, now)
		return nil
	})
	return errs, err
}

// Description is a group as it is now.
type Description struct {
	ID    string
	State classic.State
	records.Generation
}

// Describe refuses with GROUP_ID_NOT_FOUND if there is no such group.
func (s *Shard) Describe(id string) (described Description, err error) {
	err = s.coordinate(func(time.Time) error {
		g := s.groups[id]
		if g == nil {
			return kerr.GroupIDNotFound
		}
		described = Description{id, g.State(), g.Describe()}
		return nil
	})
	return described, err
}

// List describes the groups that this replica coordinates, if it leads.
func (s *Shard) List() (described []Description) {
	_ = s.coordinate(func(time.Time) error {
		for id, g := range s.groups {
			described = append(described, Description{id, g.State(), g.Describe()})
		}
		return nil
	})
	return described
}

// Delete removes an empty group and its offsets.
func (s *Shard) Delete(ctx context.Context, id string) error {
	return s.change(ctx, func(time.Time) (records.Command, error) {
		switch g := s.groups[id]; {
		case g == nil:
			return records.Command{}, kerr.GroupIDNotFound
		case g.State() != classic.Empty:
			return records.Command{}, kerr.NonEmptyGroup
		}
		s.forget(id)
		return records.Command{Group: id, Delete: true}, nil
	})
}
