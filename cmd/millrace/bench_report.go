package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/bench/report"
)

func newBenchReportCommand() *cobra.Command {
	var runs bool
	command := &cobra.Command{
		Use:   "report DIR",
		Short: "Rebuild the plots, CSV and web page of stored results",
		Long: `Report rebuilds everything that is drawn from a run, a folder of runs, a search or an experiment.
It needs no broker, changes no measurement, and gives the same files each time.`,
		Example: `  millrace bench report results/versus-kafka
  millrace bench report results/versus-kafka --runs`,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usageError{fmt.Errorf("name one folder of results; see %s --help", command.CommandPath())}
			}
			text, pages, err := report.Rebuild(args[0], runs)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "%sReport: %s\n", text, strings.Join(pages, "\nReport: "))
			return err
		},
	}
	command.Flags().BoolVar(&runs, "runs", false, "also draw a page for each run of an experiment")
	return command
}
