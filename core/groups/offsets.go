package groups

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/groups/classic"
	"github.com/millrace/millrace/core/groups/consumer"
	"github.com/millrace/millrace/core/groups/records"
	"github.com/millrace/millrace/core/metadata"
)

// Commit stores offsets, and calls done once: when they are durable, or with an
// error. done must not block. An epoch below 0 is that of a client that assigns
// its own partitions.
func (s *Shard) Commit(id string, commit consumer.Commit, done func(error)) {
	s.startChange(done, func(now time.Time) (records.Command, error) {
		err := s.checkCommit(id, commit, now)
		if err == nil && !s.Store.Fits(id, commit.Offsets) {
			err = kerr.InvalidCommitOffsetSize
		}
		return records.Command{Group: id, Commit: commit.Offsets}, err
	})
}

// checkCommit also dates the offsets, and creates the group of a client that is no member.
func (s *Shard) checkCommit(id string, commit consumer.Commit, now time.Time) error {
	for i := range commit.Offsets {
		commit.Offsets[i].Committed = batch.Timestamp(now.UnixMilli())
	}
	switch g := s.groups[id].(type) {
	case *consumers:
		return g.CheckCommit(commit)
	case *classic.Group:
		if commit.Transactional {
			return g.CheckTransactionalCommit(commit.Identity, commit.Epoch)
		}
		return g.CheckCommit(commit.Identity, commit.Epoch, now)
	}
	if commit.Epoch >= 0 && commit.KnowsEpochs {
		return kerr.GroupIDNotFound
	} else if commit.Epoch >= 0 {
		return kerr.IllegalGeneration
	}
	err := s.checkRoom(id)
	if err == nil {
		s.install(id, s.restore(id, records.Generation{}, now))
	}
	return err
}

// Prompt tells whether Commit would wait for a few milliseconds at most. The
// work that others do under its locks is never I/O, and grows with the state or, for
// patterns, with the topics.
func (s *Shard) Prompt() bool { return s.Store.Small() && !s.patterned.Load() }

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
// It sees every commit that was acknowledged before the call. Only a member of the
// consumer protocol gives its id and epoch, and any other client nil and -1.
func (s *Shard) Offsets(ctx context.Context, id string, member *string, epoch int32, keys []records.Key) (map[records.Key]Fetched, error) {
	// A coordinator that has been deposed and does not know it cannot commit even this.
	if err := s.change(ctx, func(time.Time) (records.Command, error) { return records.Command{}, nil }); err != nil {
		return nil, err
	}
	found, image := map[records.Key]Fetched{}, s.image()
	return found, s.coordinate(func(time.Time) error {
		if g, is := s.groups[id].(*consumers); is {
			if err := g.CheckFetch(member, epoch); err != nil {
				return err
			}
		}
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
		command := records.Command{Group: id}
		switch g := s.groups[id].(type) {
		case *consumers:
			inUse = g.Subscribed()
		case *classic.Group:
			generation := g.Describe()
			if len(generation.Members) > 0 && generation.ProtocolType != consumer.ProtocolType {
				return command, kerr.NonEmptyGroup
			}
			inUse = subscriptions(generation)
		default:
			return command, kerr.GroupIDNotFound
		}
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
			if !reader.Ok() || generation.ProtocolType != consumer.ProtocolType {
				return func(string) bool { return true }
			}
		}
	}
	return func(topic string) bool { return topics[topic] }
}
