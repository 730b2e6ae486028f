package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/experiments/agent"
	"github.com/millrace/millrace/experiments/target"
)

type agentFlags struct{ listen, tokenFile, brokerAddress, dataDir, kafkaHome, executable string }

func newBenchAgentCommand() *cobra.Command {
	var flags agentFlags
	command := &cobra.Command{
		Use:   "agent",
		Short: "Run brokers and load on this host, for `experiment run --hosts`",
		Long: `Serve one coordinator at a time, until interrupted. It prints "ready: HOST:PORT" once it listens.

The agent and its coordinator share a token of at least 32 characters, from --token-file or
` + agent.TokenVariable + `. The agent starts only Millrace and Kafka, from the places that these flags
name. When its coordinator goes away it stops them and its load, and deletes their data.`,
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error { return serveAgent(command, flags) },
	}
	f := command.Flags()
	f.StringVar(&flags.listen, "listen", target.Loopback(agent.DefaultPort), "take a coordinator on `HOST:PORT`; port 0 picks a free one")
	f.StringVar(&flags.tokenFile, "token-file", "", "read the token from `FILE`, and not from "+agent.TokenVariable)
	f.StringVar(&flags.brokerAddress, "broker-address", "", "start brokers and link probes on this `IP` (default: where the coordinator reached the agent)")
	f.StringVar(&flags.dataDir, "data-dir", ".", "keep brokers' data in a temporary folder inside `DIR`")
	f.StringVar(&flags.kafkaHome, "kafka-home", "", "start Kafka from the release unpacked in `DIR` (default: the project's recipe)")
	f.StringVar(&flags.executable, "executable", "", "start Millrace brokers from `FILE` (default: this command)")
	return command
}

func serveAgent(command *cobra.Command, flags agentFlags) error {
	config, err := flags.resolve()
	if err != nil {
		return err
	}
	_ = os.Unsetenv(agent.TokenVariable) // Brokers would inherit it.
	config.Log = slog.New(slog.NewTextHandler(command.ErrOrStderr(), nil))
	listener, err := net.Listen("tcp", flags.listen)
	if err != nil {
		return err
	}
	defer relaxCollector()()
	_, _ = fmt.Fprintf(command.OutOrStdout(), "ready: %s\n", listener.Addr()) // A closed output is no reason to stop serving.
	return agent.Serve(command.Context(), listener, config)
}

func (f agentFlags) resolve() (config agent.Config, err error) {
	if _, _, err := net.SplitHostPort(f.listen); err != nil {
		return config, usageError{fmt.Errorf("--listen is %q, and must be HOST:PORT", f.listen)}
	}
	if f.brokerAddress != "" {
		if config.BrokerAddress, err = netip.ParseAddr(f.brokerAddress); err != nil || config.BrokerAddress.IsUnspecified() {
			return config, usageError{fmt.Errorf("--broker-address is %q, and must be one IP address of this host", f.brokerAddress)}
		}
		if err := target.CheckFree(netip.AddrPortFrom(config.BrokerAddress, 0).String()); err != nil {
			return config, fmt.Errorf("--broker-address: %w", err)
		}
	}
	if config.Token, err = agent.ReadToken(f.tokenFile); err != nil {
		return config, usageError{err}
	}
	var dataErr, kafkaErr, executableErr error
	config.Local.Parent, dataErr = existingPath("--data-dir", f.dataDir, true)
	if f.kafkaHome != "" {
		config.Local.KafkaHome, kafkaErr = existingPath("--kafka-home", f.kafkaHome, true)
	}
	if f.executable != "" {
		config.Local.Executable, executableErr = existingPath("--executable", f.executable, false)
	}
	return config, errors.Join(dataErr, kafkaErr, executableErr)
}

// existingPath returns the absolute path of a flag's folder or file.
func existingPath(flag, path string, folder bool) (string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", fmt.Errorf("%s: %w", flag, err)
	case folder && !info.IsDir():
		return "", fmt.Errorf("%s: %s is not a folder", flag, path)
	case !folder && info.IsDir():
		return "", fmt.Errorf("%s: %s is a folder", flag, path)
	}
	return filepath.Abs(path)
}
