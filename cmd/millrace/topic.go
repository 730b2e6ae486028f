package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/bench/units"
)

func newTopicCommand() *cobra.Command {
	command := newGroupCommand("topic", "Create, list, describe, alter or delete topics")
	command.AddCommand(newTopicCreateCommand(), newTopicListCommand(), newTopicDescribeCommand(),
		newTopicAlterCommand(), newTopicTrimCommand(), newTopicDeleteCommand())
	return command
}

// topicCreation is the answer of `topic create`.
type topicCreation struct {
	topicSummary
	Created bool `json:"created"`
}

func (c topicCreation) text() string {
	outcome := "Created topic %s with %s of %s.\n"
	if !c.Created {
		outcome = "Topic %s exists, with %s of %s.\n"
	}
	return fmt.Sprintf(outcome, printable(c.Name), units.Plural(c.Partitions, "partition"), units.Plural(c.Replicas, "replica"))
}

func newTopicCreateCommand() *cobra.Command {
	var (
		flags                clientFlags
		partitions, replicas wholeFlag
		set                  []string
		ifNotExists          bool
	)
	command := &cobra.Command{
		Use:     "create TOPIC",
		Short:   "Create a topic",
		Example: "  millrace topic create orders --partitions 6 --replicas 3 --set retention.ms=86400000",
		Args:    oneName("topic"),
		RunE: func(command *cobra.Command, args []string) error {
			given, err := benchSettingMap("--set", set)
			if err != nil {
				return usageError{err}
			}
			topic, settings := args[0], map[string]*string{}
			for name, value := range given {
				settings[name] = &value
			}
			return printAnswer(command, flags, func(ctx context.Context, admin clusterAdmin) (answer, error) {
				created, err := admin.CreateTopic(ctx, int32(partitions.or(-1)), int16(replicas.or(-1)), settings, topic)
				if ifNotExists && errors.Is(err, kerr.TopicAlreadyExists) {
					detail, err := admin.describeTopic(ctx, topic)
					if err != nil {
						return nil, err
					}
					return topicCreation{summarizeTopic(detail), false}, nil
				} else if err != nil {
					return nil, refusedFor("topic", topic, err, created.ErrMessage)
				}
				return topicCreation{topicSummary{topic, int(created.NumPartitions), int(created.ReplicationFactor)}, true}, nil
			})
		},
	}
	flags.bind(command)
	bindWhole(command, &partitions, "partitions", "", 1, 31, "`N` partitions (default the broker's num.partitions)")
	bindWhole(command, &replicas, "replicas", "", 1, 15, "`N` replicas of each (default the broker's default.replication.factor)")
	command.Flags().StringArrayVar(&set, "set", nil, "setting of the topic, as `KEY=VALUE`; may be repeated")
	command.Flags().BoolVar(&ifNotExists, "if-not-exists", false, "leave a topic that exists as it is, and succeed")
	return command
}

// topicAlteration is the request and the answer of `topic alter`.
type topicAlteration struct {
	Name       string            `json:"name"`
	Partitions int               `json:"partitions,omitempty"`
	Set        map[string]string `json:"set,omitempty"`
	Unset      []string          `json:"unset,omitempty"`
}

func (a topicAlteration) text() string { return fmt.Sprintf("Altered topic %s.\n", printable(a.Name)) }

func newTopicAlterCommand() *cobra.Command {
	var (
		flags      clientFlags
		partitions wholeFlag
		set, unset []string
	)
	command := &cobra.Command{
		Use:   "alter TOPIC",
		Short: "Change a topic's settings, or add partitions",
		Long: `Alter changes the settings that are named, and leaves the rest. The number of partitions only grows,
and growing it sends most keys to other partitions than before.`,
		Args: oneName("topic"),
		RunE: func(command *cobra.Command, args []string) (err error) {
			change := topicAlteration{Name: args[0], Partitions: int(partitions.value), Unset: slices.Compact(slices.Sorted(slices.Values(unset)))}
			if change.Set, err = benchSettingMap("--set", set); err != nil {
				return usageError{err}
			} else if len(set)+len(unset) == 0 && !partitions.given {
				return usageError{errors.New("say what to change: --partitions, --set or --unset")}
			}
			for _, name := range unset {
				if _, both := change.Set[name]; both {
					return usageError{fmt.Errorf("%q cannot be both set and unset", name)}
				}
			}
			return printAnswer(command, flags, change.apply)
		},
	}
	flags.bind(command)
	bindWhole(command, &partitions, "partitions", "", 1, 31, "grow to `N` partitions in all")
	command.Flags().StringArrayVar(&set, "set", nil, "setting of the topic, as `KEY=VALUE`; may be repeated")
	command.Flags().StringArrayVar(&unset, "unset", nil, "return the setting `KEY` to the broker's default; may be repeated")
	return command
}

// apply has both changes checked before it makes either, so that a mistake in
// one does not leave the other made.
func (a topicAlteration) apply(ctx context.Context, admin clusterAdmin) (answer, error) {
	detail, err := admin.describeTopic(ctx, a.Name)
	if err != nil {
		return nil, err
	}
	var changes []kadm.AlterConfig
	for _, name := range slices.Sorted(maps.Keys(a.Set)) {
		changes = append(changes, kadm.AlterConfig{Op: kadm.SetConfig, Name: name, Value: new(a.Set[name])})
	}
	for _, name := range a.Unset {
		changes = append(changes, kadm.AlterConfig{Op: kadm.DeleteConfig, Name: name})
	}
	for _, really := range []bool{false, true} {
		alter, grow := admin.ValidateAlterTopicConfigs, admin.ValidateUpdatePartitions
		if really {
			alter, grow = admin.AlterTopicConfigs, admin.UpdatePartitions
		}
		if len(changes) > 0 {
			responses, err := alter(ctx, changes, a.Name)
			response, missing := responses.On(a.Name, nil)
			if err := cmp.Or(err, missing, response.Err); err != nil {
				return nil, refusedFor("topic", a.Name, err, response.ErrMessage)
			}
		}
		if a.Partitions != 0 && a.Partitions != len(detail.Partitions) {
			responses, err := grow(ctx, a.Partitions, a.Name)
			if err := cmp.Or(err, responses[a.Name].Err); err != nil {
				return nil, refusedFor("topic", a.Name, err, responses[a.Name].ErrMessage)
			}
		}
	}
	return a, nil
}

func newTopicDeleteCommand() *cobra.Command {
	var flags clientFlags
	command := &cobra.Command{
		Use:   "delete TOPIC...",
		Short: "Delete topics and their records",
		Args:  someNames("topic"),
		RunE: func(command *cobra.Command, topics []string) error {
			return printAnswer(command, flags, func(ctx context.Context, admin clusterAdmin) (answer, error) {
				return deleteEach("topic", topics, func(topic string) error {
					response, err := admin.DeleteTopic(ctx, topic)
					return refusedFor("topic", topic, err, response.ErrMessage)
				})
			})
		},
	}
	flags.bind(command)
	return command
}
