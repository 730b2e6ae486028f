package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/bench/report"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/runner"
	"github.com/millrace/millrace/experiments/target"
)

func newBenchRunCommand() *cobra.Command {
	var flags benchRunFlags
	command := &cobra.Command{
		Use:   "run",
		Short: "Measure throughput and latency under one load, and audit every record",
		Long: `Run creates a topic, loads it, checks that every record comes back once, intact and in order,
and writes a run folder with result.json, histograms, plots and report.html.

Without --bootstrap it starts a Millrace broker for each replica, as separate processes, and
removes them afterwards.
The exit status is 1 if the run failed or the audit found faults.`,
		Example: `  millrace bench run --duration 60s
  millrace bench run --replicas 3
  millrace bench run --rate 100000 --acks 1 -X linger.ms=0
  millrace bench run --bootstrap 127.0.0.1:9092 --producer sync --producers 16`,
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := flags.resolve(command.Flags().Changed); err != nil {
				return usageError{err}
			}
			return benchRun(command.Context(), &flags, command.OutOrStdout(), command.ErrOrStderr())
		},
	}
	flags.bind(command)
	return command
}

func benchRun(ctx context.Context, flags *benchRunFlags, stdout, stderr io.Writer) error {
	folder, err := report.NewFolder(flags.out, "run")
	if err != nil {
		return err
	}
	defer folder.RemoveIfEmpty()
	defer relaxCollector()()

	progress := report.NewProgressLine(stderr, "")
	flags.options.Progress = progress.Show
	measured, failure := benchMeasure(ctx, flags, folder.Path)
	progress.Clear()
	failure = explainInterruption(ctx, failure)
	if measured == nil {
		return failure
	}

	// The figures are printed even if they cannot be saved.
	saving := report.WriteRun(folder.Path, measured)
	printing := printResult(stdout, measured, flags.json)
	if saving == nil {
		where := stdout
		if flags.json {
			where = stderr
		}
		_, _ = fmt.Fprintf(where, "Report: %s\n", filepath.Join(folder.Path, report.PageFile))
	}
	if failure == nil && !measured.Audit.Clean {
		failure = errFaults
	}
	return errors.Join(failure, saving, printing)
}

func benchMeasure(ctx context.Context, flags *benchRunFlags, folder string) (*result.Result, error) {
	if len(flags.options.Bootstrap) > 0 {
		return runner.Run(ctx, flags.load, flags.options)
	}
	// The default is not the temporary folder, which is often in memory.
	flags.broker.Parent = cmp.Or(flags.broker.Parent, folder)
	if err := os.MkdirAll(flags.broker.Parent, 0o777); err != nil {
		return nil, fmt.Errorf("--data-dir: %w", err)
	}
	return target.Measure(ctx, flags.broker, flags.load, flags.options)
}

func printResult(stdout io.Writer, measured *result.Result, asJSON bool) (err error) {
	text := []byte(report.Text(measured))
	if asJSON {
		if text, err = report.JSON(measured); err != nil {
			return err
		}
	}
	_, err = stdout.Write(text)
	return err
}
