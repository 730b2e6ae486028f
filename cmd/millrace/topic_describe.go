package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type topicSummary struct {
	Name       string `json:"name"`
	Partitions int    `json:"partitions"`
	Replicas   int    `json:"replicas"`
}

func summarizeTopic(detail kadm.TopicDetail) topicSummary {
	return topicSummary{detail.Topic, len(detail.Partitions), detail.Partitions.NumReplicas()}
}

// topicList is the answer of `topic list`.
type topicList struct {
	Topics []topicSummary `json:"topics"`
}

func (l topicList) text() string {
	return printableTable([]string{"Topic", "Partitions", "Replicas"}, 1, l.Topics, func(t topicSummary) []any {
		return []any{t.Name, t.Partitions, t.Replicas}
	})
}

func newTopicListCommand() *cobra.Command {
	var flags clientFlags
	command := &cobra.Command{
		Use:   "list",
		Short: "List the topics",
		Args:  noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			return printAnswer(command, flags, func(ctx context.Context, admin clusterAdmin) (answer, error) {
				details, err := admin.ListTopics(ctx)
				if err != nil {
					return nil, err
				}
				list := topicList{[]topicSummary{}}
				for _, detail := range details.Sorted() {
					list.Topics = append(list.Topics, summarizeTopic(detail))
				}
				return list, nil
			})
		},
	}
	flags.bind(command)
	return command
}

// topicDescription is the answer of `topic describe`.
type topicDescription struct {
	Name       string           `json:"name"`
	ID         string           `json:"id"`
	Partitions []topicPartition `json:"partitions"`
	Settings   []topicSetting   `json:"settings"`
}

// topicPartition has nil for what no leader was there to tell.
type topicPartition struct {
	Partition int32   `json:"partition"`
	Leader    *int64  `json:"leader"`
	Replicas  []int32 `json:"replicas"`
	InSync    []int32 `json:"in_sync"`
	Start     *int64  `json:"start_offset"`
	End       *int64  `json:"end_offset"`
	Bytes     *int64  `json:"bytes"` // on the leader
}

type topicSetting struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	Source string `json:"source"` // topic, broker or default
}

func (d topicDescription) text() string {
	text := fmt.Sprintf("Topic %s, id %s\n\n", printable(d.Name), d.ID) +
		printableTable([]string{"Partition", "Leader", "Replicas", "In sync", "Start", "End", "Bytes"}, 4, d.Partitions, func(p topicPartition) []any {
			return []any{p.Partition, p.Leader, p.Replicas, p.InSync, p.Start, p.End, p.Bytes}
		})
	if len(d.Settings) > 0 {
		text += "\n" + printableTable([]string{"Setting", "Value", "Source"}, 3, d.Settings, func(s topicSetting) []any {
			return []any{s.Name, s.Value, s.Source}
		})
	}
	return text
}

func newTopicDescribeCommand() *cobra.Command {
	var flags clientFlags
	var all bool
	command := &cobra.Command{
		Use:   "describe TOPIC",
		Short: "Show a topic's partitions, offsets, sizes and settings",
		Args:  oneName("topic"),
		RunE: func(command *cobra.Command, args []string) error {
			return printAnswer(command, flags, func(ctx context.Context, admin clusterAdmin) (answer, error) {
				detail, err := admin.describeTopic(ctx, args[0])
				if err != nil {
					return nil, err
				}
				settings, err := admin.topicSettings(ctx, args[0])
				if err != nil {
					return nil, err
				}
				settings = slices.DeleteFunc(settings, func(s topicSetting) bool { return !all && s.Source == "default" })
				return topicDescription{detail.Topic, detail.ID.String(), admin.topicPartitions(ctx, detail), settings}, nil
			})
		},
	}
	flags.bind(command)
	command.Flags().BoolVar(&all, "all", false, "also show the settings that are at their defaults")
	return command
}

// topicSettings returns every setting of a topic, in order of name.
func (a clusterAdmin) topicSettings(ctx context.Context, topic string) ([]topicSetting, error) {
	responses, err := a.DescribeTopicConfigs(ctx, topic)
	response, missing := responses.On(topic, nil)
	if err := cmp.Or(err, missing, response.Err); errors.Is(err, kerr.TopicAuthorizationFailed) {
		return nil, refusedFor("topic", topic, err, "its settings need an ACL that allows DESCRIBE_CONFIGS")
	} else if err != nil {
		return nil, refusedFor("topic", topic, err, response.ErrMessage)
	}
	sources := map[kmsg.ConfigSource]string{kmsg.ConfigSourceDynamicTopicConfig: "topic", kmsg.ConfigSourceDefaultConfig: "default"}
	settings := []topicSetting{}
	for _, config := range response.Configs {
		settings = append(settings, topicSetting{config.Key, config.MaybeValue(), cmp.Or(sources[config.Source], "broker")})
	}
	slices.SortFunc(settings, func(a, b topicSetting) int { return cmp.Compare(a.Name, b.Name) })
	return settings, nil
}

// topicPartitions leaves out figures that it cannot get within readTimeout,
// because a topic is described most often when something is wrong with it.
func (a clusterAdmin) topicPartitions(ctx context.Context, detail kadm.TopicDetail) (partitions []topicPartition) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var starts, ends kadm.ListedOffsets
	var dirs kadm.DescribedAllLogDirs
	var asking sync.WaitGroup
	asking.Go(func() { starts, _ = a.ListStartOffsets(ctx, detail.Topic) })
	asking.Go(func() { ends, _ = a.ListEndOffsets(ctx, detail.Topic) })
	asking.Go(func() { dirs, _ = a.DescribeAllLogDirs(ctx, kadm.TopicDetails{detail.Topic: detail}.TopicsSet()) })
	asking.Wait()
	for _, p := range detail.Partitions.Sorted() {
		offset := func(listed kadm.ListedOffsets) *int64 {
			if found, ok := listed.Lookup(p.Topic, p.Partition); ok && found.Err == nil {
				return ifKnown(found.Offset)
			}
			return nil
		}
		partition := topicPartition{p.Partition, ifKnown(int64(p.Leader)), p.Replicas, append([]int32{}, p.ISR...), offset(starts), offset(ends), nil}
		if stored, ok := dirs[p.Leader].LookupPartition(p.Topic, p.Partition); ok {
			partition.Bytes = &stored.Size
		}
		partitions = append(partitions, partition)
	}
	return partitions
}
