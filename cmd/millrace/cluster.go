package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/bench/report"
	"github.com/millrace/millrace/core/cluster"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/settings"
	"github.com/millrace/millrace/experiments/target"
)

const (
	maxPort         = math.MaxUint16
	usualReplicas   = 3
	replicasSetting = "default.replication.factor"
)

type clusterFlags struct {
	brokers, port, httpPort int
	withHTTP                bool
	dataDir, file, protocol string
	set                     []string
}

func newClusterCommand() *cobra.Command {
	var flags clusterFlags
	command := &cobra.Command{
		Use:   "cluster",
		Short: "Run a cluster of brokers on this machine",
		Long: `Run brokers as separate processes on loopback, until interrupted. It prints "ready: HOST:PORT,..."
once all take requests, and then each broker's id, address and process id.

A broker that dies is reported, with the command that starts it again, and the others go on.
The same --data-dir starts the same cluster again, with as many brokers or more.
Topics get up to three replicas, unless default.replication.factor is set.`,
		Example: `  millrace cluster
  millrace cluster --brokers 5 --port 19092 --http-port 18080 --set min.insync.replicas=2
  millrace cluster --protocol SSL --config tls.properties`,
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			flags.withHTTP = command.Flags().Changed("http-port")
			return runCluster(command.Context(), flags, command.OutOrStdout(), command.ErrOrStderr())
		},
	}
	f := command.Flags()
	f.IntVar(&flags.brokers, "brokers", usualReplicas, "run `N` brokers, with ids from 1")
	f.StringVar(&flags.dataDir, "data-dir", "millrace-cluster", "keep each broker's data in a folder inside `DIR`")
	f.IntVar(&flags.port, "port", 9092, "take Kafka clients on ports from `PORT` up; 0 picks free ones")
	f.IntVar(&flags.httpPort, "http-port", 0, "serve /metrics, /healthz, /readyz and the schema registry on ports from `PORT` up; 0 picks free ones")
	f.StringVar(&flags.protocol, "protocol", "", "take clients by `PROTOCOL`: PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")
	f.StringVar(&flags.file, "config", "", "give every broker the settings of a Java properties `FILE`")
	f.StringArrayVar(&flags.set, "set", nil, "give every broker a setting as `KEY=VALUE`")
	return command
}

func checkBrokerCount(count int) error {
	if count < 1 || count > metadata.MaxBrokers {
		return fmt.Errorf("--brokers must be from 1 to %d, not %d", metadata.MaxBrokers, count)
	}
	return nil
}

// check returns the user's mistake, if any.
func (f clusterFlags) check() error {
	if err := checkBrokerCount(f.brokers); err != nil {
		return err
	}
	switch highest := maxPort - f.brokers + 1; {
	case f.protocol != "" && !settings.IsProtocol(f.protocol):
		return fmt.Errorf("--protocol is %q, and must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL", f.protocol)
	case f.dataDir == "":
		return errors.New("--data-dir is empty")
	case min(f.port, f.httpPort) < 0 || max(f.port, f.httpPort) > highest:
		return fmt.Errorf("--port and --http-port must be from 0 to %d, to leave one for each broker", highest)
	case f.port != 0 && f.httpPort != 0 && max(f.port-f.httpPort, f.httpPort-f.port) < f.brokers:
		return fmt.Errorf("--port and --http-port must be at least %d apart, to leave one for each broker", f.brokers)
	}
	return nil
}

func (f clusterFlags) settings() (map[string]string, error) {
	given, err := parseSettings(f.set)
	if err != nil {
		return nil, err
	}
	inherited, _ := settings.FromEnvironment(os.Environ())
	if f.file != "" {
		stored, err := settings.ReadFile(f.file)
		if err != nil {
			return nil, fmt.Errorf("reading --config: %w", err)
		}
		maps.Copy(stored, inherited)
		inherited = stored
	}
	if f.brokers > 1 && given["advertised.listeners"]+inherited["advertised.listeners"] != "" {
		return nil, usageError{errors.New("advertised.listeners would give every broker the same address: start each with millrace serve instead")}
	}
	if given[replicasSetting]+inherited[replicasSetting] == "" {
		given[replicasSetting] = strconv.Itoa(min(f.brokers, usualReplicas))
	}
	return given, nil
}

