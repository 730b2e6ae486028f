package main

import (
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/experiments/study"
)

func newExperimentCommand() *cobra.Command {
	command := newGroupCommand("experiment", "Run a built-in experiment, or one from a file")
	command.AddCommand(newExperimentListCommand(), newExperimentShowCommand(), newExperimentRunCommand())
	return command
}

func newExperimentListCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the built-in experiments, and about how long each takes",
		Args:  noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
			_, _ = fmt.Fprintln(table, "NAME\tTIME\tQUICK\tTITLE")
			for _, name := range study.Names() {
				file, err := study.Load(name)
				if err != nil {
					return err
				}
				_, _ = fmt.Fprintf(table, "%s\t", name)
				for _, quick := range []bool{false, true} {
					plan, err := file.Plan(study.Choices{Quick: quick})
					if err != nil {
						return err
					}
					_, _ = fmt.Fprintf(table, "%s\t", study.Roughly(plan.Time()))
				}
				_, _ = fmt.Fprintln(table, file.Title)
			}
			return table.Flush()
		},
	}
}

func newExperimentShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "show NAME",
		Short: "Print the file of a built-in experiment, to read or to copy",
		Example: `  millrace experiment show versus-kafka > mine.yaml
  millrace experiment run mine.yaml --dry-run`,
		Args: oneExperiment,
		RunE: func(command *cobra.Command, args []string) error {
			source, err := study.Source(args[0])
			if err != nil {
				return usageError{err}
			}
			_, err = command.OutOrStdout().Write(source)
			return err
		},
	}
}

func oneExperiment(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return usageError{fmt.Errorf("name one experiment, not %d; see millrace experiment list", len(args))}
	}
	return nil
}
