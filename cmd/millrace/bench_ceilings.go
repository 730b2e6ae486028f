package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/bench/probe"
	"github.com/millrace/millrace/bench/report"
	"github.com/millrace/millrace/bench/units"
)

const ceilingsFile = "ceilings.json"

type benchCeilingsFlags struct {
	options        probe.Options
	footprint, out string
	json           bool
}

func newBenchCeilingsCommand() *cobra.Command {
	var flags benchCeilingsFlags
	command := &cobra.Command{
		Use:   "ceilings",
		Short: "Measure what this machine's disk, loopback and load generator can do with no broker",
		Long: `Ceilings measures disk writes, flushes, loopback TCP, copying from a socket to a file, and each
driver against a sink that stores nothing. It takes about 30 s, and prints the median and the
spread of each figure. It deletes what it wrote, also after Ctrl-C.`,
		Example: `  millrace bench ceilings --data-dir /mnt/nvme
  millrace bench ceilings --quick --json`,
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := flags.resolve(command.Flags().Changed); err != nil {
				return usageError{err}
			}
			return benchCeilings(command.Context(), &flags, command.OutOrStdout(), command.ErrOrStderr())
		},
	}
	set := command.Flags()
	set.StringVar(&flags.options.Dir, "data-dir", "", "an existing `DIR` on the disk to measure (default --out, or else the current one)")
	set.BoolVar(&flags.options.Quick, "quick", false, "take about 2 s, with few and short samples")
	set.IntVar(&flags.options.Repeats, "repeats", 0, "samples of each figure (default 5, or 3 with --quick)")
	set.StringVar(&flags.footprint, "max-data", "", "the most to store at a time, as a `SIZE` (default 1GiB, or 256MiB with --quick)")
	set.StringVar(&flags.out, "out", "", "also save the figures as "+ceilingsFile+" in `DIR`")
	set.BoolVar(&flags.json, "json", false, "print JSON instead of a table")
	return command
}

func (f *benchCeilingsFlags) resolve(given func(flag string) bool) error {
	if given("repeats") && f.options.Repeats == 0 {
		return fmt.Errorf("repeats must be from 1 to %d, not 0", probe.MaxRepeats)
	}
	if given("max-data") {
		size, err := units.ParseBytes(f.footprint)
		if err != nil {
			return fmt.Errorf("--max-data: %w", err)
		}
		if size < probe.MinFootprint {
			return fmt.Errorf("--max-data must be at least %dMiB", probe.MinFootprint>>20)
		}
		f.options.Footprint = size
	}
	// The default is not the temporary folder, which is often in memory.
	f.options.Dir = cmp.Or(f.options.Dir, f.out, ".")
	return f.options.Validate()
}

func benchCeilings(ctx context.Context, flags *benchCeilingsFlags, stdout, stderr io.Writer) error {
	saved := filepath.Join(flags.out, ceilingsFile)
	if flags.out != "" {
		if _, err := os.Lstat(saved); err == nil {
			return fmt.Errorf("%s exists; name another folder, or delete it", saved)
		}
		folder, err := report.NewFolder(flags.out, "ceilings")
		if err != nil {
			return err
		}
		defer folder.RemoveIfEmpty()
	}
	defer relaxCollector()()

	var shown string
	flags.options.Progress = func(step string) {
		if round, _, _ := strings.Cut(step, ":"); round != shown {
			shown = round
			_, _ = fmt.Fprintln(stderr, "measuring,", round)
		}
	}
	measured, err := probe.Measure(ctx, flags.options)
	if err != nil {
		return explainInterruption(ctx, err)
	}
	encoded, err := report.JSON(measured)
	if err != nil {
		return err
	}

	// The figures are printed even if they cannot be saved.
	var saving error
	if flags.out != "" {
		saving = os.WriteFile(saved, encoded, 0o666)
	}
	if !flags.json {
		encoded = []byte(measured.Text())
	}
	_, printing := stdout.Write(encoded)
	return errors.Join(saving, printing)
}
