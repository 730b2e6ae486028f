package main

import (
	"github.com/spf13/cobra"

	"github.com/millrace/millrace/experiments/target/relay"
)

// newBenchRelayCommand is hidden, since only an experiment has a use for it.
func newBenchRelayCommand() *cobra.Command {
	return &cobra.Command{
		Use: "relay", Short: "Delay or cut the traffic between an experiment's brokers", Hidden: true, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return relay.Serve(command.InOrStdin(), command.OutOrStdout())
		},
	}
}
