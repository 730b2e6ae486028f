package main

import (
	"errors"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/bench/clientprops"
	"github.com/millrace/millrace/cmd/millrace/avroio"
)

type consumeFlags struct {
	streamFlags
	group string
	from  logPosition
	count wholeFlag
	toEnd bool

	avro        avroFlags
	skipInvalid bool
}

func newConsumeCommand() *cobra.Command {
	var flags consumeFlags
	command := &cobra.Command{
		Use:   "consume TOPIC",
		Short: "Print a topic's records, one on each line",
		Long: `Consume prints each record's value and a line feed, with its bytes as they are. --json also keeps
nulls, headers and line breaks. It waits for new records until Ctrl-C, --count, --to-end, or the
closing of its output.

With --group it shares the partitions with the group's other members, resumes where the group left
off, and commits only what it has written. --from then applies where the group has no offset;
"millrace group reset" moves the others.

With --registry each value is Avro, and is printed as JSON.
` + avroio.ChoiceHelp + "\n\n" + positionHelp,
		Example: `  millrace consume orders --to-end
  millrace consume orders --from -15m --partition 2 --json
  millrace consume orders --registry localhost:8081 --value-schema latest
  millrace consume orders --group billing --count 100`,
		Args: oneName("topic"),
		RunE: func(command *cobra.Command, args []string) error {
			if err := flags.resolve(command); err != nil {
				return usageError{err}
			}
			run := &consumption{consumeFlags: &flags, topic: args[0], stderr: command.ErrOrStderr()}
			if err := administer(command.Context(), flags.bootstrap, flags.config, run.prepare); err != nil {
				return err
			}
			if err := run.findSchemas(command.Context()); err != nil {
				return err
			}
			return run.run(command.Context(), command.OutOrStdout())
		},
	}
	flags.bind(command, "read only partition `N`")
	flags.avro.bind(command, "read %s as `SCHEMA`, whichever they were written with")
	command.Flags().BoolVar(&flags.skipInvalid, "skip-invalid", false, "warn of a record that cannot be read as Avro, and go on")
	command.Flags().StringVarP(&flags.group, "group", "g", "", "read as a member of `GROUP`, and commit")
	command.Flags().Var(&flags.from, "from", "start at `POSITION` (default earliest)")
	command.Flags().BoolVarP(&flags.toEnd, "to-end", "e", false, "stop at what was the end of each partition when the command began")
	bindWhole(command, &flags.count, "count", "n", 1, 63, "stop after `N` records")
	return command
}

func (f *consumeFlags) resolve(command *cobra.Command) error {
	if err := f.streamFlags.resolve(command, clientprops.Fetches|clientprops.Seeks|clientprops.Joins); err != nil {
		return err
	}
	config := &f.config
	if command.Flags().Changed("group") {
		if f.given["group.id"] && config.Group.ID != f.group {
			return errors.New("--group contradicts -X group.id")
		} else if err := config.SetFor(clientprops.Joins, "group.id", f.group); err != nil || f.group == "" {
			return fmt.Errorf("--group needs a name of 1 to %d bytes", clientprops.MaxGroupID)
		}
	}
	if f.group = config.Group.ID; f.group == "" {
		// This time the properties of a member are refused.
		if err := f.streamFlags.resolve(command, clientprops.Fetches|clientprops.Seeks); err != nil {
			return err
		}
	}
	if err := f.avro.resolve(command, &f.streamFlags); err != nil {
		return err
	}
	switch {
	case f.skipInvalid && f.avro.registry == nil:
		return errors.New("--skip-invalid is for Avro, and needs --registry")
	case f.group != "" && f.partition.given:
		return errors.New("--partition cannot go with a group, which assigns the partitions")
	case f.from.written != "" && f.given["auto.offset.reset"] && f.from.written != string(config.OffsetReset):
		return fmt.Errorf("--from %s contradicts -X auto.offset.reset=%s", f.from.written, config.OffsetReset)
	case config.OffsetReset == clientprops.ResetNone && f.group == "":
		return errors.New("auto.offset.reset=none needs a group's offsets to start from")
	case config.OffsetReset == clientprops.ResetLatest:
		f.from.offset = math.MaxInt64
	}
	// A default gives way to a related limit that the user set.
	if !f.given["max.partition.fetch.bytes"] {
		config.MaxPartitionFetchBytes = min(config.MaxPartitionFetchBytes, config.FetchMaxBytes)
	} else if !f.given["fetch.max.bytes"] {
		config.FetchMaxBytes = max(config.FetchMaxBytes, config.MaxPartitionFetchBytes)
	}
	return config.Validate()
}
