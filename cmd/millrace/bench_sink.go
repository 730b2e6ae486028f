package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/bench/nullsink"
	"github.com/millrace/millrace/bench/units"
)

func newBenchSinkCommand() *cobra.Command {
	var listen string
	var tethered bool
	command := &cobra.Command{
		Use:   "sink",
		Short: "Serve a null sink, which acknowledges records and discards them",
		Long: `Sink takes Kafka's Produce requests, acknowledges them and keeps nothing, until it is interrupted.
What a producer reaches against it is that producer's own ceiling.`,
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, cancel := context.WithCancel(command.Context())
			defer cancel()
			if tethered {
				go func() {
					_, _ = io.Copy(io.Discard, command.InOrStdin())
					cancel()
				}()
			}
			return serveSink(ctx, listen, command.OutOrStdout(), command.ErrOrStderr())
		},
	}
	flags := command.Flags()
	flags.StringVar(&listen, "listen", "127.0.0.1:9092", "`HOST:PORT` to serve on; port 0 picks a free one")
	flags.BoolVar(&tethered, nullsink.TetherFlag, false, "exit when standard input closes")
	return command
}

func serveSink(ctx context.Context, address string, stdout, stderr io.Writer) error {
	sink, err := nullsink.Listen(address)
	if err != nil {
		return err
	}
	if _, err = fmt.Fprintln(stdout, nullsink.ReadyPrefix+sink.Address()); err == nil {
		<-ctx.Done()
	}
	sink.Close()
	batches, records := sink.Discarded()
	_, _ = fmt.Fprintf(stderr, "discarded %s records in %s batches\n", units.Count(records), units.Count(batches))
	return err
}
