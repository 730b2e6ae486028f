// Command tool is the body of kafka.sh, which gives it the folder for Kafka as its first argument.
//
// It is internal to Millrace and not offered as API.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/millrace/millrace/experiments/kafka"
)

var errUsage = errors.New(`usage: kafka.sh fetch                         download Kafka with Maven, unless it is there already
       kafka.sh start [PORT] [KEY=VALUE]...   run an empty broker on 127.0.0.1:PORT (9092) until interrupted;
                                              its controller takes PORT+1, and its data is deleted at the end
       kafka.sh run CLASS [ARG]...            run a tool, such as ProducerPerformance or DumpLogSegments`)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := dispatch(ctx, os.Args[1:])
	stop()
	switch {
	case errors.Is(err, errUsage):
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	case err != nil:
		fmt.Fprintln(os.Stderr, "kafka.sh:", err)
		os.Exit(1)
	}
}

func dispatch(ctx context.Context, args []string) error {
	if len(args) < 2 {
		return errUsage
	}
	switch home, command, rest := args[0], args[1], args[2:]; {
	case command == "fetch":
		_, err := open(ctx, home)
		return err
	case command == "start":
		return start(ctx, home, rest)
	case command == "run" && len(rest) > 0:
		return run(ctx, home, rest[0], rest[1:])
	}
	return errUsage
}

func open(ctx context.Context, home string) (*kafka.Install, error) {
	if err := kafka.Fetch(ctx, home); err != nil {
		return nil, err
	}
	return kafka.Find(ctx, home)
}

// flags honours the variables that Kafka's own scripts do.
func flags(heap ...string) []string {
	or := func(variable string, fallback []string) []string {
		if given := strings.Fields(os.Getenv(variable)); len(given) > 0 {
			return given
		}
		return fallback
	}
	return slices.Concat(or("KAFKA_HEAP_OPTS", heap), or("KAFKA_JVM_PERFORMANCE_OPTS", kafka.PerformanceFlags()))
}

// run replaces this process with the JVM.
func run(ctx context.Context, home, class string, args []string) error {
	install, err := open(ctx, home)
	if err != nil {
		return err
	}
	if !strings.Contains(class, ".") {
		class = "org.apache.kafka.tools." + class
	}
	// The heap is that of kafka-producer-perf-test.sh.
	command, err := install.Command(home, flags("-Xmx512M"), class, args...)
	if err != nil {
		return err
	}
	return syscall.Exec(command.Path, command.Args, os.Environ())
}

func parseStart(args []string) (port int, settings map[string]string, err error) {
	port, settings = 9092, map[string]string{}
	if len(args) > 0 && !strings.Contains(args[0], "=") {
		if port, err = strconv.Atoi(args[0]); err != nil || port < 1 || port >= 65535 {
			return 0, nil, errUsage
		}
		args = args[1:]
	}
	for _, arg := range args {
		name, value, found := strings.Cut(arg, "=")
		if !found || name == "" {
			return 0, nil, errUsage
		}
		settings[name] = value
	}
	return port, settings, nil
}

func start(ctx context.Context, home string, args []string) (err error) {
	port, settings, err := parseStart(args)
	if err != nil {
		return err
	}
	install, err := open(ctx, home)
	if err != nil {
		return err
	}
	folder, err := os.MkdirTemp(home, fmt.Sprintf("broker-%d.", port))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()
	client, controller := fmt.Sprint("127.0.0.1:", port), fmt.Sprint("127.0.0.1:", port+1)
	broker := kafka.Broker{
		Install: install, Folder: folder, LogDir: filepath.Join(folder, "logs"),
		ID: 1, Brokers: 1, ClusterID: kafka.NewClusterID(), Voters: map[int32]string{1: controller},
		Client: kafka.Listener{Bind: client, Advertise: client}, Controller: kafka.Listener{Bind: controller, Advertise: controller},
		Settings: settings, Flags: flags(kafka.HeapFlags(kafka.DefaultHeap)...),
	}
	if err := broker.Format(ctx); err != nil {
		return err
	}
	process, err := broker.Start("the broker", os.Stderr)
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		_ = process.Stop() // A JVM reports SIGTERM as a failure.
		return nil
	case <-process.Exited():
		return fmt.Errorf("the broker ended: %w", process.ExitReason())
	}
}
