package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
)

func newTopicTrimCommand() *cobra.Command {
	var (
		flags     moveFlags
		partition wholeFlag
		before    logPosition
	)
	command := &cobra.Command{
		Use:   "trim TOPIC --before POSITION",
		Short: "Delete a topic's oldest records",
		Long:  "Trim deletes the records before a position for good. The rest keep their offsets.\n\n" + positionHelp,
		Args:  oneName("topic"),
		RunE: func(command *cobra.Command, args []string) error {
			if before.written == "" {
				return usageError{errors.New("say what to delete with --before")}
			}
			return printAnswer(command, flags.clientFlags, func(ctx context.Context, admin clusterAdmin) (answer, error) {
				spans, err := admin.locate(ctx, args[0], partition, before)
				if err != nil {
					return nil, err
				}
				plan := offsetPlan{DryRun: flags.dryRun}
				if offset, err := strconv.ParseInt(before.written, 10, 64); err == nil && !slices.ContainsFunc(spans, func(s logSpan) bool { return s.end >= offset }) {
					return nil, fmt.Errorf("no partition reaches offset %d; --before latest deletes everything", offset)
				}
				for _, span := range spans {
					plan.Partitions = append(plan.Partitions, offsetChange{span.partitionName, &span.start, span.at})
				}
				return plan.carryOut(func(offsets kadm.Offsets) error {
					responses, err := admin.DeleteRecords(ctx, offsets)
					return refusedFor("topic", args[0], cmp.Or(err, responses.Error()), "")
				})
			})
		},
	}
	flags.bind(command)
	bindPartition(command, &partition, "trim only partition `N`")
	command.Flags().Var(&before, "before", "`POSITION` of the first record to keep")
	return command
}
