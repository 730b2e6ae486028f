package main

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/bench/report"
	"github.com/millrace/millrace/bench/workload"
	"github.com/millrace/millrace/experiments/demo"
)

func newDemoCommand() *cobra.Command {
	var out string
	var duration time.Duration
	command := &cobra.Command{
		Use:   "demo",
		Short: "Find out in a minute whether this machine does a million messages a second",
		Long: `Demo starts brokers as processes of their own, and measures sync and async producers at acks 0, 1
and all, on one broker and on three. It stores under 2 GB in the results folder while it runs, and
deletes that afterwards, also after Ctrl-C.`,
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			if duration < workload.MinDuration || duration > workload.MaxDuration {
				return usageError{fmt.Errorf("--duration must be from %v to %v", workload.MinDuration, workload.MaxDuration)}
			}
			return runDemo(command.Context(), out, duration, command.OutOrStdout(), command.ErrOrStderr())
		},
	}
	command.Flags().StringVar(&out, "out", "", "`DIR` for the results (default a dated one in millrace-runs)")
	command.Flags().DurationVar(&duration, "duration", demo.DefaultDuration, "time to measure each async run; a sync run gets a third")
	return command
}

func runDemo(ctx context.Context, out string, duration time.Duration, stdout, stderr io.Writer) error {
	folder, err := report.NewFolder(out, "demo")
	if err != nil {
		return err
	}
	defer folder.RemoveIfEmpty()
	defer relaxCollector()()

	summary, failure := demo.Run(ctx, demo.Options{Dir: folder.Path, Duration: duration, Progress: stderr})
	failure = explainInterruption(ctx, failure)
	if summary == nil {
		return failure
	}
	_, err = fmt.Fprintf(stdout, "%s\nReport: %s\n", summary.Text(), filepath.Join(folder.Path, report.PageFile))
	switch {
	case failure != nil:
		return failure
	case summary.Faulty():
		return errFaults
	}
	return err
}
