package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/bench/compare"
	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/report"
	"github.com/millrace/millrace/bench/summary"
)

type benchCompareFlags struct {
	baseline, candidate compare.Source
	threshold, ruleOut  string
	metrics             []string
	json                bool
}

func newBenchCompareCommand() *cobra.Command {
	var flags benchCompareFlags
	command := &cobra.Command{
		Use:   "compare BASELINE CANDIDATE",
		Short: "Compare stored results, with intervals, and gate on a regression",
		Long: `Compare gives the candidate over the baseline, with a 95% interval, and calls no difference inside
the noise. Each may be a run folder, a folder of runs or an experiment. One experiment alone compares
two of its targets. An interval needs two runs or more on each side.

The exit status is 1 if the candidate is worse beyond the noise by more than the threshold, or has a
failed or unclean run. With --threshold or --rule-out it is also 1 if that cannot be decided.`,
		Example: `  millrace bench compare before/ after/
  millrace bench compare before/ after/ --threshold 3% --rule-out 10%
  millrace bench compare results/versus-kafka --baseline kafka --candidate millrace`,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) < 1 || len(args) > 2 {
				return usageError{fmt.Errorf("name two folders of results, or one experiment; see %s --help", command.CommandPath())}
			}
			flags.baseline.Dir, flags.candidate.Dir = args[0], args[len(args)-1]
			if _, err := os.Stat(filepath.Join(args[0], manifest.File)); len(args) == 1 && err != nil && flags.baseline == flags.candidate {
				return usageError{fmt.Errorf("%s is no experiment; name a second folder to compare with it", args[0])}
			}
			return benchCompare(command, &flags)
		},
	}
	set := command.Flags()
	set.StringVar(&flags.baseline.Target, "baseline", "", "the baseline's `TARGET`, or broker label, in a folder with several")
	set.StringVar(&flags.candidate.Target, "candidate", "", "the candidate's `TARGET`, or broker label, in a folder with several")
	set.StringVar(&flags.threshold, "threshold", "5%", "fail on a loss that is beyond the noise and larger than `PERCENT`")
	set.StringVar(&flags.ruleOut, "rule-out", "", "fail unless every interval excludes a loss of `PERCENT`")
	set.StringSliceVar(&flags.metrics, "metric", nil, "the `FIGURES` to test, in place of what each load was run for: "+figureNames())
	set.BoolVar(&flags.json, "json", false, "print JSON instead of text")
	return command
}

func figureNames() string {
	names := make([]string, len(summary.Figures))
	for i, figure := range summary.Figures {
		names[i] = string(figure)
	}
	return strings.Join(names, ", ")
}

func benchCompare(command *cobra.Command, flags *benchCompareFlags) error {
	gate, figures, err := flags.resolve(command.Flags().Changed)
	if err != nil {
		return usageError{err}
	}
	compared, err := compare.Folders(flags.baseline, flags.candidate, figures)
	if _, wrong := errors.AsType[compare.ChoiceError](err); wrong {
		return usageError{err}
	} else if err != nil {
		return err
	}
	outcome := compared.Apply(gate)
	text := []byte(compared.Text())
	if flags.json {
		if text, err = report.JSON(compared); err != nil {
			return err
		}
	}
	if _, err := command.OutOrStdout().Write(text); err != nil || outcome.Passed {
		return err
	}
	return errors.New("the candidate does not pass: " + report.Plain(outcome.Failures[0]))
}

func (flags *benchCompareFlags) resolve(given func(name string) bool) (gate compare.Gate, figures []summary.Figure, err error) {
	gate.Strict = given("threshold") || given("rule-out")
	if gate.Threshold, err = parsePercent("--threshold", flags.threshold); err != nil {
		return gate, nil, err
	}
	if given("rule-out") {
		share, err := parsePercent("--rule-out", flags.ruleOut)
		if err != nil {
			return gate, nil, err
		}
		gate.RuleOut = &share
	}
	for _, name := range flags.metrics {
		figure := summary.Figure(strings.TrimSpace(name))
		if !slices.Contains(summary.Figures, figure) {
			return gate, nil, fmt.Errorf("--metric: %q is not one of %s", name, figureNames())
		}
		if !slices.Contains(figures, figure) {
			figures = append(figures, figure)
		}
	}
	return gate, figures, nil
}

// parsePercent reads "5%" or "5" as 0.05. It refuses "0.05", which could mean either.
func parsePercent(flag, text string) (float64, error) {
	digits, marked := strings.CutSuffix(strings.TrimSpace(text), "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	const most = 10_000 // A latency may grow by more than 100%.
	switch {
	case err != nil || !(percent >= 0 && percent <= most):
		return 0, fmt.Errorf("%s: %q is not a percentage from 0%% to %d%%, such as 5%%", flag, text, most)
	case !marked && percent > 0 && percent < 1:
		return 0, fmt.Errorf("%s: %q could be a share or a percentage; write %.6g%% or %g%%", flag, text, percent*100, percent)
	}
	return percent / 100, nil
}
