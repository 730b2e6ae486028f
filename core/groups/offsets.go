package groups

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/groups/classic"
	"github.com/millrace/millrace/core/groups/records"
	"github.com/millrace/millrace/core/metadata"
)

const consumerProtocol = "consumer"

// Commit stores offsets, and calls done once: when they are durable, or with an
// error. done must not block. A generation below 0 is that of a client that
// assigns its own partitions.
func (s *Shard) Commit(id string, who classic.Identity, generation int32, offsets []records.Offset, done func(error)) {
	s.startChange(done, func(now time.Time) (command records.Command, err error) {
		g, err := s.committingTo(id, generation, offsets, now)
		if err != nil {
			return command, err
		}
		if !s.Store.Fits(id, offsets) {
			return command, kerr.InvalidCommitOffsetSize
		}
		return records.Command{Group: id, Commit: offsets}, g.CheckCommit(who, generation, now)
	})
}

// committingTo dates offsets and returns their group, which a client that is no member may create.
func (s *Shard) committingTo(id string, generation int32, offsets []records.Offset, now time.Time) (*classic.Group, error) {
	for i := range offsets {
		offsets[i].Committed = batch.Timestamp(now.UnixMilli())
	}
	if g := s.groups[id]; g != nil {
		return g, nil
	}
	if generation >= 0 {
		return nil, kerr.IllegalGeneration
	}
	return s.create(id, now)
}

// Prompt tells whether Commit would wait for a few milliseconds at most. The
// work that others do under its locks grows with the state, and is never I/O.
func (s *Shard) Prompt() bool { return s.Store.Small() }

// void tells whether an offset's topic has been deleted. A coordinator whose
// metadata is behind the commit cannot know.
func void(offset records.Offset, image *metadata.Image) bool {
	return image.Version >= offset.Image && image.TopicByID(offset.TopicID) == nil
}

// Fetched is a partition's committed offset.
type Fetched struct {
	records.Offset
	// Found is false if there is none.
	Found bool
	// Unstable is set while an open transaction may replace it.
	Unstable bool
}

// Offsets returns a group's committed offsets for the keys or, with nil, all of them.
// It sees every commit that was acknowledged before the call.
func (s *Shard) Offsets(ctx context.Context, id string, keys []records.Key) (map[records.Key]Fetched, error) {
	// A coordinator that has been deposed and does not know it cannot commit even this.
	if err := s.change(ctx, func(time.Time) (records.Command, error) { return records.Command{}, nil }); err != nil {
		return nil, err
	}
	found, image := map[records.Key]Fetched{}, s.image()
	return found, s.coordinate(func(time.Time) error {
		s.Store.Read(func(stored map[string]*records.Group) {
			g := stored[id]
			if g == nil {
				return
			}
			if keys == nil {
				for key, offset := range g.Offsets {
					if !void(offset, image) {
						keys = append(keys, key)
					}
				}
			}
			for _, key := range keys {
				offset, committed := g.Offsets[key]
				found[key] = Fetched{offset, committed && !void(offset, image), g.Holds(key)}
			}
		})
		return nil
	})
}

// DeleteOffsets removes offsets, but not those of the topics that the group is
// subscribed to, which it returns.
func (s *Shard) DeleteOffsets(ctx context.Context, id string, keys []records.Key) (inUse func(topic string) bool, err error) {
	err = s.change(ctx, func(time.Time) (records.Command, error) {
		command, g := records.Command{Group: id}, s.groups[id]
		if g == nil {
			return command, kerr.GroupIDNotFound
		}
		generation := g.Describe()
		if len(generation.Members) > 0 && generation.ProtocolType != consumerProtocol {
			return command, kerr.NonEmptyGroup
		}
		inUse = subscriptions(generation)
		for _, key := range keys {
			if !inUse(key.Topic) {
				command.Remove = append(command.Remove, key)
			}
		}
		return command, nil
	})
	return inUse, err
}

// subscriptions reads the topics out of the members' metadata, which for
// consumers starts with a version and a list of them. If it cannot, every topic
// counts as subscribed to.
func subscriptions(generation records.Generation) func(topic string) bool {
	topics := map[string]bool{}
	for _, m := range generation.Members {
		for _, protocol := range m.Protocols {
			reader := kbin.Reader{Src: protocol.Metadata}
			reader.Int16()
			for count := reader.ArrayLen(); count > 0 && reader.Ok(); count-- {
				topics[reader.String()] = true
			}
			if !reader.Ok() || generation.ProtocolType != consumerProtocol {
				return func(string) bool { return true }
			}
		}
	}
	return func(topic string) bool { return topics[topic] }
}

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
func (s *Shard) expiry(g *classic.Group, now time.Time) func(records.Offset) bool {
	generation, millis := g.Describe(), batch.Timestamp(now.UnixMilli())
	inUse := subscriptions(generation)
	return func(offset records.Offset) bool {
		from := offset.Committed
		switch {
		case inUse(offset.Topic) || g.State() != classic.Empty && g.State() != classic.Stable:
			return false
		case offset.Expires != 0:
			return millis >= offset.Expires
		case g.State() == classic.Empty:
			from = max(from, generation.Since)
		}
		return int64(millis-from) >= s.settings.OffsetsRetention.Milliseconds()
	}
}
