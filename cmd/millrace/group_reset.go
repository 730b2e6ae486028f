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

type groupReset struct {
	moveFlags
	group     string
	topics    []string
	partition wholeFlag
	to        logPosition // not given for a shift
	shift     int64
}

func newGroupResetCommand() *cobra.Command {
	var reset groupReset
	command := &cobra.Command{
		Use:   "reset GROUP (--to POSITION | --shift N)",
		Short: "Move the offsets of a group that has no members",
		Long: `Reset moves a group's offsets in the topics that it has committed to, or in those of --topic.
With --topic the group need not exist yet.

` + positionHelp,
		Example: `  millrace group reset billing --to earliest --dry-run
  millrace group reset billing --topic orders --partition 2 --shift -100`,
		Args: oneName("group"),
		RunE: func(command *cobra.Command, args []string) error {
			switch given := command.Flags().Changed; {
			case given("to") == given("shift"):
				return usageError{errors.New("give either --to or --shift")}
			case given("topic") && (len(reset.topics) == 0 || slices.Contains(reset.topics, "")):
				return usageError{errors.New("--topic is empty")}
			case reset.partition.given && len(reset.topics) != 1:
				return usageError{errors.New("--partition needs one --topic")}
			}
			reset.group = args[0]
			return printAnswer(command, reset.clientFlags, reset.run)
		},
	}
	reset.bind(command)
	flags := command.Flags()
	flags.Var(&reset.to, "to", "`POSITION` of the next record that the group reads")
	flags.Int64Var(&reset.shift, "shift", 0, "move each committed offset by `N`, which is negative to go back")
	flags.StringSliceVar(&reset.topics, "topic", nil, "reset only `TOPIC`[,...]")
	bindPartition(command, &reset.partition, "reset only partition `N` of the --topic")
	return command
}

func (r *groupReset) run(ctx context.Context, admin clusterAdmin) (answer, error) {
	committed, err := r.idleOffsets(ctx, admin)
	if err != nil {
		return nil, err
	}
	topics := slices.Compact(slices.Sorted(slices.Values(r.topics)))
	if len(topics) == 0 {
		topics = slices.Sorted(maps.Keys(committed))
	}
	plan := offsetPlan{DryRun: r.dryRun}
	for _, topic := range topics {
		spans, err := admin.locate(ctx, topic, r.partition, r.to)
		if err != nil {
			return nil, err
		}
		for _, span := range spans {
			change := offsetChange{partitionName: span.partitionName, To: span.at}
			if commit, ok := committed.Lookup(topic, span.Partition); ok {
				change.From = ifKnown(commit.At)
			}
			if r.to.written == "" {
				if change.From == nil {
					continue // There is nothing to shift.
				}
				// The first bound keeps the sum from overflowing.
				change.To = span.clamp(*change.From + min(r.shift, span.end-*change.From))
			}
			plan.Partitions = append(plan.Partitions, change)
		}
	}
	if len(plan.Partitions) == 0 {
		return nil, fmt.Errorf("group %q has no offsets to move; --topic with --to gives it some", r.group)
	}
	return plan.carryOut(func(offsets kadm.Offsets) error {
		responses, err := admin.CommitOffsets(ctx, r.group, offsets)
		if err = cmp.Or(err, responses.Error()); errors.Is(err, kerr.UnknownMemberID) {
			return groupIsActive(r.group) // A member has joined since the check.
		}
		return refusedFor("group", r.group, err, "")
	})
}

// idleOffsets returns the group's commits, or an error if it has members, who
// would overwrite any change.
func (r *groupReset) idleOffsets(ctx context.Context, admin clusterAdmin) (kadm.OffsetResponses, error) {
	switch group, err := describeMembers(ctx, admin, r.group); {
	case errors.Is(err, kerr.GroupIDNotFound):
		return nil, nil
	case err != nil:
		return nil, refusedFor("group", r.group, err, "")
	case len(group.members) > 0:
		return nil, groupIsActive(r.group)
	}
	committed, err := admin.FetchOffsets(ctx, r.group)
	return committed, refusedFor("group", r.group, cmp.Or(err, committed.Error()), "")
}
