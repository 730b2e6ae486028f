package main

import "github.com/spf13/cobra"

// commands lists the top-level commands.
func commands() []*cobra.Command {
	return append([]*cobra.Command{
		newDemoCommand(), newServeCommand(), newClusterCommand(), newBrokerCommand(), newLogCommand(), newBenchCommand(), newExperimentCommand(), newVersionCommand(),
	}, clientCommands()...)
}
