package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

func newConsumerGroupCommand() *cobra.Command {
	command := newGroupCommand("group", "List consumer groups, show their lag, move their offsets, or delete them")
	command.AddCommand(newGroupListCommand(), newGroupDescribeCommand(), newGroupResetCommand(), newGroupDeleteCommand())
	return command
}

// groupList is the answer of `group list`.
type groupList struct {
	Groups []groupSummary `json:"groups"`
}

type groupSummary struct {
	Name        string `json:"name"`
	Protocol    string `json:"protocol"`
	State       string `json:"state"`
	Coordinator int32  `json:"coordinator"`
}

func (l groupList) text() string {
	return printableTable([]string{"Group", "Protocol", "State", "Coordinator"}, 3, l.Groups, func(g groupSummary) []any {
		return []any{g.Name, g.Protocol, g.State, g.Coordinator}
	})
}

func newGroupListCommand() *cobra.Command {
	var flags clientFlags
	command := &cobra.Command{
		Use:   "list",
		Short: "List the groups",
		Args:  noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			return printAnswer(command, flags, func(ctx context.Context, admin clusterAdmin) (answer, error) {
				listed, err := admin.ListGroups(ctx)
				if err != nil && len(listed) == 0 {
					return nil, err
				} else if err != nil {
					err = fmt.Errorf("the list is not complete: %w", err)
				}
				list := groupList{[]groupSummary{}}
				for _, group := range listed.Sorted() {
					list.Groups = append(list.Groups, groupSummary{group.Group, cmp.Or(group.GroupType, classicProtocol), group.State, group.Coordinator})
				}
				return list, err
			})
		},
	}
	flags.bind(command)
	return command
}

// groupDescription is the answer of `group describe`.
type groupDescription struct {
	groupSummary
	Assignor   string           `json:"assignor"`
	Lag        *int64           `json:"lag"` // nil if any partition's is
	Members    []groupMember    `json:"members"`
	Partitions []groupPartition `json:"partitions"`
}

type groupMember struct {
	ID         string `json:"id"`
	InstanceID string `json:"instance_id"`
	ClientID   string `json:"client_id"`
	Host       string `json:"host"`
	Protocol   string `json:"protocol"`
	Partitions int    `json:"partitions"`
}

// groupPartition has nil for a commit that was never made, and for what no
// leader was there to tell.
type groupPartition struct {
	partitionName
	Committed *int64 `json:"committed"`
	End       *int64 `json:"end_offset"`
	// Lag counts the offsets that are still to be read, and so not those that were deleted.
	Lag    *int64 `json:"lag"`
	Member string `json:"member"`
}

func (d groupDescription) text() string {
	text := printableTable([]string{"Group", "Protocol", "State", "Assignor", "Coordinator", "Lag"}, 4, []groupDescription{d}, func(d groupDescription) []any {
		return []any{d.Name, d.Protocol, d.State, d.Assignor, d.Coordinator, d.Lag}
	})
	if len(d.Members) > 0 {
		text += "\n" + printableTable([]string{"Member", "Instance", "Client", "Host", "Protocol", "Partitions"}, 5, d.Members, func(m groupMember) []any {
			return []any{m.ID, m.InstanceID, m.ClientID, m.Host, m.Protocol, m.Partitions}
		})
	}
	if len(d.Partitions) > 0 {
		text += "\n" + printableTable([]string{"Topic", "Partition", "Committed", "End", "Lag", "Member"}, 1, d.Partitions, func(p groupPartition) []any {
			return []any{p.Topic, p.Partition, p.Committed, p.End, p.Lag, p.Member}
		})
	}
	return text
}

func newGroupDescribeCommand() *cobra.Command {
	var flags clientFlags
	command := &cobra.Command{
		Use:   "describe GROUP",
		Short: "Show a group's members, offsets and lag",
		Args:  oneName("group"),
		RunE: func(command *cobra.Command, args []string) error {
			return printAnswer(command, flags, func(ctx context.Context, admin clusterAdmin) (answer, error) {
				return describeGroup(ctx, admin, args[0])
			})
		},
	}
	flags.bind(command)
	return command
}

func describeGroup(ctx context.Context, admin clusterAdmin, name string) (answer, error) {
	group, err := describeMembers(ctx, admin, name)
	var lags kadm.GroupLag
	if err == nil {
		lags, err = lagOf(ctx, admin, group)
	}
	if err != nil {
		return nil, refusedFor("group", name, err, "")
	}
	described := groupDescription{group.groupSummary, group.assignor, new(int64), group.members, []groupPartition{}}
	for _, lag := range lags.Sorted() {
		partition := groupPartition{partitionName: partitionName{lag.Topic, lag.Partition}, Committed: ifKnown(lag.Commit.At)}
		if partition.Member = group.owners[partition.partitionName]; lag.Err == nil && lag.Start.Err == nil {
			partition.End, partition.Lag = &lag.End.Offset, new(max(lag.End.Offset-max(lag.Commit.At, lag.Start.Offset), 0))
		}
		if partition.Lag == nil {
			described.Lag = nil
		} else if described.Lag != nil {
			*described.Lag += *partition.Lag
		}
		described.Partitions = append(described.Partitions, partition)
	}
	return described, nil
}

// lagOf covers every partition of the topics that a group reads or has committed to.
func lagOf(ctx context.Context, admin clusterAdmin, group *membership) (kadm.GroupLag, error) {
	commits, err := admin.FetchOffsets(ctx, group.Name)
	if err != nil {
		return nil, err
	}
	for _, topic := range group.topics {
		if commits[topic] == nil {
			commits[topic] = map[int32]kadm.OffsetResponse{}
		}
	}
	for p := range group.owners {
		if _, committed := commits.Lookup(p.Topic, p.Partition); !committed {
			commits.Add(kadm.OffsetResponse{Offset: kadm.Offset{Topic: p.Topic, Partition: p.Partition, At: -1}})
		}
	}
	if len(commits) == 0 {
		return nil, nil
	}
	var listed [2]kadm.ListedOffsets
	for i, list := range [...]func(context.Context, ...string) (kadm.ListedOffsets, error){admin.ListStartOffsets, admin.ListEndOffsets} {
		listed[i], err = list(ctx, slices.Collect(maps.Keys(commits))...)
		if _, partly := errors.AsType[*kadm.ShardErrors](err); err != nil && !partly {
			return nil, err
		}
		for _, partitions := range listed[i] {
			delete(partitions, -1) // It stands for a topic that does not exist.
		}
	}
	return kadm.CalculateGroupLagWithStartOffsets(kadm.DescribedGroup{}, commits, listed[0], listed[1]), nil
}

func newGroupDeleteCommand() *cobra.Command {
	var flags clientFlags
	command := &cobra.Command{
		Use:   "delete GROUP...",
		Short: "Delete groups that have no members, and their offsets",
		Args:  someNames("group"),
		RunE: func(command *cobra.Command, groups []string) error {
			return printAnswer(command, flags, func(ctx context.Context, admin clusterAdmin) (answer, error) {
				return deleteEach("group", groups, func(group string) error {
					_, err := admin.DeleteGroup(ctx, group)
					if errors.Is(err, kerr.NonEmptyGroup) {
						return groupIsActive(group)
					}
					return refusedFor("group", group, err, "")
				})
			})
		},
	}
	flags.bind(command)
	return command
}

func groupIsActive(group string) error {
	return fmt.Errorf("group %q is active: stop its consumers first", group)
}
