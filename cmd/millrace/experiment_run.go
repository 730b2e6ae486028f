package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/millrace/millrace/bench/report"
	"github.com/millrace/millrace/bench/units"
	"github.com/millrace/millrace/bench/workload"
	"github.com/millrace/millrace/experiments/hosts"
	"github.com/millrace/millrace/experiments/study"
)

type experimentFlags struct {
	study.Choices
	hosts, out, dataDir string
	dryRun              bool
}

func newExperimentRunCommand() *cobra.Command {
	var flags experimentFlags
	command := &cobra.Command{
		Use:   "run NAME|FILE",
		Short: "Start the targets, run every cell on each, and write a report",
		Long: `Run checks the file, Java and the free disk, measures the machine's ceilings, and then runs each
cell on each target in turn. It starts and stops the brokers, and deletes their data.

Ctrl-C keeps the finished runs. The same command with the same --out goes on from there.
The exit status is 1 if a run failed, or its audit found faults that its cell gives no reason for.`,
		Example: `  millrace experiment run versus-kafka --quick
  millrace experiment run versus-kafka --only a-1 --duration 30s --repeats 6
  millrace experiment run mine.yaml --hosts hosts.yaml --out results/mine`,
		Args: oneExperiment,
		RunE: func(command *cobra.Command, args []string) error {
			plan, err := flags.plan(args[0], command.Flags().Changed)
			if err != nil {
				return usageError{err}
			}
			if flags.dryRun {
				_, err = io.WriteString(command.OutOrStdout(), plan.Text())
				return err
			}
			return runExperiment(command.Context(), plan, &flags, command.OutOrStdout(), command.ErrOrStderr())
		},
	}
	set := command.Flags()
	set.BoolVar(&flags.Quick, "quick", false, "one short run of the main cells, to see that all works; not for quoting")
	set.StringSliceVar(&flags.Only, "only", nil, "run only this `CELL`: an id, its beginning or a pattern with *; may be repeated")
	set.StringVar(&flags.hosts, "hosts", "", "run brokers and clients on the agents that this `FILE` lists")
	set.StringVar(&flags.out, "out", "", "`DIR` for the results, or of an experiment to resume (default a dated one in millrace-runs)")
	set.StringVar(&flags.dataDir, "data-dir", "", "keep the brokers' data in a temporary folder inside `DIR` (default the results folder)")
	set.StringVar(&flags.KafkaHome, "kafka-home", "", "`DIR` of an unpacked Kafka release (default the project's own recipe)")
	set.IntVar(&flags.Repeats, "repeats", 0, "runs of each cell on each target (default the file's)")
	set.DurationVar(&flags.Duration, "duration", 0, "measured time of each run without faults (default the file's)")
	set.DurationVar(&flags.Warmup, "warmup", 0, "unmeasured time at the start of each run (default the file's)")
	set.BoolVar(&flags.dryRun, "dry-run", false, "check the file and print the plan, and start nothing")
	return command
}

func (f *experimentFlags) plan(nameOrPath string, changed func(string) bool) (*study.Plan, error) {
	switch {
	case changed("repeats") && (f.Repeats < 1 || f.Repeats > study.MaxRepeats):
		return nil, fmt.Errorf("--repeats must be from 1 to %d", study.MaxRepeats)
	case changed("duration") && (f.Duration < workload.MinDuration || f.Duration > workload.MaxDuration):
		return nil, fmt.Errorf("--duration must be from %v to %v", workload.MinDuration, workload.MaxDuration)
	case changed("warmup") && (f.Warmup <= 0 || f.Warmup > workload.MaxDuration):
		return nil, fmt.Errorf("--warmup must be above 0 and at most %v", workload.MaxDuration)
	case changed("only") && len(f.Only) == 0:
		return nil, errors.New("--only names no cell")
	case f.hosts != "" && (f.KafkaHome != "" || f.dataDir != ""):
		return nil, errors.New("with --hosts, each agent has its own Kafka and data folder: give --kafka-home and --data-dir to `bench agent`")
	}
	file, err := study.Load(nameOrPath)
	if err != nil {
		return nil, err
	}
	return file.Plan(f.Choices)
}

func runExperiment(ctx context.Context, plan *study.Plan, flags *experimentFlags, stdout, stderr io.Writer) error {
	options := study.Options{Lab: study.ThisMachine(), DataDir: flags.dataDir, Progress: stderr}
	if file, ok := stderr.(*os.File); ok {
		options.Live = term.IsTerminal(int(file.Fd()))
	}
	if flags.hosts != "" {
		file, err := hosts.Load(flags.hosts)
		if err != nil {
			return usageError{err}
		}
		fleet, err := hosts.Connect(ctx, file)
		if err != nil {
			return explainInterruption(ctx, err)
		}
		defer func() { _ = fleet.Close() }() // An agent also cleans up after a session that just ends.
		options.Lab, options.LabID = study.OnHosts(fleet), filepath.Base(flags.hosts)
	}
	if flags.dataDir != "" {
		if err := os.MkdirAll(flags.dataDir, 0o777); err != nil {
			return fmt.Errorf("--data-dir: %w", err)
		}
	}
	folder, err := plan.Prepare(flags.out)
	if err != nil {
		return err
	}
	defer folder.RemoveIfEmpty()
	defer relaxCollector()()

	options.Dir = folder.Path
	outcome, failure := plan.Run(ctx, options)
	failure = explainInterruption(ctx, failure)
	if !outcome.Stored {
		return failure
	}
	if failure != nil && !outcome.Finished {
		failure = fmt.Errorf("%w\nThe finished runs are kept. To go on, repeat the command with %s", failure, report.ShellCommand("--out", folder.Path))
	}
	if count := len(outcome.Problems); count > 0 {
		failure = errors.Join(failure, fmt.Errorf("%s went wrong:\n  %s", units.Plural(count, "run"), strings.Join(outcome.Problems, "\n  ")))
	}
	text, err := report.Experiment(folder.Path)
	if err == nil {
		_, err = fmt.Fprintf(stdout, "%s\nReport: %s\n", text, filepath.Join(folder.Path, report.PageFile))
	}
	return errors.Join(failure, err)
}
