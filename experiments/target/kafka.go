package target

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/schedule"
	"github.com/millrace/millrace/experiments/kafka"
	"github.com/millrace/millrace/experiments/target/child"
)

// kafkaStartTimeout allows for several JVMs on two cores, and for the recovery of logs after a kill.
const kafkaStartTimeout = 3 * time.Minute

// kafkaProgram is a node of kind Kafka.
type kafkaProgram struct {
	spec   NodeSpec
	broker kafka.Broker
}

func prepareKafka(ctx context.Context, spec NodeSpec, data *dataFolder) (program, error) {
	install, err := kafka.Find(ctx, spec.Local.KafkaHome)
	if err != nil {
		return nil, err
	}
	settings := promptDeletion()
	// Otherwise neither retention nor the deletion of topics begins for 30 s.
	settings["log.initial.task.delay.ms"] = "0"
	// This is also the period of the task that removes deleted topics, which at 0
	// would wake a thousand times a second. A run's topic sets its own delay to 0.
	settings["log.segment.delete.delay.ms"] = "100"
	// Millrace leaves socket buffers to the system. Kafka's fixed 100 KiB, and 64 KiB for replication, would be a handicap.
	for _, name := range []string{"socket.send.buffer.bytes", "socket.receive.buffer.bytes", "replica.socket.receive.buffer.bytes"} {
		settings[name] = "-1"
	}
	// A follower that asks for a new topic before its leader knows it would wait a second, into a run's window.
	settings["replica.fetch.backoff.ms"] = "10"
	// By default a follower takes one large batch of a partition at a time. Millrace's have 8 MiB in flight.
	settings["replica.fetch.max.bytes"], settings["replica.fetch.response.max.bytes"] = "8388608", "33554432"
	// The cleaner takes 128 MiB of heap at the start, and no run compacts.
	settings["log.cleaner.dedupe.buffer.size"] = "2097152"
	maps.Copy(settings, spec.Settings)

	flags := slices.Concat(
		kafka.HeapFlags(cmp.Or(spec.Heap, kafka.DefaultHeap)), kafka.FlagsForPause(cmp.Or(spec.Collector.PauseTarget, kafka.DefaultPauseTarget)))
	p := &kafkaProgram{spec: spec, broker: kafka.Broker{
		Install: install, Folder: data.path, LogDir: data.logs,
		ID: spec.ID, Brokers: spec.Brokers, ClusterID: spec.ClusterID, Voters: spec.Voters,
		Client:      kafka.Listener{Bind: spec.Listen.Client, Advertise: spec.Reach.Client},
		Controller:  kafka.Listener{Bind: spec.Listen.Quorum, Advertise: spec.Reach.Quorum},
		Replication: kafka.Listener{Bind: spec.Listen.Replication, Advertise: spec.Reach.Replication},
		Settings:    settings, Flags: flags,
	}}
	return p, p.broker.Format(ctx)
}

func (p *kafkaProgram) start() (*life, error) {
	process, err := p.broker.Start(p.spec.name(), nil)
	if err != nil {
		return nil, err
	}
	return &life{process, func(ctx context.Context) error { return process.Await(ctx, kafkaStartTimeout, p.awaitReady) }}, nil
}

// awaitReady also refuses a setting that Kafka does not know. Kafka ignores one,
// and the result would record it as if it had been applied.
func (p *kafkaProgram) awaitReady(ctx context.Context) error {
	var known map[string]bool
	err := withClient(ctx, []string{p.spec.Reach.Client}, nil, func(client *kgo.Client) error {
		return schedule.Poll(ctx, pollInterval, kafkaStartTimeout, func(ctx context.Context) (err error) {
			known, err = knownSettings(ctx, client.SeedBrokers()[0], p.spec.ID)
			return err
		})
	})
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(p.spec.Settings)) {
		if !known[name] {
			return fmt.Errorf("setting %s is not one that Kafka %s has", name, p.broker.Install.Version)
		}
	}
	return nil
}

func knownSettings(ctx context.Context, broker *kgo.Broker, id int32) (map[string]bool, error) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: strconv.Itoa(int(id))}}
	response, err := request.RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	known := map[string]bool{}
	for _, resource := range response.Resources {
		if err := kerr.ErrorForCode(resource.ErrorCode); err != nil {
			return nil, err
		}
		for _, setting := range resource.Configs {
			known[setting.Name] = setting.ConfigType != 0 // One that is merely in the file has no type.
		}
	}
	return known, nil
}

// stop kills, because an orderly shutdown waits for a quorum that is stopping too.
func (p *kafkaProgram) stop(process *child.Child) error {
	process.Kill()
	return nil
}

func (p *kafkaProgram) describe(broker *result.Broker) {
	install := p.broker.Install
	broker.Version, broker.Settings = install.Version, p.broker.Tuning()
	broker.Java = &result.Java{Version: install.Java.Version, HeapBytes: cmp.Or(p.spec.Heap, kafka.DefaultHeap), Flags: slices.Clone(p.broker.Flags)}
}
