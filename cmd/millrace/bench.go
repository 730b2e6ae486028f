package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/bench/runner"
)

func newBenchCommand() *cobra.Command {
	command := newGroupCommand("bench", "Measure Millrace, or any broker that speaks Kafka's protocol")
	command.AddCommand(newBenchAgentCommand())
	command.AddCommand(newBenchCeilingsCommand())
	command.AddCommand(newBenchRunCommand())
	command.AddCommand(newBenchCompareCommand(), newBenchReportCommand())
	command.AddCommand(newBenchSinkCommand())
	command.AddCommand(newBenchRelayCommand())
	return command
}

// measuringGCPercent trades the clients' memory for their CPU. Their live heap
// is small and every fetch allocates its response, so at Go's default of 100
// the collector would run dozens of times a second.
const measuringGCPercent = 400

// relaxCollector applies measuringGCPercent to this process, and not to a
// broker that it starts, unless the user has set GOGC. It returns the undoing.
func relaxCollector() (restore func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	before := debug.SetGCPercent(measuringGCPercent)
	return func() { debug.SetGCPercent(before) }
}

var errFaults = errors.New("the audit found lost, duplicated, reordered or corrupt records, or aborted ones that were read")

// explainInterruption names Ctrl-C in place of the errors that it caused.
func explainInterruption(ctx context.Context, err error) error {
	if err == nil || ctx.Err() == nil {
		return err
	}
	if left, ok := errors.AsType[*runner.LeftoverError](err); ok {
		return fmt.Errorf("interrupted, and %w", left)
	}
	return errors.New("interrupted")
}
