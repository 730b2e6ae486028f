package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/bench/report"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/runner"
	"github.com/millrace/millrace/bench/workload"
	"github.com/millrace/millrace/experiments/target"
)

func newBenchRunCommand() *cobra.Command {
	var flags benchRunFlags
	command := &cobra.Command{
		Use:   "run",
		Short: "Measure throughput and latency under one load, and audit every record",
		Long: `Run creates a topic, loads it, checks that every record comes back once, intact and in order,
and writes a run folder with result.json, histograms, plots and report.html.

The load comes from flags, or from a workload file in Millrace's format or the OpenMessaging
Benchmark's, which flags override. With --p99 it searches for the highest rate that holds that target.

Without --bootstrap it measures the machine's ceilings, starts a Millrace broker for each replica,
as separate processes, and removes them afterwards.
The exit status is 1 if the run failed or the audit found faults.`,
		Example: `  millrace bench run --duration 60s
  millrace bench run --replicas 3 --driver raw
  millrace bench run --workload experiments/workloads/orders.yaml --duration 30s
  millrace bench run --p99 5ms -X linger.ms=0
  millrace bench run --rate 100000 --acks 1 -X linger.ms=0
  millrace bench run --bootstrap 127.0.0.1:9092 --producer sync --producers 16`,
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := flags.resolve(command); err != nil {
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

	if err := flags.prepare(ctx, folder.Path, stderr); err != nil {
		return explainInterruption(ctx, err)
	}
	if flags.load.FindRate {
		return benchSearch(ctx, flags, folder.Path, stdout, stderr)
	}
	measured, failure := benchMeasure(ctx, flags, flags.load, report.NewProgressLine(stderr, ""))
	if measured == nil {
		return failure
	}

	// The figures are printed even if they cannot be saved.
	saving := report.WriteRun(folder.Path, measured)
	printing := printResult(stdout, measured, flags.json)
	if saving == nil {
		flags.pointToReport(folder.Path, stdout, stderr)
	}
	if failure == nil && !measured.Audit.Clean {
		failure = errFaults
	}
	return errors.Join(failure, saving, printing)
}

// benchMeasure makes one run, on new brokers unless there is a --bootstrap.
func benchMeasure(ctx context.Context, flags *benchRunFlags, load workload.Workload, progress *report.ProgressLine) (measured *result.Result, err error) {
	defer progress.Clear()
	options := flags.options
	options.Progress = progress.Show
	if flags.startsBrokers() {
		measured, err = target.Measure(ctx, flags.broker, load, options)
	} else {
		measured, err = runner.Run(ctx, load, options)
	}
	return measured, explainInterruption(ctx, err)
}

// pointToReport keeps standard output for the JSON, if that was asked for.
func (f *benchRunFlags) pointToReport(folder string, stdout, stderr io.Writer) {
	if f.json {
		stdout = stderr
	}
	_, _ = fmt.Fprintf(stdout, "Report: %s\n", filepath.Join(folder, report.PageFile))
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