// plan tries every port first, so that a busy one starts nothing and writes nothing.
func (f clusterFlags) plan(ports *target.Ports) (launches []target.Launch, err error) {
	if err := f.check(); err != nil {
		return nil, usageError{err}
	}
	common := target.Launch{InheritSettings: true}
	if common.Settings, err = f.settings(); err != nil {
		return nil, err
	}
	if common.Executable, err = os.Executable(); err != nil {
		return nil, fmt.Errorf("find the millrace command: %w", err)
	}
	// The command that starts a broker again must work from any folder.
	dir, err := filepath.Abs(f.dataDir)
	if err != nil {
		return nil, err
	}
	if f.file != "" {
		if common.Config, err = filepath.Abs(f.file); err != nil {
			return nil, err
		}
	}
	if _, err := os.Stat(filepath.Join(dir, "millrace.json")); err == nil {
		return nil, fmt.Errorf("%s is the data folder of one broker: run it with millrace serve, or choose another --data-dir", f.dataDir)
	}
	if launches, err = target.PlanCluster(common, dir, f.brokers, ports); err != nil {
		return nil, err
	}
	address := func(flag string, first, i int) (string, error) {
		if first == 0 {
			return ports.Reserve()
		}
		if err := target.CheckFree(target.Loopback(first + i)); err != nil {
			return "", fmt.Errorf("%w; choose other ports with %s", err, flag)
		}
		return target.Loopback(first + i), nil
	}
	for i := range launches {
		if launches[i].Listen, err = address("--port", f.port, i); err == nil && f.withHTTP {
			launches[i].HTTP, err = address("--http-port", f.httpPort, i)
		}
		if f.protocol != "" {
			launches[i].Listen = f.protocol + "://" + launches[i].Listen
		}
		if err != nil {
			return nil, err
		}
	}
	return launches, nil
}

func runCluster(ctx context.Context, flags clusterFlags, stdout, stderr io.Writer) error {
	var ports target.Ports
	defer ports.Release()
	launches, err := flags.plan(&ports)
	if err != nil {
		return err
	}
	log := &clusterLog{out: stderr}
	for i := range launches {
		launches[i].Log = log.of(launches[i].ID)
	}
	brokers, err := target.StartAllBut(ctx, launches, wasRemoved)
	if err != nil {
		if ctx.Err() != nil {
			return nil // Asked to stop before it was ready.
		}
		return err
	}
	if ready := slices.DeleteFunc(slices.Clone(brokers), func(b *target.Broker) bool { return b.Address == "" }); len(ready) > 0 {
		_, _ = io.WriteString(stdout, announcement(ready)) // A closed output is no reason to stop serving.
	}
	return supervise(ctx, brokers, log)
}

func announcement(brokers []*target.Broker) string {
	var addresses []string
	var details strings.Builder
	for _, broker := range brokers {
		addresses = append(addresses, broker.Address)
		fmt.Fprintf(&details, "broker %d: %s pid %d", broker.ID, broker.Address, broker.Process.Pid)
		if broker.HTTP != "" {
			details.WriteString(" http " + broker.HTTP)
		}
		details.WriteString("\n")
	}
	return "ready: " + strings.Join(addresses, ",") + "\n" + details.String()
}

// supervise reports brokers that end, and stops the rest when ctx does. It
// starts none again, since whoever kills one wants to see the cluster without it.
func supervise(ctx context.Context, running []*target.Broker, log *clusterLog) error {
	ended := make(chan *target.Broker, len(running))
	for _, broker := range running {
		go func() {
			<-broker.Exited()
			ended <- broker
		}()
	}
	for len(running) > 0 {
		select {
		case <-ctx.Done():
			return target.StopAll(running)
		case broker := <-ended:
			running = slices.DeleteFunc(running, func(other *target.Broker) bool { return other == broker })
			log.write(obituary(broker))
		}
	}
	return errors.New("every broker has stopped")
}

// wasRemoved reads the last words of a broker's process.
func wasRemoved(exit error) bool {
	return strings.Contains(exit.Error(), cluster.ErrRemoved.Error()) || strings.Contains(exit.Error(), metadata.FolderRetired)
}

func obituary(broker *target.Broker) string {
	reason, command := broker.ExitReason(), restartCommand(broker.Launch)
	if wasRemoved(reason) {
		return fmt.Sprintf("millrace: broker %d was removed from the cluster, and has stopped. To have it join anew, delete %s and run:\n  %s\n",
			broker.ID, broker.DataDir, command)
	}
	return fmt.Sprintf("millrace: broker %d has stopped: %s. To start it again, run:\n  %s\n", broker.ID, reason, command)
}

// restartCommand leaves the secrets for the user to fill in.
func restartCommand(launch target.Launch) string {
	launch.Settings = maps.Clone(launch.Settings)
	for name := range launch.Settings {
		if settings.IsSecret(name) {
			launch.Settings[name] = settings.Hidden
		}
	}
	return report.ShellCommand(launch.Executable, launch.Args()...)
}
