package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/bench/nullsink"
	"github.com/millrace/millrace/bench/rawdriver"
	"github.com/millrace/millrace/bench/runner"
	"github.com/millrace/millrace/bench/units"
	"github.com/millrace/millrace/bench/workload"
)

// generatorFlags are those of a workload that bear on producers which run flat out.
var generatorFlags = []string{
	"driver", "producer", "acks", "record-size", "topics", "partitions", "producers", "keys", "key-count", "key-size", "key-exponent",
	"payload-compressible", "payload-pool", "payload-file", "duration", "warmup", "seed", "property",
}

func newBenchSinkCommand() *cobra.Command {
	var (
		listen            string
		tethered, measure bool
		generator         benchLoadFlags
		loadFlags         cobra.Command // holds all of a workload's flags, of which some are offered
	)
	command := &cobra.Command{
		Use:   "sink",
		Short: "Serve a null sink, or measure the load generator against one",
		Long: `Sink takes Kafka's Produce requests, acknowledges them and keeps nothing, until it is interrupted.
What a producer reaches against it is that producer's own ceiling.

With --measure it starts a sink as another process, runs producers against it flat out, and prints
their rate, CPU and memory. The flags after --measure describe those producers.`,
		Example: `  GOMAXPROCS=1 millrace bench sink --measure
  millrace bench sink --measure --driver client --record-size 1KiB
  millrace bench sink --listen 127.0.0.1:9092`,
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			if !measure {
				if given := slices.IndexFunc(generatorFlags, command.Flags().Changed); given >= 0 {
					return usageError{fmt.Errorf("--%s needs --measure", generatorFlags[given])}
				}
				return serveSink(command, listen, tethered)
			}
			for _, serving := range []string{"listen", nullsink.TetherFlag} {
				if err := refuseTogether(command, "measure", serving); err != nil {
					return usageError{err}
				}
			}
			generator.load = workload.Default()
			generator.load.Driver, generator.load.Warmup, generator.load.Duration = workload.RawDriver, time.Second, 5*time.Second
			if err := generator.resolve(&loadFlags); err != nil {
				return usageError{err}
			}
			return explainInterruption(command.Context(), measureGenerator(command.Context(), generator.load, command.OutOrStdout()))
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&listen, "listen", "127.0.0.1:9092", "`HOST:PORT` to serve on; port 0 picks a free one")
	flags.BoolVar(&tethered, nullsink.TetherFlag, false, "exit when standard input closes")
	flags.BoolVar(&measure, "measure", false, "measure the load generator against a sink, instead of serving one")
	generator.bind(&loadFlags)
	for _, name := range generatorFlags {
		flags.AddFlag(loadFlags.Flags().Lookup(name))
	}
	for name, shown := range map[string]string{"driver": workload.RawDriver, "warmup": "1s", "duration": "5s"} {
		flags.Lookup(name).DefValue = shown
	}
	return command
}

func serveSink(command *cobra.Command, address string, tethered bool) error {
	sink, err := nullsink.Listen(address)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(command.Context())
	defer cancel()
	if tethered {
		go func() {
			_, _ = io.Copy(io.Discard, command.InOrStdin())
			cancel()
		}()
	}
	if _, err = fmt.Fprintln(command.OutOrStdout(), nullsink.ReadyPrefix+sink.Address()); err == nil {
		<-ctx.Done()
	}
	sink.Close()
	batches, records := sink.Discarded()
	_, _ = fmt.Fprintf(command.ErrOrStderr(), "discarded %s records in %s batches\n", units.Count(records), units.Count(batches))
	return err
}

func measureGenerator(ctx context.Context, load workload.Workload, stdout io.Writer) error {
	chosen, err := runner.DriverFor(&load)
	if err != nil {
		return usageError{err}
	}
	if protocol := load.ClientValues()["security.protocol"]; protocol != "" && protocol != "PLAINTEXT" {
		return usageError{fmt.Errorf("security.protocol cannot be %s: the null sink has no TLS or SASL", protocol)}
	}
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	sink, err := nullsink.Start(ctx, executable)
	if err != nil {
		return err
	}
	defer sink.Stop()
	defer relaxCollector()()

	got, err := rawdriver.MeasureDriver(ctx, chosen, sink.Address(), load)
	if err != nil {
		return err
	}
	memory := "not measured"
	if got.ResidentBytes > 0 {
		memory = units.Bytes(float64(got.ResidentBytes)) + " resident at the end"
	}
	_, err = fmt.Fprintf(stdout, `The %s driver against a null sink in another process, over loopback, for %v
  rate     %s records/s, %s/s of values
  batches  %.1f records each
  CPU      %.2f cores, %.0f ns a record (user and system, without the sink's)
  memory   %s
`, load.Driver, load.Duration, units.Rate(got.RecordsPerSecond), units.Bytes(got.PayloadBytesPerSecond),
		got.RecordsPerBatch, got.Cores, got.NanosecondsPerRecord, memory)
	return err
}
