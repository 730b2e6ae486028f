package groups

import (
	"time"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/groups/classic"
	"github.com/millrace/millrace/core/groups/records"
)

// expire removes old offsets, those of deleted topics, and groups that are left with nothing.
func (s *Shard) expire(now time.Time) {
	var commands []records.Command
	image := s.image()
	s.Store.Read(func(stored map[string]*records.Group) {
		for id, g := range s.groups {
			command, kept := records.Command{Group: id}, 0
			if stored[id] != nil {
				isExpired := s.expiry(g, now)
				for _, offset := range stored[id].Offsets {
					if (void(offset, image) || isExpired(offset)) && !stored[id].Holds(offset.Key) {
						command.Expire = append(command.Expire, offset)
					} else {
						kept++
					}
				}
			}
			if command.DeleteIfBare = kept == 0 && g.Idle(); command.DeleteIfBare || len(command.Expire) > 0 {
				commands = append(commands, command)
			}
		}
	})
	for _, command := range commands {
		s.submit(command, func(err error) {
			if err == nil && command.DeleteIfBare {
				go s.forgetIfGone(command.Group)
			}
		})
	}
}

// forgetIfGone keeps a group that a member or a commit reached meanwhile.
func (s *Shard) forgetIfGone(id string) {
	_ = s.coordinate(func(time.Time) error {
		s.Store.Read(func(stored map[string]*records.Group) {
			if g := s.groups[id]; g != nil && g.Idle() && stored[id] == nil {
				s.forget(id)
			}
		})
		return nil
	})
}

// expiry follows Kafka: offsets that members use are kept, a group that has lost
// its members keeps its offsets for the retention time from then, and any other
// offset is kept that long from its commit.
func (s *Shard) expiry(g group, now time.Time) func(records.Offset) bool {
	inUse, emptied := func(string) bool { return true }, batch.Timestamp(0)
	switch g := g.(type) {
	case *consumers:
		if inUse = g.Subscribed(); g.Idle() {
			emptied = g.Emptied()
		}
	case *classic.Group:
		if generation := g.Describe(); g.State() == classic.Empty {
			inUse, emptied = subscriptions(generation), generation.Since
		} else if g.State() == classic.Stable {
			inUse = subscriptions(generation)
		}
	}
	millis := batch.Timestamp(now.UnixMilli())
	return func(offset records.Offset) bool {
		switch {
		case inUse(offset.Topic):
			return false
		case offset.Expires != 0:
			return millis >= offset.Expires
		}
		return int64(millis-max(offset.Committed, emptied)) >= s.settings.OffsetsRetention.Milliseconds()
	}
}
