package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/bench/clientprops"
	"github.com/millrace/millrace/bench/report"
)

// clientCommands lists the commands that work on any Kafka cluster's topics,
// groups, records and users.
func clientCommands() []*cobra.Command {
	return []*cobra.Command{newTopicCommand(), newConsumerGroupCommand(), newProduceCommand(), newConsumeCommand(), newUserCommand(), newACLCommand()}
}

// reachCluster tries each address once, so that a wrong one fails at once. It
// returns only the one that answered: franz-go takes its seeds in turn, and gives
// up on a request that a seed hangs up on. Metadata names the other brokers.
func reachCluster(ctx context.Context, bootstrap []string, config clientprops.Config) (seeds []string, err error) {
	probe, err := dialAdmin(ctx, bootstrap, config, func(*adminClient) adminCall {
		return func(ctx context.Context, broker kmsg.Requestor) error {
			_, err := broker.Request(ctx, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}})
			return err
		}
	})
	if err != nil {
		return nil, err
	}
	probe.close()
	return probe.addresses[:1], nil
}

// clusterAdmin asks a cluster about its topics and groups.
type clusterAdmin struct {
	*kadm.Client
	raw   *kgo.Client
	seeds []string
}

// administer connects, and gives work adminPatience to finish in.
func administer(ctx context.Context, bootstrap []string, config clientprops.Config, work func(context.Context, clusterAdmin) error) error {
	seeds, err := reachCluster(ctx, bootstrap, config)
	if err != nil {
		return explainInterruption(ctx, err)
	}
	limited, cancel := context.WithTimeout(ctx, adminPatience)
	defer cancel()
	client, err := kgo.NewClient(append(config.CommonOptions(), kgo.SeedBrokers(seeds...), kgo.WithContext(limited))...)
	if err != nil {
		return err
	}
	defer client.Close()
	if err = work(limited, clusterAdmin{kadm.NewClient(client), client, seeds}); err != nil && limited.Err() != nil {
		err = fmt.Errorf("the cluster gave no answer in %v: %w", adminPatience, err)
	}
	return explainInterruption(ctx, err)
}

// answer is what an administrative command prints. Its JSON form is the output of --json.
type answer interface{ text() string }

// printAnswer connects, asks, and prints the answer. One that comes with an
// error, because only part of the work was done, is printed too.
func printAnswer(command *cobra.Command, flags clientFlags, ask func(context.Context, clusterAdmin) (answer, error)) error {
	var got answer
	err := administer(command.Context(), flags.bootstrap, flags.config, func(ctx context.Context, admin clusterAdmin) (err error) {
		got, err = ask(ctx, admin)
		return err
	})
	switch {
	case got == nil:
		return err
	case flags.json:
		return errors.Join(err, printJSON(command.OutOrStdout(), &got))
	}
	_, printing := io.WriteString(command.OutOrStdout(), got.text())
	return errors.Join(err, printing)
}

// deletion is the answer of a command that deletes things of one kind.
type deletion struct {
	kind    string
	Deleted []string `json:"deleted"`
}

// deleteEach goes on after a failure, and reports them all.
func deleteEach(kind string, names []string, remove func(name string) error) (answer, error) {
	done, failures := deletion{kind, []string{}}, []error(nil)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if err := remove(name); err != nil {
			failures = append(failures, err)
		} else {
			done.Deleted = append(done.Deleted, name)
		}
	}
	return done, errors.Join(failures...)
}

func (d deletion) text() string {
	var lines strings.Builder
	for _, name := range d.Deleted {
		fmt.Fprintf(&lines, "Deleted %s %s.\n", d.kind, printable(name))
	}
	return lines.String()
}

// refusedFor names the topic or group that a broker refused something for, and
// prefers the broker's words to the code's. It returns nil for no error.
func refusedFor(kind, name string, err error, message string) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.UnknownTopicOrPartition) && kind == "topic", errors.Is(err, kerr.GroupIDNotFound):
		return refusalError{err, fmt.Sprintf("%s %q does not exist", kind, name)}
	case message == "":
		message = err.Error()
	}
	return refusalError{err, fmt.Sprintf("%s %q: %s", kind, name, printable(message))}
}

// printable quotes text that a terminal would act on or hide. Any client can
// choose the name of a group or a member, and a setting's value.
func printable(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return text
	}
	return strconv.Quote(text)
}

// printableTable lays out a table whose first textColumns are aligned left.
func printableTable[Item any](header []string, textColumns int, items []Item, cells func(Item) []any) string {
	table := report.Table{Header: header, TextColumns: textColumns}
	for _, item := range items {
		var row []string
		for _, cell := range cells(item) {
			row = append(row, cellText(cell))
		}
		table.Rows = append(table.Rows, row)
	}
	return table.String()
}

// cellText writes a dash for what is empty or unknown.
func cellText(cell any) string {
	text := fmt.Sprint(cell)
	switch cell := cell.(type) {
	case *int64:
		if text = ""; cell != nil {
			text = strconv.FormatInt(*cell, 10)
		}
	case []int32:
		text = strings.ReplaceAll(strings.Trim(text, "[]"), " ", ",")
	}
	if text == "" {
		return "-"
	}
	return printable(text)
}

// ifKnown returns nil for the negative number by which Kafka says "unknown".
func ifKnown(n int64) *int64 {
	if n < 0 {
		return nil
	}
	return &n
}
