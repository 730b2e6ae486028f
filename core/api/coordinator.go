package api

import (
	"math"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/groups"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/metadata"
)

// maxName bounds the names in a group. Newer requests can carry a longer one, but old
// versions and Java's clients cannot read a list that has it, so it would hide every group.
const maxName = math.MaxInt16

// shardOf returns where a group belongs, or nil if no group has been sought yet.
// It also returns the group's id as it is stored, which is always UTF-8.
func (c call) shardOf(group string) (*metadata.Partition, string) {
	group = strings.ToValidUTF8(group, "\uFFFD")
	topic := c.Cluster.Image().Topics[metadata.OffsetsTopic]
	if topic == nil {
		return nil, group
	}
	return topic.Partition(groups.ShardOf(group, len(topic.Partitions))), group
}

// coordinator returns the local replica of a group's shard, which itself refuses
// unless it leads, and the group's id as it is stored.
func (c call) coordinator(group string) (*groups.Shard, string, error) {
	assignment, id := c.shardOf(group)
	if len(id) > maxName {
		return nil, group, kerr.InvalidGroupID
	}
	if assignment != nil {
		if replica := c.Replicas.Replica(assignment.Group); replica != nil {
			return replica.Shard, id, nil
		}
	}
	return nil, group, kerr.NotCoordinator
}

// memberCoordinator is for the requests of members, whose group needs a name.
func (c call) memberCoordinator(group string) (*groups.Shard, string, error) {
	if group == "" {
		return nil, group, kerr.InvalidGroupID
	}
	return c.coordinator(group)
}

// ensureShards makes the coordination groups the first time that they are needed.
func (c call) ensureShards() {
	image := c.Cluster.Image()
	if image.Topics[metadata.OffsetsTopic] != nil {
		return
	}
	// If this fails, or another broker got there first, the caller sees it in the image.
	_, _ = c.Cluster.Propose(c.ctx, metadata.Command{CreateTopic: &metadata.CreateTopic{
		Name: metadata.OffsetsTopic, ID: ident.NewUUID(), GrowTo: c.Settings.GroupReplicas,
		Layout: metadata.Layout{Partitions: c.Settings.GroupShards, Replicas: min(c.Settings.GroupReplicas, len(image.Brokers))},
	}})
	if topic := c.Cluster.Image().Topics[metadata.OffsetsTopic]; topic != nil {
		_ = c.awaitLeaders(topic.ID)
	}
}
