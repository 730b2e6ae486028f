package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/bench/clientprops"
	"github.com/millrace/millrace/cmd/millrace/avroio"
	"github.com/millrace/millrace/cmd/millrace/recordio"
)

// defaultDeliveryTimeoutMs outlasts several elections.
const defaultDeliveryTimeoutMs = 30_000

type produceFlags struct {
	streamFlags
	keyText     string
	headerTexts []string
	repartition bool
	avro        avroFlags

	// The rest is filled by resolve.
	key     []byte // nil unless --key is given
	headers []kgo.RecordHeader
}

func newProduceCommand() *cobra.Command {
	var flags produceFlags
	command := &cobra.Command{
		Use:   "produce TOPIC",
		Short: "Send each line of standard input to a topic as a record",
		Long: `Produce sends each line of standard input as a record, with its bytes as they are. With --json a line
is what consume --json prints, or just {"key":"k","value":"v"}.

It prints nothing, and exits 0 once every record is acknowledged. At a line that cannot be read or
is refused it stops, names the line and exits 1. Ctrl-C sends the lines that have been read.

With --registry each value is JSON, and is sent as Avro.
` + avroio.ChoiceHelp,
		Example: `  echo hello | millrace produce greetings
  millrace produce orders --key-separator '\t' --header source=import -X compression.type=zstd < orders.tsv
  millrace produce orders --registry localhost:8081 --value-schema order.avsc < orders.jsonl
  millrace consume orders --json --to-end | millrace produce copy --json`,
		Args: oneName("topic"),
		RunE: func(command *cobra.Command, args []string) error {
			if err := flags.resolve(command); err != nil {
				return usageError{err}
			}
			run := &production{produceFlags: &flags, topic: args[0], stderr: command.ErrOrStderr()}
			if err := administer(command.Context(), flags.bootstrap, flags.config, run.prepare); err != nil {
				return err
			}
			if err := run.findSchemas(command.Context()); err != nil {
				return err
			}
			return run.run(command.Context(), command.InOrStdin())
		},
	}
	flags.bind(command, "send every record to partition `N`")
	flags.avro.bind(command, "write %s with `SCHEMA`, registering it if need be (default latest)")
	command.Flags().StringVarP(&flags.keyText, "key", "k", "", "give every record the `KEY`")
	command.Flags().StringArrayVarP(&flags.headerTexts, "header", "H", nil, "add a header to every record, as `KEY=VALUE`; may be repeated")
	command.Flags().BoolVar(&flags.repartition, "repartition", false, "let the partitioner choose even where a JSON line names a partition")
	return command
}

func (f *produceFlags) resolve(command *cobra.Command) error {
	err := cmp.Or(refuseTogether(command, "key", "key-separator", "json"), refuseTogether(command, "partition", "repartition"),
		f.streamFlags.resolve(command, clientprops.Produces))
	if err != nil {
		return err
	}
	if err := f.avro.resolve(command, &f.streamFlags); err != nil {
		return err
	}
	if command.Flags().Changed("key") {
		f.key = []byte(f.keyText)
	}
	for _, text := range f.headerTexts {
		name, value, found := strings.Cut(text, "=")
		if !found {
			return fmt.Errorf("--header cannot be %q: want KEY=VALUE", text)
		}
		f.headers = append(f.headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
	}
	if f.config.ProducerType == clientprops.FireAndForget {
		return errors.New("produce checks the outcome of every record, so producer.type is sync or async; -X acks=0 waits for none")
	}
	if !f.given["delivery.timeout.ms"] {
		f.config.DeliveryTimeoutMs = defaultDeliveryTimeoutMs
	}
	f.config.PreferIdempotence(f.given)
	f.config.FitBatch(f.config.BatchSize, f.given)
	return f.config.Validate()
}

// prepare learns the topic's partitions, and sizes batches for it. The client
// then refuses exactly the line that is too long, where the broker would refuse
// its neighbours too.
func (p *production) prepare(ctx context.Context, admin clusterAdmin) (err error) {
	p.seeds = admin.seeds
	if p.partitions, err = admin.awaitTopic(ctx, p.topic); err != nil {
		return refusedFor("topic", p.topic, err, "")
	}
	if p.partition.given && p.partition.value >= int64(p.partitions) {
		return noSuchPartition(p.topic, p.partition.value, p.partitions)
	}
	// A cluster that withholds the settings still enforces them.
	if settings, err := admin.topicSettings(ctx, p.topic); err == nil {
		limit := recordio.MaxRecordBytes
		for _, setting := range settings {
			switch n, err := strconv.Atoi(setting.Value); {
			case err != nil || n < 0:
			case setting.Name == "max.message.bytes", setting.Name == "segment.bytes":
				limit = min(limit, n)
			case setting.Name == "retention.ms":
				p.expiredBefore = time.UnixMilli(time.Now().UnixMilli() - int64(n))
			}
		}
		p.config.FitBatch(limit, p.given)
	}
	return nil
}

// creationGrace is how long a topic may stay unknown while it is created on first use.
const creationGrace = time.Second

// awaitTopic has a topic created if the cluster does that on first use, and
// returns its number of partitions.
func (a clusterAdmin) awaitTopic(ctx context.Context, topic string) (int, error) {
	request := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}, AllowAutoTopicCreation: true}
	for began := time.Now(); ; {
		response, err := request.RequestWith(ctx, a.raw)
		if err != nil {
			return 0, err
		} else if len(response.Topics) != 1 {
			return 0, fmt.Errorf("the broker described %d topics for one", len(response.Topics))
		}
		err = kerr.ErrorForCode(response.Topics[0].ErrorCode)
		if !kerr.IsRetriable(err) || errors.Is(err, kerr.UnknownTopicOrPartition) && time.Since(began) > creationGrace || pause(ctx) != nil {
			return len(response.Topics[0].Partitions), err
		}
	}
}

// newProducer returns a client that ends with ctx.
func (p *production) newProducer(ctx context.Context) (*clientprops.Producer, error) {
	// franz-go would count this time from a record's timestamp, which a JSON
	// line may put years back. The deliveries keep it instead.
	config, seed := p.config, rand.Uint64()
	config.DeliveryTimeoutMs = clientprops.Unlimited
	return config.NewProducer(seed, kgo.SeedBrokers(p.seeds...), kgo.DefaultProduceTopic(p.topic), kgo.WithContext(ctx),
		kgo.RecordPartitioner(chosenPartitioner{config.NewPartitioner(seed)}))
}

// chosenPartitioner sends a record to the partition that it names, and asks
// another partitioner about those that name none.
type chosenPartitioner struct{ otherwise kgo.Partitioner }

func (c chosenPartitioner) ForTopic(topic string) kgo.TopicPartitioner {
	return chosenPartition{c.otherwise.ForTopic(topic)}
}

type chosenPartition struct{ otherwise kgo.TopicPartitioner }

func (c chosenPartition) RequiresConsistency(record *kgo.Record) bool {
	return record.Partition != recordio.AnyPartition || c.otherwise.RequiresConsistency(record)
}

func (c chosenPartition) Partition(record *kgo.Record, partitions int) int {
	if record.Partition != recordio.AnyPartition {
		return int(record.Partition)
	}
	return c.otherwise.Partition(record, partitions)
}
