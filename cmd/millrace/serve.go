package main

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/core/settings"
)

type serveFlags struct {
	config   millrace.Config
	file     string
	voters   string
	set      []string
	logLevel string
}

func newServeCommand() *cobra.Command {
	var flags serveFlags
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run a broker",
		Long: `Run a broker until it is interrupted. It prints "ready: HOST:PORT" once it takes requests.

Settings carry Kafka's names. --set beats MILLRACE_* variables (MILLRACE_NUM_PARTITIONS is
num.partitions), which beat the --config file. Keep passwords in the file or in variables,
since other users of the machine can see a command line.`,
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error { return serve(command, flags) },
	}
	f := command.Flags()
	f.StringVar(&flags.file, "config", "", "read settings from a Java properties `FILE`")
	f.StringVar(&flags.config.DataDir, "data-dir", "millrace-data", "keep all data in `DIR`")
	f.StringVar(&flags.config.Listen, "listen", "127.0.0.1:9092", "take Kafka clients on `HOST:PORT`, or on a list such as SASL_SSL://HOST:PORT,...; port 0 picks a free one")
	f.StringVar(&flags.config.HTTP, "http", "", "serve /metrics, /healthz, /readyz and the schema registry on `HOST:PORT`")
	f.BoolVar(&flags.config.Pprof, "pprof", false, "serve Go's profiles under /debug/pprof/ on the --http port")
	f.StringArrayVar(&flags.set, "set", nil, "give a setting as `KEY=VALUE`")
	f.IntVar(&flags.config.NodeID, "node-id", 0, "this broker's id `N` in its cluster")
	f.StringVar(&flags.config.PeerListen, "peer-listen", "", "take other brokers on `HOST:PORT`, or with mutual TLS on SSL://HOST:PORT")
	f.StringVar(&flags.voters, "voters", "", "the brokers that found the cluster and vote on its metadata, as `ID@HOST:PORT,...`")
	f.StringVar(&flags.logLevel, "log-level", "info", "log from this `LEVEL` up: debug, info, warn or error")
	return command
}

func serve(command *cobra.Command, flags serveFlags) error {
	config, err := flags.resolve(command)
	if err != nil {
		return err
	}
	tuneRuntime()
	broker, err := millrace.Start(command.Context(), config)
	if err != nil {
		if command.Context().Err() != nil {
			return nil // Asked to stop before it was ready.
		}
		return err
	}
	ready := fmt.Sprintf("ready: %s\n", broker.Addr())
	if broker.HTTPAddr() != "" {
		ready += fmt.Sprintf("http: %s\n", broker.HTTPAddr())
	}
	_, _ = fmt.Fprint(command.OutOrStdout(), ready) // A closed output is no reason to stop serving.
	select {
	case <-command.Context().Done():
	case <-broker.Done():
	}
	return broker.Close()
}

func (f serveFlags) resolve(command *cobra.Command) (config millrace.Config, err error) {
	config = f.config
	var level slog.Level
	if err := level.UnmarshalText([]byte(f.logLevel)); err != nil {
		return config, usageError{fmt.Errorf("--log-level is %q, and must be debug, info, warn or error", f.logLevel)}
	}
	config.Logger = slog.New(slog.NewTextHandler(command.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
	if config.Voters, err = settings.ParseVoters(f.voters); err != nil {
		return config, usageError{fmt.Errorf("--voters is %q, and must be %w", f.voters, err)}
	}
	if (config.PeerListen != "" || f.voters != "") && (!command.Flags().Changed("node-id") || config.PeerListen == "") {
		return config, usageError{errors.New("a broker in a cluster needs both --node-id and --peer-listen")}
	}
	if config.Pprof && config.HTTP == "" {
		return config, usageError{errors.New("--pprof needs --http")}
	}
	config.Settings = map[string]string{}
	if f.file != "" {
		if config.Settings, err = settings.ReadFile(f.file); err != nil {
			return config, fmt.Errorf("reading --config: %w", err)
		}
	}
	inherited, ignored := settings.FromEnvironment(os.Environ())
	for _, variable := range ignored {
		config.Logger.Warn("ignoring a variable that names no setting", "variable", variable)
	}
	given, err := parseSettings(f.set)
	if err != nil {
		return config, err
	}
	maps.Copy(config.Settings, inherited)
	maps.Copy(config.Settings, given)
	parsed, err := settings.ParseBroker(config.Settings)
	if err != nil {
		return config, err
	}
	// A flag beats a setting, and its default does not.
	if parsed.DataDir != "" && !command.Flags().Changed("data-dir") {
		config.DataDir = ""
	}
	if parsed.Listen != "" && !command.Flags().Changed("listen") {
		config.Listen = ""
	}
	if command.Flags().Changed("node-id") {
		config.Settings["node.id"] = strconv.Itoa(config.NodeID)
	}
	return config, nil
}

// parseSettings reads and checks the values of --set.
func parseSettings(pairs []string) (map[string]string, error) {
	given := map[string]string{}
	for _, pair := range pairs {
		name, value, found := strings.Cut(pair, "=")
		if settings.IsSecret(name) && (!found || strings.ContainsAny(strings.TrimSpace(name), ": ")) {
			return nil, usageError{errors.New("--set takes KEY=VALUE, and one that names a secret has no = after its key")}
		}
		if !found {
			return nil, usageError{fmt.Errorf("--set takes KEY=VALUE, not %q", pair)}
		}
		given[strings.TrimSpace(name)] = value
	}
	if _, err := settings.ParseBroker(given); err != nil {
		return nil, usageError{err}
	}
	return given, nil
}
