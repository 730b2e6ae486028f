// Command millrace runs a Kafka-compatible broker, and measures it or any other.
//
// Results go to standard output; logs and progress go to standard error. The
// exit status is 0 on success, 1 on failure and 2 on wrong usage.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

// run executes one command line and returns its exit status. Cancelling ctx
// asks the command to clean up and return.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := newGroupCommand("millrace", "A Kafka-compatible log broker, and the laboratory that measures it")
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })
	root.Version = ownVersion().Version
	root.SetVersionTemplate(ownVersion().text())
	root.AddCommand(commands()...)
	addCompletion(root)

	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	_, _ = fmt.Fprintf(stderr, "millrace: %v\n", err)
	if _, wrong := errors.AsType[usageError](err); wrong {
		return exitUsage
	}
	return exitFailure
}

// usageError marks a mistake on the command line, as against a failure to do
// what was asked.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// newGroupCommand returns a command that only holds other commands. Alone it
// prints its help; followed by an unknown word it is a usage error.
func newGroupCommand(name, summary string) *cobra.Command {
	return &cobra.Command{
		Use:                        name,
		Short:                      summary,
		Args:                       noArguments,
		SuggestionsMinimumDistance: 2,
		RunE:                       func(command *cobra.Command, _ []string) error { return command.Help() },
	}
}

// noArguments refuses positional arguments as a usage error.
func noArguments(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if near := command.SuggestionsFor(args[0]); len(near) > 0 {
		return usageError{fmt.Errorf("unknown command %q; did you mean %q?", args[0], near[0])}
	}
	return usageError{fmt.Errorf("unexpected argument %q; see %s --help", args[0], command.CommandPath())}
}
