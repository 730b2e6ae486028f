// Command go drives the Go clients: its first argument is franz-go, sarama or
// kafka-go. The interop package's documentation gives the rest, and the lines.
//
// It is a module of its own so that Millrace does not depend on these clients.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
)

// client is one library.
type client interface {
	// produce returns nil once every record is acknowledged.
	produce(ctx context.Context, brokers []string, topic, codec string, records []record) error
	// consume prints records until ctx ends, and then leaves the group.
	consume(ctx context.Context, brokers []string, topic, group string) error
}

var clients = map[string]client{"franz-go": franzGo{}, "sarama": saramaClient{}, "kafka-go": kafkaGo{}}

func main() {
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	if len(args) != 5 || clients[args[0]] == nil {
		return errors.New("usage: franz-go|sarama|kafka-go produce|consume BOOTSTRAP TOPIC CODEC|GROUP")
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	library, brokers, topic := clients[args[0]], strings.Split(args[2], ","), args[3]
	switch args[1] {
	case "produce":
		records, err := readRecords(os.Stdin)
		if err != nil {
			return err
		}
		return library.produce(ctx, brokers, topic, args[4], records)
	case "consume":
		return library.consume(ctx, brokers, topic, args[4])
	}
	return fmt.Errorf("unknown action %q", args[1])
}
